"""A dataset's packed reference, mapped from disk. `packed.py` draws the layout."""

import mmap
from collections.abc import Iterator
from typing import Any

import numpy as np

from sortig.compute.device.cpu import CpuDevice
from sortig.compute.kernel.language import I64, U64, kernel, lsr, trailing_zeros
from sortig.io.folders import Folder
from sortig.io.held import HeldFolder

MASKS = ("other", "lower", "first")
TILE_WORDS = 1024


class Reference:
    def __init__(self, folder: Folder, *, scattered: bool = False) -> None:
        """`scattered` says that few places are to be read, so the system should not read around them."""
        self.folder, self._scattered, manifest = folder, scattered, folder.facts
        self.size: int = manifest["bases"]
        self.records: int = manifest["records"]
        self.fingerprint: str = manifest["fingerprint"]
        self.empty_masks: list[str] = manifest["empty_masks"]
        self.bases = self._map("bases")
        self.other = self._map("other")
        """Non-bases, and the position after the last."""
        self.lower = self._map("lower")
        """Soft-masked bases."""
        self.first = self._map("first")
        """The first character of each record."""

    def _map(self, name: str) -> np.ndarray:
        array: Any = self.folder.array(f"{name}.npy", ("uint64",), None)
        if self._scattered and not isinstance(self.folder, HeldFolder):
            array.base.base.madvise(mmap.MADV_RANDOM)
        return array

    def members(self) -> Iterator[tuple[int, "Reference"]]:
        """The same as `Pool.members`, for a pool of one."""
        yield 0, self

    def position_of(self, bases: int) -> int:
        return bases

    def runs(self, threads: int = 1) -> np.ndarray:
        """int64 (n, 2): the start and end of each longest run of bases within a record."""
        masks = (self.other, self.first, self.size // 64 + 1)
        with CpuDevice(0, threads) as device:
            counts = device.empty(-(-masks[2] // TILE_WORDS), np.int64)
            device.run(_list_edges, len(counts), *masks, counts, device.empty(0, np.int64))
            offsets, total = device.offsets(counts)
            edges = device.empty(total, np.int64)
            device.run(_list_edges, len(counts), *masks, offsets, edges)
        return edges.reshape(-1, 2)


@kernel
def _list_edges(tile: int, other: U64, first: U64, words: int, places: I64, edges: I64) -> None:
    """For each tile of mask words: write its runs' starts and ends at its place. Without `edges`, count."""
    at = places[tile] if len(edges) else 0
    for word in range(tile * TILE_WORDS, min((tile + 1) * TILE_WORDS, words)):
        follows_base = ~(other[word] << 1 | (lsr(other[word - 1], 63) if word else 1))
        starts = ~other[word] & (first[word] | ~follows_base)
        ends = follows_base & (first[word] | other[word])
        left = starts | ends
        while left:
            bit, left = trailing_zeros(left), left & left - 1
            for _ in range((starts >> bit & 1) + (ends >> bit & 1)):
                if len(edges):
                    edges[at] = 64 * word + bit
                at += 1
    if not len(edges):
        places[tile] = at
