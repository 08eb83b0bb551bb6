"""Chooses which ends of finished contigs are joined, across what the last k cannot cross.

    contigs    ======x======|       |======y======
    walks              --------------->               from the end of x
                         <---------------             from the start of y

Two ends are partners if the walk from each maps to the other, and has most of the depth of all that do.
Failing that, they are partners if mates link each to the other and their walks meet about where those say.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sortig.assembly.end_reads import Gathered, index_contigs
from sortig.assembly.mates import MateLinks, add_links, is_repeat_beside, mates_past_ends, no_links
from sortig.assembly.walks import CONTIG_TAIL, WALK_BASES, Extensions, walk_ends
from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I32, I64, U8, atomic_add, helper, kernel, local
from sortig.graph.links import Graph, any_successor, depth_of
from sortig.mapping.placement import MAX_PLACEMENTS, Placement, place_read
from sortig.mapping.seed_index import query_parts
from sortig.mapping.seeds import SeedTable
from sortig.sequence.cursors import common_prefix, reverse_cursor
from sortig.sequence.prefixes import NONE
from sortig.sequence.strands import twin_of
from sortig.sequence.views import Sequences, blank_text, join, length_of, pack, select, views

LEAST_ENTRY = 20
"""How far a walk must run into the bases that are a contig's own."""
LEAST_SCORE = 85
"""Percent of a perfect placement's: 1.5% of the bases may differ."""
DOMINANCE = 65
"""Percent of the depth of all contigs whose walks enter a contig. It is over half and holds in both
directions, so at least one copy of the repeat has both flanks."""
DEPTH_RATIO = 3
SURE_LENGTH = 2000
"""Two contigs this long have depths that tell a repeat from its flank."""
LEAST_MEETING = 24
"""The bases in a row that two walks must share."""
GAP_COST = 4
"""The shared bases that make up for a gap one base further from the mates' estimate."""


class WalkHits(NamedTuple):
    """The contigs that walks run into: MAX_PLACEMENTS entries for each oriented contig."""

    contig: I32
    gap: I32
    """The bases between the two; negative where they overlap."""
    incoming_depth: I64
    """For each oriented contig, the summed depth of the contigs whose walks run into its start."""


class WalkedPaths(NamedTuple):
    """The walks that may spell a bridge."""

    sequences: Sequences
    ends: I32
    of_end: I32
    """For each oriented contig, its path or NONE."""


class Partners(NamedTuple):
    """For each path."""

    contig: I32
    """Or NONE. Of two partners, only the lesser end has the other."""
    gap: I32
    own_bases: I32
    """The bases of the gap that this path spells. The partner's spells the rest."""


@helper
def hit_slot(x: int, index: int) -> int:
    return x * MAX_PLACEMENTS + index


@helper
def past_end(graph: Graph, paths: WalkedPaths, x: int) -> tuple[int, int, int]:
    """The cursor at which the path of x leaves it, and the path's bases before and after that."""
    path, tail = paths.of_end[x], min(length_of(graph.unitigs, x), CONTIG_TAIL)
    return paths.sequences.start[path] + tail, tail, paths.sequences.length[path] - tail


@kernel
def map_walk(walk: int, graph: Graph, seeds: SeedTable, walks: Extensions, hits: WalkHits) -> None:
    """For each walk: record the contigs whose starts it runs into."""
    x = walks.ends[walk]
    length = walks.paths.length[walk]
    placements = local(MAX_PLACEMENTS, Placement)
    for index in range(place_read(seeds, walks.paths.text, walks.paths.start[walk], length, placements)):
        placement = placements[index]
        y = placement.contig
        gap = -placement.offset - min(length_of(graph.unitigs, x), CONTIG_TAIL)
        reach = min(length + placement.offset, length_of(graph.unitigs, y))
        shared = graph.k - 1 if any_successor(graph, twin_of(y)) != NONE else max(-gap, 0)
        if (
            gap > -graph.k
            and placement.offset <= 0
            and reach >= shared + LEAST_ENTRY
            and 100 * placement.score >= LEAST_SCORE * reach
        ):
            hits.contig[hit_slot(x, index)] = y
            hits.gap[hit_slot(x, index)] = gap
            atomic_add(hits.incoming_depth, y, depth_of(graph, x))


@helper
def may_follow(graph: Graph, hits: WalkHits, x: int, y: int) -> bool:
    shorter = min(length_of(graph.unitigs, x), length_of(graph.unitigs, y))
    if shorter >= SURE_LENGTH and is_repeat_beside(graph, x, y):
        return False
    depth = depth_of(graph, x)
    return 100 * depth >= DOMINANCE * hits.incoming_depth[y] and depth <= DEPTH_RATIO * depth_of(graph, y)


@helper
def is_mutual(graph: Graph, hits: WalkHits, x: int, y: int, gap: int) -> bool:
    may_join = may_follow(graph, hits, x, y) and may_follow(graph, hits, twin_of(y), twin_of(x))
    if y == twin_of(x) or not may_join:
        return False
    found = False
    for index in range(MAX_PLACEMENTS):
        entry = hit_slot(twin_of(y), index)
        found |= hits.contig[entry] == twin_of(x) and hits.gap[entry] == gap
    return found


