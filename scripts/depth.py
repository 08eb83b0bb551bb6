from sortig.mapping.depth_table import join_depths
from sortig.workflow.job import running

with running(snakemake) as job:
    samples = {own.path.name: own for own in job.folders("samples", "depth")}
    job.publish(join_depths(job.datasets()[0], samples, job.engine))
