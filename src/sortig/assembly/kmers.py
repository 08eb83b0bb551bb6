"""The distinct k-mers, or whole stretches, among any sequences, through a hash table of cursors."""

from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.device.offsets import owner_of
from sortig.compute.kernel.language import I64, U32, atomic_add, atomic_cas, atomic_max, kernel, mulhi
from sortig.graph.compaction import Nodes, empty_nodes, join_nodes, select_nodes
from sortig.sequence.cursors import canonical, common_prefix, hash_of, reverse_cursor
from sortig.sequence.prefixes import EMPTY, TAG, empty_slots, next_slot
from sortig.sequence.views import chunk_offsets

ONE_READ = 256
"""Depths are fixed-point numbers: this is a depth of 1."""
CURSOR_BITS = 42
CURSOR_MASK = (1 << CURSOR_BITS) - 1
CURSOR_BIAS = 1 << (CURSOR_BITS - 1)
TAG_MASK = (1 << 20) - 1


class KmerTable(NamedTuple):
    slots: I64
    """From the top: a tag from the hash, whether the canonical strand is the piece's other one, a cursor."""
    depth: I64
    claimed: U32
    """For the first occurrence of each k-mer, its slot plus 1."""
    k: int


@kernel
def insert_kmer(item: int, pieces: Nodes, offsets: I64, first: int, table: KmerTable, summed: bool) -> None:
    """For each occurrence of a k-mer: find or claim its slot, and add its depth or keep the greater."""
    text = pieces.sequences.text
    piece = owner_of(offsets, first + item)
    forward = pieces.sequences.start[piece] + first + item - offsets[piece]
    cursor = canonical(text, forward, table.k)
    code = hash_of(text, cursor, table.k)
    entry = ((code & TAG_MASK) << 1 | (cursor != forward)) << CURSOR_BITS | (cursor + CURSOR_BIAS)
    slot = mulhi(code, len(table.slots))
    while True:
        held = table.slots[slot]
        if held == EMPTY:
            held = atomic_cas(table.slots, slot, EMPTY, entry)
        if held == EMPTY or (
            held >> (CURSOR_BITS + 1) == code & TAG_MASK
            and common_prefix(text, cursor, text, (held & CURSOR_MASK) - CURSOR_BIAS, table.k) == table.k
        ):
            break
        slot = next_slot(table.slots, slot)
    table.claimed[first + item] = slot + 1 if held == EMPTY else 0
    if summed:
        atomic_add(table.depth, slot, pieces.weight[piece])
    else:
        atomic_max(table.depth, slot, pieces.weight[piece])


@kernel
def view_kmer(item: int, firsts: I64, table: KmerTable, kmers: Nodes) -> None:
    """For each distinct k-mer: its cursor and its depth."""
    slot = table.claimed[firsts[item]] - 1
    cursor = (table.slots[slot] & CURSOR_MASK) - CURSOR_BIAS
    is_reverse = table.slots[slot] >> CURSOR_BITS & 1
    kmers.sequences.start[item] = reverse_cursor(cursor, table.k) if is_reverse else cursor
    kmers.sequences.length[item] = table.k
    kmers.weight[item] = table.depth[slot]


def distinct_kmers(device: Device, summed: Nodes, deepest: Nodes, k: int) -> Nodes:
    """Each k-mer at the greatest of its depths in `deepest` and of the sum of those in `summed`."""
    summed_pieces, pieces = len(summed.weight), join_nodes(device, [summed, deepest])
    del summed, deepest
    offsets, total = chunk_offsets(device, pieces.sequences.length, 1, skipped=k - 1)
    slots, to_sum = empty_slots(device, total), device.item(offsets, summed_pieces)
    table = KmerTable(slots, device.zeros(len(slots), np.int64), device.empty(total, np.uint32), k)
    device.run(insert_kmer, to_sum, pieces, offsets, 0, table, True)
    device.run(insert_kmer, total - to_sum, pieces, offsets, to_sum, table, False)
    firsts = device.nonzero(table.claimed)
    kmers = empty_nodes(device, pieces.sequences.text, len(firsts))
    device.run(view_kmer, len(firsts), firsts, table, kmers)
    return kmers


@kernel
def insert_stretch(item: int, stretches: Nodes, slots: I64, depth: I64) -> None:
    """For each stretch: add its depth to that of the first like it to claim a slot."""
    text, start, length = stretches.sequences
    cursor = canonical(text, start[item], length[item])
    code = hash_of(text, cursor, length[item])
    slot = mulhi(code, len(slots))
    while True:
        held = slots[slot]
        if held == EMPTY:
            held = atomic_cas(slots, slot, EMPTY, (code & TAG) << 32 | item)
        first = item if held == EMPTY else held & TAG
        if held == EMPTY or (
            held >> 32 == code & TAG
            and length[first] == length[item]
            and common_prefix(text, cursor, text, canonical(text, start[first], length[item]), length[item])
            == length[item]
        ):
            atomic_add(depth, first, stretches.weight[item])
            return
        slot = next_slot(slots, slot)


def distinct_stretches(device: Device, stretches: Nodes) -> Nodes:
    """Those that are alike on either strand become one, at the sum of their depths."""
    count = len(stretches.weight)
    depth = device.zeros(count, np.int64)
    device.run(insert_stretch, count, stretches, empty_slots(device, count), depth)
    return select_nodes(device, Nodes(stretches.sequences, depth), device.nonzero(depth))
