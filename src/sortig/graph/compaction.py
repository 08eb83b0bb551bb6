"""The compacted de Bruijn graph: k-mers are nodes, and nodes that overlap by k - 1 bases are linked.

k is odd, so no k-mer is its own reverse complement. Links are always found again from the bases, so a
graph is edited by dropping or trimming its unitigs and compacting what is left.

    k = 3     AAG -> AGT -> GTC        unitigs   AAGT -> GTC
                        +-> GTG                       +-> GTG
"""

from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I32, I64, U8, AnyInt, atomic_add, helper, kernel
from sortig.errors import SortigError
from sortig.graph.chains import LOW_HALF, rank_chains, target_of
from sortig.sequence.packed import base_slot
from sortig.sequence.prefixes import NONE, Prefixes, index_prefixes, next_match, start_search
from sortig.sequence.views import (
    REVERSE,
    Sequences,
    blank_text,
    cursor_of,
    join,
    length_of,
    number_of,
    oriented,
    paste,
    read_base,
    select,
    twin_of,
    views,
)

MAX_NODES = 2**30 - 1
"""Oriented nodes are numbered in 31 bits."""


class Nodes(NamedTuple):
    """Sequences with a number each, and no links."""

    sequences: Sequences
    weight: I64

    def part(self, part: slice) -> "Nodes":
        text, start, length = self.sequences
        return Nodes(Sequences(text, start[part], length[part]), self.weight[part])


def select_nodes(device: Device, nodes: Nodes, indices: AnyInt) -> Nodes:
    return Nodes(select(device, nodes.sequences, indices), device.take(nodes.weight, indices))


def join_nodes(device: Device, parts: list[Nodes]) -> Nodes:
    if len(parts) == 1:
        return parts[0]
    parts = parts or [Nodes(views(device, blank_text(device, 0), 0), device.empty(0, np.int64))]
    return Nodes(
        join(device, [part.sequences for part in parts]), device.concatenate([part.weight for part in parts])
    )


class Graph(NamedTuple):
    unitigs: Sequences
    weight: I64
    """The sum of the depths of a unitig's k-mers."""
    links: I32
    """Four for each oriented unitig; `successor_by` reads them."""
    k: int


@helper
def size_of(graph: Graph, x: int) -> int:
    """In k-mers."""
    return length_of(graph.unitigs, x) - graph.k + 1


@helper
def depth_of(graph: Graph, x: int) -> int:
    return graph.weight[number_of(x)] // size_of(graph, x)


@helper
def successor_by(graph: Graph, x: int, base: int) -> int:
    """The oriented unitig that follows x and adds the base, or NONE."""
    return graph.links[base_slot(x, base)]


@helper
def degree_of(graph: Graph, x: int) -> int:
    degree = 0
    for base in range(4):
        degree += successor_by(graph, x, base) != NONE
    return degree


@helper
def any_successor(graph: Graph, x: int) -> int:
    """The same one for all unitigs that end in the same k - 1 bases; NONE at a dead end."""
    by_a_or_c = max(successor_by(graph, x, 0), successor_by(graph, x, 1))
    return max(by_a_or_c, max(successor_by(graph, x, 2), successor_by(graph, x, 3)))


@helper
def is_circle(graph: Graph, x: int) -> bool:
    return any_successor(graph, x) == x and degree_of(graph, x) == 1 and degree_of(graph, twin_of(x)) == 1


@helper
def unshared_bases(graph: Graph, unitig: int) -> tuple[int, int]:
    """The range of offsets that overlap no linked unitig."""
    first = (graph.k - 1) * (any_successor(graph, oriented(unitig, REVERSE)) != NONE)
    return first, graph.unitigs.length[unitig] - (graph.k - 1) * (
        any_successor(graph, oriented(unitig)) != NONE
    )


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
    flags = device.empty(count, np.uint8)
    device.run(flag_first_nodes, count, ranks, flags)
    firsts = device.nonzero(flags)
    ranked = RankedNodes(*nodes, ranks, unitig=device.empty(count, np.int32))
    length = device.empty(len(firsts), np.int32)
    device.run(measure_unitigs, len(firsts), firsts, ranked, length)
    del flags, firsts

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
    successor = device.empty(count, np.int32)
    device.run(find_only_successor, count, index_prefixes(device, nodes, k - 1), loops, successor)
    following = device.empty(count, np.int32)
    device.run(keep_mutual, count, successor, following)
    return following
