from sortig.io.streams import ingest
from sortig.workflow.job import running

with running(snakemake) as job:
    file = job.result.entry.files[int(snakemake.wildcards.file)]
    ingest(file, job.engine).move_to(job.output)
