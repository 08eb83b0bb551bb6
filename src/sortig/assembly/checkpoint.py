"""The graph that each k starts from, saved so that a killed job resumes there."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from sortig.device.base import Device
from sortig.graph.compaction import Graph, link
from sortig.graph.sequences import Sequences
from sortig.store import remove, staged
from sortig.telemetry import log
from sortig.version import __version__


class Checkpoint:
    def __init__(self, folder: Path, **facts: Any) -> None:
        """A saved graph is used only if it was made from the same `facts`."""
        self._folder = folder
        self._path = folder / "graph.npz"
        self._facts = json.dumps(facts | {"version": __version__}, sort_keys=True)

    def save(self, device: Device, graph: Graph) -> None:
        arrays: dict[str, Any] = dict(
            zip(Sequences._fields, map(device.download, graph.unitigs), strict=True)
        )
        with staged(self._path) as partial, partial.open("wb") as file:
            np.savez(file, facts=self._facts, k=graph.k, weight=device.download(graph.weight), **arrays)

    def load(self, device: Device) -> Graph | None:
        if not self._path.exists():
            return None
        try:
            with self._path.open("rb") as file, np.lib.npyio.NpzFile(file) as saved:
                if saved.zip.testzip() or saved["facts"] != self._facts:
                    raise ValueError("it is damaged, or was made from other reads or settings")
                arrays, weight, k = (
                    [saved[name] for name in Sequences._fields],
                    saved["weight"],
                    int(saved["k"]),
                )
        except (zipfile.BadZipFile, OSError, EOFError, KeyError, ValueError, RuntimeError) as error:
            log.warning(f"{self._path}: starting afresh, not from this checkpoint: {error}")
            return None
        log.info(f"resuming at k={k}")
        return link(device, Sequences(*map(device.upload, arrays)), device.upload(weight), k)

    def discard(self) -> None:
        remove(self._folder)
