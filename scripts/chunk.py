from sortig.sort.plan import plan_blocks
from sortig.workflow.job import Job


def run(job: Job) -> None:
    shards = job.settings["shards"]
    plan_blocks(job.path("reference"), job.table, shards, job.path("plan"), job.compute, job.recorder)
