from sortig.io.folders import Folder
from sortig.io.inputs import Keeps
from sortig.io.streams import ingest, is_fastq
from sortig.workflow.job import running

with running(snakemake) as job:
    files, keeps_text = job.result.entry.files, job.result.entry.keeps == Keeps.TEXT
    if job.request.reads_on_gpu and all(map(is_fastq, files)):
        Folder.temporary(job.engine.tmp_dir).seal("stream").move_to(job.output)
    else:
        ingest(files[int(snakemake.wildcards.file)], job.engine, keeps_text=keeps_text).move_to(job.output)
