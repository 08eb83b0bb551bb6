from sortig.sequence.packer import pack_contigs
from sortig.workflow.job import running

with running(snakemake) as job:
    job.publish(pack_contigs(job.result.entry.name, job.paths("contigs")[0], job.engine))
