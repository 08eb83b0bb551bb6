"""A dataset's reads, in batches on the device."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I32, I64, U64, helper, kernel
from sortig.io.buckets import BucketStore
from sortig.mapping.libraries import Library, ReadBases, RecordBatch, load_records
from sortig.sequence.bits import next_bit
from sortig.sequence.cursors import canonical, hash_of
from sortig.sequence.exclusions import Exclusions
from sortig.sequence.views import Sequences, views

MIN_PIECE = 11
BUDGET_PER_BATCH_BASE = 24
MIN_BATCH_BASES, MAX_BATCH_BASES = 2**15, 2**30


class ReadBatch(NamedTuple):
    """Runs of bases, each on its canonical strand, so that nothing depends on the strand that was read."""

    pieces: Sequences
    """Each read's longest run, in file order and perhaps empty; then the other runs."""
    reads: int
    pairs: int
    stride: int
    gap: int
    """Pair p is pieces p * stride and p * stride + gap."""
    library: int


@helper
def next_run(other: U64, position: int, end: int) -> tuple[int, int]:
    """The run of bases that starts at `position`, perhaps empty: its length, and where the next may start."""
    stop = next_bit(other, position, end)
    return stop - position, stop + 1


@kernel
def count_other_runs(read: int, records: Sequences, other: U64, counts: I32) -> None:
    """For each read: count its usable runs of bases besides the longest."""
    position = records.start[read]
    end = position + records.length[read]
    runs = 0
    while position < end:
        length, position = next_run(other, position, end)
        runs += length >= MIN_PIECE
    counts[read] = max(runs - 1, 0)


@kernel
def split_read(read: int, records: Sequences, other: U64, offsets: I64, pieces: Sequences) -> None:
    """For each read: view its runs of bases on their canonical strands, the longest at the read's index."""
    text = records.text
    position = records.start[read]
    end = position + records.length[read]
    slot = len(records.length) + offsets[read]
    best = longest = 0
    while position < end:
        length, after = next_run(other, position, end)
        if length >= MIN_PIECE:
            cursor = canonical(text, position, length)
            if length > longest or (
                length == longest and hash_of(text, cursor, length) < hash_of(text, best, length)
            ):
                best, cursor, longest, length = cursor, best, length, longest
            if length:
                pieces.start[slot] = cursor
                pieces.length[slot] = length
                slot += 1
        position = after
    pieces.start[read] = best
    pieces.length[read] = longest


class Reads:
    """The batches, to go through many times. As many as fit stay on the device; the rest go to disk."""

    def __init__(
        self,
        device: Device,
        dataset: ReadBases,
        libraries: list[Library],
        excluded: Exclusions,
        reserved: int,
    ) -> None:
        """`reserved` bytes of what is free now are left to later stages."""
        self.libraries, self._device = libraries, device
        self.count = sum(library.count for library in libraries)
        """Of records."""
        bases = sum(file.bases for library in libraries for file in library.files)
        self.mean_length = bases // max(sum(own.count * own.reads_per_record for own in libraries), 1)
        free = max(device.room() * 4 // 3 - reserved, device.room() // 4)
        self.batch_bases = min(max(free // BUDGET_PER_BATCH_BASE, MIN_BATCH_BASES), MAX_BATCH_BASES)
        parts = [(at, part) for at, own in enumerate(libraries) for part in own.parts(self.batch_bases)]
        self.parts = parts
        """For each batch: its library's number, and its records."""
        self._store = BucketStore(device, [np.uint64, np.int64, np.int32], len(parts), allowance=free // 3)
        self._shapes: list[ReadBatch] = []
        """Each batch, without its pieces."""
        for bucket, (number, part) in enumerate(parts):
            batch = load_records(device, dataset, libraries[number], part, excluded)
            self._store.put_in(bucket, _split_at_non_bases(device, batch))
            shape = len(batch.records.length), batch.pairs, batch.stride, batch.gap, number
            self._shapes.append(ReadBatch(Sequences(None, None, None), *shape))
            del batch
            device.recorder.advance(bucket, len(parts))

    def __len__(self) -> int:
        """In batches."""
        return len(self._shapes)

    def __getitem__(self, number: int) -> ReadBatch:
        return self._shapes[number]._replace(pieces=Sequences(*self._store.columns(number)))

    def __iter__(self) -> Iterator[ReadBatch]:
        for number in range(len(self)):
            yield self[number]
            self._device.recorder.advance(number + 1, len(self))


def _split_at_non_bases(device: Device, batch: RecordBatch) -> Sequences:
    reads = len(batch.records.length)
    counts = device.column(count_other_runs, reads, np.int32, batch.records, batch.other)
    offsets, others = device.offsets(counts)
    pieces = views(device, batch.records.text, reads + others)
    device.run(split_read, reads, batch.records, batch.other, offsets, pieces)
    return pieces
