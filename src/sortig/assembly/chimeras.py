"""Cuts contigs at breakpoints: where reads are clipped and no read spans.

At low coverage a repeat of little more than the first k can join two loci. The true continuation of each is
in a single read, which the count filter drops, so the graph has no fork there:

    contig     AAAAAAAAAAAArrrrBBBBBBBBBBBB       r is the repeat
    read           AAAAAAAArrrraaa                clipped on the right
    read                bbbrrrrBBBBBBBB           clipped on the left

Where coverage is deep the graph would have that fork, so a few clipped reads there are errors.

One such read, or a chimeric one, can also tie a shallow contig's end to the middle of another locus. The
contig then starts with k - 1 bases of that locus, which are cut off:

    other      BBBBBBBBBBBBBBBBBBBBBBBBBBBB
    contig          BBBBBBBBAAAAAAAAAAAA          fewer than two reads cross from B to A
"""

from typing import NamedTuple

import numpy as np

from sortig.assembly.end_reads import MIN_CONTIG, index_contigs
from sortig.assembly.growth import split_unitigs
from sortig.assembly.kmers import ONE_READ
from sortig.compute.device.base import Device
from sortig.compute.device.offsets import owner_of
from sortig.compute.kernel.language import (
    I32,
    U64,
    atomic_add,
    atomic_or,
    helper,
    kernel,
    lsr,
    trailing_zeros,
)
from sortig.graph.compaction import compact, select_nodes
from sortig.graph.links import Graph, any_successor, degree_of, depth_of, unshared_bases
from sortig.mapping.placement import MISMATCH_COST
from sortig.mapping.reads import ReadBatch, Reads
from sortig.mapping.seeds import SeedTable, next_seed
from sortig.sequence.bits import bit_at, no_bits, set_bit
from sortig.sequence.cursors import common_prefix, first_position
from sortig.sequence.prefixes import NONE
from sortig.sequence.strands import twin_of
from sortig.sequence.views import at_least, cursor_of, length_of

MARGIN = 28
"""A read spans a base if it aligns this far on both sides, or for a third of the mean read's length."""
DEEP = 6
DEPTH_SPACING = 16
X_DROP = 19
"""An alignment ends once its score falls this far below its best."""
END_ZONE = 256
"""Adapters and bad tails are clipped too, so clips from one side cut only this near a contig's end."""


class Evidence(NamedTuple):
    """The first four have a bit for each position in the contigs' packed text."""

    spanned: U64
    spanned_twice: U64
    left_clips: U64
    """Set just before the bases that a read spans, if it is clipped on the left."""
    right_clips: U64
    """Set just after them, if it is clipped on the right."""
    depth: I32
    """At every DEPTH_SPACING-th position: the reads that are not clipped, counted to DEEP or more."""
    margin: int


@helper
def extend_alignment(text: U64, cursor: int, other_text: U64, other: int, limit: int) -> tuple[int, int]:
    """The length of the ungapped alignment from two cursors, and whether it is clipped before `limit`."""
    done, score, reach, best = 0, 0, 0, 0
    while done < limit and score > best - X_DROP:
        run = common_prefix(text, cursor + done, other_text, other + done, limit - done)
        if score + run > best:
            reach, best = done + run, score + run
        done += run + 1
        score += run + 1 - MISMATCH_COST
    return reach, done < limit


@helper
def mark_spanned(evidence: Evidence, first: int, end: int) -> None:
    while first < end:
        word, count = first >> 6, min(64 - (first & 63), end - first)
        mask = lsr(-1, 64 - count) << (first & 63) & ~evidence.spanned_twice[word]
        if mask:
            atomic_or(evidence.spanned_twice, word, mask & atomic_or(evidence.spanned, word, mask))
        first += count


