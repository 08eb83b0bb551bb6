"""Blocks for a reference that does not fit the device, in time that grows with its size.

Taking each block from the reference costs a pass over all of it. Past MAX_PASSES blocks, the windows are
instead dealt into their blocks on disk. That takes ROUNDS passes, each for its part of the keys, so the disk
holds only that part at a time.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from sortig.compute.kernel.language import I64, U32, U64, kernel
from sortig.io.buckets import BucketStore
from sortig.sort.blocks import Block, sort_block, sorted_blocks
from sortig.sort.keys import KeyRange, KeyTable, rows_below, to_words
from sortig.sort.plan import plan_ranges
from sortig.sort.windows import Windows

MAX_PASSES = 64
ROUNDS = 8
DEALT_FILL = 0.75
"""A dealt block that overflows costs passes over the reference, so these are planned emptier."""


def blocks_in_order(windows: Windows, ranges: list[KeyRange]) -> Iterator[Block]:
    """Sorted blocks that cover the ranges. Each one's arrays are freed when the next is asked for."""
    if windows.resident or windows.total <= MAX_PASSES * windows.capacity or not ranges:
        yield from sorted_blocks(windows, ranges)
        return
    low, high = ranges[0].low, ranges[-1].high
    planned = plan_ranges(windows.reference, windows.table, int(windows.capacity * DEALT_FILL))
    own = [KeyRange(max(a, low), min(b, high)) for a, b in planned if a <= high and b >= low]
    for first, end in pairwise(sorted({len(own) * part // ROUNDS for part in range(ROUNDS + 1)})):
        yield from _dealt_blocks(windows, own[first:end])


def _dealt_blocks(windows: Windows, ranges: list[KeyRange]) -> Iterator[Block]:
    device, words = windows.device, windows.table.key_words
    positions = [windows.position_dtype] if windows.table.name == "index" else []
    dtypes = [np.dtype(np.uint64)] * words + positions
    store = BucketStore(device, dtypes, len(ranges), allowance=0)
    with device.recorder.stage("deal") as stage:
        for batch in _batches(windows, KeyRange(ranges[0].low, ranges[-1].high)):
            stage.items += batch.items
            _deal(windows, batch, ranges, store)
    for number, keys in enumerate(ranges):
        bucket, items = range(number, number + 1), int(store.sizes[0, number])
        if items > windows.capacity:
            store.discard(bucket)
            yield from sorted_blocks(windows, [keys])
            continue
        with device.recorder.stage("extract", items=items):
            block = _read_block(windows, store, bucket, keys)
            store.discard(bucket)
        sort_block(windows, block)
        yield block
        block.release()


def _batches(windows: Windows, keys: KeyRange) -> Iterator[Block]:
    """The range's windows in order of position, a block's capacity at a time."""
    capacity, items = windows.capacity, 0
    rows = windows.empty_rows(capacity)
    for choice in windows.choices(keys):
        windows.write(choice, items, rows)
        items += choice.items
        while items >= capacity:
            batch = Block.of(keys, rows, capacity)
            del rows
            yield batch
            items -= capacity
            rows = windows.empty_rows(capacity)
            windows.write(choice, items - choice.items, rows)
    if items:
        batch = Block.of(keys, rows, items)
        del rows
        yield batch


def _deal(windows: Windows, batch: Block, ranges: list[KeyRange], store: BucketStore) -> None:
    """Batches come in order of position and sort stably, so equal keys keep that order in their block."""
    device, table = windows.device, windows.table
    sort_block(windows, batch)
    rows = batch.rows
    assert rows is not None
    order = device.empty(0, np.uint32) if batch.order is None else batch.order
    lows = device.upload(np.concatenate([to_words(keys.low, table) for keys in ranges]))
    starts = device.column(_find_starts, len(ranges), np.int64, rows, order, batch.items, lows)
    columns = [rows.data[word * rows.word_step :][: batch.items] for word in range(rows.words)]
    if len(order):
        columns = [device.take(column, order) for column in columns]
    columns += [] if batch.positions is None else [batch.positions]
    store.put(columns, np.tile(np.append(device.download(starts), batch.items), (len(columns), 1)))
    batch.release()


def _read_block(windows: Windows, store: BucketStore, bucket: range, keys: KeyRange) -> Block:
    items = int(store.sizes[0, bucket.start])
    rows = windows.empty_rows(items)
    for word in range(rows.keys.words):
        store.read_into(word, bucket, rows.keys.data[word * items :])
    if len(rows.positions):
        store.read_into(rows.keys.words, bucket, rows.positions)
    return Block.of(keys, rows, items)


@kernel
def _find_starts(number: int, rows: KeyTable, order: U32, items: int, lows: U64, starts: I64) -> None:
    """For each range: the first sorted place whose key is not below the range's lowest."""
    starts[number] = rows_below(rows, order, items, lows, number * rows.words)
