"""Turns sorted blocks into distinct k-mers, their counts and the histogram.

sorted keys   AC AC AC CG GT GT
run starts    1  0  0  1  1  0        AC 3, CG 1, GT 2
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import (
    I64,
    U8,
    U16,
    U32,
    U64,
    atomic_add,
    helper,
    kernel,
    popcount,
    trailing_zeros,
)
from sortig.sort.blocks import Block
from sortig.sort.keys import KeyTable, key_word, to_words
from sortig.sort.partition import blocks_in_order
from sortig.sort.plan import plan_ranges
from sortig.sort.table import TableSettings
from sortig.sort.tallies import TALLIED, Counted, Tallies, empty_tallies, histogram_of, list_multiplicity
from sortig.sort.windows import Windows

GROUP = 16
GROUPS_PER_TALLY = 256
MAX_TALLIES = 512


class RunHeads(NamedTuple):
    """The first place of each run that is kept."""

    bits: U16
    offsets: I64
    """How many there are before each group."""


def count_kmers(windows: Windows, histogram: Counter[int]) -> Iterator[Counted]:
    """The k-mers seen `min_count` times or more, in order, by blocks. All are added to `histogram`."""
    device, table, done = windows.device, windows.table, 0
    for block in blocks_in_order(windows, plan_ranges(windows.reference, table, windows.capacity)):
        yield count_block(device, table, block, histogram)
        device.recorder.advance(done := done + block.items, windows.total)


def count_block(device: Device, table: TableSettings, block: Block, histogram: Counter[int]) -> Counted:
    """Add the block to `histogram`, and return its k-mers that are kept."""
    if hashed := block.hashed:
        histogram.update(hashed.histogram)
        block.release()
        return hashed.counted
    least = table.least_kept(block.items)
    if block.rows is None or not block.items:
        histogram.update([block.items] if block.items else [])
        kept = int(block.items >= least)
        keys = np.tile(to_words(block.keys.low, table), kept)
        return Counted(device.upload(keys), device.upload(np.full(kept, block.items, np.int64)))

    with device.recorder.stage("count", items=block.items):
        # Equal for equal keys: the key itself if it is one word, else the number of its run.
        labels = block.rows.data
        if block.order is not None:
            labels = device.offsets(block.starts[:-1])[0][1:].view(np.uint64)
        groups = -(-block.items // GROUP)
        tallies = empty_tallies(device, min(groups // GROUPS_PER_TALLY + 1, MAX_TALLIES), block.items)
        heads, kept_heads = device.empty(groups, np.uint16), device.empty(groups, np.uint8)
        device.run(_measure_runs, groups, labels, least, tallies, heads, kept_heads)
        histogram.update(histogram_of(device, tallies, block.items))

        offsets, kept = device.offsets(kept_heads)
        out = Counted(device.empty(kept * table.key_words, np.uint64), device.empty(kept, np.int64))
        order = device.empty(0, np.uint32) if block.order is None else block.order
        device.run(_write_runs, groups, labels, RunHeads(heads, offsets), block.rows, order, out)
        block.release()
    return out


@helper
def _run_starts(labels: U64, group: int) -> int:
    """Which of the group's places start a run. The common case has a loop that vectorises."""
    first = group * GROUP
    if 0 < first < len(labels) - GROUP:
        starts = 0
        for offset in range(GROUP):
            starts |= (labels[first + offset] != labels[first + offset - 1]) << offset
        return starts
    starts = 0
    for place in range(first, min(first + GROUP, len(labels))):
        starts |= (place == 0 or labels[place] != labels[place - 1]) << (place - first)
    return starts


@helper
def _run_length(labels: U64, group: int, starts: int, offset: int) -> int:
    if starts >> offset > 1:
        return trailing_zeros(starts >> offset >> 1) + 1
    # The run reaches the group's end, and may go on for millions: gallop, then bisect.
    head = group * GROUP + offset
    inside, step = min(group * GROUP + GROUP, len(labels)) - 1, 1
    while inside + step < len(labels) and labels[inside + step] == labels[head]:
        inside += step
        step *= 2
    while step > 1:
        step >>= 1
        if inside + step < len(labels) and labels[inside + step] == labels[head]:
            inside += step
    return inside + 1 - head


@kernel
def _measure_runs(group: int, labels: U64, least: int, tallies: Tallies, heads: U16, counts: U8) -> None:
    """For each group of sorted places: tally the runs that start there, and flag those kept."""
    left = starts = _run_starts(labels, group)
    tally = (group // GROUPS_PER_TALLY & (MAX_TALLIES - 1)) * TALLIED
    kept = 0
    while left:
        offset = trailing_zeros(left)
        length = _run_length(labels, group, starts, offset)
        kept |= (length >= least) << offset
        if length >= TALLIED:
            list_multiplicity(tallies, length)
        elif length > 1:
            atomic_add(tallies.small, tally + length, 1)
        left &= left - 1
    heads[group], counts[group] = kept, popcount(kept)


@kernel
def _write_runs(group: int, labels: U64, heads: RunHeads, rows: KeyTable, order: U32, out: Counted) -> None:
    """For each group of sorted places: write the key and the count of each kept run that starts there."""
    left, at = heads.bits[group], heads.offsets[group]
    starts = _run_starts(labels, group) if left else 0
    while left:
        offset = trailing_zeros(left)
        row = order[group * GROUP + offset] if len(order) else group * GROUP + offset
        for word in range(rows.words):
            out.keys[at * rows.words + word] = key_word(rows, row, word)
        out.counts[at] = _run_length(labels, group, starts, offset)
        left &= left - 1
        at += 1
