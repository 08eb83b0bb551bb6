from sortig.sort.shard import sort_shard
from sortig.workflow.job import Job


def run(job: Job) -> None:
    shard, folder = job.settings["shard"], job.path("manifest").parent
    sort_shard(job.path("reference"), job.table, job.path("plan"), shard, folder, job.compute, job.recorder)
