"""The kernels that take a block's substrings from the packed reference: choose, count, then write.

One item covers a strip of 32 positions. Together they replace:

    [(key(p), p) for p in windows if low <= key(p) <= high]
"""

from typing import NamedTuple

from sortig.compute.kernel.language import (
    I64,
    U8,
    U32,
    U64,
    UInt,
    below,
    helper,
    kernel,
    local,
    lsr,
    popcount,
    trailing_zeros,
)
from sortig.sequence.packed import compare_words, joined, reverse_complement, top_bases
from sortig.sort.keys import KeyShape, KeyTable, seed_key, write_key
from sortig.sort.table import MAX_K

MAX_WORDS = -(-MAX_K // 32)
EACH = 0x0001000100010001
"""A 1 in each of a word's four fields of 16 bits."""
GUARD = 0x8000 * EACH


class Stretch(NamedTuple):
    """Part of the reference, with the positions in it where a window starts."""

    origin: int
    bases: U64
    valid: U32


class Chosen(NamedTuple):
    chosen: U32
    """A bit for each position."""
    counts: U8
    """For each strip: at first whether a window in it is in doubt, and then how many are chosen."""


class Choice(NamedTuple):
    """One stretch's windows within a range."""

    stretch: Stretch
    chosen: U32
    """A bit for each position."""
    offsets: I64
    """How many are chosen before each strip."""
    items: int


class Extracted(NamedTuple):
    """Where windows are written. Either array may be empty, and is then left out."""

    keys: KeyTable
    positions: UInt
    capacity: int


@helper
def _reverse_complement_fields(word: int) -> int:
    word = ~((word & 0xFF * EACH) << 8 | word >> 8 & 0xFF * EACH)
    word = (word & 0x0F0F * EACH) << 4 | word >> 4 & 0x0F0F * EACH
    return (word & 0x3333 * EACH) << 2 | word >> 2 & 0x3333 * EACH


@helper
def _word_after(bases: U64, strip: int, skipped: int) -> int:
    """As `word_at`, in a form in which LLVM sees that neighbouring strips read neighbouring words."""
    word = strip + (skipped >> 5)
    return joined(bases[word], bases[word + 1], skipped & 31)


@helper
def prefix_choice(stretch: Stretch, strip: int, shape: KeyShape, low: int, high: int) -> tuple[int, bool]:
    """The windows that their key's first 15 bits do not rule out, and whether any is in doubt.

    A word holds the prefixes of four windows that are 8 bases apart, each in a field of 16 bits. Subtracting
    from a field whose GUARD bit is set keeps that bit if the field is no less. With no branch, it
    vectorises.
    """
    lead = min(shape.bases, 8)
    kept = lsr(top_bases(lead), 49) * EACH
    low, high = lsr(low, 49) * EACH, lsr(high, 49) * EACH
    near, far = stretch.bases[strip], stretch.bases[strip + 1]
    # The reverse key starts with the complement of the window's last 8 bases.
    near_reversed = lsr(_word_after(stretch.bases, strip, shape.bases - lead), 16 - 2 * lead)
    near_reversed = _reverse_complement_fields(near_reversed)
    far_reversed = _reverse_complement_fields(_word_after(stretch.bases, strip, shape.bases))
    unless_canonical = kept * (not shape.canonical)
    within = at_bound = 0
    for offset in range(8):
        forward = lsr(joined(near, far, offset), 1) & kept
        own = (0x7FFF >> 2 * offset) * EACH
        reverse = lsr(near_reversed, 2 * offset + 1) & own | far_reversed << 15 - 2 * offset & ~own
        reverse = reverse & kept | unless_canonical
        reverse_is_less = (forward | GUARD) - reverse & GUARD
        prefix = forward ^ (forward ^ reverse) & reverse_is_less - lsr(reverse_is_less, 15) | GUARD
        within |= lsr(prefix - low & ~(prefix - high - EACH) & GUARD, 15 - offset)
        at_bound |= prefix - low ^ prefix - low - EACH | prefix - high ^ prefix - high - EACH
    within = lsr(within, 48) | lsr(within, 24) & 0xFF00 | within & 0xFF0000 | within << 24
    return stretch.valid[strip] & within, at_bound & GUARD != 0


@kernel
def choose_by_prefix(strip: int, stretch: Stretch, shape: KeyShape, low: int, high: int, out: Chosen) -> None:
    """For each strip: flag its windows, and any doubt."""
    out.chosen[strip], out.counts[strip] = prefix_choice(stretch, strip, shape, low, high)


@kernel
def choose_by_seed(strip: int, stretch: Stretch, shape: KeyShape, low: int, high: int, out: Chosen) -> None:
    """For each strip: flag the windows whose key is from `low` to `high`, with no doubt."""
    within = 0
    for offset in range(32 if stretch.valid[strip] else 0):
        key = seed_key(stretch.bases, 32 * strip + offset, shape)
        within |= (not below(high - low, key - low)) << offset
    out.chosen[strip], out.counts[strip] = stretch.valid[strip] & within, 0


@kernel
def count_chosen(strip: int, bases: U64, shape: KeyShape, bounds: U64, marks: Chosen) -> None:
    """For each strip: resolve any doubt by whole keys, and count the windows that are left."""
    # `bounds` holds the range's lowest key, then its highest.
    inside = marks.chosen[strip]
    unsure, key = inside if marks.counts[strip] else 0, local(MAX_WORDS)
    table = KeyTable(key, shape.words, row_step=0, word_step=1)
    while unsure:
        write_key(bases, 32 * strip + trailing_zeros(unsure), shape, table, 0)
        if (
            compare_words(key, 0, bounds, 0, shape.words) < 0
            or compare_words(key, 0, bounds, shape.words, shape.words) > 0
        ):
            inside ^= unsure & -unsure
            marks.chosen[strip] = inside
        unsure &= unsure - 1
    marks.counts[strip] = popcount(inside)


@helper
def short_key(near: int, far: int, near_twin: int, far_twin: int, offset: int, shape: KeyShape) -> int:
    """A key of one word, cut from its strip's two words and their reverse complements."""
    key = joined(near, far, offset) & top_bases(shape.bases)
    other = (lsr(near_twin, 2 * offset) | far_twin << 1 << 63 - 2 * offset) << 64 - 2 * shape.bases
    return other if shape.canonical & below(other, key) else key


@helper
def _write_short_keys(bases: U64, strip: int, shape: KeyShape, left: int, row: int, keys: U64) -> None:
    near, far = bases[strip], bases[strip + 1]
    near_twin, far_twin = reverse_complement(near), reverse_complement(far)
    while left:
        keys[row] = short_key(near, far, near_twin, far_twin, trailing_zeros(left), shape)
        left, row = left & left - 1, row + 1


@kernel
def write_chosen(strip: int, choice: Choice, shape: KeyShape, first: int, every: int, out: Extracted) -> None:
    """For each strip: number its chosen windows from `first`, and write each `every`th that `out` holds."""
    stretch = choice.stretch
    left, number = choice.chosen[strip], first + choice.offsets[strip]
    is_plain = every == 1 and shape.words == 1 and not len(shape.seed_runs) and not len(out.positions)
    if is_plain and 0 <= number <= out.capacity - 32:
        _write_short_keys(stretch.bases, strip, shape, left, number, out.keys.data)
        return
    while left:
        position = 32 * strip + trailing_zeros(left)
        row = number
        if every > 1:
            row = -1 if number % every else number // every
        if 0 <= row < out.capacity:
            if len(out.keys.data):
                write_key(stretch.bases, position, shape, out.keys, row)
            if len(out.positions):
                out.positions[row] = stretch.origin + position
        left &= left - 1
        number += 1
