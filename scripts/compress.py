from sortig.sequence.compress import compress

from sortig.workflow.cleanup import delete_folders
from sortig.workflow.job import Job


def run(job: Job) -> None:
    compress(job.sources, job.paths("streams"), job.path("reference"), job.compute, job.recorder)
    if job.settings["delete_streams"]:
        with job.recorder.stage("delete_streams"):
            delete_folders(job.paths("streams"), job.compute.threads)
