from sortig.graph.unitigs import write_unitigs
from sortig.workflow.job import Job


def run(job: Job) -> None:
    write_unitigs(
        job.path("reference"), job.table, job.path("fa"), job.path("gfa"), job.compute, job.recorder
    )
