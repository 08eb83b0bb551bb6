"""Runs one rule's script: its engine, its log and receipt, and one line if it fails."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sortig.compute.engine import Engine
from sortig.compute.limits import reuse_freed_memory
from sortig.compute.telemetry import IMPORTED_AT, log_to_terminal, notices
from sortig.config.schema import check_options
from sortig.errors import SortigError
from sortig.io.files import partial_path, read_json
from sortig.io.folders import Folder, Product
from sortig.io.receipts import outcome_path
from sortig.results.jobs import failure, logged, open_packed, publish, scratch
from sortig.results.plan import OVERRIDDEN, Result
from sortig.sequence.dataset import Dataset
from sortig.workflow.request import Request


@dataclass
class Job:
    snakemake: Any
    request: Request
    result: Result
    """The one that the job makes or leads to, with the rule's params for its settings."""
    engine: Engine

    def paths(self, name: str) -> list[Path]:
        """One of the rule's inputs."""
        given = self.snakemake.input.get(name, [])
        return [Path(path) for path in ([given] if isinstance(given, str) else given)]

    def folders(self, name: str, kind: str) -> list[Folder]:
        """An input's stored folders. It may name their files."""
        paths = dict.fromkeys(path if path.is_dir() else path.parent for path in self.paths(name))
        return [Folder(path, kind) for path in paths]

    @property
    def output(self) -> Path:
        return Path(self.snakemake.output[0])

    def datasets(self) -> list[Dataset]:
        """The target first, if there is one."""
        references = self.paths("target_reference") + self.paths("reference")
        records = self.paths("target_records") + self.paths("records")
        packed = (origin for origin in self.result.origins if origin.is_packed)
        return list(map(open_packed, packed, references, records))

    def publish(self, made: Product | Dataset) -> None:
        outputs = [Path(path) for path in self.snakemake.output if not path.endswith(".done")]
        # Otherwise the next run, on another machine, would have to read the files to trust them.
        publish(self.result, made, self.engine.threads, outputs, sync=self.request.on_cluster)

    def discard(self, folders: Sequence[Path]) -> None:
        """Delete large temporaries beside the next jobs. Snakemake would do it with every job waiting."""
        if folders and not self.request.keeps_temporaries:
            (trash := partial_path(self.output.with_name("trash"))).mkdir(exist_ok=True)
            fresh = Path(tempfile.mkdtemp(dir=trash))
            for folder in folders:
                folder.rename(fresh / folder.name)
            subprocess.Popen(["rm", "-rf", "--", trash], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


@contextmanager
def running(snakemake: Any) -> Iterator[Job]:
    """It ends the process."""
    request: Request = snakemake.params.job
    config, name = request.result.config, request.result.entry.name
    attempt = snakemake.resources.get("attempt", 1)
    outcome = outcome_path(config.outdir, name, request.job)
    log_to_terminal(f"sortig: {name} {request.job}: ")
    status, earlier = 1, read_json(outcome) if attempt > 1 else None
    try:
        engine = Engine(request.backend, request.gpus, config.gpu_memory, snakemake.threads)
        engine.halvings = attempt - 1
        if request.memory_is_limited and isinstance(mem_mb := snakemake.resources.get("mem_mb"), int):
            engine.granted_memory = mem_mb * 10**6
        if request.backend == "cpu":
            reuse_freed_memory()
        with (
            logged(outcome, Path(snakemake.log[0]), engine, time.perf_counter() - IMPORTED_AT),
            scratch(config.tmpdir / name, request.job) as engine.tmp_dir,
        ):
            if earlier and earlier.get("final"):
                raise SortigError(earlier["error"])
            yield Job(snakemake, request, _with_params(request, snakemake.params), engine)
        status = 0
    except (Exception, KeyboardInterrupt) as error:
        notices.error(failure(error)["error"])
    # Everything is written; tearing down the interpreter and CUDA would only keep the next job waiting.
    sys.stdout.flush()
    os._exit(status)


def _with_params(request: Request, params: Any) -> Result:
    """`use rule ... with: params:` may have put other values in place of the config's."""
    result = request.result
    given = result.settings | {key: value for key, value in params.items() if key in result.settings}
    if json.dumps(given, default=str) == json.dumps(result.settings):
        return result
    changed = replace(result, settings=check_options(result.product, given, "params") | {OVERRIDDEN: True})
    changed.recipe = result.recipe
    return changed
