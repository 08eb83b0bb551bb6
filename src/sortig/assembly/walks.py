"""Local assembly: each contig end grows by the votes of the reads gathered for it.

Only reads that lie on the contig, or whose mates do, take part. So the walk passes repeats that fork the
graph, and gaps where reads overlap by far less than k. An end is walked STRIDE bases at a time: by one
item or, where ends are too few to fill a GPU, by a group of lanes that share out its reads.

    walk      ...ACGTTGCA|GGAT        the contig's tail, then the bases that win the votes
    reads        ACGTTGCA GGAT
                   GTTGCA GCAT        a minority base is outvoted
                     TGCA GGATTC      only one read votes for TC, so the path ends before it
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from sortig.assembly import end_reads
from sortig.assembly.end_reads import MAX_EXTENSION, Gathered, target_contig, target_offset
from sortig.assembly.junctions import spell
from sortig.assembly.kmers import ONE_READ
from sortig.compute.device.base import Device
from sortig.compute.kernel.language import (
    I16,
    I32,
    I64,
    U8,
    U64,
    helper,
    kernel,
    lanes_sum,
    local,
    lsr,
    sync_lanes,
)
from sortig.graph.compaction import Nodes
from sortig.graph.links import Graph, depth_of, is_circle
from sortig.mapping.inserts import PairSample
from sortig.mapping.reads import Reads
from sortig.sequence.buckets import SequenceBuckets
from sortig.sequence.cursors import append_base, mismatches, read_word
from sortig.sequence.packed import base_slot
from sortig.sequence.views import Sequences, blank_text, length_of, pack, views

CONTIG_TAIL = 256
"""How much of the contig a walk starts with: enough for the longest k."""
WALK_BASES = CONTIG_TAIL + MAX_EXTENSION + 32
BYTES_PER_WALK = 3 * (WALK_BASES // 4 + 32)
"""For its path, and for what is made of that."""
STRIDE = 16
ANCHOR = 12
"""A read joins the walk when one of its first three runs of this many bases matches."""
FORK_AMBIGUITIES = 3
"""So many ambiguous bases within a stride are a fork; fewer are errors or variants, and the majority wins."""
UNPLACED = -(1 << 15)
VOTER_BITS = 8
"""A sum of votes holds the number of its voters, at most READS_PER_END, below their weight."""
END_VOTERS, READS_PER_VOTER = 3, 12
"""A path ends at the last base that so many reads voted for; fewer will do where few were gathered."""
SOLID_VOTERS = 8
SOLID_SHARE = 50
"""Percent of its contig's depth that the solid start of a path is given."""
SHARED_WALKS_PER_GROUP = 16


class Extensions(NamedTuple):
    ends: I32
    """The oriented contig that each path extends."""
    paths: Sequences
    solid: I32
    """Each path's length up to the first base with under SOLID_VOTERS."""


class Walks(NamedTuple):
    gathered: Gathered
    firsts: I64
    """Each walk's first gathered read."""
    paths: Sequences
    offset: I16
    """Where each read starts in its walk, or UNPLACED."""
    errors: I16
    """Its mismatches with the walk so far."""
    lanes: int
    """For each walk: 1, or a whole group."""


@helper
def mismatches_between(walks: Walks, read: int, origin: int, offset: int, first: int, end: int) -> int:
    """The read's mismatches with bases `first` to `end` of the walk, were it to start at `offset`."""
    reads = walks.gathered.reads
    first = max(first, offset)
    count = min(end, offset + reads.length[read]) - first
    return mismatches(walks.paths.text, origin + first, reads.text, reads.start[read] + first - offset, count)


@helper
def is_similar(errors: int, overlap: int) -> bool:
    return errors <= overlap // 16


