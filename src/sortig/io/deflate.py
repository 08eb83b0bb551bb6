"""Inflates gzip (RFC 1952) from any block on, without the 32 KB of text before it.

The output is 16-bit symbols. Those below 256 are bytes; 256 + i stands for byte i of the unknown window, and
matches copy it like any other. One look-up a symbol gives the text, once the window is known. This is the
method of pugz (Kerbiriou and Chikhi) and rapidgzip (Knespel and Brunst).

On a GPU a group of lanes shares each block, as `stretches.py` says. The first alone reads headers and builds
tables.
"""

from typing import NamedTuple

from sortig.compute.kernel.language import (
    I32,
    U8,
    U16,
    find_byte,
    helper,
    int32,
    kernel,
    lane_number,
    lanes_max,
    load_word,
    local,
    sync_lanes,
)
from sortig.compute.kernel.structs import Struct, Structs
from sortig.io import huffman
from sortig.io.huffman import END_OF_BLOCK, INVALID, LITERAL, Codes, peek
from sortig.io.stretches import inflate_stretches

WINDOW, BYTE_VALUES = 2**15, 256
TRAILER_BYTES = 8
SPARE_BYTES = 2**10
"""A block's header is read before it is checked against the end of the data."""
COPY_SYMBOLS = 16
SPARE_SYMBOLS = huffman.LONGEST_MATCH + COPY_SYMBOLS + 2

# What is due; the last two are faults.
HEADER, BLOCK, STORED, CODED, TRAILER, BAD_HEADER, BAD_BLOCK = range(7)

MAGIC = 0x088B1F
HAS_CRC, HAS_EXTRA, HAS_NAME, HAS_COMMENT = 2, 4, 8, 16
STORED_TYPE, FIXED_TYPE, DYNAMIC_TYPE = range(3)


class InflateState(Struct):
    bit: int
    due: int
    """What comes at that bit."""
    is_last: int
    """Whether the block is its member's last."""
    stored_left: int
    """The bytes left of a stored block."""
    symbols: int
    """This and the next are the next free place in each output."""
    trailers: int
    header_at: int
    """The byte of the latest header."""


class Trailer(Struct):
    end: int
    """Where its member ends in the symbols."""
    sums: int
    """CRC-32 in the low half, size in the high."""


class Inflated(NamedTuple):
    symbols: U16
    """The window's own symbols come first."""
    trailers: Structs[Trailer]


@helper
def _read_header(data: U8, size: int, state: InflateState) -> int:
    at = state.bit >> 3
    while at < size and not data[at]:
        at += 1
    state.bit = 8 * at
    if (load_word(data, at) ^ MAGIC) & (1 << 8 * min(size - at, 3)) - 1:
        state.due = BAD_HEADER
        return 0
    flags, end = data[at + 3], at + 10
    if flags & HAS_EXTRA:
        end += 2 + (load_word(data, end) & 0xFFFF)
    for _ in range(bool(flags & HAS_NAME) + bool(flags & HAS_COMMENT)):
        end = find_byte(data, 0, min(end, size), size) + 1
    end += 2 if flags & HAS_CRC else 0
    if end > size:
        return 0
    state.bit, state.due, state.header_at = 8 * end, BLOCK, at
    return 1


@helper
def _start_block(data: U8, limit: int, state: InflateState, codes: Codes) -> int:
    start = peek(data, state.bit)
    kind, bit, is_sound = start >> 1 & 3, state.bit + 3, 0
    if kind == STORED_TYPE:
        at = bit + 7 >> 3
        sizes, bit = load_word(data, at), 8 * at + 32
        is_sound, state.stored_left = (sizes ^ sizes >> 16) & 0xFFFF == 0xFFFF, sizes & 0xFFFF
    elif kind == FIXED_TYPE:
        huffman.set_fixed_lengths(codes.lengths)
        is_sound = 1
    elif kind == DYNAMIC_TYPE:
        is_sound, bit = huffman.read_lengths(data, bit, codes.lengths)
    if bit > limit:
        return 0
    state.bit, state.is_last = bit, start & 1
    state.due = BAD_BLOCK if not is_sound else STORED if kind == STORED_TYPE else CODED
    return is_sound


@helper
def _end_block(state: InflateState) -> None:
    state.due = TRAILER if state.is_last else BLOCK


