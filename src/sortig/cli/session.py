"""Makes one command's results in its OUTDIR, with the workflow's files, receipts and reports."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from sortig import pipelines
from sortig.alignment.summary import summarise
from sortig.cli.names import holder
from sortig.compute.cache import find_caches_a_home
from sortig.compute.engine import Engine
from sortig.compute.limits import reuse_freed_memory
from sortig.compute.telemetry import IMPORTED_AT, JobName, notices
from sortig.config.hardware import choose_gpus
from sortig.config.project import Entry, load_config
from sortig.config.schema import REPORTS
from sortig.config.sizing import guess_bases
from sortig.errors import SortigError
from sortig.io.files import staged, write_json
from sortig.io.folders import Folder, Product
from sortig.io.held import HeldFolder
from sortig.io.inputs import Keeps
from sortig.io.receipts import RECEIPTS, outcome_path
from sortig.report.gather import refuse_foreign_reports, write_reports
from sortig.results.expected import expect, update_expected
from sortig.results.jobs import (
    failure,
    forget_outcomes,
    logged,
    open_packed,
    publish,
    record_held,
    scratch,
    summaries,
)
from sortig.results.locks import alone, claim
from sortig.results.ownership import refuse_foreign_result
from sortig.results.plan import Plan, Result
from sortig.results.precompiler import compile_ahead
from sortig.results.state import State, keep_lost_files
from sortig.sequence.dataset import Dataset

STAGES = {
    "ingest": "reading",
    "compress": "packing the bases",
    "chunk": "planning the blocks",
    "sort": "sorting",
    "merge": "merging the blocks",
    "host": "preparing the host",
    "reads": "writing the reads",
    "map": "mapping",
    "depth": "writing the depths",
    "assemble": "assembling",
    "align": "aligning",
    "alignments": "summing up",
}


def say(text: str) -> None:
    notices.info(f"[{time.perf_counter() - IMPORTED_AT:.1f} s] {text}")


def stored_configs(outdir: Path, product: str) -> dict[str, dict[str, Any]]:
    """The config of each dataset's last command, if that was to make this product."""
    paths = sorted((outdir / RECEIPTS).glob("*/config.yaml"))
    configs = {path.parent.name: yaml.safe_load(path.read_bytes().strip(b"\0")) or {} for path in paths}
    return {
        name: config
        for name, config in configs.items()
        if product in config.get("datasets", {}).get(name, {}).get("products", ())
    }


