"""What a run of sortig's own Snakefile does before its first job and after its last."""

import gc
import logging
import sys
import threading

from sortig.compute.telemetry import notices
from sortig.config.schema import REPORTS
from sortig.report.gather import write_reports
from sortig.results.precompiler import compile_ahead
from sortig.workflow.run import Run, plain_errors


def log_through(logger: logging.Logger) -> None:
    """So that sortig's lines follow `--quiet`, and reach Snakemake's log file."""

    class Forward(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            kind = "warning: " if record.levelno == logging.WARNING else ""
            logger.log(record.levelno, f"sortig: {kind}{record.getMessage()}")

    notices.handlers, notices.propagate = [Forward()], False
    notices.setLevel(logging.INFO)


def begin(run: Run) -> None:
    resources = run.currency.resources
    notices.info(f"backend: {resources.describe()}")
    # Spares the collector a walk over all of Snakemake, now and at exit.
    gc.freeze()
    # With Conda the jobs' compilers are not this interpreter's.
    if not (resources.uses_conda or resources.on_cluster):
        products = (result.product for result in run.currency.needed)
        run.compiler = compile_ahead(products, resources.local_gpus, run.workflow.cores)


def end(run: Run, *, failed: bool) -> None:
    """Name each failed dataset last, where the eye falls."""
    # The scheduler's last wake-up call would hold up the exit.
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.cancel()
    config = run.plan.config
    failures = run.currency.refusals if run.currency.reports_are_wanted else {}
    if failed:
        with plain_errors():
            failures = write_reports(config.outdir).errors("failed")
    entries = config.entries
    lines = [f"{entries[name].kind} {name} failed: {failures[name]}" for name in failures if name in entries]
    if lines and len(entries) > 1:
        kinds = "datasets and studies" if any(entry.members for entry in entries.values()) else "datasets"
        lines.append(f"{len(lines)} of {len(entries)} {kinds} failed; see {config.outdir / REPORTS}")
    for line in lines[:-1]:
        notices.error(line)
    if lines:
        sys.exit(f"sortig: {lines[-1]}")
