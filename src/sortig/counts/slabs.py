"""Merges tables of sorted counts in bounded memory, a slab of keys at a time.

    table 0    AC:2  CA:1  GG:4 | TA:1          slab 1    key     AC  CA      GG
    table 1          CA:3       | GT:2  TT:5              table    0   0  1    0
                                ^                         count    2   1  3    4

A slab ends at the least of the last keys that are loaded, so no table has a key below it still on disk.
"""

from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sortig.compute.device.cpu import CpuDevice
from sortig.counts.table import CountTable
from sortig.sort.keys import by_row
from sortig.sort.substrings import sort_rows

SLAB_WORDS = 1 << 22


class Slab(NamedTuple):
    """The rows of all tables within a range of keys, ordered by key and then by table."""

    keys: np.ndarray
    """Each distinct key, as a row of words."""
    starts: np.ndarray
    """Where each key's rows start, and where the last one's end."""
    tables: np.ndarray
    counts: np.ndarray


class TableReader:
    """Reads a table with no file left open, as a study may have thousands."""

    def __init__(self, table: CountTable, min_count: int = 1) -> None:
        self.size, self.words = table.kmers.shape
        self._path, self._min_count, self._read = table.path, min_count, 0
        self._count_dtype = table.counts.dtype
        self.keys, self.counts = np.empty((0, self.words), np.uint64), np.empty(0, np.int64)

    @property
    def is_read(self) -> bool:
        return self._read == self.size

    def fill(self, rows: int) -> None:
        if rows := min(rows - len(self.keys), self.size - self._read):
            keys = self._load(self._path / "kmers.npy", np.dtype((np.uint64, (self.words,))), rows)
            counts = self._load(self._path / "counts.npy", self._count_dtype, rows)
            self.keys = np.concatenate([self.keys, keys])
            self.counts = np.concatenate([self.counts, counts.astype(np.int64)])
            self._read += rows

    def _load(self, path: Path, row: np.dtype, rows: int) -> np.ndarray:
        unread = (self.size - self._read) * row.itemsize
        return np.fromfile(path, row, rows, offset=path.stat().st_size - unread)

    def take(self, last: list[int] | None) -> tuple[np.ndarray, np.ndarray]:
        """The loaded rows up to a key, or all of them, less the rare ones."""
        cut = len(self.keys) if last is None else bisect_right(self.keys, last, key=np.ndarray.tolist)
        keys, counts = self.keys[:cut], self.counts[:cut]
        self.keys, self.counts = self.keys[cut:], self.counts[cut:]
        if self._min_count == 1:
            return keys, counts
        return keys[counts >= self._min_count], counts[counts >= self._min_count]


def slabs(device: CpuDevice, readers: list[TableReader]) -> Iterator[Slab]:
    words, total = readers[0].words, sum(reader.size for reader in readers)
    # Half of the room goes by size, so that the tables advance together, and half is shared evenly.
    half = SLAB_WORDS // words // 2
    quotas = [1 + half * reader.size // max(total, 1) + half // len(readers) for reader in readers]
    done = 0
    while True:
        for reader, quota in zip(readers, quotas, strict=True):
            reader.fill(quota)
        last = min((reader.keys[-1].tolist() for reader in readers if not reader.is_read), default=None)
        keys, counts = zip(*(reader.take(last) for reader in readers), strict=True)
        tables = np.repeat(np.arange(len(readers), dtype=np.int32), list(map(len, counts)))
        joined = np.concatenate(keys)
        order, is_start = sort_rows(device, by_row(device.upload(joined), words), len(joined))
        starts = np.flatnonzero(is_start)
        yield Slab(joined[order[starts[:-1]]], starts, tables[order], np.concatenate(counts)[order])
        if last is None:
            return
        done += len(joined)
        device.recorder.progress(f"merged {done:,} of up to {total:,} k-mers")
