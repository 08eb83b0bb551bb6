"""Sets of sequences, each a view into packed text that reads along either strand.

A *cursor* names a base and a strand. Cursor c >= 0 reads forward from base c. Cursor c < 0 reads the
complement backward from base -c - 1. Either way c + 1 is the next base, so no algorithm asks for the strand:

    text       A  A  C  G          the 3 bases at cursor 1 are ACG
    forward    0  1  2  3          their reverse complement, CGT, is at cursor -(1 + 3)
    reverse   -1 -2 -3 -4

An *oriented* sequence, x or y in the code, is a sequence and a strand. Its *twin* is its reverse complement:

    oriented   0  1  2  3  4  5
    number     0  0  1  1  2  2
    strand     +  -  +  -  +  -
"""

from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.device.offsets import owner_of
from sortig.compute.kernel.language import (
    I32,
    I64,
    U8,
    U64,
    AnyInt,
    atomic_or,
    below,
    helper,
    kernel,
    leading_zeros,
    lsr,
    popcount,
)
from sortig.sequence.packed import SPARE_WORDS, base_at, mix, reverse_complement, top_bases, word_at

FORWARD, REVERSE = 0, 1
LOW_BIT_OF_EACH_BASE = 0x5555555555555555
COPY_BASES = 256
"""How many bases one item copies."""


class Sequences(NamedTuple):
    text: U64
    start: I64
    """Cursors."""
    length: I32


@helper
def oriented(number: int, strand: int = FORWARD) -> int:
    return 2 * number + strand


@helper
def number_of(x: int) -> int:
    return x >> 1


@helper
def strand_of(x: int) -> int:
    return x & 1


@helper
def twin_of(x: int) -> int:
    return x ^ 1


@helper
def flipped_if(x: int, flip: int) -> int:
    """The twin if `flip` is 1, and x if it is 0."""
    return x ^ flip


@helper
def length_of(sequences: Sequences, x: int) -> int:
    return sequences.length[number_of(x)]


@helper
def reverse_cursor(cursor: int, length: int) -> int:
    """The cursor of the reverse complement of the `length` bases at `cursor`."""
    return -(cursor + length)


@helper
def first_position(cursor: int, length: int) -> int:
    """Where in the text the `length` bases at a cursor start, on the forward strand."""
    return cursor if cursor >= 0 else reverse_cursor(cursor, length)


@helper
def cursor_of(sequences: Sequences, x: int) -> int:
    start = sequences.start[number_of(x)]
    return reverse_cursor(start, length_of(sequences, x)) if strand_of(x) == REVERSE else start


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


@kernel
def count_chunks(item: int, length: I32, skipped: int, chunk: int, counts: I32) -> None:
    """For each sequence: how many chunks it makes."""
    counts[item] = (max(length[item] - skipped, 0) + chunk - 1) // chunk


def chunk_offsets(device: Device, length: I32, chunk: int, skipped: int = 0) -> tuple[I64, int]:
    """Deal each length, less `skipped`, into chunks, so that no item loops over a long sequence."""
    counts = device.empty(len(length), np.int32)
    device.run(count_chunks, len(length), length, skipped, chunk, counts)
    return device.offsets(counts)


@kernel
def _words_to_bases(item: int, starts: I64) -> None:
    """For each sequence: turn its first word into its first base."""
    starts[item] *= 32


def word_aligned(device: Device, length: I32) -> tuple[I64, int]:
    """The starts of sequences that each begin a word, then their end; and that end."""
    starts, words = chunk_offsets(device, length, 32)
    device.run(_words_to_bases, len(starts), starts)
    return starts, 32 * words


@kernel
def copy_bases(item: int, source: Sequences, later_chunks: I64, places: I64, text: U64) -> None:
    """For each chunk of a sequence: copy its bases to their place in `text`."""
    # Most sequences are one chunk, which needs no search: the first items take each one's first chunk.
    sequence = item
    done = 0
    if item >= len(source.length):
        chunk = item - len(source.length)
        sequence = owner_of(later_chunks, chunk)
        done = (chunk - later_chunks[sequence] + 1) * COPY_BASES
    end = min(done + COPY_BASES, source.length[sequence])
    while done < end:
        place = places[sequence] + done
        count = min(32 - (place & 31), end - done)
        word = read_word(source.text, source.start[sequence] + done) & top_bases(count)
        atomic_or(text, place >> 5, lsr(word, 2 * (place & 31)))
        done += count


def blank_text(device: Device, bases: int) -> U64:
    return device.zeros(bases // 32 + 1 + SPARE_WORDS, np.uint64)


def paste(device: Device, source: Sequences, places: I64, bases: int) -> U64:
    """A new text of so many bases, with each sequence at its place."""
    text = blank_text(device, bases)
    later_chunks, total = chunk_offsets(device, source.length, COPY_BASES, skipped=COPY_BASES)
    device.run(copy_bases, len(source.length) + total, source, later_chunks, places, text)
    return text


def pack(device: Device, source: Sequences) -> Sequences:
    """The same sequences in a text of their own, forward and end to end."""
    places, bases = device.offsets(source.length)
    return Sequences(paste(device, source, places, bases), places[: len(source.length)], source.length)


def views(device: Device, text: U64, count: int) -> Sequences:
    """Unset views, for a kernel to fill."""
    return Sequences(text, device.empty(count, np.int64), device.empty(count, np.int32))


def select(device: Device, source: Sequences, indices: AnyInt) -> Sequences:
    return Sequences(source.text, device.take(source.start, indices), device.take(source.length, indices))


@kernel
def flag_long_enough(item: int, length: I32, least: int, flags: U8) -> None:
    """For each sequence: flag it if it has the least length."""
    flags[item] = length[item] >= least


def at_least(device: Device, sequences: Sequences, length: int) -> I64:
    """The indices of the sequences of that length or more."""
    flags = device.empty(len(sequences.length), np.uint8)
    device.run(flag_long_enough, len(flags), sequences.length, length, flags)
    return device.nonzero(flags)


@kernel
def shift_cursors(item: int, cursors: I64, bases: int) -> None:
    """For each cursor: move it so many bases further into the text, on its own strand."""
    cursors[item] += bases if cursors[item] >= 0 else -bases


def join(device: Device, parts: list[Sequences]) -> Sequences:
    start = device.concatenate([part.start for part in parts])
    first = words = 0
    for part in parts:
        device.run(shift_cursors, len(part.start), start[first : first + len(part.start)], 32 * words)
        first += len(part.start)
        words += len(part.text)
    text = device.concatenate([part.text for part in parts])
    return Sequences(text, start, device.concatenate([part.length for part in parts]))
