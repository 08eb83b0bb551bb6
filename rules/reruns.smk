# Keeps the reports true, and the next run complete, when a run fails or is killed.

import gc

from sortig.telemetry import Recorder
from sortig.workflow import ledger


def outcome_path(name, job):
    return ledger.outcome_path(CONFIG.outdir, name, job.name)


@cache
def force_unfinished_jobs(name):
    """Snakemake records a failed job's inputs as seen, and would take older products for up to date."""
    if not workflow.is_main_process:
        return
    for job, output in batch().outputs(name).items():
        outcome = ledger.read_outcome(outcome_path(name, job))
        if outcome and outcome["status"] != "ok":
            workflow.dag.forcefiles.add(output)


def all_products(wildcards):
    refusals = batch().refusals
    products = [path for name in CONFIG.datasets if name not in refusals for path in batch().products(name)]
    # Reports written after a failure look up to date, so Snakemake would not ask for what they lack.
    if refusals or not all(map(os.path.exists, products)) or expectations_changed():
        workflow.dag.forcefiles.add(f"{PATHS.reports}/datasets.tsv")
    return products


def expectations_changed():
    try:
        return ledger.read_expected(CONFIG.outdir) != batch().expected()
    except SortigError:
        return True


def begin_run():
    logger.info(f"sortig: backend: {batch().hardware.description}")
    for name, cause in batch().refusals.items():
        logger.error(f"sortig: dataset {name} is left out: {cause}")
    # Spares the collector a walk over all of Snakemake, now and at exit.
    gc.freeze()
    if workflow.local_exec:
        # It protects a cluster's scheduler; here its timer would only hold up the exit for a second.
        workflow.scheduler.job_rate_limiter = None
    with plain_errors():
        ledger.write_expected(CONFIG.outdir, batch().expected())
        if not workflow.touch:
            mark_pending()


def mark_pending():
    """What an earlier run left must not pass for the outcome of a job that this run never reaches."""
    needed = {str(output) for job in workflow.dag.needrun_jobs() for output in job.output}
    for name in CONFIG.datasets:
        for job, output in batch().outputs(name).items():
            if output in needed and (path := outcome_path(name, job)).exists():
                ledger.write_outcome(path, {"status": "pending"})


def end_run(failed):
    """Name each failed dataset last, where the eye falls."""
    failures = {}
    if failed:
        from sortig.reports.gather import write_reports

        with plain_errors():
            failures = write_reports(CONFIG.outdir, batch().expected(), Recorder()).failures
    elif any(job.rule.name == "report" for job in workflow.dag.jobs):
        failures = batch().refusals
    for name, cause in failures.items():
        logger.error(f"sortig: dataset {name} failed: {cause}")
    if failures:
        sys.exit(f"sortig: {len(failures)} of {len(CONFIG.datasets)} datasets failed; see {PATHS.reports}")
