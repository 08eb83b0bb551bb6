"""Tells Snakemake which results are out of date, through their rules' inputs.

File times and params miss a changed key once `.snakemake/` is gone, and an input that an older file replaced.
So a result's jobs have one more input, its recipe file, which is written anew when the result is out of date.
"""

import os
import time
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import psutil

from sortig.compute.cache import digest
from sortig.compute.telemetry import notices
from sortig.config.schema import REPORTS
from sortig.io.files import peek_manifest
from sortig.io.inputs import QUALITIES_FILE, InputStamp, Keeps
from sortig.io.receipts import read_receipt, why_changed
from sortig.report.gather import refuse_foreign_reports
from sortig.results.expected import Expected, expect, update_expected
from sortig.results.locks import claim
from sortig.results.ownership import refuse_foreign_result
from sortig.results.plan import Plan, Result, with_upstream
from sortig.results.state import State
from sortig.workflow.resources import Resources

RECIPES = Path(".snakemake", "sortig")


class Currency:
    def __init__(self, workflow: Any, plan: Plan, is_standalone: bool) -> None:
        self.plan, self._is_standalone = plan, is_standalone
        self._decides = workflow.is_main_process
        """A cluster's job is told what to run."""
        asked = workflow.dag_settings
        self._is_forced = bool(asked.forceall or asked.forcerun)
        self._names_ingest = any("ingest" in own for own in (*asked.forcerun, *asked.until, *asked.omit_from))
        self.has_ingest = cache(self._has_ingest)
        self._state = State(plan, allows_overrides=not is_standalone)
        self._results = [result for own in plan.results.values() for result in own.values()]
        self.reports_are_wanted = False
        self.needed: dict[Result, None] = {}
        self.refusals: dict[str, str] = {}
        """One missing input would abort every dataset, so those that need it are left out of the run."""
        for name in plan.results if self._decides else ():
            needed = self._state.needed(plan.goals(name))
            if is_standalone and (cause := self._missing_input(name, needed)):
                self.refusals[name] = cause
            else:
                self.needed |= dict.fromkeys(needed)
        waiting = {dataset for result in self.needed for dataset in result.datasets}
        self.resources = Resources(workflow, plan.config, is_standalone, waiting)
        if self._decides and workflow.executor_plugin:
            self._begin(is_dry=workflow.dryrun, locks=workflow.execution_settings.lock)
        # All at once, since Snakemake remembers what a folder held when it first looked.
        for result in self._results:
            self._write_recipe(result.entry.name, result.job, anew=self._is_asked_for(result))
        receipt = read_receipt(plan.config.outdir, REPORTS, "report")
        self.report_recipe = digest(self.expected) if self._decides else ""
        is_stale = not receipt or receipt.recipe != self.report_recipe
        self.reports_are_due = bool(self.needed or self.refusals or is_stale)
        self._write_recipe(REPORTS, "report", anew=self.reports_are_due and self._decides)

    def recipe_path(self, name: str, job: str) -> Path:
        return RECIPES / digest(str(self.plan.config.outdir))[:8] / name / f"{job}.recipe"

    def _write_recipe(self, name: str, job: str, *, anew: bool) -> None:
        if not (path := self.recipe_path(name, job)).exists() or anew:
            path.parent.mkdir(parents=True, exist_ok=True)
            # Snakemake compares the content of a small input too.
            path.write_text(f"{time.time_ns()}\n")

    def _is_asked_for(self, result: Result) -> bool:
        return result in self.needed or (self._is_forced and self._decides)

    def _missing_input(self, name: str, needed: list[Result]) -> str:
        for result in needed:
            if result.job == "compress" and (gone := self._state.gone(result.entry)):
                member = "" if result.entry.name == name else f"dataset {result.entry.name}: "
                return f"{member}ingest: {gone[0]}; check the path"
        return ""

    def _begin(self, *, is_dry: bool, locks: bool) -> None:
        config, state = self.plan.config, self._state
        for result in self._results if self._is_forced else self.needed:
            refuse_foreign_result(result, state.receipt(result), result.jobs(self.shards(result)))
        refuse_foreign_reports(config.outdir)
        if locks and not is_dry:
            # Snakemake's own locks hold within one working folder, so runs from the same folder share ours.
            holder = f"{os.stat('.').st_ino} {os.getcwd()}"
            for root, name in (config.outdir, ""), *((config.tmpdir, name) for name in config.entries):
                claim(root, name, holder)
        for result in self.needed:
            if not result.is_packed and (reason := state.why_outdated(result)):
                notices.info(f"{result.paths[0]} is out of date: {reason}")
        for own in self.expected:
            kind = config.entries[own.dataset].kind
            if members := config.entries[own.dataset].members:
                notices.info(f"study {own.dataset} has {', '.join(member.name for member in members)}")
            for warning in own.warnings:
                notices.warning(f"{kind} {own.dataset}: {warning}")
            if own.refusal:
                notices.error(f"{kind} {own.dataset} is left out: {own.refusal}")
        if not is_dry:
            for entry in config.entries.values():
                state.record(entry)
            update_expected(config.outdir, self.expected)

    @cached_property
    def expected(self) -> list[Expected]:
        found = []
        for name, entry in self.plan.config.entries.items():
            refusal = self.refusals.get(name, "")
            warnings = self._state.warnings(entry) if self._is_standalone and not refusal else entry.warnings
            found.append(replace(expect(self.plan, entry, self.shards), refusal=refusal, warnings=warnings))
        return found

    def shards(self, result: Result) -> int:
        """A current result keeps its number, since Snakemake reruns a job whose inputs are others."""
        may_stand = self._decides and not (self._is_forced or self.resources.on_cluster)
        receipt = self._state.receipt(result) if may_stand and not self._state.is_due(result) else None
        return (receipt and receipt.summary.get("shards")) or self.resources.shards(result)

    def _has_ingest(self, packed: Result) -> bool:
        """Whether `compress` takes the streams of `ingest` jobs, or reads the files itself on a GPU."""
        # As with shards, a result that stands keeps its inputs.
        may_stand = self._decides and not (self._is_asked_for(packed) or self.resources.on_cluster)
        if may_stand and (receipt := self._state.receipt(packed)) and "ingested" in receipt.summary:
            return receipt.summary["ingested"]
        has_streams = any((packed.folder / "streams").glob("[0-9]*"))
        return self._names_ingest or has_streams or not self.resources.reads_on_gpu(packed)

    def times_count(self, result: Result) -> bool:
        """A copy has new file times. They tell nothing, unless other rules than sortig's make the inputs."""
        return not self._is_standalone or self._is_asked_for(result)

    def reruns(self, result: Result, job: str) -> bool:
        """Whether the recipe file is to rerun the job, which makes the result or leads to it."""
        if not self._is_asked_for(result):
            return False
        if job == result.job and result.files:
            # Otherwise Snakemake has a reason of its own: the missing output.
            return self._state.is_due(result) and all(map(os.path.exists, result.outputs))
        if job.startswith("ingest."):
            return _is_stale_stream(result, int(job.removeprefix("ingest.")))
        # The temporaries of two runs may not fit together.
        return bool(result.temporaries())

    def missing_input(self, result: Result) -> Path | None:
        """Snakemake leaves a job's outputs as they are if one of its inputs cannot be had."""
        if not self._decides:
            return None
        state, packed = self._state, [origin for origin in result.origins if origin.is_packed]
        for origin in packed if self._is_standalone else ():
            if state.gone(origin.entry) and state.is_due(origin) and origin.paths[0].exists():
                unread = (own.path for own in origin.entry.files if not os.access(own.location, os.R_OK))
                return Path(next(unread))
        if self._is_forced or state.is_due(result) or not (receipt := state.receipt(result)):
            return None
        # Neither an earlier release's params nor a temporary that is made again is a reason to rerun.
        temporaries = (own for own in with_upstream(result.upstream) if own.is_packed or not own.files)
        is_remade = self._is_standalone and any(own in self.needed for own in temporaries)
        return RECIPES.absolute() / "kept" if is_remade or not receipt.recipe else None


def _is_stale_stream(result: Result, number: int) -> bool:
    if not (stream := result.folder / "streams" / str(number)).exists():
        return False
    # One from before this boot may have lost its data in a crash.
    if stream.stat().st_mtime < psutil.boot_time():
        return True
    if result.entry.keeps == Keeps.TEXT and not (stream / "records" / QUALITIES_FILE).exists():
        return True
    stamp = peek_manifest(stream).get("input") if (stream / "records").exists() else None
    return not stamp or bool(why_changed([InputStamp.parse(stamp)], [result.entry.files[number]]))
