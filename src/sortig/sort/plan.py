"""Rule `chunk`: cuts the key space into blocks and deals them into shards. It writes no substrings."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from sortig.compute.engine import Engine
from sortig.compute.kernel.language import I64, U64, kernel, trailing_zeros
from sortig.compute.kernel.native import call
from sortig.sequence.dataset import Dataset
from sortig.sequence.pool import Pooled
from sortig.sequence.reference import Reference
from sortig.sort.budget import ample_bytes, size_blocks
from sortig.sort.keys import KeyRange, KeyShape, KeyTable, by_row, from_words, key_shape, write_key
from sortig.sort.table import TableSettings
from sortig.sort.validity import Masks, load_masks, window_starts

# A site is one mask word: up to 64 windows for the price of a few page faults.
SITES_PER_BLOCK = 64
MIN_SITES, MAX_SITES = 1 << 10, 1 << 15
FILL = 0.9
"""How full a block is planned to be, since a sample errs."""


class BlockPlan(NamedTuple):
    reference: str
    """The fingerprint of the packed bases that it was made for."""
    table: TableSettings
    shards: list[list[KeyRange]]

    @classmethod
    def parse(cls, stored: Any) -> "BlockPlan":
        shards = [[KeyRange(*keys) for keys in shard] for shard in stored["shards"]]
        return cls(stored["reference"], TableSettings(*stored["table"]), shards)


def plan_blocks(dataset: Dataset, table: TableSettings, shards: int, engine: Engine) -> BlockPlan:
    with engine.recorder.stage("chunk") as stage:
        packed = Reference(dataset.reference, scattered=True)
        devices = len(engine.team_numbers(packed.size)) if shards == 1 else 1
        budget = engine.gpu_memory or ample_bytes(table, packed.size)
        blocks = plan_ranges(
            packed, table, size_blocks(table, packed.size, budget).capacity, max(shards, devices)
        )
        stage.items = len(blocks)
    edges = [len(blocks) * shard // shards for shard in range(shards + 1)]
    return BlockPlan(packed.fingerprint, table, [blocks[first:end] for first, end in pairwise(edges)])


def plan_ranges(reference: Pooled, table: TableSettings, capacity: int, shards: int = 1) -> list[KeyRange]:
    words = reference.size // 64 + 1
    most_blocks = blocks_needed(reference.size // table.step, capacity) + shards
    count = min(max(SITES_PER_BLOCK * most_blocks, MIN_SITES), MAX_SITES, words)
    # One site in each stratum, at an offset that no period in the sequence can follow.
    edges = np.arange(count + 1) * words // count
    sites = edges[:-1] + np.arange(count) * 0x9E3779B1 % np.diff(edges)

    sample, drawn = np.empty(64 * count * table.key_words, np.uint64), np.zeros(1, np.int64)
    shape, keys = key_shape(table, np.asarray), by_row(sample, table.key_words)
    for first, member in reference.members():
        own = sites[(first <= sites) & (sites <= first + member.size // 64)] - first
        masks = load_masks(member, table, slice(None), np.asarray)
        call(_sample_keys, own, member.bases, masks, table.span, shape, keys, drawn)
    items = int(drawn[0]) * words // count // table.step
    blocks = -(-max(blocks_needed(items, capacity), 1) // shards) * shards
    all_keys = KeyRange(0, 4**table.key_bases - 1)
    return cut_range(all_keys, sample.reshape(-1, table.key_words)[: drawn[0]], blocks, table)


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


@kernel
def _sample_keys(
    _: int, sites: I64, bases: U64, masks: Masks, span: int, shape: KeyShape, keys: KeyTable, drawn: I64
) -> None:
    """One item: write the keys of the windows that start in each site."""
    for site in range(len(sites)):
        starts = window_starts(masks, sites[site], span)
        while starts:
            write_key(bases, 64 * sites[site] + trailing_zeros(starts), shape, keys, drawn[0])
            drawn[0] += 1
            starts &= starts - 1