@helper
def nearest_hit(graph: Graph, hits: WalkHits, x: int) -> tuple[int, int]:
    """The nearest contig that may follow x, or NONE, and the gap."""
    partner, least = NONE, WALK_BASES
    for index in range(MAX_PLACEMENTS):
        entry = hit_slot(x, index)
        y, gap = hits.contig[entry], hits.gap[entry]
        if y != NONE and gap < least and is_mutual(graph, hits, x, y, gap):
            partner, least = y, gap
    return partner, least


@helper
def partner_by_walks(graph: Graph, hits: WalkHits, x: int) -> tuple[int, int]:
    """The contig that follows x, or NONE, and the gap."""
    y, gap = nearest_hit(graph, hits, x)
    if y == NONE:
        return NONE, 0
    twin, _ = nearest_hit(graph, hits, twin_of(y))
    return y if twin == twin_of(x) else NONE, gap


@helper
def partner_by_mates(graph: Graph, hits: WalkHits, links: MateLinks, x: int) -> int:
    y = links.contig[x]
    if y == NONE or y == twin_of(x) or links.contig[twin_of(y)] != twin_of(x):
        return NONE
    taken, _ = partner_by_walks(graph, hits, twin_of(y))
    return y if taken == NONE else NONE


@helper
def meeting_of(graph: Graph, paths: WalkedPaths, x: int, y: int, gap: int) -> tuple[int, int]:
    """The longest run that the two paths share in or beside such a gap, and a place in the gap on it."""
    text = paths.sequences.text
    own, tail, ahead = past_end(graph, paths, x)
    other, head, behind = past_end(graph, paths, twin_of(y))
    other = reverse_cursor(other, 0) - gap
    first, end = max(-tail, gap - behind), min(ahead, gap + head)
    longest, place = 0, 0
    at = max(first, 0)
    while at <= min(end, max(gap, 0)):
        after = common_prefix(text, own + at, text, other + at, end - at)
        before = common_prefix(text, -own - at, text, -other - at, at - first)
        if before + after > longest:
            longest, place = before + after, at
        at += max(after + 1, LEAST_MEETING)
    return longest, place


@kernel
def choose_partner(
    path: int, graph: Graph, paths: WalkedPaths, hits: WalkHits, links: MateLinks, out: Partners
) -> None:
    """For each path: the contig that it joins its own to, and how."""
    x = paths.ends[path]
    y, gap = partner_by_walks(graph, hits, x)
    own_bases = max(gap, 0)
    linked = partner_by_mates(graph, hits, links, x) if y == NONE else NONE
    if linked != NONE and x <= twin_of(linked):
        estimate, slack = (links.gap[x] + links.gap[twin_of(linked)]) >> 1, links.slack[x] // 2
        best = -GAP_COST * slack
        for tried in range(max(estimate - slack, 1 - graph.k), estimate + slack + 1):
            shared, place = meeting_of(graph, paths, x, linked, tried)
            score = shared - GAP_COST * abs(tried - estimate)
            if shared >= LEAST_MEETING and score > best:
                y, gap, own_bases, best = linked, tried, place, score
    out.contig[path] = y if y != NONE and x <= twin_of(y) else NONE
    out.gap[path], out.own_bases[path] = gap, own_bases


@kernel
def flag_useful(walk: int, ends: I32, hits: WalkHits, links: MateLinks, flags: U8) -> None:
    """For each walk: flag it if it runs into a contig, or if mates link its end to one."""
    flags[walk] = links.contig[ends[walk]] != NONE
    for index in range(MAX_PLACEMENTS):
        flags[walk] |= hits.contig[hit_slot(ends[walk], index)] != NONE


@kernel
def number_path(path: int, paths: WalkedPaths) -> None:
    """For each path: note it as its end's."""
    paths.of_end[paths.ends[path]] = path


def find_partners(
    device: Device, graph: Graph, groups: Iterable[Gathered]
) -> tuple[WalkedPaths, WalkHits, Partners]:
    ends = 2 * len(graph.weight)
    slots = ends * MAX_PLACEMENTS
    contigs, gaps = device.full(slots, NONE, np.int32), device.zeros(slots, np.int32)
    hits = WalkHits(contigs, gaps, device.zeros(ends, np.int64))
    links = no_links(device, graph)
    useful_ends, useful_paths = [device.empty(0, np.int32)], [views(device, blank_text(device, 0), 0)]
    for gathered in groups:
        walks = walk_ends(device, graph, gathered, CONTIG_TAIL)
        mates = mates_past_ends(device, graph, gathered)
        del gathered
        # Made anew for each range of ends, so that it does not take the room of their reads.
        index = index_contigs(device, graph)
        add_links(device, graph, index, mates, links)
        del mates
        for part, queries in query_parts(device, walks.paths):
            some = Extensions(walks.ends[part], queries, walks.solid[part])
            device.run(map_walk, len(some.ends), graph, index.table_for(queries), some, hits)
            del queries, some
        kept = device.flagged(flag_useful, len(walks.ends), walks.ends, hits, links)
        useful_ends.append(device.take(walks.ends, kept))
        useful_paths.append(pack(device, select(device, walks.paths, kept)))
        del index, walks
    of_end = device.full(ends, NONE, np.int32)
    paths = WalkedPaths(join(device, useful_paths), device.concatenate(useful_ends), of_end)
    del useful_paths
    device.run(number_path, len(paths.ends), paths)
    partners = Partners(*(device.empty(len(paths.ends), np.int32) for _ in Partners._fields))
    device.run(choose_partner, len(paths.ends), graph, paths, hits, links, partners)
    return paths, hits, partners
