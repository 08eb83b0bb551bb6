from sortig.assembly.assembler import assemble
from sortig.mapping.long_reads import refuse_long_reads
from sortig.workflow.job import running

with running(snakemake) as job:
    name, settings = job.result.entry.name, job.result.stage_settings()
    datasets = job.datasets()
    # Otherwise a sample's long reads would be refused only after the assembly.
    for dataset in datasets if "depth" in job.result.entry.products else ():
        refuse_long_reads(dataset.files, "depth")
    job.publish(assemble(name, datasets, settings, job.engine, job.result.checkpoint))
