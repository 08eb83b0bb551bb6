"""Extracts and sorts one block after another, splitting any that overflows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sortig.compute.device.base import Array
from sortig.sort.extraction import Extracted
from sortig.sort.hashing import HashCounter, Hashed
from sortig.sort.keys import KeyRange, KeyTable, by_column, by_row, from_words, padding_bits, to_words
from sortig.sort.plan import blocks_needed, cut_range
from sortig.sort.substrings import sort_rows
from sortig.sort.windows import Windows

SAMPLES_PER_BLOCK = 2048
MAX_SAMPLES = 1 << 20


@dataclass
class Block:
    """A range's windows, sorted. A range of one key may be of any size, so it comes with no arrays."""

    keys: KeyRange
    items: int
    rows: KeyTable | None = None
    """By column. The keys stand in sorted order if they are one word, else in that of position."""
    order: Array = None
    """With several words: the row at each sorted place."""
    starts: Array = None
    """With several words: whether each place, and the one after the last, starts a new key."""
    positions: Array = None
    """In sorted order."""
    found: KeyRange | None = None
    """The least and greatest keys that occur."""
    hashed: Hashed | None = None
    """In place of the arrays, if it was counted with no need to sort it all."""

    @classmethod
    def of(cls, keys: KeyRange, rows: Extracted, items: int) -> "Block":
        return cls(keys, items, rows.keys, positions=rows.positions[:items] if len(rows.positions) else None)

    def release(self) -> None:
        self.rows = self.order = self.starts = self.positions = self.hashed = None


def sorted_blocks(windows: Windows, ranges: list[KeyRange]) -> Iterator[Block]:
    """Each block's arrays are freed when the next is asked for."""
    recorder = windows.device.recorder
    pending, counter = ranges[::-1], HashCounter(windows)
    while pending:
        keys = pending.pop()
        if hashed := counter.count(keys):
            block = Block(keys, hashed.items, found=hashed.found, hashed=hashed)
            del hashed
            yield block
            block.release()
            continue
        with recorder.stage("extract") as stage:
            block = _extract(windows, keys)
            stage.items += block.items
        if block.rows is not None and block.items > windows.capacity:
            block.release()
            with recorder.stage("split"):
                pending += _split(windows, block)[::-1]
            continue
        sort_block(windows, block)
        yield block
        block.release()


def _extract(windows: Windows, keys: KeyRange) -> Block:
    if keys.low == keys.high:
        items = sum(choice.items for choice in windows.choices(keys))
        return Block(keys, items, found=keys if items else None)
    rows = windows.empty_rows(min(windows.capacity, windows.total))
    return Block.of(keys, rows, windows.gather(keys, rows))


def _split(windows: Windows, block: Block) -> list[KeyRange]:
    device, table, capacity = windows.device, windows.table, windows.capacity
    blocks = blocks_needed(block.items, capacity)
    every = -(-block.items // min(SAMPLES_PER_BLOCK * blocks, MAX_SAMPLES, capacity))
    drawn = -(-block.items // every)
    keys = by_row(device.empty(drawn * table.key_words, np.uint64), table.key_words)
    windows.gather(block.keys, Extracted(keys, device.empty(0, np.uint32), drawn), every)
    sample = device.download(keys.data).reshape(drawn, -1)
    return cut_range(block.keys, sample, blocks, table)


def sort_block(windows: Windows, block: Block) -> None:
    device, table, words = windows.device, windows.table, windows.table.key_words
    if (rows := block.rows) is None or not block.items:
        return
    low, high = (int(to_words(key, table)[0]) for key in block.keys)
    low_bit, high_bit = padding_bits(table), (low ^ high).bit_length()
    with device.recorder.stage("radix", items=block.items):
        if words == 1:
            keys, block.positions = device.sort(rows.data[: block.items], block.positions, low_bit, high_bit)
            block.rows = rows = by_column(keys, 1)
            ends = [0, block.items - 1]
        else:
            block.order, block.starts = sort_rows(device, rows, block.items, high_bit, low_bit)
            if block.positions is not None:
                block.positions = device.take(block.positions, block.order)
            ends = [device.item(block.order, 0), device.item(block.order, -1)]
        places = np.add.outer(np.array(ends) * rows.row_step, np.arange(words) * rows.word_step)
        found = device.download(device.take(rows.data, device.upload(places))).reshape(2, words)
    block.found = KeyRange(*(from_words(key, table) for key in found))
