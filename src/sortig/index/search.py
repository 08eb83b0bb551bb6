"""Finds the exact occurrences of a batch of queries on a device, within its memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import Kernel
from sortig.errors import SortigError
from sortig.index import matches
from sortig.index.matches import POSITION_BITS, Heads, Hits, Probes, Ranges, Resident
from sortig.index.stored import StoredIndex
from sortig.sequence.letters import ANY_CASE
from sortig.sequence.packed import SPARE_WORDS
from sortig.sequence.packer import pack_characters

MIN_WORK_BYTES = 1 << 18
MAX_WORK_BYTES = 1 << 30
# Half of the working memory is for queries and half for candidates, at these rates.
BYTES_PER_QUERY = 192
BYTES_PER_QUERY_BASE = 2
BYTES_PER_CANDIDATE = 96
MAX_CANDIDATES = 1 << 20
ROW_SHARE = 7 / 8
"""The permutation's share of the memory that is not for work."""


def least_bytes(index: StoredIndex) -> int:
    """The bytes that a GPU must hold at once. The permutation can pass through it in slices."""
    return index.packed.nbytes + index.runs.nbytes + index.buckets.nbytes + 2 * MIN_WORK_BYTES


def ample_search_bytes(index: StoredIndex) -> int:
    """With these, the whole permutation is resident."""
    return least_bytes(index) + int(index.permutation.nbytes / ROW_SHARE) + 2 * MAX_WORK_BYTES


class Search:
    def __init__(self, device: Device, index: StoredIndex, memory: int) -> None:
        """`memory` is at least `least_bytes(index)`."""
        if index.bases > 1 << POSITION_BITS:
            raise SortigError(f"{index.path}: has over 2^{POSITION_BITS} bases, too many to search; split it")
        self._device, self._index = device, index
        spare = memory - least_bytes(index)
        self._work_bytes = min(MIN_WORK_BYTES + spare // 2, MAX_WORK_BYTES)
        row_bytes = int((spare + 2 * MIN_WORK_BYTES - self._work_bytes) * ROW_SHARE)
        self._slice_rows = row_bytes // index.permutation.itemsize
        self._most = min(self._work_bytes // 2 // BYTES_PER_CANDIDATE, MAX_CANDIDATES)
        self._resident = Resident(
            bases=device.upload(index.packed),
            size=index.bases,
            runs=device.upload(index.runs.ravel().view(np.int64)),
            buckets=device.upload(index.buckets),
            bucket_bases=index.bucket_bases,
            span=len(index.pattern),
            windows=len(index.permutation),
            rows=device.upload(index.permutation[: self._slice_rows]),
            first_row=0,
            damage=device.zeros(1, np.int64),
        )

    def hits(self, text: np.ndarray, bounds: np.ndarray) -> Iterator[np.ndarray]:
        """The hit keys, in no order, of the queries `text[bounds[q]:bounds[q + 1]]`."""
        costs = BYTES_PER_QUERY_BASE * bounds + BYTES_PER_QUERY * np.arange(len(bounds))
        first = 0
        while first < len(bounds) - 1 and len(self._index.runs):
            end = max(first + 1, int(costs.searchsorted(costs[first] + self._work_bytes // 2, "right")) - 1)
            yield from self._part_hits(text, bounds[first : end + 1], first)
            first = end

    def _part_hits(self, text: np.ndarray, bounds: np.ndarray, first_query: int) -> Iterator[np.ndarray]:
        probes = self._make_probes(text[bounds[0] : bounds[-1]], bounds - bounds[0], first_query)
        for first_row in range(0, len(self._index.permutation), self._slice_rows):
            self._load_rows(first_row)
            anchors = self._device.empty(len(probes.starts), np.int64)
            yield from self.find(matches.find_windows, matches.verify_windows, len(anchors), probes, anchors)
        lengths = np.diff(bounds)
        head_lengths = np.where(lengths < self._resident.span, np.minimum(lengths, 32), 0).astype(np.uint8)
        for length in np.flatnonzero(np.bincount(head_lengths)[1:]) + 1:
            members = np.flatnonzero(np.repeat(head_lengths == length, 2)).astype(np.uint32)
            yield from self._tail_hits(probes, members, int(length))

    def _make_probes(self, text: np.ndarray, bounds: np.ndarray, first_query: int) -> Probes:
        device, queries = self._device, len(bounds) - 1
        padded = np.pad(text, (0, 64 * SPARE_WORDS - len(text) % 64))
        bases = pack_characters(device, device.upload(padded.view(np.uint64)))[0]
        starts, lengths = (device.empty(2 * queries, np.int64) for _ in range(2))
        probes = Probes(bases, starts, lengths, first_query)
        device.run(matches.place_probes, queries, *map(device.upload, (text, ANY_CASE, bounds)), probes)
        return probes

    def _load_rows(self, first_row: int) -> None:
        if first_row != self._resident.first_row:
            # Let go of one slice before the next is allocated.
            self._resident = self._resident._replace(rows=self._device.empty(0, np.uint32))
            rows = self._device.upload(self._index.permutation[first_row : first_row + self._slice_rows])
            self._resident = self._resident._replace(rows=rows, first_row=first_row)

    def _tail_hits(self, probes: Probes, members: np.ndarray, length: int) -> Iterator[np.ndarray]:
        """No window starts in the last k - 1 bases of a run, so those are looked up among the probes."""
        device, tails = self._device, len(self._index.runs) * (self._resident.span - length)
        heads = Heads(device.empty(len(members), np.uint64), device.upload(members), length)
        device.run(matches.read_heads, len(members), probes, heads)
        keys, order = device.sort(heads.keys, heads.probes, low_bit=max(63 - 2 * length, 0), high_bit=63)
        for first in range(0, tails, self._most):
            heads, count = Heads(keys, order, length, first), min(self._most, tails - first)
            yield from self.find(matches.find_heads, matches.verify_tails, count, probes, heads)

    def find(self, look_up: Kernel, verify: Kernel, items: int, *args: Any) -> Iterator[np.ndarray]:
        """`look_up` gives each item a range of candidates. Yields the keys of those that `verify` accepts."""
        device, resident = self._device, self._resident
        lows, sizes = device.empty(items, np.int64), device.empty(items, np.int64)
        device.run(look_up, items, resident, *args, lows, sizes)
        offsets, total = device.offsets(sizes)
        for first in range(0, total, self._most):
            count = min(self._most, total - first)
            hits = Hits(device.empty(count, np.int64), device.empty(count, np.uint8))
            device.run(verify, count, resident, *args, Ranges(lows, offsets, first), hits)
            yield device.download(device.take(hits.keys, device.nonzero(hits.found)))
        if device.item(resident.damage, 0):
            cause = "permutation.npy or buckets.npy holds a number that is out of range"
            raise self._index.folder.damaged(cause)
