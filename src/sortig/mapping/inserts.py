"""How far apart mates lie, and which way they face, from the pairs that map within one contig."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I32, I64, U8, atomic_add, helper, kernel
from sortig.io.buckets import BucketStore
from sortig.mapping.placement import best_place
from sortig.mapping.reads import ReadBatch, Reads
from sortig.mapping.seed_index import SeedIndex
from sortig.mapping.seeds import SeedTable
from sortig.sequence.cursors import common_prefix, hash_of
from sortig.sequence.prefixes import NONE
from sortig.sequence.strands import oriented, twin_of
from sortig.sequence.views import Sequences, cursor_of, join, length_of, pack, views

MAX_INSERT = 2048
SAMPLED_READS = 50_000
LEAST_PAIRS = 10
LEAST_SLACK = 30


class Insert(NamedTuple):
    size: int
    """The median span of a pair; 0 if there are too few mapped pairs."""
    slack: int
    outward: int
    """1 if mates face away from each other."""


class Pairing(NamedTuple):
    """How a library's sampled pairs map."""

    insert: Insert
    pairs: int
    proper: int
    """On one contig, under MAX_INSERT apart, and facing the library's way."""
    identical: int
    tested: int
    """Both mates map, and the first lies far from its contig's ends."""
    passed: int
    """Tested, and proper whichever way they face."""
    far_inward: int
    far_outward: int
    """Tested, and on one contig, but MAX_INSERT or more apart."""


PAIRS, IDENTICAL, TESTED, PASSED, FAR_INWARD, FAR_OUTWARD, TALLIES = range(7)


@helper
def as_sequenced(
    contigs: Sequences, reads: Sequences, read: int, x: int, offset: int, flipped: int
) -> tuple[int, int]:
    """Convert a placement of the canonical strand to the strand in the file; if `flipped`, to the other."""
    if (reads.start[read] < 0) == flipped:
        return x, offset
    return twin_of(x), length_of(contigs, x) - offset - reads.length[read]


@helper
def pair_hash(reads: Sequences, one: int, two: int) -> int:
    """The same whichever mate is first, on either strand."""
    code = hash_of(reads.text, reads.start[one], reads.length[one])
    return (code + hash_of(reads.text, reads.start[two], reads.length[two])) & 0x7FFFFFFF


@kernel
def flag_sampled(pair: int, batch: ReadBatch, sampling: int, flags: U8) -> None:
    """For each pair: flag it if its hash puts it in the sample."""
    one = pair * batch.stride
    flags[pair] = pair_hash(batch.pieces, one, one + batch.gap) % sampling == 0


@kernel
def view_as_sequenced(item: int, batch: ReadBatch, sampled: I64, mates: Sequences, strands: U8) -> None:
    """For each mate of the sampled pairs: its bases as the file has them, and which strand is canonical."""
    read = sampled[item >> 1] * batch.stride + (item & 1) * batch.gap
    strands[item] = batch.pieces.start[read] < 0
    mates.start[item] = cursor_of(batch.pieces, oriented(read, strands[item]))
    mates.length[item] = batch.pieces.length[read]


@kernel
def view_canonical(item: int, mates: Sequences, strands: U8) -> None:
    """For each mate: go back to its canonical strand."""
    mates.start[item] = cursor_of(mates, oriented(item, strands[item]))


