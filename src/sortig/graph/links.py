"""A graph of unitigs, and how kernels follow its links."""

from typing import NamedTuple

from sortig.compute.kernel.language import I32, I64, helper
from sortig.sequence.packed import base_slot
from sortig.sequence.prefixes import NONE
from sortig.sequence.strands import REVERSE, number_of, oriented, twin_of
from sortig.sequence.views import Sequences, length_of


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
    shared = (graph.k - 1) * (any_successor(graph, oriented(unitig)) != NONE)
    return first, graph.unitigs.length[unitig] - shared
