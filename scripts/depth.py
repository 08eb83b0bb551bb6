from sortig.io.folders import Folder
from sortig.mapping.depth_table import join_depths
from sortig.workflow.job import running

with running(snakemake) as job:
    folders = dict.fromkeys(path.parent for path in job.paths("samples"))
    job.publish(
        join_depths(job.datasets()[0], {own.name: Folder(own, "depth") for own in folders}, job.engine)
    )
