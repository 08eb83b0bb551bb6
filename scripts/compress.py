from sortig.mapping.long_reads import refuse_long_reads
from sortig.sequence.packer import check_records, compress
from sortig.workflow.job import running

with running(snakemake) as job:
    entry, streams = job.result.entry, job.folders("streams", "stream")
    dataset = compress(entry.name, streams, [file.role for file in entry.files], job.engine)
    check_records(dataset, job.engine, may_be_blank=entry.may_be_blank)
    if entry.needs_short_reads:
        refuse_long_reads(dataset.files, "depth")
    job.publish(dataset)
    job.discard(job.paths("streams"))
