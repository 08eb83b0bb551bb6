from sortig.io.streams import ingest
from sortig.workflow.job import running

with running(snakemake) as job:
    file = job.result.entry.files[int(snakemake.wildcards.file)]
    stream = ingest(file, job.engine)
    stream.move_to(job.output)
