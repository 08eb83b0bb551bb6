"""A hash table that finds oriented sequences by their first bases.

A slot holds 31 bits of the hash and a sequence's number, never its bases, so every k costs the same.
Sequences with one prefix each take a slot; a search walks on to the first empty one and meets them all.
"""

from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I64, U64, atomic_cas, helper, kernel, mulhi
from sortig.sequence.cursors import common_prefix, hash_of
from sortig.sequence.views import Sequences, cursor_of

NONE = -1
EMPTY = -1
TAG = 0x7FFFFFFF


class Prefixes(NamedTuple):
    sequences: Sequences
    slots: I64
    width: int


def empty_slots(device: Device, entries: int) -> I64:
    return device.full(entries * 3 // 2 + 2, EMPTY, np.int64)


@helper
def next_slot(slots: I64, slot: int) -> int:
    return slot + 1 if slot + 1 < len(slots) else 0


@kernel
def insert_prefix(x: int, table: Prefixes) -> None:
    """For each oriented sequence: put it in a free slot, by the hash of its first bases."""
    code = hash_of(table.sequences.text, cursor_of(table.sequences, x), table.width)
    slot = mulhi(code, len(table.slots))
    while table.slots[slot] != EMPTY or atomic_cas(table.slots, slot, EMPTY, (code & TAG) << 32 | x) != EMPTY:
        slot = next_slot(table.slots, slot)


def index_prefixes(device: Device, sequences: Sequences, width: int) -> Prefixes:
    table = Prefixes(sequences, empty_slots(device, 2 * len(sequences.length)), width)
    device.run(insert_prefix, 2 * len(sequences.length), table)
    return table


@helper
def start_search(table: Prefixes, text: U64, cursor: int) -> tuple[int, int]:
    code = hash_of(text, cursor, table.width)
    return code & TAG, mulhi(code, len(table.slots))


@helper
def next_match(table: Prefixes, text: U64, cursor: int, tag: int, slot: int) -> tuple[int, int]:
    """The next oriented sequence that starts with the bases at the cursor, or NONE; and where to go on."""
    while table.slots[slot] != EMPTY:
        entry = table.slots[slot]
        slot = next_slot(table.slots, slot)
        if entry >> 32 == tag:
            x = entry & TAG
            start = cursor_of(table.sequences, x)
            if common_prefix(table.sequences.text, start, text, cursor, table.width) == table.width:
                return x, slot
    return NONE, slot


@helper
def find_prefix(table: Prefixes, text: U64, cursor: int) -> int:
    """The match in a table whose prefixes are all different."""
    tag, slot = start_search(table, text, cursor)
    x, slot = next_match(table, text, cursor, tag, slot)
    return x
