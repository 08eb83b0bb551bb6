from sortig.sort.merge import merge_shards
from sortig.store import remove
from sortig.workflow.job import Job


def run(job: Job) -> None:
    shards = [manifest.parent for manifest in job.paths("manifests")]
    merge_shards(
        job.path("reference"), job.table, job.sources, shards, job.path("table"), job.compute, job.recorder
    )
    for shard in shards:
        remove(shard)
