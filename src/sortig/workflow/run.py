"""One start of the workflow: the checked config, and the functions that the rules call."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sortig.alignment.settings import suffix_of
from sortig.compute.telemetry import JobName
from sortig.config.project import load_config
from sortig.config.repeated_keys import check_repeats
from sortig.errors import SortigError, describe
from sortig.results.plan import Plan, Result
from sortig.results.state import keep_lost_files
from sortig.workflow.currency import Currency
from sortig.workflow.locations import ROOT
from sortig.workflow.request import Request

SNAKEMAKE_PLACEHOLDER = re.compile(r"[{}]|<[a-z][a-z0-9_]*>")
CPU_ON_CLUSTERS = "compress", "host", "reads"
Wildcards = Mapping[str, str]


@contextmanager
def plain_errors() -> Iterator[None]:
    """Snakemake would wrap the one line in a traceback."""
    try:
        yield
    except (SortigError, OSError) as error:
        sys.exit(f"sortig: error: {describe(error)}")


class Run:
    @plain_errors()
    def __init__(self, workflow: Any, config: Mapping[str, Any], here: Path) -> None:
        """Relative paths start `here`: at a module's prefix, or a storage provider's."""
        self.workflow = workflow
        self.is_standalone = Path(str(workflow.basedir)).resolve() in (ROOT, ROOT / "workflow")
        self.config = load_config(config, is_shared=not self.is_standalone)
        for key in "outdir", "tmpdir":
            if found := SNAKEMAKE_PLACEHOLDER.search(str(getattr(self.config, key))):
                raise SortigError(
                    f"config: {key} holds {found[0]!r}, which Snakemake reads as a placeholder; "
                    "choose another folder, or work inside that one with --directory"
                )
        for entry in self.config.entries.values():
            entry.files = [file._replace(location=str(here / file.path)) for file in entry.files]
        located = replace(self.config, outdir=here / self.config.outdir, tmpdir=here / self.config.tmpdir)
        if workflow.is_main_process:
            *_, last = (entries := self.config.entries).values()
            for path in filter(os.path.isfile, dict.fromkeys(map(str, workflow.configfiles))):
                last.warnings += check_repeats(Path(path).read_text(errors="replace"), path, entries)
            for argument in workflow.config_settings.config_args or ():
                last.warnings += check_repeats(argument.replace("=", ": ", 1), "--config", entries)
        self.plan = Plan(located)
        self.compiler: object = None
        """The process that compiles kernels ahead, which ends with this reference."""

    @cached_property
    @plain_errors()
    def currency(self) -> Currency:
        """Made on first use: while the rules are read, Snakemake has yet to say how it will run them."""
        asked = self.workflow.dag_settings
        rereads = asked.forceall or re.search("ingest|compress", " ".join(asked.forcerun))
        if self.workflow.is_main_process and not rereads:
            keep_lost_files(self.plan.config)
            self.plan = Plan(self.plan.config)
        return Currency(self.workflow, self.plan, self.is_standalone)

    def result(self, job: str, wildcards: Wildcards) -> Result:
        """The one that a job of this pattern makes or leads to."""
        name = JobName.parse(job.format(**wildcards))
        results = self.currency.plan.results[wildcards["dataset"]]
        match name.rule:
            case "ingest":
                job = "compress"
            case "chunk" | "sort":
                job = f"merge.{name.table}"
            case "seed":
                form = self.config.entries[wildcards["dataset"]].products["alignment"]["alignment_format"]
                job = f"align.{suffix_of(form)}@{name.member}"
        if result := results.get(job := job.format(**wildcards)):
            return result
        sys.exit(
            f"sortig: error: {wildcards['dataset']}: none of its products needs the job {job}; "
            "add the product to the config, or ask for another file"
        )

    def request(self, job: str, wildcards: Wildcards) -> Request:
        result, resources = self.result(job, wildcards), self.currency.resources
        # Only the job can tell whether CuPy works: importing it here would cost every run a second.
        backend = "gpu" if resources.on_cluster else self.config.backend
        stays_on_cpu = not resources.gpus or (resources.on_cluster and result.name.rule in CPU_ON_CLUSTERS)
        return Request(
            job.format(**wildcards),
            result,
            self.currency.shards(result),
            "cpu" if stays_on_cpu else backend,
            None if resources.on_cluster else self.config.gpus,
            resources.on_cluster,
            resources.memory_is_limited,
            self.workflow.storage_settings.notemp,
        )

    def names(self, wanted: Callable[[Result], bool]) -> str:
        """A wildcard constraint: the entries that have such a result."""
        names = (name for name, results in self.plan.results.items() if any(map(wanted, results.values())))
        return "|".join(map(re.escape, names)) or "(?!)"
