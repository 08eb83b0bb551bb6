from sortig.graph.unitigs import build_unitigs
from sortig.workflow.job import running

with running(snakemake) as job:
    job.publish(build_unitigs(job.datasets()[0], job.result.stage_settings(), job.engine))
