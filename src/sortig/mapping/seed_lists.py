"""Lists the places of each seed that occurs more than once."""

from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.device.offsets import owner_of
from sortig.compute.kernel.language import I32, I64, U64, atomic_add, atomic_max, kernel, lsr, popcount
from sortig.mapping.seeds import SeedTable, find_slot, payload_of, position_of, seed_at
from sortig.sequence.bits import count_bits, set_positions
from sortig.sequence.packed import mix
from sortig.sequence.prefixes import EMPTY
from sortig.sequence.strands import oriented

MOST_COPIES = 4096
"""A seed with more places keeps a sample of this size, chosen by a hash."""
RANK_BITS = 13


class Copies(NamedTuple):
    """Each place of a repeated seed, in the order of the text. The one in its slot is its leader."""

    places: I64
    """At first their positions."""
    links: I64
    """For a leader, its slot inverted. For another, its leader and its rank in their list."""
    followers: I32
    """For a leader: how many other places its seed has."""


@kernel
def join_leader(copy: int, seeds: SeedTable, repeats: U64, before: I64, copies: Copies) -> None:
    """For each copy: its place and its leader. `before` counts the copies before each word of `repeats`."""
    position = copies.places[copy]
    seed, code, reverse = seed_at(seeds.shape, seeds.contigs.text, position)
    slot, contig = find_slot(seeds, seed, code), owner_of(seeds.contigs.start, position)
    offset = position - seeds.contigs.start[contig]
    offset = seeds.contigs.length[contig] - seeds.shape.length - offset if reverse else offset
    copies.places[copy], copies.links[copy] = oriented(contig, reverse) << seeds.offset_bits | offset, ~slot
    position = position_of(seeds, payload_of(seeds, seeds.slots[slot]))
    leader = before[position >> 6] + popcount(repeats[position >> 6] & (1 << (position & 63)) - 1)
    if leader != copy:
        rank = atomic_add(copies.followers, leader, 1) + 1
        copies.links[copy] = leader << RANK_BITS | min(rank, MOST_COPIES)


@kernel
def measure_list(copy: int, followers: I32, cells: I32) -> None:
    """For each copy: the cells of the list that it leads, or 0."""
    cells[copy] = 1 + min(followers[copy] + 1, MOST_COPIES) if followers[copy] else 0


@kernel
def enter_copy(copy: int, seeds: SeedTable, copies: Copies, starts: I64, lists: I64) -> None:
    """For each copy: enter its place in its leader's list."""
    link, place = copies.links[copy], copies.places[copy]
    leader, rank = copy if link < 0 else link >> RANK_BITS, max(link, 0) & (1 << RANK_BITS) - 1
    if copies.followers[leader] < MOST_COPIES:
        lists[starts[leader] + 1 + rank] = place
    else:
        draw = mix(mix(copies.places[leader]) + place)
        keyed = lsr(draw, seeds.place_bits + 1) << seeds.place_bits | place
        atomic_max(lists, starts[leader] + 1 + (draw & MOST_COPIES - 1), keyed)


@kernel
def finish_list(copy: int, seeds: SeedTable, copies: Copies, starts: I64, lists: I64) -> None:
    """For each leader: put its list in order by Shell's sort, and have its slot point there."""
    if copies.links[copy] >= 0:
        return
    first, end, place = starts[copy] + 1, starts[copy + 1], copies.places[copy]
    seeds.slots[~copies.links[copy]] ^= (place ^ starts[copy]) << 1
    gap = lists[first - 1] = end - first
    for at in range(first, end):  # A sample leaves some cells empty, and those repeat the one before.
        place = lists[at] = place if lists[at] == EMPTY else payload_of(seeds, lists[at] << 1)
    while gap > 1:
        gap = gap // 3 + 1 if gap > 2 else 1
        for start in range(first + gap, end):
            at, place = start, lists[start]
            while at - gap >= first and position_of(seeds, lists[at - gap]) > position_of(seeds, place):
                lists[at], at = lists[at - gap], at - gap
            lists[at] = place


def with_lists(device: Device, seeds: SeedTable, repeats: U64) -> SeedTable:
    """`repeats` has a bit where each copy starts. The contigs lie forward in their text, in order."""
    before, count = device.offsets(device.column(count_bits, len(repeats), np.uint8, repeats))
    links, followers = device.empty(count, np.int64), device.zeros(count, np.int32)
    copies = Copies(set_positions(device, repeats), links, followers)
    device.run(join_leader, count, seeds, repeats, before, copies)
    starts, cells = device.offsets(device.column(measure_list, count, np.int32, followers))
    lists = device.full(cells, EMPTY, np.int64)
    device.run(enter_copy, count, seeds, copies, starts, lists)
    device.run(finish_list, count, seeds, copies, starts, lists)
    return seeds._replace(copies=lists)
