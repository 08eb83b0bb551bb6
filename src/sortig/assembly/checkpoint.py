"""The graph that a k starts from, saved so that a killed job resumes there."""

import json
import time
import zipfile
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np

from sortig.assembly.survey import Survey
from sortig.compute.device.base import Device
from sortig.compute.telemetry import log
from sortig.graph.compaction import link
from sortig.graph.links import Graph
from sortig.io.files import partial_path, remove, staged
from sortig.sequence.views import Sequences
from sortig.version import __version__

FREE_BYTES = 64 << 20
"""Saving a graph of this size takes no time that counts."""
BYTES_PER_SECOND_OF_WORK = 250 << 20
"""A larger one waits for more work to protect, so that the job does not wait for the writer."""


class Checkpoint:
    def __init__(self, path: Path | None, **facts: Any) -> None:
        """What is saved there is used only if it was made from the same `facts`. With no path, nothing is."""
        self._path = path
        self._facts = json.dumps(facts | {"version": __version__}, sort_keys=True)
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] = self._writer.submit(lambda: None)
        self._last_saved = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.shutdown()

    def restore(self, device: Device) -> tuple[Graph, Survey] | None:
        self._writing.result()
        if not (saved := self._read(self._path) if self._path and self._path.exists() else {}):
            return None
        log.info(f"resuming at k={saved['k']}")
        unitigs = Sequences(*(device.upload(saved[name]) for name in Sequences._fields))
        graph = link(device, unitigs, device.upload(saved["weight"]), int(saved["k"]))
        return graph, Survey(*json.loads(saved["survey"].item()))

    def save(self, device: Device, graph: Graph, survey: Survey) -> None:
        """Unless too little has been done since the last. The file is written while the next k runs."""
        on_device = graph.unitigs._asdict() | {"weight": graph.weight}
        size = sum(array.nbytes for array in on_device.values())
        worth = FREE_BYTES + BYTES_PER_SECOND_OF_WORK * (time.monotonic() - self._last_saved)
        if not self._path or size > worth:
            return
        self._last_saved = time.monotonic()
        with device.recorder.stage("checkpoint"):
            self._writing.result()
            arrays = {name: device.download(array) for name, array in on_device.items()}
        self._writing = self._writer.submit(self._write, self._path, arrays, graph.k, survey)

    def _write(self, path: Path, arrays: dict[str, Any], k: int, survey: Survey) -> None:
        with staged(path) as partial, partial.open("wb") as file:
            np.savez(file, facts=self._facts, k=k, survey=json.dumps(survey), **arrays)

    def discard(self) -> None:
        self._writing.result()
        if self._path:
            remove(self._path)
            remove(partial_path(self._path))
            with suppress(OSError):  # The folder may be absent, or hold the user's own files.
                self._path.parent.rmdir()

    def _read(self, path: Path) -> dict[str, np.ndarray]:
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                if zipfile.ZipFile(file).testzip() or archive["facts"] != self._facts:
                    raise ValueError("it is damaged, or was made from other reads or settings")
                return {name: archive[name] for name in (*Sequences._fields, "weight", "k", "survey")}
        except (zipfile.BadZipFile, OSError, EOFError, KeyError, ValueError, RuntimeError) as error:
            log.warning(f"{path}: starting afresh, not from this checkpoint: {error}")
            return {}
