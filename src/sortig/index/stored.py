"""The files of a position index, checked and mapped. Searches work on this."""

import re
from functools import cached_property
from typing import Any

import numpy as np

from sortig.errors import SortigError
from sortig.index.names import NameList, read_sequences
from sortig.io.folders import UNSIGNED, Folder, Product
from sortig.sort.table import MAX_K


class StoredIndex(Product):
    def __init__(self, folder: Folder, summary: dict[str, Any] | None = None) -> None:
        super().__init__({"index/": folder}, summary or {})
        self.folder, self.path = folder, folder.path
        self.seed: str | None = folder.fact("seed", (str, type(None)))
        if self.seed is not None and not re.fullmatch("[01]*1[01]*", self.seed):
            raise folder.bad_fact("seed")
        self.k = None if self.seed else folder.number("k", range(1, MAX_K + 1))
        self.pattern: str = self.seed or "1" * (self.k or 0)
        """A 1 for each base of a window that is in its key."""
        self.step = folder.number("step", range(1, 2**63))
        self.softmask: str = folder.fact("softmask", str)
        if self.softmask not in ("keep", "skip"):
            raise folder.bad_fact("softmask")
        self.bases = folder.number("bases")
        """Sequence characters, N included."""
        self.permutation = folder.array("permutation.npy", UNSIGNED, folder.number("windows"))
        self.bucket_bases = folder.number("bucket_bases", range(self.pattern.count("1") + 1))
        self.buckets = folder.array("buckets.npy", UNSIGNED, 4**self.bucket_bases + 1)
        self.packed = folder.array("bases.npy", ("uint64",), None)
        self.runs = folder.array("runs.npy", ("uint64",), None, 2)
        if len(self.packed) < self.bases // 32 + 2:
            raise folder.damaged(f"bases.npy is too short for {self.bases} bases")
        if self.buckets[0] != 0 or self.buckets[-1] != len(self.permutation):
            raise folder.damaged("buckets.npy does not span the permutation")
        bounds = self.runs.ravel()
        if (bounds[1:] < bounds[:-1]).any() or (bounds[-1:] > self.bases).any():
            raise folder.damaged("runs.npy is out of order")

    @cached_property
    def records(self) -> tuple[NameList, np.ndarray]:
        """The records' names, and their starts followed by the last one's end."""
        return read_sequences(self.folder)

    def resolve(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each position's row in `sequences()`, and its offset within that record."""
        positions = np.asarray(positions).astype(np.int64, copy=False)
        if positions.size and not 0 <= positions.min() <= positions.max() < self.bases:
            raise SortigError(f"{self.path}: has positions from 0 to {self.bases - 1} only")
        _, bounds = self.records
        rows = bounds.searchsorted(positions, "right") - 1
        return rows, positions - bounds[rows]
