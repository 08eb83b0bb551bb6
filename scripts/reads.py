from sortig.mapping.cleaned import write_reads
from sortig.workflow.job import running

with running(snakemake) as job:
    paired = job.result.name.table == "paired"
    job.publish(write_reads(job.datasets()[0], job.result.settings["trim"], job.engine, paired=paired))
