"""Writes every report: as a rule, after a failed run, after a command, and for `sortig report`."""

from pathlib import Path

from sortig.compute.telemetry import Recorder
from sortig.config.schema import REPORTS
from sortig.errors import SortigError
from sortig.io.receipts import OutputStamp, Receipt, read_receipt, receipt_path
from sortig.report.page import write_page
from sortig.report.tables import COLUMNS, Tables
from sortig.results.expected import EXPECTED, read_expected
from sortig.results.locks import alone
from sortig.results.ownership import refuse_foreign

REPORT_FILES = [*(f"{name}.tsv" for name in COLUMNS), "report.html"]


def refuse_foreign_reports(outdir: Path) -> None:
    receipt = read_receipt(outdir, REPORTS, "report")
    names = [*REPORT_FILES, EXPECTED, "logs/report.log", "logs/report.json"]
    refuse_foreign(outdir / REPORTS, names, receipt.outputs if receipt else {})


def write_reports(outdir: Path, recipe: str = "", folder: Path | None = None) -> Tables:
    """Without the `recipe` of the rule, the next run of the workflow writes them again."""
    folder, recorder = folder or outdir / REPORTS, Recorder()
    if not read_expected(outdir):
        raise SortigError(
            f"{outdir}: no run has left a readable {REPORTS}/{EXPECTED} there; give a run's outdir"
        )
    with alone(outdir, REPORTS):
        refuse_foreign_reports(outdir)
        receipt_path(outdir, REPORTS, "report").unlink(missing_ok=True)
        with recorder.stage("gather", items=len(expected := read_expected(outdir))):
            tables = Tables(outdir, expected)
        tables.add_job("", "report", recorder.as_dict())
        tables.write(folder)
        write_page(outdir, folder)
        stamps = {name: OutputStamp.of(folder / name) for name in REPORT_FILES}
        Receipt(recipe, {}, {}, stamps, {}).write(receipt_path(outdir, REPORTS, "report"))
    return tables
