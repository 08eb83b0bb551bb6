"""For each contig end, the reads that hang over it and the mates that should lie near or beyond it.

contig      ======================|
overhang                    --------->
pair              ------>  . . . . . .  <------       the mate is expected at the insert size
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sortig.assembly.found import append, collect
from sortig.compute.device.base import Device
from sortig.compute.device.rows import Rows
from sortig.compute.kernel.language import I64, U8, U64, helper, kernel, local, lsr
from sortig.compute.kernel.structs import Structs
from sortig.graph.links import Graph
from sortig.io.buckets import bucket_groups
from sortig.mapping.inserts import Insert, as_sequenced
from sortig.mapping.placement import MAX_PLACEMENTS, Placement, place_read
from sortig.mapping.reads import ReadBatch, Reads
from sortig.mapping.seed_index import SeedIndex
from sortig.mapping.seeds import SeedTable
from sortig.sequence.buckets import BUCKETS, SequenceBuckets
from sortig.sequence.cursors import hash_of, reverse_cursor
from sortig.sequence.packed import mix
from sortig.sequence.strands import flipped_if, twin_of
from sortig.sequence.views import Sequences, length_of, select

MIN_CONTIG = 200
READS_PER_END = 160
MAX_EXTENSION = 640
OFFSET_BIAS = 1 << 15
BYTES_PER_READ = 72
"""To read a gathered read back and sort it, beside its bases."""


class Gathered(NamedTuple):
    """Reads on the strand of the oriented contig whose end they may extend, sorted by that contig."""

    reads: Sequences
    targets: I64
    """Where each read is expected, from `pack_target`."""


class MappedRead(NamedTuple):
    read: int
    placements: Structs[Placement]
    placed: int
    """How many of the placements are set."""


@helper
def pack_target(x: int, offset: int, slack: int) -> int:
    """A read should start `offset` bases past the end of x, give or take `slack`."""
    return x << 32 | slack << 16 | (offset + OFFSET_BIAS)


@helper
def target_contig(target: int) -> int:
    return target >> 32


@helper
def target_offset(target: int) -> tuple[int, int]:
    """The offset and the slack."""
    return (target & 0xFFFF) - OFFSET_BIAS, target >> 16 & 0xFFFF


@helper
def gather_overhangs(found: Rows, seeds: SeedTable, reads: Sequences, mapped: MappedRead) -> None:
    cursor = reads.start[mapped.read]
    length = reads.length[mapped.read]
    for index in range(mapped.placed):
        placement = mapped.placements[index]
        x, offset = placement.contig, placement.offset
        size = length_of(seeds.contigs, x)
        if placement.unique and offset + length > size:
            append(found, cursor, length, pack_target(x, offset - size, slack=0))
        if placement.unique and offset < 0:
            target = pack_target(twin_of(x), -offset - length, slack=0)
            append(found, reverse_cursor(cursor, length), length, target)


@helper
def is_placed_near(mapped: MappedRead, x: int, offset: int, slack: int) -> bool:
    near = False
    for index in range(mapped.placed):
        placement = mapped.placements[index]
        near |= placement.contig == x and placement.unique != 0 and abs(placement.offset - offset) <= slack
    return near


@helper
def gather_mate(
    found: Rows, seeds: SeedTable, reads: Sequences, insert: Insert, mapped: MappedRead, mate: MappedRead
) -> None:
    """Send the mate to the end that the read points at, unless it is already placed there."""
    read, length = mapped.read, reads.length[mate.read]
    # The mate's canonical strand is the one that continues the read's fragment, or the other.
    flipped = (reads.start[mate.read] < 0) == insert.outward
    cursor = reverse_cursor(reads.start[mate.read], length) if flipped else reads.start[mate.read]
    for index in range(mapped.placed):
        place = mapped.placements[index]
        x, offset = as_sequenced(seeds.contigs, reads, read, place.contig, place.offset, insert.outward)
        size = length_of(seeds.contigs, x)
        overlap = min(offset + reads.length[read], size) - max(offset, 0)
        expected = offset + insert.size - length - size
        own = -expected - length if flipped else size + expected
        if (
            place.unique
            and overlap >= min(max(seeds.overlap + 1, reads.length[read] // 2), reads.length[read])
            and -length - insert.slack < expected < MAX_EXTENSION + insert.slack
            and length > 0
            and not is_placed_near(mate, flipped_if(x, flipped), own, insert.slack)
        ):
            append(found, cursor, length, pack_target(x, expected, insert.slack))


@helper
def place_piece(seeds: SeedTable, reads: Sequences, read: int, placements: Structs[Placement]) -> int:
    return place_read(seeds, reads.text, reads.start[read], reads.length[read], placements)


@kernel
def gather_pair(pair: int, found: Rows, batch: ReadBatch, seeds: SeedTable, insert: Insert) -> None:
    """For each pair: append the reads that overhang a contig's end, or that their mates place near one."""
    reads = batch.pieces
    first = pair * batch.stride
    second = first + batch.gap
    ones, twos = local(MAX_PLACEMENTS, Placement), local(MAX_PLACEMENTS, Placement)
    one = MappedRead(first, ones, placed=place_piece(seeds, reads, first, ones))
    two = MappedRead(second, twos, placed=place_piece(seeds, reads, second, twos))
    gather_overhangs(found, seeds, reads, one)
    gather_overhangs(found, seeds, reads, two)
    gather_mate(found, seeds, reads, insert, one, mate=two)
    gather_mate(found, seeds, reads, insert, two, mate=one)


