from sortig.mapping.sample import map_sample
from sortig.workflow.job import running

with running(snakemake) as job:
    target, sample = job.datasets()
    with_bam = "bam" in job.result.entry.products
    job.publish(map_sample(target, sample, job.result.settings["trim"], job.engine, with_bam=with_bam))
