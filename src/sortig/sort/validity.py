"""Decides at which positions a window starts.

text     A C G T N A C G|T T A        | starts a record
starts   1 1 0 0 0 1 0 0 1 0 0        for a span of 3
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sortig.compute.device.offsets import owner_of
from sortig.compute.kernel.language import I64, U64, helper, kernel, leading_zeros, lsr, trailing_zeros
from sortig.sequence.pool import Pooled
from sortig.sequence.reference import MASKS
from sortig.sort.table import TableSettings


class Masks(NamedTuple):
    """A mask that is all zeros, or does not matter, is empty."""

    other: U64
    lower: U64
    first: U64


def load_masks(
    reference: Pooled, table: TableSettings, words: slice, upload: Callable[[np.ndarray], Any]
) -> Masks:
    unused = {*reference.empty_masks, *(() if table.skip_lowercase else ("lower",))}
    return Masks(*(upload(getattr(reference, name)[slice(0) if name in unused else words]) for name in MASKS))


@helper
def _word(mask: U64, word: int) -> int:
    return mask[word] if len(mask) else 0


@helper
def window_starts(masks: Masks, word: int, span: int) -> int:
    """Which of a mask word's positions start `span` usable bases of one record."""
    unusable = _word(masks.other, word) | _word(masks.lower, word)
    # Smear each stop over the span - 1 positions before it, doubling the reach each time.
    stopped, reach = (lsr(unusable | _word(masks.first, word), 1) if span > 1 else 0), 1
    while reach < min(span - 1, 64):
        more = min(reach, span - 1 - reach)
        stopped |= lsr(stopped, more)
        reach += more
    next_stop = span + 64  # The reference ends in a non-base, so its end is a stop too.
    for ahead in range(1, (span + 62) // 64 + 1):
        stops = _word(masks.other, word + ahead) | _word(masks.lower, word + ahead)
        stops |= _word(masks.first, word + ahead)
        if stops:
            next_stop = min(next_stop, 64 * ahead + trailing_zeros(stops))
            break
    if next_stop - span < 63:
        stopped |= -1 << max(next_stop - span + 1, 0)
    return ~(unusable | stopped)


@kernel
def mark_windows(word: int, masks: Masks, span: int, valid: U64) -> None:
    """For each mask word: flag its positions at which a window starts."""
    valid[word] = window_starts(masks, word, span)


@kernel
def keep_steps(word: int, first: U64, holders: I64, earlier_start: int, step: int, valid: U64) -> None:
    """For each mask word: keep the windows whose offset in their record is a multiple of `step`."""
    # `holders` lists the nonzero words of `first`.
    start = earlier_start
    if len(holders) and holders[0] < word:
        holder = holders[owner_of(holders, word - 1)]
        start = 64 * holder + 63 - leading_zeros(first[holder])
    phase, kept = (64 * word - start) % step, 0
    for bit in range(64):
        phase = 0 if phase == step or first[word] >> bit & 1 else phase
        kept |= (phase == 0) << bit
        phase += 1
    valid[word] &= kept
