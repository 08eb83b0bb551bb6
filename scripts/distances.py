from sortig.counts.distances import compare_counts
from sortig.counts.table import CountTable
from sortig.errors import SortigError
from sortig.workflow.job import running

with running(snakemake) as job:
    tables = [(own.path.parent.name, CountTable(own)) for own in job.folders("counts", "counts")]
    k, min_count = job.result.settings["k"], job.result.settings["min_count"]
    if any(table.k != k or table.min_count > min_count for _, table in tables):
        raise SortigError(
            "the members were counted with another k, or a higher min_count; set them in the config"
        )
    job.publish(compare_counts(tables, min_count, job.engine))
