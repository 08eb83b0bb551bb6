import sys
from pathlib import Path

from sortig.compute.telemetry import log_to_terminal
from sortig.errors import SortigError, describe
from sortig.report.gather import write_reports

log_to_terminal("sortig: report: ")
Path(snakemake.log[0]).touch()
request = snakemake.params.job
try:
    tables = write_reports(request["outdir"], request["recipe"], Path(snakemake.output[0]).parent)
except (SortigError, OSError) as error:
    sys.exit(f"sortig: report: error: {describe(error)}")
# Where a job's input cannot be had, Snakemake takes the job's old outputs for good.
if stale := sorted(tables.errors("not_run", "failed").keys() & request["names"]):
    sys.exit(
        f"sortig: error: {', '.join(stale)}: is out of date, and cannot be made again: an input is missing"
    )
