"""Which contig follows which, and how far away, by the pairs that have one mate on each.

contigs    ======x======|   gap   |======y======
pair             ----->  . . . . . . . .  <-----
"""

from typing import NamedTuple

import numpy as np

from sortig.assembly.end_reads import OFFSET_BIAS, Gathered, target_contig, target_offset
from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I32, I64, U8, helper, kernel, local
from sortig.graph.links import Graph, depth_of
from sortig.mapping.placement import MAX_PLACEMENTS, Placement, place_read
from sortig.mapping.seed_index import SeedIndex, query_parts
from sortig.mapping.seeds import SeedTable
from sortig.sequence.prefixes import NONE
from sortig.sequence.views import Sequences, length_of, pack, select

LEAST_LENGTH = 500
"""Of linked contigs. The depth of a shorter one does not tell whether it is a repeat."""
REPEAT_DEPTH = 160
"""Percent of a contig's depth at which another is taken for a repeat."""
LEAST_PAIRS = 3
LEAST_LEAD = 5
"""How many times as many pairs must lead to a contig as to all others."""


class MateLinks(NamedTuple):
    """For each oriented contig."""

    contig: I32
    """That which follows it, or NONE."""
    gap: I32
    """The pairs' mean estimate."""
    slack: I32


class PlacedMates(NamedTuple):
    targets: I64
    contig: I32
    """Or NONE."""
    gap: I32


@helper
def is_repeat_beside(graph: Graph, y: int, x: int) -> bool:
    return 100 * depth_of(graph, y) > REPEAT_DEPTH * depth_of(graph, x)


@kernel
def flag_mate_past_end(read: int, gathered: Gathered, graph: Graph, flags: U8) -> None:
    """For each gathered read: flag it if its mate, on a long contig, puts it past that contig's end."""
    expected, slack = target_offset(gathered.targets[read])
    is_long = length_of(graph.unitigs, target_contig(gathered.targets[read])) >= LEAST_LENGTH
    flags[read] = slack > 0 and is_long and expected + gathered.reads.length[read] > 0


@kernel
def place_mate(read: int, reads: Sequences, graph: Graph, seeds: SeedTable, mates: PlacedMates) -> None:
    """For each mate: the long contig on which it lies near enough to the start, and the gap that implies."""
    x = target_contig(mates.targets[read])
    expected, slack = target_offset(mates.targets[read])
    placements = local(MAX_PLACEMENTS, Placement)
    mates.contig[read] = NONE
    best = 0
    for index in range(place_read(seeds, reads.text, reads.start[read], reads.length[read], placements)):
        placement = placements[index]
        y, gap = placement.contig, expected - placement.offset
        if (
            placement.unique
            and placement.score > best
            and gap > -graph.k - slack
            and length_of(graph.unitigs, y) >= LEAST_LENGTH
            and not is_repeat_beside(graph, y, x)
        ):
            best = placement.score
            mates.contig[read], mates.gap[read] = y, gap


@kernel
def link_end(first: int, mates: PlacedMates, links: MateLinks) -> None:
    """For each mate that is the first of its contig end: link the end to the contig that most lie on."""
    x = target_contig(mates.targets[first])
    if first > 0 and target_contig(mates.targets[first - 1]) == x:
        return
    # Boyer and Moore's vote finds the majority, if there is one.
    end, y, lead = first, NONE, 0
    while end < len(mates.targets) and target_contig(mates.targets[end]) == x:
        if mates.contig[end] != NONE:
            y = y if lead else mates.contig[end]
            lead += 1 if mates.contig[end] == y else -1
        end += 1
    pairs, others, gaps, slacks = 0, 0, 0, 0
    for read in range(first, end):
        if mates.contig[read] == y and y != NONE:
            _, slack = target_offset(mates.targets[read])
            pairs, gaps, slacks = pairs + 1, gaps + mates.gap[read], slacks + slack
        else:
            others += mates.contig[read] != NONE
    if pairs >= max(LEAST_PAIRS, LEAST_LEAD * others):
        links.contig[x] = y
        links.gap[x] = (gaps + pairs * OFFSET_BIAS) // pairs - OFFSET_BIAS
        links.slack[x] = slacks // pairs


def no_links(device: Device, graph: Graph) -> MateLinks:
    return MateLinks(*(device.full(2 * len(graph.weight), NONE, np.int32) for _ in MateLinks._fields))


def mates_past_ends(device: Device, graph: Graph, gathered: Gathered) -> Gathered:
    kept = device.flagged(flag_mate_past_end, len(gathered.targets), gathered, graph)
    return Gathered(pack(device, select(device, gathered.reads, kept)), device.take(gathered.targets, kept))


def add_links(device: Device, graph: Graph, index: SeedIndex, gathered: Gathered, links: MateLinks) -> None:
    count = len(gathered.targets)
    mates = PlacedMates(gathered.targets, device.empty(count, np.int32), device.empty(count, np.int32))
    for part, reads in query_parts(device, gathered.reads):
        some = PlacedMates(*(column[part] for column in mates))
        device.run(place_mate, len(reads.length), reads, graph, index.table_for(reads), some)
    device.run(link_end, count, mates, links)
