from sortig.io.inputs import Keeps
from sortig.io.streams import ingest
from sortig.workflow.job import running

with running(snakemake) as job:
    file, keeps = job.result.entry.files[int(snakemake.wildcards.file)], job.result.entry.keeps
    ingest(file, job.engine, keeps_text=keeps == Keeps.TEXT).move_to(job.output)
