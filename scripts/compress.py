from sortig.mapping.long_reads import refuse_long_reads
from sortig.sequence.packer import check_records, compress
from sortig.workflow.job import running

with running(snakemake) as job:
    entry, streams = job.result.entry, job.folders("streams", "stream")
    dataset = None
    if not all("input" in stream.facts for stream in streams):
        from sortig.pipelines import ingest_all
        from sortig.sequence.device_packer import pack_on_device

        dataset = pack_on_device(entry.name, entry.files, job.engine)
        streams = [] if dataset else ingest_all(entry.files, job.engine)
    dataset = dataset or compress(entry.name, streams, [file.role for file in entry.files], job.engine)
    check_records(dataset, job.engine, may_be_blank=entry.may_be_blank)
    if entry.needs_short_reads:
        refuse_long_reads(dataset.files, "depth")
    job.publish(dataset)
    job.discard(job.paths("streams"))