@helper
def anchor_read(walks: Walks, read: int, origin: int, tail: int, seen: int, known: int) -> None:
    """Place an unplaced read, if one of its anchors ends among the walk's new bases."""
    reads = walks.gathered.reads
    expected, slack = target_offset(walks.gathered.targets[read])
    expected += tail
    for skipped in range(0, min(3 * ANCHOR, reads.length[read] - ANCHOR), ANCHOR):
        first = max(max(seen + 1 - ANCHOR, 0), expected - slack + skipped)
        last = min(known - ANCHOR, expected + slack + skipped)
        if first > last:
            continue
        anchor = read_word(reads.text, reads.start[read] + skipped)
        for position in range(first, last + 1):
            if lsr(read_word(walks.paths.text, origin + position) ^ anchor, 64 - 2 * ANCHOR) == 0:
                offset = position - skipped
                errors = mismatches_between(walks, read, origin, offset, 0, known)
                if is_similar(errors, min(known - max(offset, 0), reads.length[read])):
                    walks.offset[read] = offset
                    walks.errors[read] = errors
                    return


@helper
def cast_votes(walks: Walks, read: int, known: int, votes: I64) -> None:
    """Longer and cleaner overlaps weigh more: they are likelier to be from this copy of a repeat."""
    reads = walks.gathered.reads
    overlap = known - walks.offset[read]
    weight = (16 * overlap >> min(2 * walks.errors[read], 12)) + 1
    word = read_word(reads.text, reads.start[read] + overlap)
    for column in range(min(STRIDE, reads.length[read] - overlap)):
        votes[base_slot(column, lsr(word, 62 - 2 * column) & 3)] += weight << VOTER_BITS | 1


@helper
def majority_base(votes: I64, column: int) -> tuple[int, int, int]:
    """The base with most votes, its votes, and those of the runner-up."""
    base = second = 0
    for other in range(1, 4):
        if votes[base_slot(column, other)] > votes[base_slot(column, base)]:
            second = votes[base_slot(column, base)]
            base = other
        else:
            second = max(second, votes[base_slot(column, other)])
    return base, votes[base_slot(column, base)], second


@helper
def voters_for_winner(votes: I64, column: int) -> int:
    _, best, _ = majority_base(votes, column)
    return best & (1 << VOTER_BITS) - 1


@helper
def append_consensus(text: U64, position: int, votes: I64, writes: bool) -> int:
    """Append bases up to the next ambiguous one, and return how many. At a fork that is none."""
    ambiguities = 0
    for column in range(STRIDE):
        base, best, second = majority_base(votes, column)
        ambiguities += 2 * second > best
    for column in range(STRIDE):
        base, best, second = majority_base(votes, column)
        ambiguous = 2 * second > best
        if best == 0 or (ambiguous and (column > 0 or ambiguities >= FORK_AMBIGUITIES)):
            return column
        if writes:
            append_base(text, position + column, base)
    return STRIDE


