from sortig.assembly.assembler import assemble
from sortig.workflow.job import running

with running(snakemake) as job:
    name, settings = job.result.entry.name, job.result.stage_settings()
    job.publish(assemble(name, job.datasets(), settings, job.engine, job.result.checkpoint))
