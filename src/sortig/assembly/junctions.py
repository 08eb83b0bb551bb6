"""The k-mers that are added where unitigs end: across low-coverage gaps, and across junctions for the next k.

unitigs   ==========|       |==========       two dead ends
read          -------.......-------           the dots are mercy k-mers

unitigs   ======+-> ==========                a junction
                +-> ==========
read        --------------                    its longer k-mers show which branch follows
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sortig.assembly.found import append, collect
from sortig.assembly.kmers import ONE_READ
from sortig.assembly.scanner import Scanner, add_to_filter, empty_scanner, next_candidate, scanner_of_starts
from sortig.compute.device.base import Device
from sortig.compute.device.offsets import owner_of
from sortig.compute.device.rows import Rows
from sortig.compute.kernel.language import I64, U64, helper, kernel
from sortig.graph.compaction import Nodes, empty_nodes
from sortig.graph.links import Graph, any_successor, degree_of, depth_of, size_of, successor_by
from sortig.mapping.reads import Reads
from sortig.sequence.cursors import append_base, common_prefix, read_base, reverse_cursor
from sortig.sequence.prefixes import NONE, find_prefix
from sortig.sequence.strands import oriented, twin_of
from sortig.sequence.views import Sequences, blank_text, chunk_offsets, cursor_of, length_of

CHUNK = 256
BYTES_PER_CHUNK = 1024
FLANK_SHARE = 50
"""Percent of the depth of the deepest unitig that enters the same junction."""


class Junctions(NamedTuple):
    graph: Graph
    scanner: Scanner
    """Finds the first k-mers of the graph's oriented unitigs."""
    step: int
    """How much longer the next k is."""


@kernel
def add_dead_ends_to_filter(x: int, graph: Graph, scanner: Scanner) -> None:
    """For each oriented unitig with no predecessor: add its first k-mer to the filter, on both strands."""
    if any_successor(graph, twin_of(x)) == NONE:
        cursor = cursor_of(graph.unitigs, x)
        add_to_filter(scanner, cursor)
        add_to_filter(scanner, reverse_cursor(cursor, graph.k))


@helper
def starts_at_dead_end(graph: Graph, scanner: Scanner, text: U64, cursor: int) -> bool:
    x = find_prefix(scanner.table, text, cursor)
    return x != NONE and any_successor(graph, twin_of(x)) == NONE


@kernel
def find_gaps(read: int, found: Rows, reads: Sequences, graph: Graph, scanner: Scanner) -> None:
    """For each piece of a read: append its stretches that lead from one dead end to another."""
    last = reads.start[read] + reads.length[read] - graph.k
    dead_end = last + 1
    cursor = next_candidate(scanner, reads.text, reads.start[read], last)
    while cursor <= last:
        if starts_at_dead_end(graph, scanner, reads.text, cursor):
            if dead_end < cursor:
                append(found, dead_end + 1, cursor - dead_end + graph.k - 2, ONE_READ)
            dead_end = last + 1
        if starts_at_dead_end(graph, scanner, reads.text, reverse_cursor(cursor, graph.k)):
            dead_end = cursor
        cursor = next_candidate(scanner, reads.text, cursor + 1, last)


def mercy_kmers(device: Device, graph: Graph, reads: Reads) -> Iterator[Nodes]:
    """The rare k-mers through which a read runs from one dead end to another."""
    scanner = empty_scanner(device, graph.unitigs, graph.k)
    device.run(add_dead_ends_to_filter, 2 * len(graph.weight), graph, scanner)
    return _search(device, reads, find_gaps, graph, scanner)


@helper
def kmers_along_graph(graph: Graph, x: int, text: U64, cursor: int, room: int, step: int) -> int:
    """How many k-mers of a text follow the graph past the k-mer at the cursor, which ends x.

    It stops `step` k-mers after the last junction, or after the `room` that the text has.
    """
    done = 0
    while done < room:
        x = successor_by(graph, x, read_base(text, cursor + graph.k + done))
        if x == NONE:
            break
        own = cursor_of(graph.unitigs, x) + graph.k - 1
        limit = min(min(size_of(graph, x), step), room - done)
        matched = common_prefix(graph.unitigs.text, own, text, cursor + graph.k + done, limit)
        done += matched
        if matched < size_of(graph, x):
            break
    return done


@helper
def append_crossings(
    found: Rows, junctions: Junctions, text: U64, first: int, length: int, depth: int
) -> None:
    """Append the stretches of a text whose longer k-mers each follow the graph across a junction."""
    graph, scanner, step = junctions
    last = first + length - graph.k
    cursor = next_candidate(scanner, text, first + 1, last)
    while cursor <= last:
        x = find_prefix(scanner.table, text, cursor)
        previous = NONE if x == NONE else successor_by(graph, twin_of(x), 3 - read_base(text, cursor - 1))
        if previous != NONE:
            back = reverse_cursor(cursor, graph.k)
            before = kmers_along_graph(graph, twin_of(x), text, back, min(cursor - first, step), step)
            after = kmers_along_graph(graph, twin_of(previous), text, cursor - 1, last - cursor + 1, step)
            if before + after > step:
                append(found, cursor - before, before + after + graph.k - 1, depth)
            cursor += after - 1
        cursor = next_candidate(scanner, text, cursor + 1, last)


