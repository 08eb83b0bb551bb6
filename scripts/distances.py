from sortig.counts.distances import Member, compare_counts
from sortig.counts.table import CountTable
from sortig.workflow.job import running

with running(snakemake) as job:
    keys, tables = job.result.settings, map(CountTable, job.folders("counts", "counts"))
    members = [
        Member(dataset.name, table, dataset.min_count or keys["min_count"])
        for dataset, table in zip(job.result.entry.members, tables, strict=True)
    ]
    job.publish(compare_counts(members, keys["k"], job.engine))