@kernel
def gather_single(read: int, found: Rows, batch: ReadBatch, seeds: SeedTable) -> None:
    """For each read: append it to each contig end that it overhangs."""
    placements = local(MAX_PLACEMENTS, Placement)
    mapped = MappedRead(read, placements, placed=place_piece(seeds, batch.pieces, read, placements))
    gather_overhangs(found, seeds, batch.pieces, mapped)


@kernel
def key_by_end(item: int, gathered: Gathered, keys: U64) -> None:
    """For each gathered read: a sort key of its contig end and then a hash."""
    reads = gathered.reads
    target = gathered.targets[item]
    code = mix(hash_of(reads.text, reads.start[item], reads.length[item]) ^ target)
    keys[item] = target_contig(target) << 32 | lsr(code, 32)


@kernel
def flag_first_of_end(item: int, keys: U64, flags: U8) -> None:
    """For each sorted read: flag it if it is among the first READS_PER_END of its end."""
    flags[item] = item < READS_PER_END or keys[item - READS_PER_END] >> 32 != keys[item] >> 32


def index_contigs(device: Device, graph: Graph) -> SeedIndex:
    return SeedIndex(device, graph.unitigs, overlap=graph.k - 1, min_length=MIN_CONTIG)


def gather_reads(
    device: Device, index: SeedIndex, reads: Reads, inserts: list[Insert], out: SequenceBuckets
) -> None:
    """Deal the reads into buckets that are ranges of ends."""
    ends = 2 * len(index.contigs.length)
    first_targets = -(-np.arange(BUCKETS + 1) * ends // BUCKETS) << 32
    for number, batch in enumerate(reads):
        gathered = _gather(device, index.table_for_batch(reads, number), batch, inserts)
        gathered = _downsample(device, gathered, ends)
        out.put(gathered.reads, [gathered.targets], device.search(gathered.targets, first_targets))
        del gathered


def gathered_groups(
    device: Device, buckets: SequenceBuckets, ends: int, bytes_per_end: int
) -> Iterator[Gathered]:
    """The reads of as many ends at a time as there is room to walk."""

    def costs() -> np.ndarray:
        walks = np.minimum(buckets.counts, ends // BUCKETS + 1)
        return BYTES_PER_READ * buckets.counts + buckets.bases // 4 + bytes_per_end * walks

    def take(group: range) -> Gathered:
        reads, (targets,) = buckets.take(group)
        return _downsample(device, Gathered(reads, targets), ends)

    return map(take, bucket_groups(device, costs))


def _gather(device: Device, seeds: SeedTable, batch: ReadBatch, inserts: list[Insert]) -> Gathered:
    text, insert, most = batch.pieces.text, inserts[batch.library], 2 * batch.reads
    if insert.size:
        return Gathered(*collect(device, gather_pair, batch.pairs, text, batch, seeds, insert, expected=most))
    return Gathered(*collect(device, gather_single, batch.reads, text, batch, seeds))


def _downsample(device: Device, gathered: Gathered, ends: int) -> Gathered:
    """Keep the reads of each end that hash lowest: the same ones in any batches and any order."""
    count = len(gathered.targets)
    keys = device.column(key_by_end, count, np.uint64, gathered)
    keys, order = device.sort(keys, device.arange(count, np.uint32), high_bit=32 + ends.bit_length())
    flags = device.column(flag_first_of_end, count, np.uint8, keys)
    del keys
    kept = device.take(order, device.nonzero(flags))
    return Gathered(select(device, gathered.reads, kept), device.take(gathered.targets, kept))
