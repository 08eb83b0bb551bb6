"""Seed windows, and tables of them in the order of their keys.

A window is named by the cursor after its last base, where extension starts. Its bases are read from there
leftwards, so one word holds the window and, shifted, those just before it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sortig.alignment.genomes import NON_BASES, Genome, Pair, kind_at, record_at
from sortig.alignment.settings import AlignmentSettings
from sortig.compute.device.base import Device
from sortig.compute.device.offsets import owner_of
from sortig.compute.kernel.language import I64, U32, U64, helper, kernel, popcount, trailing_zeros
from sortig.sequence.bits import bit_at, count_bits, set_positions
from sortig.sequence.cursors import differing, first_position, read_word, reverse_cursor

MAX_KEY_BASES, ROOM_PER_BUCKET = 14, 128
LEFT_WORDS, FLANK_WORDS = 3, 5
NEAR_NON_BASE, FOLLOWS_WINDOW, FLAGS = 1, 2, 3
"""They replace a stored flank's last base on the left. No bound holds where non-bases cost little."""


class Seeded(NamedTuple):
    """A genome and its seed windows."""

    genome: Genome
    windows: U64
    """A bit at the first position of each window that may be a seed."""
    plus: bool
    minus: bool


class Seeding(NamedTuple):
    span: int
    care: int
    """The low bit of each base under a 1 of the seed."""
    transitions: int
    """How many of those bases may differ by a transition."""
    in_pairs: bool
    """Whether the nth record of the query is aligned only to the nth of the target."""
    target: Seeded
    query: Seeded


class KeyedWindows(NamedTuple):
    keys: U64
    ends: I64


class TargetTable(NamedTuple):
    key_bases: int
    """A small table is keyed by fewer bases than the seed has."""
    buckets: U32
    ends: I64
    flanks: U64
    """For each window: LEFT_WORDS read leftwards from its end, and the rest rightwards."""


@helper
def is_window(windows: U64, end: int, span: int) -> bool:
    position = first_position(end - span, span)
    return position >> 6 < len(windows) and bit_at(windows, position) == 1


@helper
def are_windows(seeding: Seeding, target: int, query: int) -> bool:
    span, ours, theirs = seeding.span, seeding.target.windows, seeding.query.windows
    return target >= span and is_window(ours, target, span) and is_window(theirs, query, span)


@helper
def seed_matches(seeding: Seeding, difference: int) -> bool:
    """Given the XOR of two windows' words. A transversion changes a base's low bit."""
    unequal = differing(difference, 0) & seeding.care
    return difference & seeding.care == 0 and popcount(unequal) <= seeding.transitions


@helper
def key_of(word: int, care: int, key_bases: int) -> int:
    key = 0
    for _ in range(key_bases):
        key, care = key << 2 | word >> trailing_zeros(care) & 3, care & care - 1
    return key


@helper
def flank_word(genome: Genome, end: int, number: int) -> int:
    cursor = 32 * number - end if number < LEFT_WORDS else end + 32 * (number - LEFT_WORDS)
    return read_word(genome.bases, cursor)


@helper
def stored_flank(side: Seeded, span: int, is_ambiguous: bool, end: int, number: int) -> int:
    genome = side.genome
    word = flank_word(genome, end, number)
    if number != LEFT_WORDS - 1:
        return word
    kinds, first = 0, end - 32 * LEFT_WORDS if end > 0 else -end - 32 * (FLANK_WORDS - LEFT_WORDS)
    for at in range(
        max(first, 0) >> 5, min((first >> 5) + FLANK_WORDS + 1, len(genome.kinds)) * is_ambiguous
    ):
        kinds |= genome.kinds[at]
    follows = not 0 < end <= span and is_window(side.windows, end - 1, span)
    return word & ~FLAGS | NEAR_NON_BASE * (kinds & NON_BASES != 0) | FOLLOWS_WINDOW * follows


@kernel
def mark_windows(word: int, genome: Genome, span: int, step: int, is_multiple: bool, windows: U64) -> None:
    """For each 64 positions: those that start `span` uppercase bases of one record, in LASTZ's phase."""
    records = len(genome.bounds) - 1
    record, clean, found = owner_of(genome.bounds, 64 * word), 0, 0
    for position in range(64 * word, min(64 * word + 63 + span, genome.bounds[records])):
        while position >= genome.bounds[record + 1]:
            record, clean = record + 1, 0
        clean = 0 if kind_at(genome, position) else clean + 1
        # LASTZ puts a separator before each record of a target with the action `multiple`.
        separators = record + 1 if is_multiple or records > 1 else 0
        if clean >= span and (step == 1 or (position + 1 + separators) % step == 0):
            found |= 1 << position + 1 - span - 64 * word
    windows[word] = found


