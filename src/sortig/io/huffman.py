"""The prefix codes of a deflate block (RFC 1951): reading their lengths, and tables to decode them.

A table holds the number of codes of each length and their entries in code order, for the rare long codes, and
then an entry for each value of the next FAST_BITS bits. An entry is

    | value: 15 bits | flags: 4 | bits of the code: 4 | unused: 2 | bits of the code and its extra: 6 |
"""

from typing import NamedTuple

from sortig.compute.kernel.language import (
    I32,
    U8,
    byte_swap,
    helper,
    int32,
    load_word,
    local,
    lsr,
    popcount,
    uint32,
)

LONGEST_CODE = 15
WHOLE_CODE = 2**LONGEST_CODE
FAST_BITS = 11
FAST_MASK = 2**FAST_BITS - 1
LONGEST_MATCH = 258

LITERAL, END_OF_BLOCK, LONG_CODE, INVALID = 0x1000, 0x2000, 0x4000, 0x8000
END_SYMBOL = 256
LITERAL_SYMBOLS, DISTANCE_SYMBOLS = 288, 32
CODE_SYMBOLS = LITERAL_SYMBOLS + DISTANCE_SYMBOLS
ENTRIES_AT = LONGEST_CODE + 1
FAST_AT = ENTRIES_AT + LITERAL_SYMBOLS
TABLE_CELLS = FAST_AT + 2**FAST_BITS


class Codes(NamedTuple):
    lengths: U8
    """The code lengths of the literal and length symbols, then of the distance symbols."""
    literals: I32
    distances: I32


@helper
def peek(data: U8, bit: int) -> int:
    """At least the next 57 bits."""
    return lsr(load_word(data, bit >> 3), bit & 7)


@helper
def _meaning(symbol: int, alphabet: int) -> int:
    """A symbol's entry, but for the bits of its code."""
    if alphabet == DISTANCE_SYMBOLS:
        extra = max(symbol - 2, 0) >> 1
        value = 1 + (symbol if symbol < 2 else (2 + (symbol & 1)) << extra)
        return value << 16 | extra if symbol < 30 else INVALID
    if symbol < END_SYMBOL:
        return symbol << 16 | LITERAL
    if symbol == END_SYMBOL:
        return END_OF_BLOCK
    rank = symbol - END_SYMBOL - 1
    if rank >= 28:
        return LONGEST_MATCH << 16 if rank == 28 else INVALID
    extra = max(rank - 4, 0) >> 2
    return (3 + (rank if rank < 4 else (4 + (rank & 3)) << extra)) << 16 | extra


@helper
def _reverse(code: int, bits: int) -> int:
    code = (code & 0x5555) << 1 | code >> 1 & 0x5555
    code = (code & 0x3333) << 2 | code >> 2 & 0x3333
    code = (code & 0x0F0F) << 4 | code >> 4 & 0x0F0F
    return lsr(byte_swap(code), 64 - bits)


@helper
def _build(lengths: U8, first: int, alphabet: int, table: I32) -> None:
    for bits in range(LONGEST_CODE + 1):
        table[bits] = 0
    for symbol in range(alphabet):
        table[lengths[first + symbol]] += 1
    places = local(LONGEST_CODE + 1)
    places[1] = ENTRIES_AT
    for bits in range(1, LONGEST_CODE):
        places[bits + 1] = places[bits] + table[bits]
    for symbol in range(alphabet):
        bits = lengths[first + symbol]
        if bits:
            table[places[bits]] = _meaning(symbol, alphabet) + (bits << 8) + bits
            places[bits] += 1
    # Each bit more doubles the table, and then adds the codes of that length.
    table[FAST_AT] = LONG_CODE
    code, place = 0, ENTRIES_AT
    for bits in range(1, FAST_BITS + 1):
        half = 1 << bits - 1
        for i in range(half):
            table[FAST_AT + half + i] = table[FAST_AT + i]
        for _ in range(table[bits]):
            table[FAST_AT + _reverse(code, bits)] = table[place]
            code, place = code + 1, place + 1
        code <<= 1


@helper
def _long_entry(table: I32, ahead: int) -> int:
    """The entry of the code that the bits `ahead` start with, found a bit at a time."""
    rank, place = 0, ENTRIES_AT
    for bits in range(1, LONGEST_CODE + 1):
        rank, count = 2 * rank + (ahead >> bits - 1 & 1), table[bits]
        if rank < count:
            return table[place + rank]
        rank, place = rank - count, place + count
    return INVALID


@helper
def _read_code(table: I32, ahead: int) -> tuple[int, int]:
    """The entry of the code that the bits `ahead` start with, and its value with the extra bits."""
    entry = int32(table[FAST_AT + (int32(ahead) & FAST_MASK)])
    if entry & LONG_CODE:
        entry = int32(_long_entry(table, ahead))
    bits = uint32(ahead) & (uint32(1) << (entry & 31)) - 1
    return entry, (entry >> 16) + int32(bits >> (entry >> 8 & 15))


@helper
def read_token(data: U8, bit: int, codes: Codes) -> tuple[int, int, int, int]:
    """The last entry read; a literal's byte and 0, or a match's length and distance; and the next bit."""
    ahead = peek(data, bit)
    entry, value = _read_code(codes.literals, ahead)
    taken = entry & 63
    if entry & (LITERAL | END_OF_BLOCK | INVALID):
        return entry, value, int32(0), bit + taken
    entry, distance = _read_code(codes.distances, lsr(ahead, taken))
    return entry, value, distance, bit + taken + (entry & 63)