@kernel
def measure_pair(pair: int, batch: ReadBatch, seeds: SeedTable, spans: I32, tallies: I32) -> None:
    """For each pair: tally it, and count its insert size if it maps within one contig."""
    reads = batch.pieces
    one = pair * batch.stride
    two = one + batch.gap
    length = min(reads.length[one], reads.length[two])
    atomic_add(tallies, PAIRS, 1)
    if (
        length > 0
        and (reads.start[one] < 0) == (reads.start[two] < 0)
        and common_prefix(reads.text, reads.start[one], reads.text, reads.start[two], length) == length
    ):
        atomic_add(tallies, IDENTICAL, 1)
    x, start = best_place(seeds, reads.text, reads.start[one], reads.length[one])
    y, other = best_place(seeds, reads.text, reads.start[two], reads.length[two])
    if x == NONE or y == NONE:
        return
    is_tested = MAX_INSERT // 2 <= start <= length_of(seeds.contigs, x) - MAX_INSERT // 2
    atomic_add(tallies, TESTED, is_tested)
    x, start = as_sequenced(seeds.contigs, reads, one, x, start, flipped=0)
    y, other = as_sequenced(seeds.contigs, reads, two, y, other, flipped=1)
    inward = other + reads.length[two] - start
    outward = start + reads.length[one] - other
    if x == y and max(inward, outward) < MAX_INSERT:
        atomic_add(spans, (outward > inward) * MAX_INSERT + max(inward, outward), 1)
        atomic_add(tallies, PASSED, is_tested)
    elif x == y:
        atomic_add(tallies, FAR_OUTWARD if outward > inward else FAR_INWARD, is_tested)


class PairSample:
    """Some of each library's pairs, chosen by their bases alone."""

    def __init__(self, device: Device, reads: Reads) -> None:
        self._device, self._libraries = device, len(reads.libraries)
        self._store = BucketStore(device, [np.uint64, np.int64, np.int32], len(reads), device.room() // 16)
        self._batches: list[list[int]] = [[] for _ in reads.libraries]
        for bucket, batch in enumerate(reads):
            count = reads.libraries[batch.library].count
            self._store.put_in(bucket, self._draw(batch, count // SAMPLED_READS + 1))
            self._batches[batch.library].append(bucket)

    def _draw(self, batch: ReadBatch, sampling: int) -> Sequences:
        device = self._device
        sampled = device.flagged(flag_sampled, batch.pairs, batch, sampling)
        mates = views(device, batch.pieces.text, 2 * len(sampled))
        strands = device.column(view_as_sequenced, 2 * len(sampled), np.uint8, batch, sampled, mates)
        mates = pack(device, mates)
        device.run(view_canonical, len(strands), mates, strands)
        return mates

    def _parts(self, library: int) -> Iterator[Sequences]:
        """As few as there is room for, since each may need a table of seeds."""
        device, buckets, held = self._device, self._batches[library], []
        for bucket in buckets:
            held.append(Sequences(*self._store.columns(bucket)))
            if bucket == buckets[-1] or sum(part.text.nbytes for part in held) > device.room() // 64:
                yield join(device, held)
                held = []

    def measure(self, index: SeedIndex) -> list[Pairing]:
        """One for each library."""
        return [self._measure(index, library) for library in range(self._libraries)]

    def _measure(self, index: SeedIndex, library: int) -> Pairing:
        device = self._device
        spans, tallies = device.zeros(2 * MAX_INSERT, np.int32), device.zeros(TALLIES, np.int32)
        for mates in self._parts(library):
            if pairs := len(mates.length) // 2:
                batch = ReadBatch(mates, 2 * pairs, pairs, stride=2, gap=1, library=library)
                device.run(measure_pair, pairs, batch, index.table_for(mates), spans, tallies)
        by_facing = device.download(spans).reshape(2, MAX_INSERT)
        insert = _insert_of(by_facing)
        pairs, *others = device.download(tallies).tolist()
        return Pairing(insert, pairs, int(by_facing[insert.outward].sum()), *others)


def _insert_of(spans: np.ndarray) -> Insert:
    outward = int(spans[1].sum() > spans[0].sum())
    below = spans[outward].cumsum(dtype=np.int64)
    if below[-1] < LEAST_PAIRS:
        return Insert(0, 0, 0)
    low, median, high = np.searchsorted(100 * below, below[-1] * np.array([16, 50, 84])).tolist()
    return Insert(median, 2 * (high - low) + LEAST_SLACK, outward)  # Four standard deviations.
