"""Builds the table of a set of contigs' seeds.

If the table of all seeds does not fit, a few batches of queries at a time get a table of just those seeds
that they may look up. The answers are the same.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.device.offsets import owner_of
from sortig.compute.kernel.language import (
    I64,
    U64,
    atomic_add,
    atomic_cas,
    atomic_max,
    helper,
    kernel,
    lsr,
    mulhi,
)
from sortig.mapping.reads import Reads
from sortig.mapping.seed_lists import with_lists
from sortig.mapping.seeds import (
    LONG_SEEDS,
    REPEATED,
    SeedShape,
    SeedTable,
    holds_seed,
    payload_of,
    place_bits_of,
    position_of,
    seed_at,
    tag_of,
)
from sortig.sequence.bits import bit_at, no_bits, set_bit
from sortig.sequence.prefixes import EMPTY, next_slot
from sortig.sequence.strands import oriented
from sortig.sequence.views import Sequences, chunk_offsets

CHUNK = 64
COUNTERS = 256
"""Seeds are counted in several places, so that items seldom wait for each other."""
LEAST_SLOTS_PER_SEED, MOST_SLOTS_PER_SEED = 1.4, 2
WHOLE_TABLE_SHARE = 0.75
FILTER_BITS_PER_BASE = 2
BYTES_PER_QUERY_BASE = 4
"""Of a table and its filter, if a quarter of the queries' k-mers are seeds of the contigs."""


class Selection(NamedTuple):
    """Which seeds go into a table."""

    chunks: I64
    min_length: int
    filter: U64
    """A bit for each hash that is wanted; empty for all."""


@helper
def filter_bit(bits: U64, code: int) -> int:
    """From the hash's low half: the high one chooses the slot."""
    return mulhi(code << 30 | lsr(code, 34), 64 * len(bits))


@kernel
def add_seeds_to_filter(query: int, queries: Sequences, shape: SeedShape, bits: U64) -> None:
    """For each query: set the bit of each of its seeds."""
    for offset in range(queries.length[query] - shape.length + 1):
        _, code, _ = seed_at(shape, queries.text, queries.start[query] + offset)
        if code & shape.sampling == 0:
            set_bit(bits, filter_bit(bits, code))


@helper
def insert_seed(seeds: SeedTable, seed: int, code: int, place: int, repeats: U64) -> None:
    """A slot keeps its greatest place, whichever item comes first. `repeats` gets a bit for each copy."""
    slot, tag = mulhi(code, len(seeds.slots)), tag_of(seeds, code)
    entry = (tag << seeds.place_bits | place) << 1
    held = atomic_cas(seeds.slots, slot, EMPTY, entry)
    while held != EMPTY and not holds_seed(seeds, held, seed, tag):
        slot = next_slot(seeds.slots, slot)
        held = atomic_cas(seeds.slots, slot, EMPTY, entry)
    if held != EMPTY:
        atomic_max(seeds.slots, slot, max(held, entry) | REPEATED)
        if len(repeats):
            set_bit(repeats, position_of(seeds, place))
            set_bit(repeats, position_of(seeds, payload_of(seeds, held)))


@kernel
def insert_seeds(item: int, seeds: SeedTable, selection: Selection, counts: I64, repeats: U64) -> None:
    """For each chunk of a contig: insert its seeds, or count them if the table has no slots yet."""
    contig = owner_of(selection.chunks, item)
    length = seeds.contigs.length[contig]
    if length < selection.min_length:
        return
    last = length - seeds.shape.length
    first = (item - selection.chunks[contig]) * CHUNK
    count = 0
    for offset in range(first, min(first + CHUNK, last + 1)):
        seed, code, reverse = seed_at(seeds.shape, seeds.contigs.text, seeds.contigs.start[contig] + offset)
        if code & seeds.shape.sampling or (
            len(selection.filter) and not bit_at(selection.filter, filter_bit(selection.filter, code))
        ):
            continue
        count += 1
        if len(seeds.slots):
            place = oriented(contig, reverse) << seeds.offset_bits
            insert_seed(seeds, seed, code, place | (last - offset if reverse else offset), repeats)
    if not len(seeds.slots):
        atomic_add(counts, (item >> 5) % COUNTERS, count)


