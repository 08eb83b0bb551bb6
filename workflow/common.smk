# Spells a rule's declaration (src/sortig/products/) as Snakemake's directives.

import re

from sortig.products import catalog
from sortig.telemetry import log
from sortig.workflow import ledger, locations
from sortig.workflow.adapter import Adapter, plain_errors
from sortig.workflow.plan import REPORT
from sortig.receipts import receipt_path
from sortig.workflow.run import Run

RUN = Run(Adapter(workflow), config, catalog())

# Threads, memory and attempt stand apart from the command: Snakemake computes params once, and a retry
# must see new ones.
RUN_SCRIPT = "{params.command} {threads} {resources.mem_mb} {resources.attempt} {log.text:q}"

# In a module this would also bind the other workflow's rules.
GROUPS_GPU_JOBS = RUN.adapter.standalone and RUN.config.backend != "cpu"
if GROUPS_GPU_JOBS:
    RUN.adapter.cap_gpus_of_groups(RUN.config.gpus or 1)

ANY_NAME = "|".join(map(re.escape, RUN.config.entries))


wildcard_constraints:
    dataset=ANY_NAME,
    member=ANY_NAME,
    file=r"\d+",
    format=r"[a-z]+",
    shard=r"\d+",
    table=r"[a-z]+(?:_k\d+_min\d+)?",


def inputs(rule):
    """They are ancient because receipts say what is out of date, and file times do not."""

    def files(wildcards):
        found = RUN.inputs(RUN.step(rule, wildcards))
        return {name: [ancient(str(path)) for path in paths] for name, paths in found.items()}

    return unpack(files)


def folder_of(rule):
    return ledger.REPORTS if rule is REPORT else "{dataset}"


def outputs(rule, wrap=str):
    declared = {}
    for name, output in rule.outputs.items():
        files = [wrap(str(path)) for path in RUN.paths.patterns(output, folder_of(rule))]
        files = [directory(file) if output.folder else file for file in files]
        files = [temp(file) if output.temporary else file for file in files]
        declared[name] = files[0] if len(files) == 1 else files
    # Last, so that Snakemake deletes it after the files that it vouches for.
    return declared | {"receipt": str(receipt_path(RUN.config.outdir, folder_of(rule), rule.job))}


def logs(rule):
    job = RUN.config.outdir, folder_of(rule), rule.job
    return {"text": str(ledger.log_path(*job)), "outcome": str(ledger.outcome_path(*job))}


def threads_for(rule):
    return lambda wildcards: RUN.requests.threads(RUN.step(rule, wildcards), RUN.plan)


def priority(wildcards):
    return RUN.requests.priorities.get(wildcards.dataset, 0)


def resources_for(rule):
    resources = {
        "mem_mb": lambda wildcards, attempt: RUN.requests.memory_mb(RUN.step(rule, wildcards), attempt),
        "runtime": lambda wildcards, attempt: RUN.requests.minutes(RUN.step(rule, wildcards), attempt),
        "attempt": lambda wildcards, attempt: attempt,
    }
    if rule.gpu_cost:
        # On one machine jobs lease GPUs by the memory they need, which lets small ones share.
        resources["gpu"] = lambda wildcards: int(hardware().cluster and hardware().gpus > 0)
    return resources


def command(rule):
    return lambda wildcards, input, output, threads: RUN.requests.command(
        RUN.step(rule, wildcards), input, output, threads
    )


def hardware():
    return RUN.requests.hardware


def environment(wildcards):
    """For a rule that runs on the GPU when there is one."""
    return str(locations.ROOT / "envs" / ("gpu.yaml" if hardware().gpus else "cpu.yaml"))


def gpu_group(wildcards):
    """One cluster job for a dataset's GPU rules, so that it waits in the GPU queue once."""
    return f"gpu_{wildcards.dataset}" if GROUPS_GPU_JOBS and hardware().cluster else None


def report_inputs(wildcards):
    return {name: list(map(str, paths)) for name, paths in RUN.supervisor.report_inputs().items()}


def as_report(path):
    return report(path, category="sortig")


def begin_run():
    log.info(f"backend: {hardware().description}")
    for name, cause in RUN.supervisor.refusals.items():
        log.error(f"{RUN.config.entries[name].kind} {name} is left out: {cause}")
    RUN.adapter.speed_up()
    RUN.compile_ahead()


def end_run(failed):
    """Name each failed dataset last, where the eye falls."""
    supervisor = RUN.supervisor
    failures = supervisor.refusals if supervisor.reports_are_wanted else {}
    if failed:
        from sortig.reports.gather import rewrite_reports

        with plain_errors():
            failures = rewrite_reports(supervisor.paths.outdir, supervisor.expected, catalog()).failures
    exit_with(failures, "failed", f"; see {supervisor.paths.outdir / ledger.REPORTS}")


def end_dry_run():
    if RUN.supervisor.reports_are_wanted:
        exit_with(RUN.supervisor.refusals, "would fail")


def exit_with(failures, verb, advice=""):
    entries = RUN.config.entries
    lines = [f"{entries[name].kind} {name} {verb}: {cause}" for name, cause in failures.items()]
    if lines and len(entries) > 1:
        kinds = "datasets and studies" if any(entry.members for entry in entries.values()) else "datasets"
        lines.append(f"{len(failures)} of {len(entries)} {kinds} {verb}{advice}")
    for line in lines[:-1]:
        log.error(line)
    if lines:
        sys.exit(f"sortig: {lines[-1]}")
