"""Finds where a deflate block seems to start, by trying each bit as the start of a dynamic block's header.

A fifth of all places pass a test of a few bits, and one in 2,100 has a whole code for the code lengths. Those
wait in a queue until each lane has one to read to its end.
"""

from sortig.compute.kernel.lanes import first_lane
from sortig.compute.kernel.language import (
    U8,
    helper,
    int32,
    kernel,
    lane_count,
    lane_number,
    lanes_sum,
    popcount,
    shared,
    sum_before_lane,
    sync_lanes,
    trailing_zeros,
)
from sortig.io.deflate import InflateState
from sortig.io.huffman import may_hold_lengths, peek, read_lengths

SEARCH_BITS, TYPE_BITS = 40, 3
QUEUE = 64
"""A place that finds it full is passed over, which can only cost time."""


@helper
def _likely_places(data: U8, first: int, count: int) -> int:
    """A bit for each of so many places that passes the quick tests."""
    ahead, likely = peek(data, first), 0
    too_many_literals = ahead >> 4 & ahead >> 5 & ahead >> 6 & ahead >> 7
    too_many_distances = ahead >> 9 & ahead >> 10 & ahead >> 11 & ahead >> 12
    places = ahead >> 2 & ~(ahead >> 1 | too_many_literals | too_many_distances) & (1 << count) - 1
    while places:
        place, places = trailing_zeros(places), places & places - 1
        likely |= int(may_hold_lengths(data, first + place + TYPE_BITS)) << place
    return likely


@helper
def first_block(data: U8, start: int, stop: int) -> int:
    """The first such bit from `start` on, or `stop`. A group of lanes calls it together."""
    lane, lanes, queue, waiting = lane_number(), lane_count(), shared(QUEUE, int32), 0
    for first in range(start, stop, SEARCH_BITS * lanes):
        own = min(first + SEARCH_BITS * lane, stop)
        places = _likely_places(data, own, min(SEARCH_BITS, stop - own))
        at = waiting + sum_before_lane(popcount(places))
        waiting = min(waiting + lanes_sum(popcount(places)), QUEUE)
        while places and at < QUEUE:
            queue[at], at, places = own + trailing_zeros(places) - start, at + 1, places & places - 1
        if waiting < lanes and first + SEARCH_BITS * lanes < stop:
            continue
        sync_lanes()
        for done in range(0, waiting, lanes):
            is_sound, _ = read_lengths(
                data, start + queue[min(done + lane, waiting - 1)] + TYPE_BITS, data[:0]
            )
            found = first_lane(is_sound != 0)
            if found < lanes:
                return start + queue[done + found]
        sync_lanes()
        waiting = 0
    return stop


@kernel
def find_block(_: int, data: U8, stop: int, state: InflateState) -> None:
    """One item, on the CPU."""
    state.bit = first_block(data, 0, stop)