@helper
def _copy_stored(data: U8, limit: int, state: InflateState, symbols: U16) -> int:
    at, to = state.bit >> 3, state.symbols
    count = max(min(state.stored_left, min((limit >> 3) - at, len(symbols) - to)), 0)
    for i in range(count):
        symbols[to + i] = data[at + i]
    state.bit, state.symbols, state.stored_left = 8 * (at + count), to + count, state.stored_left - count
    if state.stored_left:
        return 0
    _end_block(state)
    return 1


@helper
def _copy_match(symbols: U16, to: int, distance: int, length: int) -> None:
    """It may write past the match: whole vectors are quicker than exact counts."""
    if distance >= min(length, COPY_SYMBOLS):
        held = local(COPY_SYMBOLS)
        at = to
        while True:
            for i in range(COPY_SYMBOLS):
                held[i] = symbols[at - distance + i]
            for i in range(COPY_SYMBOLS):
                symbols[at + i] = held[i]
            at += COPY_SYMBOLS
            if at >= to + length:
                break
    elif distance == 1:
        symbol, at = symbols[to - 1], to
        while at < to + length:
            for i in range(COPY_SYMBOLS):
                symbols[at + i] = symbol
            at += COPY_SYMBOLS
    else:
        for at in range(to, to + length):
            symbols[at] = symbols[at - distance]


@helper
def _decode(
    data: U8, limit: int, state: InflateState, codes: Codes, symbols: U16, tokens: I32, in_stretches: bool
) -> int:
    bit, to, full, entry = state.bit, state.symbols, len(symbols) - SPARE_SYMBOLS, int32(0)
    sync_lanes()
    if not lane_number():
        huffman.build_tables(codes)
    sync_lanes()
    while bit < limit and to <= full and not entry & (END_OF_BLOCK | INVALID):
        if in_stretches:
            entry, bit, to = inflate_stretches(data, bit, limit, codes, tokens, symbols, to, full)
            continue
        entry, value, distance, bit = huffman.read_token(data, bit, codes)
        if entry & LITERAL:
            symbols[to] = value
            to += 1
        elif not entry & (END_OF_BLOCK | INVALID):
            _copy_match(symbols, to, int(distance), int(value))
            to += value
    state.bit, state.symbols = bit, to
    if entry & INVALID:
        state.due = BAD_BLOCK
    elif entry & END_OF_BLOCK:
        _end_block(state)
    return entry & END_OF_BLOCK


@helper
def _read_trailer(data: U8, size: int, state: InflateState, trailers: Structs[Trailer]) -> int:
    at, count = state.bit + 7 >> 3, state.trailers
    if at + TRAILER_BYTES > size or count == len(trailers):
        return 0
    trailers[count] = Trailer(end=state.symbols, sums=load_word(data, at))
    state.bit, state.due, state.trailers = 8 * (at + TRAILER_BYTES), HEADER, count + 1
    return 1


@helper
def inflate_until(
    data: U8,
    size: int,
    stop: int,
    state: InflateState,
    codes: Codes,
    out: Inflated,
    tokens: I32,
    in_stretches: bool,
) -> None:
    """Inflate until a dynamic block at or past bit `stop`, a fault, or an array's end.

    Stretches need STRETCH_BITS `tokens` for each lane. A lone lane is quicker without them.
    """
    # A trailer follows every block, so this margin is there even at the end of a file.
    limit = 8 * (size - TRAILER_BYTES)
    goes_on = 1
    while lanes_max(goes_on):
        sync_lanes()
        due, goes_on = state.due, 0
        sync_lanes()
        if due == CODED:
            goes_on = _decode(data, limit, state, codes, out.symbols, tokens, in_stretches)
        elif lane_number():
            pass
        elif due == HEADER:
            goes_on = _read_header(data, size, state)
        elif due == BLOCK:
            is_at_stop = state.bit >= stop and peek(data, state.bit) >> 1 & 3 == DYNAMIC_TYPE
            goes_on = not is_at_stop and _start_block(data, limit, state, codes)
        elif due == STORED:
            goes_on = _copy_stored(data, limit, state, out.symbols)
        else:
            goes_on = _read_trailer(data, size, state, out.trailers)


@kernel
def inflate(_: int, data: U8, size: int, stop: int, state: InflateState, codes: Codes, out: Inflated) -> None:
    """One item, on the CPU."""
    inflate_until(data, size, stop, state, codes, out, codes.literals[:0], False)


@kernel
def resolve(_: int, symbols: U16, meanings: U8, text: U8) -> None:
    """One item: turn symbols into text."""
    for i in range(len(symbols)):
        text[i] = meanings[symbols[i]]
