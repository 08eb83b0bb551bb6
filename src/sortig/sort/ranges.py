"""Cuts a range of keys into blocks, from a sample of its windows."""

from itertools import pairwise

import numpy as np

from sortig.sort.keys import KeyRange, from_words
from sortig.sort.table import TableSettings

FILL = 0.9
"""How full a block is planned to be, since a sample errs."""


def cut_range(keys: KeyRange, sample: np.ndarray, blocks: int, table: TableSettings) -> list[KeyRange]:
    """About `blocks` even ranges that cover `keys`. `sample` has a row of key words for each window drawn."""
    if blocks <= 1 or not len(sample):
        return [keys]
    sample = sample[np.lexsort(sample.T[::-1])]
    starts = np.flatnonzero(np.r_[True, (sample[1:] != sample[:-1]).any(axis=1)])
    drawn = np.diff(starts, append=len(sample))
    share = len(sample) / blocks

    lows = {keys.low}
    targets = np.arange(1, blocks) * share
    for run in np.unique(np.searchsorted(starts, targets, side="right") - 1).tolist():
        key = from_words(sample[starts[run]], table)
        lows.add(key)
        # A common key gets a range of its own, which needs no sort and so has no size limit.
        if (drawn[run] > max(share * (1 - FILL), 1) or key == keys.low) and key < keys.high:
            lows.add(key + 1)
    return [KeyRange(low, end - 1) for low, end in pairwise([*sorted(lows), keys.high + 1])]


def blocks_needed(items: int, capacity: int) -> int:
    return -(-items // int(capacity * FILL))
