"""Finds where a text holds the first bases of any of a few sequences.

A bit filter on the first 32 bases, small enough for the cache, avoids nearly every look-up.
"""

from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import U64, atomic_or, helper, kernel, lsr
from sortig.sequence.cursors import read_word
from sortig.sequence.packed import top_bases
from sortig.sequence.prefixes import Prefixes, index_prefixes
from sortig.sequence.views import Sequences, cursor_of

FILTER_BITS_PER_SEQUENCE = 128
SCRAMBLE = 0x2545F4914F6CDD1D


class Scanner(NamedTuple):
    table: Prefixes
    filter: U64
    shift: int


@helper
def filter_bit(scanner: Scanner, word: int) -> int:
    return lsr((word & top_bases(min(scanner.table.width, 32))) * SCRAMBLE, scanner.shift)


@helper
def add_to_filter(scanner: Scanner, cursor: int) -> None:
    bit = filter_bit(scanner, read_word(scanner.table.sequences.text, cursor))
    atomic_or(scanner.filter, bit >> 6, 1 << (bit & 63))


@kernel
def add_start_to_filter(x: int, scanner: Scanner) -> None:
    """For each oriented sequence: add its first bases to the filter."""
    add_to_filter(scanner, cursor_of(scanner.table.sequences, x))


@helper
def next_candidate(scanner: Scanner, text: U64, cursor: int, last: int) -> int:
    """The first cursor from this one to `last` that passes the filter; beyond `last` if none does."""
    while cursor <= last:
        word = read_word(text, cursor)
        ahead = read_word(text, cursor + 32) if cursor + 32 < last + scanner.table.width else 0
        for _ in range(min(32, last - cursor + 1)):
            bit = filter_bit(scanner, word)
            if scanner.filter[bit >> 6] >> (bit & 63) & 1:
                return cursor
            word = word << 2 | lsr(ahead, 62)
            ahead <<= 2
            cursor += 1
    return cursor


def empty_scanner(device: Device, sequences: Sequences, width: int) -> Scanner:
    """A scanner whose filter has no bit set yet."""
    bits = (FILTER_BITS_PER_SEQUENCE * (len(sequences.length) + 1024)).bit_length() - 1
    table = index_prefixes(device, sequences, width)
    return Scanner(table, device.zeros(2**bits // 64, np.uint64), 64 - bits)


def scanner_of_starts(device: Device, sequences: Sequences, width: int) -> Scanner:
    scanner = empty_scanner(device, sequences, width)
    device.run(add_start_to_filter, 2 * len(sequences.length), scanner)
    return scanner
