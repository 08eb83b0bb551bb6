from sortig.io.files import write_json
from sortig.sort.plan import plan_blocks
from sortig.workflow.job import running

with running(snakemake) as job:
    plan = plan_blocks(job.datasets()[0], job.result.stage_settings(), job.request.shards, job.engine)
    write_json(job.output, plan._asdict())
