from sortig.alignment.pipeline import Aligner
from sortig.workflow.job import running

with running(snakemake) as job:
    target, query = job.datasets()
    aligner = Aligner(target, query, job.result.stage_settings(), job.engine)
    job.publish(aligner.align(job.folders("shards", "seed hits")))