@kernel
def thread_read(read: int, found: Rows, reads: Sequences, junctions: Junctions) -> None:
    """For each piece of a read: append its stretches that cross a junction."""
    if reads.length[read] >= junctions.graph.k + junctions.step:
        append_crossings(found, junctions, reads.text, reads.start[read], reads.length[read], depth=ONE_READ)


@kernel
def thread_chunk(
    item: int, found: Rows, paths: Graph, chunks: I64, first_chunk: int, junctions: Junctions
) -> None:
    """For each chunk of a path: append its stretches that cross a junction."""
    path = owner_of(chunks, first_chunk + item)
    done = (first_chunk + item - chunks[path]) * CHUNK
    length = min(CHUNK + junctions.graph.k + junctions.step - 1, paths.unitigs.length[path] - done)
    first = paths.unitigs.start[path] + done
    append_crossings(found, junctions, paths.unitigs.text, first, length, depth_of(paths, oriented(path)))


def of_graph(device: Device, graph: Graph, next_k: int) -> Junctions:
    return Junctions(graph, scanner_of_starts(device, graph.unitigs, graph.k), step=next_k - graph.k)


def crossings_of_reads(device: Device, junctions: Junctions, reads: Reads) -> Iterator[Nodes]:
    """The reads' longer k-mers that cross the graph's junctions."""
    return _search(device, reads, thread_read, junctions)


def crossings_of_paths(device: Device, junctions: Junctions, paths: Graph) -> Iterator[Nodes]:
    """The same for the unitigs of a graph that was cleaned further, at their depth."""
    next_k = junctions.graph.k + junctions.step
    chunks, total = chunk_offsets(device, paths.unitigs.length, CHUNK, skipped=next_k - 1)
    for part in device.slices(total, BYTES_PER_CHUNK):
        count, text = part.stop - part.start, paths.unitigs.text
        yield Nodes(*collect(device, thread_chunk, count, text, paths, chunks, part.start, junctions))


@helper
def spell(graph: Graph, x: int, first: int, count: int, text: U64, position: int) -> int:
    """Write `count` bases of x, from its base `first`, into a text; return the position after them."""
    cursor = cursor_of(graph.unitigs, x) + first
    for i in range(count):
        append_base(text, position + i, read_base(graph.unitigs.text, cursor + i))
    return position + count


@helper
def is_deep_flank(graph: Graph, x: int) -> bool:
    """Whether x is about as deep as the others that run into its successor, as flanks of a repeat are."""
    y = any_successor(graph, x)
    deepest = 0
    for base in range(4):
        flank = successor_by(graph, twin_of(y), base)
        if flank != NONE:
            deepest = max(deepest, depth_of(graph, flank))
    return 100 * depth_of(graph, x) >= FLANK_SHARE * deepest


@kernel
def continue_unitig(item: int, first: int, graph: Graph, step: int, stride: int, pieces: Nodes) -> None:
    """For each oriented unitig: spell its end and the next `step` bases, as far as there is no fork."""
    x, position = first + item, item * stride
    if degree_of(graph, x) == 1 and is_deep_flank(graph, x):
        kept = min(length_of(graph.unitigs, x), graph.k + step - 1)
        position = spell(graph, x, length_of(graph.unitigs, x) - kept, kept, pieces.sequences.text, position)
        end = position + step
        y = x
        while position < end and degree_of(graph, y) == 1:
            y = any_successor(graph, y)
            count = min(size_of(graph, y), end - position)
            position = spell(graph, y, graph.k - 1, count, pieces.sequences.text, position)
    pieces.sequences.start[item] = item * stride
    pieces.sequences.length[item] = position - item * stride
    pieces.weight[item] = depth_of(graph, x)


def forced_kmers(device: Device, graph: Graph, next_k: int) -> Iterator[Nodes]:
    """The longer k-mers that need no read, because a unitig has a single successor.

    They keep circles closed. Without them a repeat could also lose all but one link in and one link out,
    and flanks of different copies would then be joined.
    """
    step = next_k - graph.k
    stride = -(-(next_k + step) // 32) * 32
    for part in device.slices(2 * len(graph.weight), 4 * (stride // 4 + 32)):
        count = part.stop - part.start
        pieces = empty_nodes(device, blank_text(device, count * stride), count)
        device.run(continue_unitig, count, part.start, graph, step, stride, pieces)
        yield pieces
        del pieces


def _search(device: Device, reads: Reads, search: Any, *args: Any) -> Iterator[Nodes]:
    for batch in reads:
        pieces = batch.pieces
        yield Nodes(*collect(device, search, len(pieces.length), pieces.text, pieces, *args))
