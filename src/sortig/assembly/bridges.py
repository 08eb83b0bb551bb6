"""Joins the ends that are partners, with the bases that their walks spell between them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sortig.assembly.end_reads import Gathered
from sortig.assembly.junctions import spell
from sortig.assembly.partners import Partners, Paths, WalkHits, find_partners, hit_slot, past_end
from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I32, I64, U8, helper, kernel
from sortig.graph.compaction import (
    Graph,
    Nodes,
    depth_of,
    is_circle,
    join_nodes,
    link,
    select_nodes,
    spell_chains,
)
from sortig.mapping.placement import MAX_PLACEMENTS
from sortig.sequence.prefixes import NONE
from sortig.sequence.views import (
    REVERSE,
    Sequences,
    append_base,
    blank_text,
    length_of,
    number_of,
    oriented,
    paste,
    read_base,
    reverse_cursor,
    strand_of,
    twin_of,
    views,
    word_aligned,
)


class Bridges(NamedTuple):
    """Nodes that overlap two contigs by k - 1 bases each, as a neighbour in the graph would."""

    paths: I64
    """The path that starts each."""
    partners: Partners
    nodes: Nodes


class Joins(NamedTuple):
    """The nodes are the contigs, then the bridges."""

    following: I32
    kept: U8


@helper
def join_ends(joins: Joins, x: int, y: int) -> None:
    joins.following[x] = y
    joins.following[twin_of(y)] = twin_of(x)


@kernel
def measure_bridge(path: int, graph: Graph, paths: Paths, partners: Partners, length: I32) -> None:
    """For each path: the length of the bridge that it starts, or 0. A circle is closed already."""
    x, y = paths.ends[path], partners.contig[path]
    is_needed = y != NONE and not (y == x and is_circle(graph, x))
    length[path] = 2 * (graph.k - 1) + partners.gap[path] if is_needed else 0


@kernel
def build_bridge(
    bridge: int, graph: Graph, paths: Paths, hits: WalkHits, bridges: Bridges, joins: Joins
) -> None:
    """For each bridge: spell it, join it to its contigs, and drop the repeats that it spans."""
    path, node = bridges.paths[bridge], len(graph.weight) + bridge
    x, y, gap = paths.ends[path], bridges.partners.contig[path], bridges.partners.gap[path]
    text = bridges.nodes.sequences.text
    overlap = graph.k - 1
    length = length_of(graph.unitigs, x)
    position = spell(graph, x, length - overlap, overlap, text, bridges.nodes.sequences.start[bridge])
    own, _, _ = past_end(graph, paths, x)
    other, _, _ = past_end(graph, paths, twin_of(y))
    for i in range(gap):
        cursor = own if i < bridges.partners.own_bases[path] else reverse_cursor(other, gap)
        append_base(text, position + i, read_base(paths.sequences.text, cursor + i))
    spell(graph, y, max(-gap, 0), overlap - max(-gap, 0), text, position + max(gap, 0))
    bridges.nodes.weight[bridge] = (overlap + gap) * min(depth_of(graph, x), depth_of(graph, y))
    if gap == -overlap:  # They are neighbours already, and the bridge would hold no k-mer.
        joins.kept[node] = 0
        join_ends(joins, x, y)
    else:
        join_ends(joins, x, oriented(node))
        join_ends(joins, oriented(node), y)

    for index in range(MAX_PLACEMENTS):
        entry = hit_slot(x, index)
        spanned = hits.contig[entry]
        if spanned != NONE and hits.gap[entry] + length_of(graph.unitigs, spanned) <= gap + overlap:
            joins.kept[number_of(spanned)] = 0


@kernel
def keep_joined(node: int, joins: Joins) -> None:
    """For each contig: keep it if it was joined, even if it is a repeat that a bridge now spells."""
    joins.kept[node] |= (
        joins.following[oriented(node)] != NONE or joins.following[oriented(node, REVERSE)] != NONE
    )


@kernel
def renumber_following(x: int, kept: I64, numbers: I64, joins: Joins, following: I32) -> None:
    """For each oriented node that is kept: the one that follows it, in the new numbering."""
    y = joins.following[oriented(kept[number_of(x)], strand_of(x))]
    following[x] = NONE if y == NONE else oriented(numbers[number_of(y)], strand_of(y))


@kernel
def flag_open(x: int, following: I32, owners: I32, is_open: U8) -> None:
    """For each oriented node that none follows: flag its contig as no circle."""
    if following[x] == NONE:
        is_open[owners[number_of(x)]] = 1


@kernel
def view_halves(contig: int, contigs: Sequences, is_open: U8, k: int, halves: Sequences, places: I64) -> None:
    """For each contig: its two parts and their places, which for a circle start half way round."""
    start, length = contigs.start[contig], contigs.length[contig]
    period = length - k + 1
    turn = 0 if is_open[contig] else period // 2
    halves.start[2 * contig], halves.length[2 * contig] = start + turn, period - turn
    halves.start[2 * contig + 1], halves.length[2 * contig + 1] = (
        start if turn else start + period,
        turn + k - 1,
    )
    places[2 * contig], places[2 * contig + 1] = start, start + period - turn


def bridge(device: Device, graph: Graph, groups: Iterable[Gathered]) -> Graph:
    """The result's sequences may share k-mers, so it is for output only."""
    paths, hits, partners = find_partners(device, graph, groups)
    bridges = _blank_bridges(device, graph, paths, partners)
    count = len(graph.weight) + len(bridges.paths)
    joins = Joins(device.full(2 * count, NONE, np.int32), device.full(count, 1, np.uint8))
    device.run(build_bridge, len(bridges.paths), graph, paths, hits, bridges, joins)
    del paths, hits
    device.run(keep_joined, len(graph.weight), joins)

    kept = device.nonzero(joins.kept)
    following = device.empty(2 * len(kept), np.int32)
    device.run(renumber_following, len(following), kept, device.offsets(joins.kept)[0], joins, following)
    nodes = join_nodes(device, [Nodes(graph.unitigs, graph.weight), bridges.nodes])
    owners = device.empty(len(kept), np.int32)
    # It cuts cycles open in the array that it is given.
    to_cut = device.concatenate([following])
    nodes = spell_chains(device, select_nodes(device, nodes, kept), graph.k, to_cut, owners)
    is_open = device.zeros(len(nodes.weight), np.uint8)
    device.run(flag_open, len(following), following, owners, is_open)
    return link(device, _turn_circles(device, nodes.sequences, is_open, graph.k), nodes.weight, graph.k)


def _turn_circles(device: Device, contigs: Sequences, is_open: U8, k: int) -> Sequences:
    """A circle that was closed at a repeat would still be linked to that, and not count as a circle."""
    count = len(is_open)
    if len(device.nonzero(is_open)) == count:
        return contigs
    halves, places = views(device, contigs.text, 2 * count), device.empty(2 * count, np.int64)
    device.run(view_halves, count, contigs, is_open, k, halves, places)
    return contigs._replace(text=paste(device, halves, places, device.offsets(contigs.length)[1]))


def _blank_bridges(device: Device, graph: Graph, paths: Paths, partners: Partners) -> Bridges:
    length = device.empty(len(partners.contig), np.int32)
    device.run(measure_bridge, len(length), graph, paths, partners, length)
    starting = device.nonzero(length)
    length = device.take(length, starting)
    starts, bases = word_aligned(device, length)
    sequences = Sequences(blank_text(device, bases), starts[:-1], length)
    return Bridges(starting, partners, Nodes(sequences, device.empty(len(length), np.int64)))
