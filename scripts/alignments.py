from sortig.alignment.summary import summarise
from sortig.results.jobs import summaries
from sortig.workflow.job import running

with running(snakemake) as job:
    job.publish(summarise(summaries(job.result), job.engine))
