"""Builds the next graph from the last one's unitigs and the few k-mers that they lack.

No k-mer occurs twice among unitigs, so no longer one does, and they need no hashing. They are only scanned
for the places where a new k-mer repeats one of theirs, or branches off:

    unitig       AACGTTCAG         k = 5
    new k-mer     ACGTT            already in the unitig: dropped
    new k-mer       GTTCC          branches after GTTC: the unitig is split into AACGTTC and GTTCAG
"""

import numpy as np

from sortig.assembly.additions import Additions
from sortig.assembly.scanner import Scanner, next_candidate, scanner_of_starts
from sortig.compute.device.base import Device
from sortig.compute.device.offsets import owner_of
from sortig.compute.kernel.language import I64, U8, U64, kernel
from sortig.graph.compaction import Nodes, select_nodes
from sortig.graph.compactor import Compactor
from sortig.graph.links import Graph, depth_of
from sortig.graph.order import numbered_by_hash
from sortig.sequence.bits import no_bits, set_bit, set_positions
from sortig.sequence.cursors import read_base, reverse_cursor
from sortig.sequence.prefixes import NONE, next_match, start_search
from sortig.sequence.strands import number_of, oriented, strand_of
from sortig.sequence.views import Sequences, chunk_offsets, cursor_of, pack

CHUNK = 128


@kernel
def compare_chunk(item: int, unitigs: Sequences, chunks: I64, scanner: Scanner, novel: U8, cuts: U64) -> None:
    """For each strand of each chunk of a unitig: find the new k-mers that repeat it or branch off it."""
    text = unitigs.text
    overlap = scanner.table.width
    chunk = number_of(item)
    unitig = owner_of(chunks, chunk)
    start = cursor_of(unitigs, oriented(unitig, strand_of(item)))
    first = start + (chunk - chunks[unitig]) * CHUNK
    last = min(first + CHUNK, start + unitigs.length[unitig] - overlap) - 1
    cursor = next_candidate(scanner, text, first, last)
    while cursor <= last:
        tag, slot = start_search(scanner.table, text, cursor)
        y, slot = next_match(scanner.table, text, cursor, tag, slot)
        while y != NONE:
            kmers = cursor_of(scanner.table.sequences, y)
            if read_base(scanner.table.sequences.text, kmers + overlap) == read_base(text, cursor + overlap):
                novel[number_of(y)] = 0
            elif cursor > start:
                set_bit(cuts, cursor if cursor >= 0 else reverse_cursor(cursor, overlap))
            y, slot = next_match(scanner.table, text, cursor, tag, slot)
        cursor = next_candidate(scanner, text, cursor + 1, last)


@kernel
def mark_start(unitig: int, graph: Graph, k: int, cuts: U64) -> None:
    """For each unitig: start a part at its first base, if it holds a k-mer."""
    if graph.unitigs.length[unitig] >= k:
        set_bit(cuts, graph.unitigs.start[unitig])


@kernel
def view_part(item: int, graph: Graph, k: int, overlap: int, parts: Sequences, weight: I64) -> None:
    """For each part of a unitig: its length and its weight."""
    start = parts.start[item]
    unitig = owner_of(graph.unitigs.start, start)
    end = graph.unitigs.start[unitig] + graph.unitigs.length[unitig]
    if item + 1 < len(parts.start):
        end = min(end, parts.start[item + 1] + overlap)
    parts.length[item] = end - start
    weight[item] = depth_of(graph, oriented(unitig)) * (end - start - k + 1)


def split_unitigs(device: Device, graph: Graph, cuts: U64, k: int, overlap: int) -> Nodes:
    """Start a part at each bit of `cuts`. A part's weight is that of its k-mers."""
    device.run(mark_start, len(graph.weight), graph, k, cuts)
    starts = set_positions(device, cuts)
    parts = Sequences(graph.unitigs.text, starts, device.empty(len(starts), np.int32))
    weight = device.column(view_part, len(starts), np.int64, graph, k, overlap, parts)
    return Nodes(parts, weight)


def grow(device: Device, graph: Graph, additions: Additions) -> Graph:
    """The graph at the additions' k, no less than its own, with their k-mers. Its own keep their depth."""
    k, room = additions.k, device.room()
    compactor = Compactor(device, k, room=room, allowance=room // 8)
    cuts = no_bits(device, graph.unitigs.text)
    for kmers in additions.distinct():
        with device.recorder.stage("compare", items=len(kmers.weight)):
            kmers = select_nodes(device, kmers, _novel(device, graph, kmers.sequences, k, cuts))
            kmers = Nodes(pack(device, kmers.sequences), kmers.weight)
        compactor.add(kmers, single_kmers=True)
        del kmers
    compactor.add(split_unitigs(device, graph, cuts, k, overlap=k - 1), single_kmers=False)
    del cuts
    with device.recorder.stage("compact"):
        return numbered_by_hash(device, compactor.finish(), k)


def _novel(device: Device, graph: Graph, kmers: Sequences, k: int, cuts: U64) -> I64:
    """The indices of the k-mers that the graph lacks. It adds the places where they branch off to `cuts`."""
    novel = device.full(len(kmers.length), 1, np.uint8)
    chunks, total = chunk_offsets(device, graph.unitigs.length, CHUNK, skipped=k - 1)
    scanner = scanner_of_starts(device, kmers, k - 1)
    device.run(compare_chunk, 2 * total, graph.unitigs, chunks, scanner, novel, cuts)
    return device.nonzero(novel)
