"""Sets of sequences, each a view into packed text that reads along either strand."""

from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.device.offsets import owner_of
from sortig.compute.kernel.language import I32, I64, U8, U64, AnyInt, atomic_or, helper, kernel, lsr
from sortig.sequence.cursors import read_word, reverse_cursor
from sortig.sequence.packed import SPARE_WORDS, top_bases
from sortig.sequence.strands import REVERSE, number_of, strand_of

COPY_BASES = 256
"""How many bases one item copies."""


class Sequences(NamedTuple):
    text: U64
    start: I64
    """Cursors."""
    length: I32

    def part(self, part: slice) -> "Sequences":
        return Sequences(self.text, self.start[part], self.length[part])


@helper
def length_of(sequences: Sequences, x: int) -> int:
    return sequences.length[number_of(x)]


@helper
def cursor_of(sequences: Sequences, x: int) -> int:
    start = sequences.start[number_of(x)]
    return reverse_cursor(start, length_of(sequences, x)) if strand_of(x) == REVERSE else start


@kernel
def count_chunks(item: int, length: I32, skipped: int, chunk: int, counts: I32) -> None:
    """For each sequence: how many chunks it makes."""
    counts[item] = (max(length[item] - skipped, 0) + chunk - 1) // chunk


def chunk_offsets(device: Device, length: I32, chunk: int, skipped: int = 0) -> tuple[I64, int]:
    """Deal each length, less `skipped`, into chunks, so that no item loops over a long sequence."""
    counts = device.column(count_chunks, len(length), np.int32, length, skipped, chunk)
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
    return device.flagged(flag_long_enough, len(sequences.length), sequences.length, length)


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