@kernel
def walk_end(item: int, walks: Walks, graph: Graph, lead: int, extensions: Extensions) -> None:
    """For each lane of each contig end that has gathered reads: extend the end by their votes."""
    walk, lane, targets = item // walks.lanes, item % walks.lanes, walks.gathered.targets
    first = walks.firsts[walk]
    end = walks.firsts[walk + 1] if walk + 1 < len(walks.firsts) else len(targets)
    x = target_contig(targets[first])
    origin = walk * WALK_BASES
    tail = min(length_of(graph.unitigs, x), CONTIG_TAIL)
    if lane == 0:
        spell(graph, x, length_of(graph.unitigs, x) - tail, tail, walks.paths.text, origin)
    for read in range(first + lane, end, walks.lanes):
        offset, slack = target_offset(targets[read])
        walks.offset[read] = UNPLACED if slack else tail + offset
        walks.errors[read] = 0

    votes = local(4 * STRIDE)
    end_voters = min(1 + (end - first) // READS_PER_VOTER, END_VOTERS)
    seen, known, kept, solid = 0, tail, tail, tail
    while seen < known < tail + MAX_EXTENSION and not is_circle(graph, x):
        if walks.lanes > 1:
            sync_lanes()
        for slot in range(4 * STRIDE):
            votes[slot] = 0
        for read in range(first + lane, end, walks.lanes):
            length = walks.gathered.reads.length[read]
            if walks.offset[read] == UNPLACED:
                anchor_read(walks, read, origin, tail, seen, known)
            elif walks.offset[read] + length > known:
                walks.errors[read] += mismatches_between(walks, read, origin, walks.offset[read], seen, known)
                if not is_similar(walks.errors[read] - 2, max(known - walks.offset[read], 0)):
                    walks.offset[read] = UNPLACED
            if walks.offset[read] + length > known > walks.offset[read]:
                cast_votes(walks, read, known, votes)
        if walks.lanes > 1:
            for slot in range(4 * STRIDE):
                votes[slot] = lanes_sum(votes[slot])
        seen = known
        known += append_consensus(walks.paths.text, origin + known, votes, writes=lane == 0)
        for position in range(seen, known):
            voters = voters_for_winner(votes, position - seen)
            if voters >= end_voters:
                kept = position + 1
            if voters >= SOLID_VOTERS and solid == position:
                solid += 1

    skipped = max(tail - lead, 0)
    extensions.ends[walk] = x
    extensions.paths.start[walk] = origin + skipped
    extensions.paths.length[walk] = kept - skipped
    extensions.solid[walk] = solid - skipped


@kernel
def flag_new_end(read: int, targets: I64, flags: U8) -> None:
    """For each gathered read: flag it if it is the first of its contig end."""
    flags[read] = read == 0 or target_contig(targets[read - 1]) != target_contig(targets[read])


def gather_by_ends(device: Device, graph: Graph, reads: Reads, sample: PairSample) -> Iterator[Gathered]:
    """The reads of as many ends at a time as there is room to walk."""
    buckets = SequenceBuckets(device, [np.int64], allowance=device.room() // 5)
    with device.recorder.stage("gather", items=reads.count):
        index = end_reads.index_contigs(device, graph)
        end_reads.gather_reads(
            device, index, reads, [pairing.insert for pairing in sample.measure(index)], buckets
        )
        del index
    yield from end_reads.gathered_groups(device, buckets, 2 * len(graph.weight), BYTES_PER_WALK)


def extend_ends(
    device: Device, graph: Graph, reads: Reads, sample: PairSample, lead: int
) -> Iterator[Extensions]:
    """By ranges of ends."""
    return map(partial(walk_ends, device, graph, lead=lead), gather_by_ends(device, graph, reads, sample))


def walk_ends(device: Device, graph: Graph, gathered: Gathered, lead: int) -> Extensions:
    """Each path starts with its contig's last `lead` bases, up to CONTIG_TAIL."""
    count = len(gathered.targets)
    firsts = device.flagged(flag_new_end, count, gathered.targets)
    paths = views(device, blank_text(device, len(firsts) * WALK_BASES), len(firsts))
    lanes = device.lockstep if len(firsts) <= SHARED_WALKS_PER_GROUP * device.lane_groups else 1
    offsets, errors = device.empty(count, np.int16), device.empty(count, np.int16)
    walks = Walks(gathered, firsts, paths, offsets, errors, lanes)
    extensions = Extensions(device.empty(len(firsts), np.int32), paths, device.empty(len(firsts), np.int32))
    with device.recorder.stage("walk", items=count):
        device.run(walk_end, len(firsts) * lanes, walks, graph, lead, extensions)
    return extensions._replace(paths=pack(device, paths))


@kernel
def weigh_solid_start(walk: int, graph: Graph, ends: I32, depth: I64) -> None:
    """For each walk: the depth that its solid start is given."""
    depth[walk] = depth_of(graph, ends[walk]) * SOLID_SHARE // 100


def walked_kmers(device: Device, graph: Graph, extensions: Iterable[Extensions]) -> Iterator[Nodes]:
    """A path has the depth of one read. Its solid start gets more, so cleaning keeps a rare repeat copy."""
    for ends, paths, solid in extensions:
        depth = device.column(weigh_solid_start, len(ends), np.int64, graph, ends)
        yield Nodes(paths, device.full(len(ends), ONE_READ, np.int64))
        yield Nodes(paths._replace(length=solid), depth)
        del ends, paths, solid, depth