@helper
def build_tables(codes: Codes) -> None:
    _build(codes.lengths, 0, LITERAL_SYMBOLS, codes.literals)
    _build(codes.lengths, LITERAL_SYMBOLS, DISTANCE_SYMBOLS, codes.distances)


@helper
def set_fixed_lengths(lengths: U8) -> None:
    for symbol in range(CODE_SYMBOLS):
        literal = 7 if 256 <= symbol < 280 else 9 if 144 <= symbol < 256 else 8
        lengths[symbol] = 5 if symbol >= LITERAL_SYMBOLS else literal


@helper
def _bit_plane(fields: int) -> int:
    """The lowest bit of each of 19 fields of three bits, in one half word."""
    return int32(fields) & 0o1111111111 | (int32(fields >> 30) & 0o111111111) << 1


@helper
def may_hold_lengths(data: U8, bit: int) -> int:
    """Whether the header at `bit` starts with a whole code: a quick test that few other places pass."""
    fields = peek(data, bit + 14) & (1 << 3 * (4 + (peek(data, bit) >> 10 & 15))) - 1
    ones, twos, fours = _bit_plane(fields), _bit_plane(fields >> 1), _bit_plane(fields >> 2)
    filled = 64 * popcount(ones & ~twos & ~fours) + 32 * popcount(~ones & twos & ~fours)
    filled += 16 * popcount(ones & twos & ~fours) + 8 * popcount(~ones & ~twos & fours)
    filled += 4 * popcount(ones & ~twos & fours) + 2 * popcount(~ones & twos & fours)
    return filled + popcount(ones & twos & fours) == 128


@helper
def _read_length_symbol(ones: int, twos: int, fours: int, ahead: int) -> tuple[int, int]:
    """The symbol that `ahead` starts with, and its bits. The whole code's lengths come as bit planes."""
    rank = bits = int32(0)
    while True:
        rank, bits = 2 * rank + (ahead >> bits & 1), bits + 1
        alike = (ones if bits & 1 else ~ones) & (twos if bits & 2 else ~twos)
        alike &= fours if bits & 4 else ~fours
        if rank < int32(popcount(alike)):
            break
        rank -= int32(popcount(alike))
    for _ in range(rank):
        alike &= alike - 1
    return int32(popcount(~alike & alike - 1)), bits


@helper
def _length_planes(fields: int, count: int) -> tuple[int, int, int]:
    """From a header's fields of three bits: each bit of the code length of each symbol."""
    ones = twos = fours = int32(0)
    for i in range(count):
        # The order is 16, 17, 18, 0, then outwards from 8: 8, 7, 9, 6 and so on.
        symbol = 16 + i if i < 3 else 0 if i == 3 else 9 - (i >> 1) if i & 1 else 6 + (i >> 1)
        field = int32(fields >> 3 * i)
        ones |= (field & 1) << symbol
        twos |= (field >> 1 & 1) << symbol
        fours |= (field >> 2 & 1) << symbol
    return ones, twos, fours


@helper
def read_lengths(data: U8, bit: int, lengths: U8) -> tuple[int, int]:
    """Read a dynamic block's header. Gives whether it is sound, and the bit at which reading stopped.

    A search gives no `lengths` to fill, so each lane can check a header of its own.
    """
    head, is_whole, is_search = int32(peek(data, bit)), may_hold_lengths(data, bit), len(lengths) == 0
    literals, fields = 257 + (head & 31), 4 + (head >> 10 & 15)
    symbols, ahead, bit = literals + 1 + (head >> 5 & 31), peek(data, bit + 14), bit + 14 + 3 * fields
    if literals > 286 or symbols - literals > 30 or not is_whole:
        return 0, bit
    ones, twos, fours = _length_planes(ahead, fields)
    for unused in range(0 if is_search else CODE_SYMBOLS):
        lengths[unused] = 0
    # Each code's share of all bit strings, in units of the longest code's.
    done = length = end_length = literal_share = distance_share = distance_codes = int32(0)
    while done < symbols:
        head, times = int32(peek(data, bit)), int32(1)
        symbol, bits = _read_length_symbol(ones, twos, fours, head)
        if symbol < 16:
            length = symbol
        elif symbol == 16:
            times, bits = 3 + (head >> bits & 3), bits + 2
        elif symbol == 17:
            length, times, bits = int32(0), 3 + (head >> bits & 7), bits + 3
        else:
            length, times, bits = int32(0), 11 + (head >> bits & 127), bits + 7
        bit += bits
        if length:
            of_literals = max(min(times, literals - done), 0)
            literal_share += of_literals << LONGEST_CODE - length
            distance_share += times - of_literals << LONGEST_CODE - length
            distance_codes += times - of_literals
            end_length = length if done <= END_SYMBOL < done + times else end_length
            for i in range(done, done if is_search else done + times):
                lengths[i if i < literals else LITERAL_SYMBOLS + i - literals] = length
        if (symbol == 16 and not done) or done + times > symbols or literal_share > WHOLE_CODE:
            return 0, bit
        done += times
    # A code may also be one symbol of one bit, and the distances may have none. Encoders seldom write those,
    # and most false headers that come this far have one, so a search passes them over.
    has_lone_end = end_length == 1 and 2 * literal_share == WHOLE_CODE
    has_few_distances = distance_codes < 2 and 2 * distance_share == distance_codes * WHOLE_CODE
    literals_fit = end_length > 0 and (literal_share == WHOLE_CODE or (has_lone_end and not is_search))
    return literals_fit and (distance_share == WHOLE_CODE or (has_few_distances and not is_search)), bit
