"""The compacted de Bruijn graph: k-mers are nodes, and nodes that overlap by k - 1 bases are linked.

k is odd, so no k-mer is its own reverse complement. Links are always found again from the bases, so a
graph is edited by dropping or trimming its unitigs and compacting what is left.

    k = 3     AAG -> AGT -> GTC        unitigs   AAGT -> GTC
                        +-> GTG                       +-> GTG
"""

from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I32, I64, U8, U64, AnyInt, atomic_add, helper, kernel
from sortig.errors import SortigError
from sortig.graph.chains import LOW_HALF, rank_chains, target_of
from sortig.graph.links import Graph
from sortig.sequence.cursors import read_base
from sortig.sequence.packed import base_slot
from sortig.sequence.prefixes import NONE, Prefixes, index_prefixes, next_match, start_search
from sortig.sequence.strands import REVERSE, number_of, oriented, twin_of
from sortig.sequence.views import Sequences, blank_text, cursor_of, join, length_of, paste, select, views

MAX_NODES = 2**30 - 1
"""Oriented nodes are numbered in 31 bits."""


class Nodes(NamedTuple):
    """Sequences with a number each, and no links."""

    sequences: Sequences
    weight: I64

    def part(self, part: slice) -> "Nodes":
        return Nodes(self.sequences.part(part), self.weight[part])


def empty_nodes(device: Device, text: U64, count: int) -> Nodes:
    return Nodes(views(device, text, count), device.empty(count, np.int64))


def select_nodes(device: Device, nodes: Nodes, indices: AnyInt) -> Nodes:
    return Nodes(select(device, nodes.sequences, indices), device.take(nodes.weight, indices))


def join_nodes(device: Device, parts: list[Nodes]) -> Nodes:
    if len(parts) == 1:
        return parts[0]
    sequences, weights = zip(*parts or [empty_nodes(device, blank_text(device, 0), 0)], strict=True)
    return Nodes(join(device, list(sequences)), device.concatenate(weights))


@helper
def overlap_cursor(table: Prefixes, x: int) -> int:
    return cursor_of(table.sequences, x) + length_of(table.sequences, x) - table.width


@kernel
def find_only_successor(x: int, table: Prefixes, loops: bool, successor: I32) -> None:
    """For each oriented node: its successor if it has exactly one, else NONE."""
    text = table.sequences.text
    cursor = overlap_cursor(table, x)
    tag, slot = start_search(table, text, cursor)
    y, slot = next_match(table, text, cursor, tag, slot)
    second, slot = next_match(table, text, cursor, tag, slot)
    # A hairpin leads to the node's own twin, and would repeat its k-mers.
    successor[x] = y if second == NONE and y != twin_of(x) and (loops or y != x) else NONE


@kernel
def keep_mutual(x: int, successor: I32, following: I32) -> None:
    """For each oriented node: keep its only successor if it is also that one's only predecessor."""
    y = successor[x]
    following[x] = y if y != NONE and successor[twin_of(y)] == twin_of(x) else NONE


@kernel
def find_links(x: int, table: Prefixes, links: I32) -> None:
    """For each oriented unitig: record those that start with its last k - 1 bases."""
    text = table.sequences.text
    cursor = overlap_cursor(table, x)
    tag, slot = start_search(table, text, cursor)
    y, slot = next_match(table, text, cursor, tag, slot)
    while y != NONE:
        entry = base_slot(x, read_base(text, cursor_of(table.sequences, y) + table.width))
        # Finished contigs can start alike. The maximum keeps the choice independent of the table's order.
        links[entry] = max(links[entry], y)
        y, slot = next_match(table, text, cursor, tag, slot)


@helper
def place_in_chain(ranks: I64, node: int) -> tuple[int, int, int]:
    """The node as its unitig reads it, the unitig's first node, and the k-mers that come before the node."""
    forward, reverse = oriented(node), oriented(node, REVERSE)
    x = oriented(node, twin_of(target_of(ranks[forward])) < twin_of(target_of(ranks[reverse])))
    return x, number_of(target_of(ranks[twin_of(x)])), ranks[twin_of(x)] & LOW_HALF


