from sortig.assembly.assembler import assemble
from sortig.results.plan import CHECKPOINT
from sortig.workflow.job import running

with running(snakemake) as job:
    name = job.result.entry.name
    # It is no output, since Snakemake would delete it before the very job that resumes from it.
    checkpoint = job.result.config.tmpdir / name / CHECKPOINT
    job.publish(assemble(name, job.datasets(), job.result.stage_settings(), job.engine, checkpoint))
