"""Joins the ends that are partners, with the bases that their walks spell between them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sortig.assembly.end_reads import Gathered
from sortig.assembly.junctions import spell
from sortig.assembly.partners import Partners, WalkedPaths, WalkHits, find_partners, hit_slot, past_end
from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I32, I64, U8, helper, kernel
from sortig.graph.circles import turned
from sortig.graph.compaction import Nodes, join_nodes, link, select_nodes, spell_chains
from sortig.graph.links import Graph, depth_of, is_circle
from sortig.mapping.placement import MAX_PLACEMENTS
from sortig.sequence.cursors import append_base, read_base, reverse_cursor
from sortig.sequence.prefixes import NONE
from sortig.sequence.strands import REVERSE, number_of, oriented, strand_of, twin_of
from sortig.sequence.views import Sequences, blank_text, length_of, word_aligned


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
def measure_bridge(path: int, graph: Graph, paths: WalkedPaths, partners: Partners, length: I32) -> None:
    """For each path: the length of the bridge that it starts, or 0. A circle is closed already."""
    x, y = paths.ends[path], partners.contig[path]
    is_needed = y != NONE and not (y == x and is_circle(graph, x))
    length[path] = 2 * (graph.k - 1) + partners.gap[path] if is_needed else 0


@kernel
def build_bridge(
    bridge: int, graph: Graph, paths: WalkedPaths, hits: WalkHits, bridges: Bridges, joins: Joins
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
    joins.kept[node] |= max(joins.following[oriented(node)], joins.following[oriented(node, REVERSE)]) != NONE


@kernel
def renumber_following(x: int, kept: I64, numbers: I64, joins: Joins, following: I32) -> None:
    """For each oriented node that is kept: the one that follows it, in the new numbering."""
    y = joins.following[oriented(kept[number_of(x)], strand_of(x))]
    following[x] = NONE if y == NONE else oriented(numbers[number_of(y)], strand_of(y))


@kernel
def halve_period(contig: int, contigs: Sequences, k: int, openings: I64) -> None:
    """For each contig: the offset half way round it, were it a circle."""
    openings[contig] = (contigs.length[contig] - k + 1) // 2


@kernel
def keep_linear(x: int, following: I32, owners: I32, openings: I64) -> None:
    """For each oriented node that none follows: its contig is no circle, and keeps its start."""
    if following[x] == NONE:
        openings[owners[number_of(x)]] = 0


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
    numbers, _ = device.offsets(joins.kept)
    following = device.column(renumber_following, 2 * len(kept), np.int32, kept, numbers, joins)
    nodes = join_nodes(device, [Nodes(graph.unitigs, graph.weight), bridges.nodes])
    owners = device.empty(len(kept), np.int32)
    # It cuts cycles open in the array that it is given.
    to_cut = device.concatenate([following])
    nodes = spell_chains(device, select_nodes(device, nodes, kept), graph.k, to_cut, owners)
    # A circle that was closed at a repeat would still be linked to that, and not count as a circle.
    openings = device.column(halve_period, len(nodes.weight), np.int64, nodes.sequences, graph.k)
    device.run(keep_linear, len(following), following, owners, openings)
    if device.maximum(openings):
        nodes = Nodes(turned(device, nodes.sequences, openings, graph.k), nodes.weight)
    return link(device, *nodes, graph.k)


def _blank_bridges(device: Device, graph: Graph, paths: WalkedPaths, partners: Partners) -> Bridges:
    length = device.column(measure_bridge, len(partners.contig), np.int32, graph, paths, partners)
    starting = device.nonzero(length)
    length = device.take(length, starting)
    starts, bases = word_aligned(device, length)
    sequences = Sequences(blank_text(device, bases), starts[:-1], length)
    return Bridges(starting, partners, Nodes(sequences, device.empty(len(length), np.int64)))
