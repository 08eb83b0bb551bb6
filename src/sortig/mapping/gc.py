"""Depth against GC for some of a target's records. Each genome of a community is a cloud in that plot."""

import numpy as np

from sortig.compute.kernel.language import I64, U64, kernel, lsr, popcount
from sortig.compute.kernel.native import call
from sortig.sequence.cursors import LOW_BIT_OF_EACH_BASE
from sortig.sequence.dataset import Dataset
from sortig.sequence.packed import top_bases, word_at

MOST_POINTS = 1500
SAMPLED_BASES = 20_000
"""From the middle of a longer record."""


@kernel
def _count_gc(_: int, text: U64, other: U64, spans: I64, counts: I64) -> None:
    """One item: for each start and end, count the G and C, then all bases."""
    for span in range(0, len(spans), 2):
        start, end = spans[span], spans[span + 1]
        while start < end:
            size = min(32 - (start & 31), end - start)
            word = word_at(text, start) & top_bases(size)
            counts[span] += popcount((word ^ word >> 1) & LOW_BIT_OF_EACH_BASE)
            counts[span + 1] += size - popcount(lsr(other[start >> 6], start & 63) & (1 << size) - 1)
            start += size


def depth_against_gc(target: Dataset, depths: np.ndarray) -> list[tuple[float, float, int]]:
    """GC, depth and length. A record's chance to be shown grows with its length."""
    bounds, size = target.bounds, target.packed.size
    hits = np.arange(MOST_POINTS) * size // MOST_POINTS
    shown = np.unique(bounds.searchsorted(hits[hits < size], "right") - 1)
    lengths = np.diff(bounds)[shown]
    starts = bounds[shown] + np.maximum(lengths - SAMPLED_BASES, 0) // 2
    spans = np.column_stack([starts, starts + np.minimum(lengths, SAMPLED_BASES)])
    counts = np.zeros_like(spans)
    call(_count_gc, target.packed.bases, target.packed.other, spans.ravel(), counts.ravel())
    gc = counts[:, 0] / np.maximum(counts[:, 1], 1)
    return list(zip(gc.round(3).tolist(), depths[shown].round(2).tolist(), lengths.tolist(), strict=True))
