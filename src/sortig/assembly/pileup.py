"""Maps every read to the finished contigs, to measure their depth and to correct their bases.

contig      ACGTACGT
reads       ACGAAC          three reads have A where the contig has T,
             CGAACG         and one has T: the base becomes A
              GAACGT
              GTACGT
"""

from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I32, I64, U64, atomic_add, atomic_or, helper, kernel
from sortig.graph.compaction import link
from sortig.graph.links import Graph, is_circle, unshared_bases
from sortig.mapping.depth import measure_depth
from sortig.mapping.inserts import Pairing, PairSample
from sortig.mapping.mapper import UNGAPPED, MappedReads, Places, index_target
from sortig.mapping.ranges import CHUNK, Chunks, Cover, add_cover, chunk_start, no_cover, ranges_of
from sortig.mapping.reads import Reads
from sortig.sequence.cursors import common_prefix, first_position, read_base, reverse_cursor
from sortig.sequence.packed import base_slot
from sortig.sequence.strands import oriented
from sortig.sequence.views import Sequences

BYTES_PER_BASE = 35
FEW_READS = 2
"""A base with no more reads may be an error that led the walk. One with more may be a repeat's own."""


class Pileup(NamedTuple):
    cover: Cover
    alt_counts: I32
    """By `base_slot`: how many reads have that base in place of the contig's."""


class Polished(NamedTuple):
    text: U64
    gc: I64
    """For each contig, the number of G and C."""


class Coverage(NamedTuple):
    """For each contig. The mean and variance are in units of 1 / DEPTH_SCALE."""

    mean: I64
    variance: I64
    gc: I64


class Mapped(NamedTuple):
    reads: int
    pairings: list[Pairing]


@helper
def reported_length(graph: Graph, contig: int) -> int:
    """A circle's last k - 1 bases repeat its first, and are left out."""
    return graph.unitigs.length[contig] - (graph.k - 1) * is_circle(graph, oriented(contig))


@kernel
def report_lengths(contig: int, graph: Graph, length: I32) -> None:
    """For each contig: the length that is written."""
    length[contig] = reported_length(graph, contig)


def as_written(device: Device, graph: Graph, count: int) -> Sequences:
    """The first contigs, circles without their overlap."""
    lengths = device.column(report_lengths, count, np.int32, graph)
    return Sequences(graph.unitigs.text, graph.unitigs.start[:count], lengths)


@kernel
def pile_up_read(read: int, reads: Sequences, places: Places, text: U64, pileup: Pileup) -> None:
    """For each piece of a read that is ungapped: add its cover and its mismatches within the range."""
    if not places.flags[read] & UNGAPPED:
        return
    before, cover = places.clipped_before[read], pileup.cover
    span = before + places.span[read] + places.clipped_after[read]
    first = first_position(places.cursor[read] - before, span)
    cursor = reads.start[read] + places.skipped[read] - before
    if places.cursor[read] < 0:
        cursor = reverse_cursor(cursor, span)
    add_cover(cover, first, first + span)
    position, end = max(first, cover.first), min(first + span, cover.end)
    while position < end:
        position += common_prefix(text, position, reads.text, cursor + position - first, end - position)
        if position < end:
            base = read_base(reads.text, cursor + position - first)
            atomic_add(pileup.alt_counts, base_slot(position - cover.first, base), 1)
            position += 1


@helper
def consensus(pileup: Pileup, position: int, base: int, depth: int) -> int:
    """Another base replaces the contig's if over twice as many reads have it, or just more at FEW_READS."""
    best = base
    for other in range(4):
        depth -= pileup.alt_counts[base_slot(position, other)]
        if pileup.alt_counts[base_slot(position, other)] > pileup.alt_counts[base_slot(position, best)]:
            best = other
    needed = max(depth, 0) * (1 if depth <= FEW_READS else 2)
    return best if pileup.alt_counts[base_slot(position, best)] > needed else base


@kernel
def polish_chunk(item: int, graph: Graph, chunks: Chunks, pileup: Pileup, depths: I64, out: Polished) -> None:
    """For each chunk of a contig: write its consensus, and add to the contig's GC."""
    contig, first = chunk_start(chunks, item)
    start, reported = graph.unitigs.start[contig], reported_length(graph, contig)
    # Overlaps with linked contigs must stay exact.
    low, high = unshared_bases(graph, contig)
    gc, word, end = 0, 0, min(first + CHUNK, graph.unitigs.length[contig])
    for offset in range(first, end):
        position = start + offset
        base = read_base(graph.unitigs.text, position)
        if low <= offset < high:
            at = position - pileup.cover.first
            base = consensus(pileup, at, base, depths[at + 1])
        word |= base << (62 - 2 * (position & 31))
        if position & 31 == 31 or offset == end - 1:
            atomic_or(out.text, position >> 5, word)
            word = 0
        gc += offset < reported and (base == 1 or base == 2)
    atomic_add(out.gc, contig, gc)


def polish(
    device: Device, graph: Graph, reads: Reads, sample: PairSample, min_length: int
) -> tuple[Graph, Coverage, Mapped]:
    """The corrected contigs, their coverage, and how the reads map to those of `min_length`."""
    contigs = as_written(device, graph, len(graph.weight))
    with device.recorder.stage("map", items=reads.count):
        index = index_target(device, contigs, reads, min_length)
        pairings = sample.measure(index)
        mapping = MappedReads(device, reads, index, other=device.empty(0, np.uint64))
        del index
    with device.recorder.stage("depth", items=reads.count):
        depths = measure_depth(device, contigs, mapping, reads.mean_length)
    with device.recorder.stage("pileup", items=reads.count):
        text, gc = _correct(device, graph, reads, mapping)
    graph = link(device, graph.unitigs._replace(text=text), graph.weight, graph.k)
    return graph, Coverage(*depths, gc), Mapped(mapping.count, pairings)


def _correct(device: Device, graph: Graph, reads: Reads, mapping: MappedReads) -> Polished:
    text = graph.unitigs.text
    out = Polished(device.zeros(len(text), np.uint64), device.zeros(len(graph.weight), np.int64))
    for chunks, first, end in ranges_of(device, graph.unitigs, BYTES_PER_BASE):
        pileup = Pileup(no_cover(device, first, end), device.zeros(4 * (end - first), np.int32))
        for batch, places in zip(reads, mapping, strict=True):
            device.run(pile_up_read, len(batch.pieces.length), batch.pieces, places, text, pileup)
        depths, _ = device.offsets(pileup.cover.steps)
        device.run(polish_chunk, chunks.items, graph, chunks, pileup, depths, out)
        del pileup, depths
    return out