class Session:
    def __init__(self, config: dict[str, Any], threads: int | None, memory: int | None = None) -> None:
        """The config's last entry is the one to make."""
        self._given = config | {"outdir": os.path.abspath(config["outdir"])}
        self._config = load_config(config, is_command=True)
        keep_lost_files(self._config)
        self._plan, self._entry = Plan(self._config), list(self._config.entries.values())[-1]
        if not choose_gpus(self._config):
            reuse_freed_memory()
        self._engine = Engine(self._config.backend, self._config.gpus, self._config.gpu_memory, threads)
        self._engine.granted_memory = memory
        self._held: dict[Result, Dataset] = {}

    def run(self, *, with_reports: bool = True) -> None:
        outdir, name, entries = self._config.outdir, self._entry.name, self._config.entries.values()
        find_caches_a_home(outdir / RECEIPTS / ".cache")
        claim(outdir, "", "commands")
        for entry in sorted(entries, key=lambda entry: entry.name):
            claim(outdir, f"{entry.name.lower()}/", holder(entry.files), wait=True)
            claim(self._config.tmpdir, entry.name, f"{outdir.resolve()} {holder(entry.files)}", wait=True)
        goals = self._plan.goals(name)
        with alone(outdir, f"{name}/{goals[-1].job}"):
            self._begin(state := State(self._plan), needed := state.needed(goals))
            try:
                if needed:
                    (engine := self._last_engine(needed[-1])).warm_up()
                    gpus, cores = engine.usable_gpus(), engine.threads
                    self._compiler = compile_ahead((result.product for result in needed), gpus, cores)
                with scratch(self._config.tmpdir / name, goals[-1].job) as self._engine.tmp_dir, self._engine:
                    # Reads that have hosts come first, and prepare them meanwhile.
                    for result in sorted(needed, key=lambda own: not (own.job == "compress" and own.origins)):
                        self._make(result)
            except BaseException:
                if with_reports:
                    with suppress(OSError, SortigError):
                        write_reports(outdir)
                raise
        if with_reports:
            write_reports(outdir)
        say("done" if needed else "the result is up to date")

    def _last_engine(self, last: Result) -> Engine:
        """The one that the last job is likely to take."""
        rule = {"merge": "sort", "assemble": "assemble", "depth": "map", "reads": "reads"}.get(last.name.rule)
        bases = sum(guess_bases(file.location) for dataset in last.datasets for file in dataset.files)
        return self._engine.for_job(rule, bases) if rule else self._engine

    def _begin(self, state: State, needed: list[Result]) -> None:
        outdir, gpus = self._config.outdir, len(self._engine.usable_gpus())
        with alone(outdir, REPORTS):
            refuse_foreign_reports(outdir)
        for result in needed:
            refuse_foreign_result(result, state.receipt(result), result.jobs(gpus or 1))
            if result.job == "compress" and (gone := state.gone(result.entry)):
                raise SortigError(f"{gone[0]}; name the files that are to be read")
        expected = []
        for entry in self._config.entries.values():
            state.record(entry)
            own = expect(self._plan, entry, lambda result: gpus or 1)
            expected.append(replace(own, by_command=True, warnings=state.warnings(entry)))
            for warning in expected[-1].warnings:
                notices.warning(warning.replace("--forcerun ingest", "naming them"))
        for result in needed:
            if not result.is_packed:
                forget_outcomes(result, result.jobs(gpus or 1))
        update_expected(outdir, expected)
        with staged(outdir / RECEIPTS / self._entry.name / "config.yaml") as path:
            path.write_text(yaml.safe_dump(self._given, sort_keys=False))

    def _make(self, result: Result) -> None:
        outdir, name = self._config.outdir, result.entry.name
        # Other commands may share the dataset, and have packed it meanwhile.
        is_shared = result.is_packed or result.job == "host"
        with alone(outdir, f"{name}/compress") if is_shared else nullcontext():
            if is_shared and not State(self._plan).is_due(result):
                return
            if result.is_packed:
                forget_outcomes(result, result.jobs(shards=1)[:-1])
            made = self._compute(result, self._engine.but(observer=partial(self._observe, result.entry)))
            try:
                if isinstance(made, Dataset) and isinstance(made.reference, HeldFolder):
                    self._held[result] = made
                    record_held(result, made)
                else:
                    publish(result, made, self._engine.threads)
            except OSError as error:
                write_json(outcome_path(outdir, name, result.job), failure(error))
                raise

    def _compute(self, result: Result, engine: Engine) -> Product | Dataset:
        entry, settings = result.entry, result.stage_settings()
        if result.job == "compress":
            needs_names = self._entry.products.keys() - {"counts", "contigs", "depth"}
            keeps = entry.keeps if needs_names or entry.name == self._entry.target else Keeps.BASES
            with ThreadPoolExecutor(1) as beside:
                # Without a GPU, reading takes all the cores.
                hosts: list[Folder | Future[Folder]] = [
                    beside.submit(self._host_table, own) if engine.usable_gpus() else self._host_table(own)
                    for own in result.origins
                ]
                return pipelines.pack(entry.name, entry.files, engine, pipelines.Packing(keeps, hosts))
        datasets = [
            self._held.get(own) or open_packed(own, *own.outputs) for own in result.origins if own.is_packed
        ]
        if result.name.rule == "merge":
            return pipelines.sort_table(datasets[0], settings, engine)
        with engine.job(result.job) as job:
            return _run_job(result, datasets, settings, job)

    def _host_table(self, host: Result) -> Folder:
        for result in State(self._plan).needed([host]):
            self._make(result)
        return Folder(host.paths[0].parent, "host")

    @contextmanager
    def _observe(self, entry: Entry, job: str, engine: Engine) -> Iterator[None]:
        rule, _, number, _ = JobName.parse(job)
        part = entry.files[number or 0].path if rule == "ingest" else f"shard {number}" if number else ""
        say(f"{STAGES[rule]} {part}".strip())
        outcome = outcome_path(self._config.outdir, entry.name, job)
        with logged(outcome, outcome.with_suffix(".log"), engine):
            yield


def _run_job(result: Result, datasets: list[Dataset], settings: Any, engine: Engine) -> Product:
    """Each imports only its own stages."""
    match result.name.rule:
        case "host":
            from sortig.mapping.host import prepare_host

            return prepare_host(datasets[0], engine)
        case "reads":
            from sortig.mapping.cleaned import write_reads

            return write_reads(datasets[0], settings["trim"], engine, paired=result.name.table == "paired")
        case "map":
            from sortig.mapping.sample import map_sample

            with_bam = "bam" in result.entry.products
            return map_sample(datasets[0], datasets[1], settings["trim"], engine, with_bam=with_bam)
        case "depth":
            from sortig.mapping.depth_table import join_depths

            samples = {
                str(own.name.member): Folder(own.paths[0].parent, "depth") for own in result.origins[1:]
            }
            return join_depths(datasets[0], samples, engine)
        case "align":
            from sortig.alignment.pipeline import Aligner

            return Aligner(datasets[0], datasets[1], settings, engine).align()
        case "alignments":
            return summarise(summaries(result), engine)
    from sortig.assembly.assembler import assemble

    return assemble(result.entry.name, datasets, settings, engine, result.checkpoint)
