from sortig.counts.distances import compare_counts
from sortig.counts.table import CountTable
from sortig.errors import SortigError
from sortig.io.folders import Folder
from sortig.workflow.job import running

with running(snakemake) as job:
    folders = dict.fromkeys(path if path.is_dir() else path.parent for path in job.paths("counts"))
    tables = [(own.parent.name, CountTable(Folder(own, "counts"))) for own in folders]
    k, min_count = job.result.settings["k"], job.result.settings["min_count"]
    if any(table.k != k or table.min_count > min_count for _, table in tables):
        raise SortigError(
            "the members were counted with another k, or a higher min_count; set them in the config"
        )
    job.publish(compare_counts(tables, min_count, job.engine))