@kernel
def align_read(read: int, batch: ReadBatch, seeds: SeedTable, evidence: Evidence) -> None:
    """For each piece of a read: flag the bases that it spans, and where it is clipped."""
    text, contigs = batch.pieces.text, seeds.contigs
    length = batch.pieces.length[read]
    position, last_first, last_end = -1, 0, 0
    while position < length - seeds.shape.length:
        position, x, offset, unique = next_seed(seeds, text, batch.pieces.start[read], position, length)
        cursor = batch.pieces.start[read] + position
        if x == NONE:
            continue
        own = cursor_of(contigs, x) + offset
        rest = min(length - position, length_of(contigs, x) - offset)
        ahead, right_clip = extend_alignment(contigs.text, own, text, cursor, rest)
        behind, left_clip = extend_alignment(contigs.text, -own, text, -cursor, min(position, offset))
        first, end = own - behind, own + ahead
        if own < 0:
            first, end, left_clip, right_clip = -end, -first, right_clip, left_clip
        if unique and not left_clip and not right_clip:
            for point in range((first + DEPTH_SPACING - 1) // DEPTH_SPACING, (end - 1) // DEPTH_SPACING + 1):
                if evidence.depth[point] < DEEP:
                    atomic_add(evidence.depth, point, 1)
        first, end = first + evidence.margin, end - evidence.margin
        # Repeated seeds give the same alignment again, and a read counts once.
        if first != last_first or end != last_end:
            mark_spanned(evidence, first, end)
        last_first, last_end = first, end
        if unique:
            if left_clip:
                set_bit(evidence.left_clips, first - 1)
            if right_clip:
                set_bit(evidence.right_clips, end)
            position += ahead - seeds.shape.length


@helper
def is_breakpoint(graph: Graph, evidence: Evidence, position: int) -> bool:
    contig = owner_of(graph.unitigs.start, position)
    offset = position - graph.unitigs.start[contig]
    length = graph.unitigs.length[contig]
    clipped_right, clipped_left = offset < END_ZONE, offset >= length - END_ZONE
    reach, is_shallow = 2 * evidence.margin, False
    for near in range(position - min(reach, offset), position + min(reach + 1, length - offset)):
        if not bit_at(evidence.spanned, near):
            is_shallow |= evidence.depth[near // DEPTH_SPACING] < DEEP
            clipped_right |= near <= position and bit_at(evidence.right_clips, near)
            clipped_left |= near >= position and bit_at(evidence.left_clips, near)
    # The reads of shared bases may have been placed on the neighbour.
    low, high = unshared_bases(graph, contig)
    return is_shallow and clipped_right and clipped_left and low <= offset < high


@kernel
def flag_breakpoints(word: int, graph: Graph, evidence: Evidence, cuts: U64) -> None:
    """For each 64 positions of the contigs' text: flag those where reads are clipped and none spans."""
    left = (evidence.left_clips[word] | evidence.right_clips[word]) & ~evidence.spanned[word]
    while left:
        if is_breakpoint(graph, evidence, 64 * word + trailing_zeros(left)):
            cuts[word] |= left & -left
        left &= left - 1


@kernel
def flag_weak_branches(x: int, graph: Graph, evidence: Evidence, cuts: U64) -> None:
    """For each oriented contig that leaves a fork: flag a cut there, if it is shallow and weakly tied."""
    start, length = cursor_of(graph.unitigs, x), length_of(graph.unitigs, x)
    fork = any_successor(graph, twin_of(x))
    if fork == NONE or degree_of(graph, twin_of(fork)) < 2 or length < MIN_CONTIG:
        return
    if depth_of(graph, x) >= DEEP * ONE_READ:
        return
    own = first_position(start + graph.k - 1, 1)
    # A little before the fork, since the two loci may share a short repeat there.
    inside = first_position(start + graph.k - 1 - min(evidence.margin, graph.k) // 2, 1)
    if not bit_at(evidence.spanned_twice, inside) and evidence.depth[own // DEPTH_SPACING] < DEEP:
        set_bit(cuts, own + (start < 0))


def find_breakpoints(device: Device, graph: Graph, reads: Reads) -> U64:
    *marks, cuts = (no_bits(device, graph.unitigs.text) for _ in range(5))
    depth = device.zeros(64 * len(cuts) // DEPTH_SPACING, np.int32)
    evidence = Evidence._make([*marks, depth, min(MARGIN, reads.mean_length // 3)])
    index = index_contigs(device, graph)
    for at, batch in enumerate(reads):
        device.run(align_read, len(batch.pieces.length), batch, index.table_for_batch(reads, at), evidence)
    device.run(flag_breakpoints, len(cuts), graph, evidence, cuts)
    device.run(flag_weak_branches, 2 * len(graph.weight), graph, evidence, cuts)
    return cuts


def cut_chimeras(device: Device, graph: Graph, reads: Reads) -> Graph:
    pieces = split_unitigs(device, graph, find_breakpoints(device, graph, reads), graph.k, overlap=0)
    return compact(device, select_nodes(device, pieces, at_least(device, pieces.sequences, graph.k)), graph.k)
