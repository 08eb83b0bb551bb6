"""Finds the exact occurrences of a batch of queries on a device, within its memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sortig.compute.device.base import Device
from sortig.index import matches
from sortig.index.matches import Heads, Hits, Probes
from sortig.index.resident import pieces, refuse_damage, split_candidates, upload_index
from sortig.index.stored import StoredIndex
from sortig.sequence.letters import ANY_CASE
from sortig.sequence.packed import SPARE_WORDS

MIN_WORK_BYTES = 1 << 18
MAX_WORK_BYTES = 1 << 30
# Half of the working memory is for queries and half for candidates, at these rates.
BYTES_PER_QUERY = 192
BYTES_PER_QUERY_BASE = 2
BYTES_PER_CANDIDATE = 96
MAX_CANDIDATES = 1 << 20


def least_bytes(index: StoredIndex) -> int:
    """The bytes that a GPU must hold at once. The permutation can pass through it in slices."""
    return index.packed.nbytes + index.runs.nbytes + index.buckets.nbytes + 2 * MIN_WORK_BYTES


def ample_search_bytes(index: StoredIndex) -> int:
    return least_bytes(index) + index.permutation.nbytes + 2 * MAX_WORK_BYTES


class Search:
    def __init__(self, device: Device, index: StoredIndex, memory: int) -> None:
        """`memory` is at least `least_bytes(index)`."""
        self._device = device
        self._index = index
        spare = memory - least_bytes(index)
        self._work_bytes = min(MIN_WORK_BYTES + spare // 2, MAX_WORK_BYTES)
        row_bytes = (spare + 2 * MIN_WORK_BYTES - self._work_bytes) * 7 // 8
        self._slice_rows = row_bytes // index.permutation.itemsize
        self._most = min(self._work_bytes // 2 // BYTES_PER_CANDIDATE, MAX_CANDIDATES)
        self._resident = upload_index(device, index, self._slice_rows)
        self._codes = device.upload(ANY_CASE)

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
        for first_row, rows in pieces(len(self._index.permutation), self._slice_rows):
            self._load_rows(first_row, rows)
            yield from self._window_hits(probes)
        lengths = np.diff(bounds)
        head_lengths = np.where(lengths < self._resident.span, np.minimum(lengths, 32), 0).astype(np.uint8)
        for length in np.flatnonzero(np.bincount(head_lengths)[1:]) + 1:
            members = np.flatnonzero(np.repeat(head_lengths == length, 2)).astype(np.uint32)
            yield from self._tail_hits(probes, self._sorted_heads(probes, members, int(length)))

    def _make_probes(self, text: np.ndarray, bounds: np.ndarray, first_query: int) -> Probes:
        device, queries = self._device, len(bounds) - 1
        letters = device.upload(text)
        bases = device.empty(2 * len(text) // 32 + SPARE_WORDS, np.uint64)
        starts, lengths = (device.empty(2 * queries, np.int64) for _ in range(2))
        probes = Probes(bases, starts, lengths, first_query)
        device.run(matches.pack_strands, len(bases), letters, self._codes, bases)
        device.run(matches.place_probes, queries, letters, self._codes, device.upload(bounds), probes)
        return probes

    def _load_rows(self, first_row: int, count: int) -> None:
        if first_row != self._resident.first_row:
            # Let go of one slice before the next is allocated.
            self._resident = self._resident._replace(rows=self._device.empty(0, np.uint32))
            rows = self._device.upload(self._index.permutation[first_row : first_row + count])
            self._resident = self._resident._replace(rows=rows, first_row=first_row)

    def _window_hits(self, probes: Probes) -> Iterator[np.ndarray]:
        device, count = self._device, len(probes.starts)
        anchors, lows, sizes = (device.empty(count, np.int64) for _ in range(3))
        device.run(matches.find_windows, count, self._resident, probes, anchors, lows, sizes)
        yield from self._verified(matches.verify_windows, lows, sizes, probes, anchors)

    def _sorted_heads(self, probes: Probes, members: np.ndarray, length: int) -> Heads:
        device = self._device
        heads = Heads(device.empty(len(members), np.uint64), device.upload(members), length)
        device.run(matches.read_heads, len(members), probes, heads)
        return Heads(*device.sort(heads.keys, heads.probes, low_bit=64 - 2 * length), length)

    def _tail_hits(self, probes: Probes, heads: Heads) -> Iterator[np.ndarray]:
        """No window starts in the last k - 1 bases of a run, so those are looked up among the probes."""
        device, resident = self._device, self._resident
        for first, count in pieces(len(self._index.runs) * (resident.span - heads.length), self._most):
            lows, sizes = (device.empty(count, np.int64) for _ in range(2))
            heads = heads._replace(first_tail=first)
            device.run(matches.find_heads, count, resident, heads, lows, sizes)
            yield from self._verified(matches.verify_tails, lows, sizes, probes, heads)

    def _verified(self, verify: Any, lows: Any, sizes: Any, *arguments: Any) -> Iterator[np.ndarray]:
        device, resident = self._device, self._resident
        for candidates in split_candidates(device, lows, sizes, self._most):
            hits = Hits(device.empty(candidates.size, np.int64), device.empty(candidates.size, np.uint8))
            device.run(verify, candidates.size, resident, *arguments, candidates, hits)
            yield device.download(device.take(hits.keys, device.nonzero(hits.found)))
        refuse_damage(device, resident, self._index)
