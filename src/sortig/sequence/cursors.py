"""Reads and compares packed text along either strand.

A *cursor* names a base and a strand. Cursor c >= 0 reads forward from base c. Cursor c < 0 reads the
complement backward from base -c - 1. Either way c + 1 is the next base, so no algorithm asks for the strand:

    text       A  A  C  G          the 3 bases at cursor 1 are ACG
    forward    0  1  2  3          their reverse complement, CGT, is at cursor -(1 + 3)
    reverse   -1 -2 -3 -4
"""

from sortig.compute.kernel.language import U64, below, helper, leading_zeros, lsr, popcount
from sortig.sequence.packed import base_at, mix, reverse_complement, top_bases, word_at

LOW_BIT_OF_EACH_BASE = 0x5555555555555555


@helper
def reverse_cursor(cursor: int, length: int) -> int:
    """The cursor of the reverse complement of the `length` bases at `cursor`."""
    return -(cursor + length)


@helper
def first_position(cursor: int, length: int) -> int:
    """Where in the text the `length` bases at a cursor start, on the forward strand."""
    return cursor if cursor >= 0 else reverse_cursor(cursor, length)


@helper
def read_base(text: U64, cursor: int) -> int:
    return base_at(text, cursor) if cursor >= 0 else 3 - base_at(text, -cursor - 1)


@helper
def read_word(text: U64, cursor: int) -> int:
    """The 32 bases from a cursor, left-aligned; those past a sequence's end are arbitrary."""
    if cursor >= 0:
        return word_at(text, cursor)
    first = max(-cursor - 32, 0)
    return reverse_complement(word_at(text, first)) << 2 * (first + 32 + cursor)


@helper
def append_base(text: U64, position: int, base: int) -> None:
    """Set a base in a zeroed word that no other item writes."""
    text[position >> 5] |= base << (62 - 2 * (position & 31))


@helper
def hash_of(text: U64, cursor: int, length: int) -> int:
    value = length
    for done in range(0, length, 32):
        value = mix(value ^ (read_word(text, cursor + done) & top_bases(min(length - done, 32))))
    return value


@helper
def common_prefix(text: U64, cursor: int, other_text: U64, other: int, limit: int) -> int:
    for done in range(0, limit, 32):
        difference = read_word(text, cursor + done) ^ read_word(other_text, other + done)
        if difference != 0:
            return min(done + (leading_zeros(difference) >> 1), limit)
    return limit


@helper
def differing(word: int, other: int) -> int:
    """The low bit of each base at which two words differ."""
    return (word ^ other | lsr(word ^ other, 1)) & LOW_BIT_OF_EACH_BASE


@helper
def mismatches(text: U64, cursor: int, other_text: U64, other: int, length: int) -> int:
    count = 0
    for done in range(0, length, 32):
        difference = differing(read_word(text, cursor + done), read_word(other_text, other + done))
        count += popcount(difference & top_bases(min(length - done, 32)))
    return count


@helper
def compare_bases(text: U64, cursor: int, other_text: U64, other: int, length: int) -> int:
    """-1, 0 or 1 as the bases at `cursor` sort before, with or after the others."""
    for done in range(0, length, 32):
        mask = top_bases(min(length - done, 32))
        ours = read_word(text, cursor + done) & mask
        theirs = read_word(other_text, other + done) & mask
        if ours != theirs:
            return -1 if below(ours, theirs) else 1
    return 0


@helper
def canonical(text: U64, cursor: int, length: int) -> int:
    """The cursor of the lesser of these bases and their reverse complement."""
    twin = reverse_cursor(cursor, length)
    return cursor if compare_bases(text, cursor, text, twin, length) <= 0 else twin
