"""Inflates one deflate block with a group of lanes, each of which decodes its own stretch of the bits.

    bits      |-- lane 0 ----|-- lane 1 ----|-- lane 2 ----|
    first     a   b   c    d  ?  ?  f   g    ?    i  j   k      A wrong start soon falls into step,
    second                     e    f   g     h   i  j   k      so each lane's end is the next one's start.

A *token* is a literal or a match. Once the stretches join, the lanes write their tokens' symbols together.
"""

from typing import NamedTuple

from sortig.compute.kernel.lanes import first_lane, from_lane
from sortig.compute.kernel.language import (
    I32,
    U8,
    U16,
    helper,
    int32,
    lane_count,
    lane_number,
    local,
    max_before_lane,
    sum_before_lane,
    sync_lanes,
    unrolled,
)
from sortig.io.huffman import END_OF_BLOCK, INVALID, LONGEST_MATCH, Codes, read_token

STRETCH_BITS = 1024
"""A token takes one bit at least, so this is also the most tokens of a lane."""
VALUE_BITS, VALUE_MASK = 9, 511
"""A stored token has its distance, which is 0 for a literal, above its length or its byte."""
SHORT_MATCH, LOADS_AT_ONCE = 32, 8


class Stretch(NamedTuple):
    end: int
    tokens: int
    symbols: int
    ending: int
    """END_OF_BLOCK, INVALID or 0."""


@helper
def _read_stretch(data: U8, bit: int, stop: int, room: int, codes: Codes, tokens: I32) -> Stretch:
    count = symbols = int32(0)
    while bit < stop and symbols <= room:
        entry, value, distance, bit = read_token(data, bit, codes)
        if entry & (END_OF_BLOCK | INVALID):
            return Stretch(bit, count, symbols, entry & (END_OF_BLOCK | INVALID))
        tokens[count] = distance << VALUE_BITS | value
        count, symbols = count + 1, symbols + (value if distance else 1)
    return Stretch(bit, count, symbols, int32(0))


@helper
def _write_tokens(tokens: I32, count: int, symbols: U16, to: int) -> int:
    """One for each of the first `count` lanes. Returns the end of their symbols."""
    lane, lanes = int32(lane_number()), int32(lane_count())
    token = int32(tokens[lane] if lane < count else 0)
    distance, value = token >> VALUE_BITS, token & VALUE_MASK
    length = value if distance else int32(lane < count)
    offset, held = sum_before_lane(length), local(LOADS_AT_ONCE, int32)
    # A load takes as long as hundreds of instructions, so the matches that need no other are copied at once.
    waits = distance > 0 and (distance < offset + length or length > SHORT_MATCH)
    source, out = symbols[to + offset - distance :], symbols[to + offset :]
    for done in range(0, int32(0) if waits else length, LOADS_AT_ONCE):
        for step in unrolled(LOADS_AT_ONCE):
            held[step] = source[done + step] if distance and done + step < length else value
        for step in unrolled(LOADS_AT_ONCE):
            if done + step < length:
                out[done + step] = held[step]
    while True:
        sync_lanes()
        turn = first_lane(waits)
        if turn == lanes:
            return to + from_lane(lanes - 1, offset + length)
        _copy_together(symbols, to + from_lane(turn, offset), from_lane(turn, token))
        waits = waits and lane != turn


@helper
def _copy_together(symbols: U16, to: int, token: int) -> None:
    distance = token >> VALUE_BITS
    source, out = symbols[to - distance :], symbols[to:]
    for step in range(int32(lane_number()), token & VALUE_MASK, int32(lane_count())):
        out[step] = source[step if step < distance else 0 if distance == 1 else step % distance]


@helper
def inflate_stretches(
    data: U8, bit: int, limit: int, codes: Codes, tokens: I32, symbols: U16, to: int, full: int
) -> tuple[int, int, int]:
    """Up to a stretch for each lane, with no token that starts at bit `limit` or past symbol `full`.

    Returns the ending, the next bit, and the next free symbol.
    """
    lane, lanes, skipped = int32(lane_number()), int32(lane_count()), bit & ~7
    first, room = int32(bit & 7), int32(min(full - to, 1 << 30))
    edge = first + lane * STRETCH_BITS
    stop = min(edge + STRETCH_BITS, int32(min(limit - skipped, 1 << 30)))
    own_data, own_tokens = data[bit >> 3 :], tokens[lane * STRETCH_BITS :]
    start, is_due, last = edge, True, lanes
    end = count = size = ending = int32(0)
    while True:
        if is_due:
            end, count, size, ending = _read_stretch(own_data, start, stop, room, codes, own_tokens)
        following = max_before_lane(end, first)
        last = min(first_lane(ending != 0 or end < edge + STRETCH_BITS), lanes - 1)
        if first_lane(following != start) > last:
            break
        is_due = following != start and following >= edge
        start = following if is_due else start
    last = min(last, first_lane(sum_before_lane(size) + size > room + LONGEST_MATCH) - 1)
    sync_lanes()
    for stretch in range(last + 1):
        total = from_lane(stretch, count)
        for done in range(0, total, lanes):
            to = _write_tokens(tokens[stretch * STRETCH_BITS + done :], total - done, symbols, to)
    return from_lane(last, ending), skipped + from_lane(last, end), to
