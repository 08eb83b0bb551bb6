from sortig import pipelines
from sortig.mapping.long_reads import refuse_long_reads
from sortig.results.jobs import forget_outcomes
from sortig.workflow.job import running

with running(snakemake) as job:
    entry, streams, dataset = job.result.entry, job.folders("streams", "stream"), None
    how = pipelines.Packing(entry.keeps, job.folders("hosts", "host"), entry.may_be_blank, may_be_held=False)
    if not streams:
        forget_outcomes(job.result, job.result.jobs(shards=1)[:-1])
        dataset = pipelines.pack_files(entry.name, entry.files, job.engine, how)
        streams = [] if dataset else pipelines.ingest_all(entry.files, job.engine, how)
    dataset = dataset or pipelines.pack_streams(entry.name, entry.files, streams, job.engine, how)
    if entry.needs_short_reads:
        refuse_long_reads(dataset.files, "depth")
    dataset.summary["ingested"] = bool(job.paths("streams"))
    job.publish(dataset)
    job.discard(job.paths("streams"))
