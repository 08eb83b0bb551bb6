"""Cuts off the end of a shallow contig where it turns and runs back along its own other strand.

A fold-back too near its read's end for trimming to see is enough to lead a contig there:

    contig    ------AAAAAAAAAA..aaaaaaaaaa          a is the reverse complement of A
    kept      ------AAAAAAAAAA
"""

from sortig.assembly.kmers import ONE_READ
from sortig.compute.device.base import Device
from sortig.compute.kernel.language import U64, helper, kernel
from sortig.graph.compaction import Nodes, empty_nodes, select_nodes
from sortig.graph.links import Graph, depth_of, is_circle
from sortig.mapping.adapters import differing_bases
from sortig.mapping.artifacts import LEAST_ARM, end_of_arm
from sortig.sequence.cursors import read_word, reverse_cursor
from sortig.sequence.strands import oriented, twin_of
from sortig.sequence.views import at_least, cursor_of

SHALLOW = 10 * ONE_READ
"""A deeper contig's hairpin is the genome's."""
END_ZONE = 512
PROBES = 3
"""A contig's last bases may be wrong, so the arm is sought from several places."""
LONG_ARM = 48


@helper
def hairpin_at_end(text: U64, cursor: int, length: int) -> int:
    """How many of the last bases are a turn and a second arm."""
    for probe in range(PROBES):
        last = length - (probe + 1) * LEAST_ARM
        if last < 0:
            break
        arm = read_word(text, reverse_cursor(cursor + last, LEAST_ARM))
        for first in range(max(length - END_ZONE, 0), last - LEAST_ARM):
            if differing_bases(read_word(text, cursor + first), arm, LEAST_ARM) <= 1:
                end = end_of_arm(text, cursor, first + LEAST_ARM, last - 1)
                if end - first >= LONG_ARM and length - end <= 2 * (end - first):
                    return length - end
    return 0


@kernel
def view_unfolded(contig: int, graph: Graph, nodes: Nodes) -> None:
    """For each contig: its bases less the hairpins at its ends."""
    x, length = oriented(contig), graph.unitigs.length[contig]
    head, tail = 0, 0
    if depth_of(graph, x) < SHALLOW and not is_circle(graph, x):
        tail = hairpin_at_end(graph.unitigs.text, cursor_of(graph.unitigs, x), length)
        head = hairpin_at_end(graph.unitigs.text, cursor_of(graph.unitigs, twin_of(x)), length)
        if head + tail > length - LONG_ARM:  # One hairpin, seen from both ends.
            head, tail = head * (head < tail), tail * (tail <= head)
    nodes.sequences.start[contig] = graph.unitigs.start[contig] + head
    nodes.sequences.length[contig] = length - head - tail
    nodes.weight[contig] = graph.weight[contig] - (head + tail) * depth_of(graph, x)


def unfold(device: Device, graph: Graph) -> Nodes:
    count = len(graph.weight)
    nodes = empty_nodes(device, graph.unitigs.text, count)
    device.run(view_unfolded, count, graph, nodes)
    return select_nodes(device, nodes, at_least(device, nodes.sequences, graph.k))
