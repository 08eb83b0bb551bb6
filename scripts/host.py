from sortig.mapping.host import prepare_host
from sortig.workflow.job import running

with running(snakemake) as job:
    job.publish(prepare_host(job.datasets()[0], job.engine))
