"""Seed hits: the pairs of a query's window and an indexed window that agree under the pattern's 1s."""

from typing import NamedTuple

import numpy as np

from sortig.compute.engine import Engine
from sortig.compute.kernel.language import I64, U8, helper, kernel
from sortig.index import matches
from sortig.index.matches import POSITION_BITS, Hits, Ranges, Resident, window_start
from sortig.index.search import Search, ample_search_bytes
from sortig.index.stored import StoredIndex
from sortig.sequence.letters import NOT_A_BASE, as_bytes, encode
from sortig.sequence.packed import base_at

CHUNK_LOOKUPS = 1 << 20
# A and G are 0 and 2; C and T are 1 and 3.
TRANSITION = 2


class QueryWindows(NamedTuple):
    """Each window of `codes` is looked up `variants` times: as it is, then with each key base changed."""

    codes: U8
    key_offsets: I64
    variants: int


class Lookup(NamedTuple):
    window: int
    variant: int
    """0, or 1 more than the column of the key base that is changed."""


def seed_hits(
    index: StoredIndex, query: str | bytes, transition: bool, engine: Engine
) -> tuple[np.ndarray, np.ndarray]:
    codes = encode(as_bytes(query), skip_lowercase=index.softmask == "skip")
    key_offsets = np.flatnonzero([symbol == "1" for symbol in index.pattern])
    variants = 1 + len(key_offsets) if transition else 1
    span, most = len(index.pattern), CHUNK_LOOKUPS // variants
    in_query, in_reference = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    with engine.device(memory := ample_search_bytes(index)) as device:
        search = Search(device, index, memory)
        for start in range(0, len(codes) - span + 1, most):
            part = codes[start : start + most + span - 1]
            seeds = QueryWindows(device.upload(part), device.upload(key_offsets), variants)
            found = search.find(find_seeds, list_seed_hits, (len(part) - span + 1) * variants, seeds)
            hits = np.sort(np.concatenate([np.empty(0, np.int64), *found]))
            in_query.append(start + (hits >> POSITION_BITS))
            in_reference.append(hits & (1 << POSITION_BITS) - 1)
    return np.concatenate(in_query), np.concatenate(in_reference)


@helper
def key_base(seeds: QueryWindows, lookup: Lookup, column: int) -> int:
    base = seeds.codes[lookup.window + seeds.key_offsets[column]]
    return base ^ (TRANSITION if column + 1 == lookup.variant else 0)


@helper
def first_seed_above(
    index: Resident, low: int, high: int, seeds: QueryWindows, lookup: Lookup, order: int
) -> int:
    """The first row of a bucket whose key compares above `order` with the variant's."""
    while low < high:
        middle = (low + high) >> 1
        position = window_start(index, middle)
        difference = 0
        for column in range(index.bucket_bases, len(seeds.key_offsets)):
            stored = base_at(index.bases, position + seeds.key_offsets[column])
            difference = stored - key_base(seeds, lookup, column)
            if difference:
                break
        if difference <= order:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def find_seeds(item: int, index: Resident, seeds: QueryWindows, lows: I64, sizes: I64) -> None:
    """For each variant of each query window: the rows that have its key."""
    lookup = Lookup(window=item // seeds.variants, variant=item % seeds.variants)
    seen = 0
    for at in range(lookup.window, lookup.window + index.span):
        seen |= seeds.codes[at]
    low = high = 0
    if not seen & NOT_A_BASE:
        bucket = 0
        for column in range(index.bucket_bases):
            bucket = bucket << 2 | key_base(seeds, lookup, column)
        low, high = matches.bucket_rows(index, bucket, bucket + 1)
        if index.bucket_bases < len(seeds.key_offsets):
            low = first_seed_above(index, low, high, seeds, lookup, order=-1)
            high = first_seed_above(index, low, high, seeds, lookup, order=0)
    lows[item], sizes[item] = low, high - low


@kernel
def list_seed_hits(item: int, index: Resident, seeds: QueryWindows, candidates: Ranges, hits: Hits) -> None:
    """For each matching row: its query window and its position, as one key."""
    lookup, row = matches.candidate_at(candidates, item)
    hits.keys[item] = (lookup // seeds.variants) << POSITION_BITS | window_start(index, row)
    hits.found[item] = 1
