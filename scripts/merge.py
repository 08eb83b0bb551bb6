from sortig.counts.output import merge_counts
from sortig.index.output import merge_index
from sortig.workflow.job import running

with running(snakemake) as job:
    table, shards = job.result.stage_settings(), job.folders("shards", "shard")
    merge = merge_index if table.name == "index" else merge_counts
    merged = merge(job.datasets()[0], table, shards, job.engine)
    if job.result.files:
        job.publish(merged)
    else:
        merged.folder.move_to(job.output)