@kernel
def flag_first_nodes(node: int, ranks: I64, flags: U8) -> None:
    """For each node: flag it if it starts its unitig."""
    _, first, _ = place_in_chain(ranks, node)
    flags[node] = first == node


class RankedNodes(NamedTuple):
    sequences: Sequences
    weight: I64
    ranks: I64
    unitig: I32
    """Set for the first node of each unitig."""


@kernel
def measure_unitigs(unitig: int, firsts: I64, nodes: RankedNodes, length: I32) -> None:
    """For each unitig: its length, and its number at its first node."""
    node = firsts[unitig]
    x, _, _ = place_in_chain(nodes.ranks, node)
    nodes.unitig[node] = unitig
    length[unitig] = nodes.sequences.length[node] + (nodes.ranks[x] & LOW_HALF)


class Layout(NamedTuple):
    """The bases that each node adds to its unitig, and where they go."""

    parts: Sequences
    places: I64
    owners: I32
    """Each node's unitig, unless it is empty."""


@kernel
def place_node(node: int, nodes: RankedNodes, k: int, unitigs: Nodes, layout: Layout) -> None:
    """For each node: lay it out in its unitig, and add its weight."""
    x, first, before = place_in_chain(nodes.ranks, node)
    unitig = nodes.unitig[first]
    shared = 0 if node == first else k - 1
    layout.parts.start[node] = cursor_of(nodes.sequences, x) + shared
    layout.parts.length[node] = nodes.sequences.length[node] - shared
    layout.places[node] = unitigs.sequences.start[unitig] + before + shared
    atomic_add(unitigs.weight, unitig, nodes.weight[node])
    if len(layout.owners):
        layout.owners[node] = unitig


def link(device: Device, unitigs: Sequences, weight: I64, k: int) -> Graph:
    if len(weight) > MAX_NODES:
        raise SortigError(
            f"the graph has {len(weight):,} unitigs, and the limit is {MAX_NODES:,}; raise the least count"
        )
    links = device.full(8 * len(weight), NONE, np.int32)
    device.run(find_links, 2 * len(weight), index_prefixes(device, unitigs, k - 1), links)
    return Graph(unitigs, weight, links, k)


def compact(device: Device, nodes: Nodes, k: int) -> Graph:
    """Join nodes into unitigs. A node is a k-mer or an unbranched run of them, and no k-mer occurs twice."""
    return link(device, *spell_chains(device, nodes, k, find_following(device, nodes.sequences, k)), k)


def spell_chains(device: Device, nodes: Nodes, k: int, following: I32, owners: I32 = None) -> Nodes:
    """Join each oriented node to the one `following` it, over the k - 1 bases that they share."""
    count = len(nodes.weight)
    ranks = rank_chains(device, nodes.sequences, k, following)
    del following
    firsts = device.flagged(flag_first_nodes, count, ranks)
    ranked = RankedNodes(*nodes, ranks, unitig=device.empty(count, np.int32))
    length = device.column(measure_unitigs, len(firsts), np.int32, firsts, ranked)
    del firsts

    starts, bases = device.offsets(length)
    text = nodes.sequences.text
    unitigs = Nodes(Sequences(text, starts[: len(length)], length), device.zeros(len(length), np.int64))
    owners = device.empty(0, np.int32) if owners is None else owners
    layout = Layout(views(device, text, count), device.empty(count, np.int64), owners)
    device.run(place_node, count, ranked, k, unitigs, layout)
    del ranked, ranks
    text = paste(device, layout.parts, layout.places, bases)
    return Nodes(unitigs.sequences._replace(text=text), unitigs.weight)


def find_following(device: Device, nodes: Sequences, k: int, *, loops: bool = False) -> I32:
    """The oriented node that each one joins, or NONE. With `loops`, a node may join itself."""
    count = 2 * len(nodes.length)
    only = device.column(find_only_successor, count, np.int32, index_prefixes(device, nodes, k - 1), loops)
    return device.column(keep_mutual, count, np.int32, only)
