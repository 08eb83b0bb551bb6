"""Divides a memory budget between the reference, one pass over it, and a block."""

from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import MAX_SORT_ITEMS
from sortig.sort.table import TableSettings

MAX_STRETCH = 2**29
# Each block costs a pass over the reference. Fewer and larger ones than this save little time.
AMPLE_BLOCKS = 8
AMPLE_BLOCK = 2**25
MIN_BLOCK = 256
RESIDENT_BYTES_PER_BASE = 3 / 8
# A streamed pass costs four resident ones or more, so residence is worth blocks a quarter of the size.
RESIDENT_SHARE = 0.75
# A pass holds two stretches' offsets and, when it streams, two stretches.
PASS_BYTES_PER_BASE = 3 / 2
SPARE_SHARE = 0.1


class BlockSizes(NamedTuple):
    resident: bool
    stretch: int
    """Positions that a pass covers at a time."""
    capacity: int
    """Windows in a block."""


def position_dtype(size: int) -> np.dtype:
    return np.dtype(np.uint32 if size <= 2**32 else np.uint64)


def _bytes_per_window(table: TableSettings, size: int) -> int:
    position = position_dtype(size).itemsize if table.name == "index" else 0
    if table.key_words > 1:
        # Keys, their kept copy, and the worst case of `order_rows`: every row tied.
        return 16 * table.key_words + 56 + position
    return 2 * (8 + position) + 1 if position else 8 + 16 + 2


def _ample_capacity(size: int) -> int:
    return min(max(size // AMPLE_BLOCKS, min(size, AMPLE_BLOCK), MIN_BLOCK), MAX_SORT_ITEMS)


def ample_bytes(table: TableSettings, size: int) -> int:
    """The budget past which more does not help."""
    reference = RESIDENT_BYTES_PER_BASE * size
    block = _ample_capacity(size) * _bytes_per_window(table, size)
    return int((reference + max(block, reference) + PASS_BYTES_PER_BASE * min(size, MAX_STRETCH)) * 1.25)


def size_blocks(table: TableSettings, size: int, budget: int, halvings: int = 0) -> BlockSizes:
    room = budget * (1 - SPARE_SHARE)
    stretch = max(int(min(room / 6 / PASS_BYTES_PER_BASE, MAX_STRETCH, size + 63)) // 64, 1) * 64
    room -= PASS_BYTES_PER_BASE * stretch
    if resident := RESIDENT_BYTES_PER_BASE * size <= RESIDENT_SHARE * room:
        room -= RESIDENT_BYTES_PER_BASE * size
    capacity = min(int(room) // _bytes_per_window(table, size), _ample_capacity(size))
    return BlockSizes(resident, stretch, max(capacity >> halvings, MIN_BLOCK))
