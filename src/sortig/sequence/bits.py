"""A bit for each position of a text, which any item may set."""

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import (
    I64,
    U8,
    U64,
    atomic_or,
    helper,
    kernel,
    lsr,
    popcount,
    trailing_zeros,
)


def no_bits(device: Device, text: U64) -> U64:
    return device.zeros(len(text) // 2 + 1, np.uint64)


@helper
def bit_at(bits: U64, position: int) -> int:
    return bits[position >> 6] >> (position & 63) & 1


@helper
def set_bit(bits: U64, position: int) -> None:
    atomic_or(bits, position >> 6, 1 << (position & 63))


@helper
def set_bits(bits: U64, first: int, end: int) -> None:
    while first < end:
        count = min(64 - (first & 63), end - first)
        mask = lsr(-1, 64 - count) << (first & 63)
        if ~bits[first >> 6] & mask:
            atomic_or(bits, first >> 6, mask)
        first += count


@kernel
def count_bits(word: int, mask: U64, counts: U8) -> None:
    """For each mask word: count its set bits."""
    counts[word] = popcount(mask[word])


@kernel
def _list_bits(word: int, bits: U64, offsets: I64, positions: I64) -> None:
    """For each word: write the positions of its set bits."""
    left = bits[word]
    for at in range(offsets[word], offsets[word + 1]):
        positions[at] = 64 * word + trailing_zeros(left)
        left &= left - 1


def set_positions(device: Device, bits: U64) -> I64:
    """The positions of the set bits, ascending."""
    counts = device.column(count_bits, len(bits), np.uint8, bits)
    offsets, total = device.offsets(counts)
    positions = device.empty(total, np.int64)
    device.run(_list_bits, len(bits), bits, offsets, positions)
    return positions


@helper
def any_bit(bits: U64, first: int, end: int) -> bool:
    found = 0
    while first < end:
        count = min(64 - (first & 63), end - first)
        found |= bits[first >> 6] & lsr(-1, 64 - count) << (first & 63)
        first += count
    return found != 0


@helper
def next_bit(bits: U64, first: int, end: int) -> int:
    """The first set one from `first` on, or `end`."""
    while first < end:
        marks = lsr(bits[first >> 6], first & 63)
        if marks:
            return min(first + trailing_zeros(marks), end)
        first = (first | 63) + 1
    return end