@kernel
def key_window(
    item: int, side: Seeded, seeding: Seeding, key_bases: int, first: int, starts: I64, out: KeyedWindows
) -> None:
    """For each window, on each strand in turn: its end and its key."""
    if side.plus and item < len(starts):
        end = first + starts[item] + seeding.span
    else:
        end = reverse_cursor(first + starts[item - side.plus * len(starts)], 0)
    out.ends[item] = end
    record = record_at(side.genome, end - 1) if seeding.in_pairs else 0
    out.keys[item] = record << 2 * key_bases | key_of(
        flank_word(side.genome, end, 0), seeding.care, key_bases
    )


@kernel
def start_buckets(item: int, keys: U64, buckets: U32) -> None:
    """For each window in order, and once more: start the buckets since the window before."""
    last = keys[item] if item < len(keys) else len(buckets) - 1
    for key in range(keys[item - 1] + 1 if item else 0, last + 1):
        buckets[key] = item


@kernel
def copy_flanks(item: int, seeding: Seeding, is_ambiguous: bool, table: TargetTable) -> None:
    """For each window of a table: the words around its end."""
    for number in range(FLANK_WORDS):
        table.flanks[FLANK_WORDS * item + number] = stored_flank(
            seeding.target, seeding.span, is_ambiguous, table.ends[item], number
        )


def find_windows(
    device: Device,
    pair: Pair,
    settings: AlignmentSettings,
    *,
    is_multiple: bool = False,
    in_pairs: bool = False,
) -> Seeding:
    span, sides = len(settings.seed), []
    for genome, step, strand in (pair.target, settings.step, "plus"), (pair.query, 1, settings.strand):
        words = device.item(genome.bounds, -1) // 64 + 1
        windows = device.column(mark_windows, words, np.uint64, genome, span, step, is_multiple)
        sides.append(Seeded(genome, windows, strand != "minus", strand != "plus"))
    care = sum(1 << 62 - 2 * at for at, digit in enumerate(reversed(settings.seed)) if digit == "1")
    return Seeding(span, care, int(settings.transition), in_pairs, *sides)


def windows_before(device: Device, windows: U64) -> tuple[I64, int]:
    """For each word of a mask, and in all."""
    return device.offsets(device.column(count_bits, len(windows), np.uint8, windows))


def window_parts(
    device: Device, windows: U64, words: slice, bytes_per_window: int
) -> Iterator[tuple[slice, int]]:
    """Ranges of those words that the device has room for, each with its number of windows."""
    for part, count in device.slices_by(windows_before(device, windows[words])[0], bytes_per_window):
        if count:
            yield slice(words.start + part.start, words.start + part.stop), count


def keyed_windows(
    device: Device, seeding: Seeding, side: Seeded, key_bases: int, first: int, starts: I64
) -> KeyedWindows:
    count = (side.plus + side.minus) * len(starts)
    found = KeyedWindows(device.empty(count, np.uint64), device.empty(count, np.int64))
    device.run(key_window, count, side, seeding, key_bases, first, starts, found)
    return found


def _key_count(seeding: Seeding, key_bases: int) -> int:
    return 4**key_bases * (len(seeding.target.genome.bounds) - 1 if seeding.in_pairs else 1)


def sorted_windows(
    device: Device, seeding: Seeding, side: Seeded, key_bases: int, words: slice
) -> KeyedWindows:
    starts = set_positions(device, side.windows[words])
    keys, ends = keyed_windows(device, seeding, side, key_bases, 64 * words.start, starts)
    del starts
    keys, ends = device.sort(keys, ends.view(np.uint64), 0, (_key_count(seeding, key_bases) - 1).bit_length())
    return KeyedWindows(keys, ends.view(np.int64))


def target_table(device: Device, pair: Pair, seeding: Seeding, words: slice, count: int) -> TargetTable:
    """Of the `count` windows that start in those words."""
    # More buckets leave fewer false matches for a probe to test, and transitions multiply the probes.
    wanted = max(count, min(count * 4 ** (1 + seeding.transitions), device.room() // ROOM_PER_BUCKET))
    key_bases = min(
        seeding.care.bit_count(), MAX_KEY_BASES, ((wanted // _key_count(seeding, 0)).bit_length() + 1) // 2
    )
    keys, ends = sorted_windows(device, seeding, seeding.target, key_bases, words)
    buckets = device.empty(_key_count(seeding, key_bases) + 1, np.uint32)
    device.run(start_buckets, count + 1, keys, buckets)
    del keys
    table = TargetTable(key_bases, buckets, ends, device.empty(FLANK_WORDS * count, np.uint64))
    device.run(copy_flanks, count, seeding, pair.scores.is_ambiguous, table)
    return table
