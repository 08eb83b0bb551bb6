"""Writes every report: as a rule, after a failed run, and for `sortig report`."""

from pathlib import Path

from sortig.reports.page import write_page
from sortig.reports.tables import Tables
from sortig.telemetry import Recorder
from sortig.workflow.ledger import Expected, JobId


def write_reports(outdir: Path, expected: list[Expected], recorder: Recorder) -> Tables:
    with recorder.stage("gather", items=len(expected)):
        tables = Tables(outdir, expected)
    tables.add_job("", JobId("report"), recorder.as_dict())
    tables.write()
    write_page(outdir)
    return tables
