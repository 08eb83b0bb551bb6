"""Lists the places of each seed that occurs more than once."""

from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.device.offsets import owner_of
from sortig.compute.kernel.language import (
    I32,
    I64,
    U8,
    U64,
    atomic_add,
    atomic_max,
    helper,
    kernel,
    lsr,
    trailing_zeros,
)
from sortig.mapping.seeds import REPEATED, SeedTable, find_slot, payload_of, position_of, seed_at
from sortig.sequence.packed import mix
from sortig.sequence.prefixes import EMPTY
from sortig.sequence.strands import oriented

MOST_COPIES = 4096
"""A seed with more places keeps a sample of this size, chosen by a hash."""


class Lists(NamedTuple):
    slots: I64
    """The slot of each list's seed, ascending."""
    counts: I32
    """Of the seed's places."""
    filled: I32
    bounds: I64
    copies: I64
    """Empty while the places are counted."""


@kernel
def flag_repeated(slot: int, slots: I64, flags: U8) -> None:
    """For each slot: flag it if its seed has several places."""
    flags[slot] = slots[slot] != EMPTY and slots[slot] & REPEATED


@helper
def add_copy(seeds: SeedTable, lists: Lists, position: int) -> None:
    seed, code, reverse = seed_at(seeds.shape, seeds.contigs.text, position)
    number = owner_of(lists.slots, find_slot(seeds, seed, code))
    if not len(lists.copies):
        atomic_add(lists.counts, number, 1)
        return
    contig = owner_of(seeds.contigs.start, position)
    offset = position - seeds.contigs.start[contig]
    offset = seeds.contigs.length[contig] - seeds.shape.length - offset if reverse else offset
    place, first = oriented(contig, reverse) << seeds.offset_bits | offset, lists.bounds[number]
    if lists.counts[number] <= MOST_COPIES:
        lists.copies[first + atomic_add(lists.filled, number, 1)] = place
    else:
        draw = mix(code + place)
        keyed = lsr(draw, seeds.place_bits + 1) << seeds.place_bits | place
        atomic_max(lists.copies, first + (draw & MOST_COPIES - 1), keyed)


@kernel
def add_copies(word: int, repeats: U64, seeds: SeedTable, lists: Lists) -> None:
    """For each 64 positions of the contigs: count or list those where a repeated seed starts."""
    left = repeats[word]
    while left:
        add_copy(seeds, lists, 64 * word + trailing_zeros(left))
        left &= left - 1


@kernel
def measure_list(number: int, counts: I32, sizes: I32) -> None:
    """For each list: its size."""
    sizes[number] = min(counts[number], MOST_COPIES)


@kernel
def finish_list(number: int, seeds: SeedTable, lists: Lists) -> None:
    """For each list: put it in order by Shell's sort, and have its slot name it."""
    slot, copies = lists.slots[number], lists.copies
    first, end, entry = lists.bounds[number], lists.bounds[number + 1], seeds.slots[slot]
    place = payload_of(seeds, entry)
    for at in range(first, end):  # A sample leaves some cells empty, and those repeat the one before.
        place = copies[at] = place if copies[at] == EMPTY else payload_of(seeds, copies[at] << 1)
    gap = end - first
    while gap > 1:
        gap = gap // 3 + 1 if gap > 2 else 1
        for start in range(first + gap, end):
            at, place = start, copies[start]
            while at - gap >= first and position_of(seeds, copies[at - gap]) > position_of(seeds, place):
                copies[at], at = copies[at - gap], at - gap
            copies[at] = place
    seeds.slots[slot] = entry ^ (payload_of(seeds, entry) ^ number) << 1


def with_lists(device: Device, seeds: SeedTable, repeats: U64) -> SeedTable:
    """`repeats` has a bit where each copy starts. The contigs lie forward in their text, in order."""
    slots = device.flagged(flag_repeated, len(seeds.slots), seeds.slots)
    if not (count := len(slots)):
        return seeds
    lists = Lists(slots, device.zeros(count, np.int32), device.zeros(count, np.int32), slots[:0], slots[:0])
    device.run(add_copies, len(repeats), repeats, seeds, lists)
    bounds, total = device.offsets(device.column(measure_list, count, np.int32, lists.counts))
    lists = lists._replace(bounds=bounds, copies=device.full(total, EMPTY, np.int64))
    device.run(add_copies, len(repeats), repeats, seeds, lists)
    device.run(finish_list, count, seeds, lists)
    return seeds._replace(copies=lists.copies, bounds=bounds)
