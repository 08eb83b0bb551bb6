from sortig.reports.gather import write_reports
from sortig.workflow.job import Job
from sortig.workflow.ledger import Expected, write_expected


def run(job: Job) -> None:
    outdir = job.path("datasets").parents[1]
    expected = [Expected(**dataset) for dataset in job.settings["expected"]]
    write_expected(outdir, expected)
    write_reports(outdir, expected, job.recorder)