def query_parts(device: Device, queries: Sequences) -> Iterator[tuple[slice, Sequences]]:
    """As many at a time as there is room to make a table for."""
    parts = device.slices_by(device.offsets(queries.length)[0], BYTES_PER_QUERY_BASE)
    return ((part, queries.part(part)) for part, _ in parts)


class SeedIndex:
    """The seeds of the contigs of `min_length` or more."""

    def __init__(
        self,
        device: Device,
        contigs: Sequences,
        *,
        overlap: int,
        min_length: int,
        shape: SeedShape = LONG_SEEDS,
    ) -> None:
        self._device, self.contigs = device, contigs
        self._bytes_per_query_base = 4 * BYTES_PER_QUERY_BASE // (shape.sampling + 1)
        longest = device.maximum(contigs.length)
        offset_bits, place_bits = longest.bit_length(), place_bits_of(longest, len(contigs.length))
        none = device.empty(0, np.int64)
        self._empty = SeedTable(contigs, shape, none, offset_bits, place_bits, overlap, none)
        chunks, self._chunks = chunk_offsets(device, contigs.length, CHUNK, skipped=shape.length - 1)
        self._all = Selection(chunks, min_length, device.empty(0, np.uint64))
        self._seeds = self._count(self._all)
        fits = 8 * LEAST_SLOTS_PER_SEED * self._seeds <= device.room() * WHOLE_TABLE_SHARE
        self._whole = self._table(self._all, self._seeds) if fits else None
        self._latest: tuple[range, SeedTable] = range(0), self._empty

    def table_for(self, queries: Sequences) -> SeedTable:
        """It answers for the seeds of these queries."""
        return self._whole or self._partial_table([queries], self._device.offsets(queries.length)[1])

    def table_for_batch(self, reads: Reads, number: int) -> SeedTable:
        """The same for a batch. A table costs a pass over the contigs, so it serves the next ones too."""
        if self._whole:
            return self._whole
        if number not in self._latest[0]:
            self._latest = range(0), self._empty
            count = max(self._device.room() * 3 // 4 // (self._bytes_per_query_base * reads.batch_bases), 1)
            numbers = range(number, min(number + count, len(reads)))
            queries = (reads[number].pieces for number in numbers)
            self._latest = numbers, self._partial_table(queries, len(numbers) * reads.batch_bases)
        return self._latest[1]

    def _partial_table(self, batches: Iterable[Sequences], bases: int) -> SeedTable:
        device = self._device
        with device.recorder.stage("seeds", items=bases):
            # With several bits for each seed of the contigs, few pass by chance.
            bits = FILTER_BITS_PER_BASE * bases + 4 * self._seeds
            selection = self._all._replace(filter=device.zeros(bits // 64 + 1, np.uint64))
            for own in batches:
                device.run(add_seeds_to_filter, len(own.length), own, self._empty.shape, selection.filter)
            return self._table(selection, self._count(selection))

    def _count(self, selection: Selection) -> int:
        counts = self._device.zeros(COUNTERS, np.int64)
        self._device.run(insert_seeds, self._chunks, self._empty, selection, counts, self._all.filter)
        return int(self._device.download(counts).sum())

    def _table(self, selection: Selection, seeds: int) -> SeedTable:
        device = self._device
        slots = min(max(device.room() // 16, int(LEAST_SLOTS_PER_SEED * seeds)), MOST_SLOTS_PER_SEED * seeds)
        table = self._empty._replace(slots=device.full(slots + 1, EMPTY, np.int64))
        repeats = no_bits(device, self.contigs.text) if table.shape.lists_copies else self._all.filter
        device.run(insert_seeds, self._chunks, table, selection, device.empty(0, np.int64), repeats)
        return with_lists(device, table, repeats) if len(repeats) else table
