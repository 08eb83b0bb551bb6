from sortig.alignment.pipeline import Aligner
from sortig.io.folders import Folder
from sortig.workflow.job import running

with running(snakemake) as job:
    target, query = job.datasets()
    aligner = Aligner(target, query, job.result.stage_settings(), job.engine)
    job.publish(
        aligner.align([Folder(path, "seed hits") for path in job.paths("shards")], snakemake.wildcards.format)
    )
