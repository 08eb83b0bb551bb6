"""An index as kernels see it, and what every search does with ranges of its rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.device.offsets import owner_of
from sortig.compute.kernel.language import I64, U64, UInt, helper
from sortig.errors import SortigError
from sortig.index.stored import StoredIndex

POSITION_BITS = 39
"""Hits keep their query in the bits above."""


class Resident(NamedTuple):
    """The reference, the bucket table, and the permutation's rows from `first_row` on."""

    bases: U64
    size: int
    runs: I64
    """The start and the end of each."""
    buckets: UInt
    bucket_bases: int
    span: int
    windows: int
    rows: UInt
    first_row: int
    damage: I64
    """Set by a kernel that met a value which no valid index holds. Checking all at once would load it."""


class Ranges(NamedTuple):
    """Part of a list of ranges that are laid end to end."""

    lows: I64
    """Where each range starts."""
    offsets: I64
    first: int
    size: int


def upload_index(device: Device, index: StoredIndex, rows: int) -> Resident:
    """Everything but the permutation, and its first `rows` rows."""
    if index.bases > 1 << POSITION_BITS:
        raise SortigError(f"{index.path}: has over 2^{POSITION_BITS} bases, too many to search; split it")
    return Resident(
        bases=device.upload(index.packed),
        size=index.bases,
        runs=device.upload(index.runs.ravel().view(np.int64)),
        buckets=device.upload(index.buckets),
        bucket_bases=index.bucket_bases,
        span=len(index.pattern),
        windows=len(index.permutation),
        rows=device.upload(index.permutation[:rows]),
        first_row=0,
        damage=device.zeros(1, np.int64),
    )


def refuse_damage(device: Device, resident: Resident, index: StoredIndex) -> None:
    if device.item(resident.damage, 0):
        raise index.folder.damaged("permutation.npy or buckets.npy holds a number that is out of range")


@helper
def window_start(index: Resident, row: int) -> int:
    position = index.rows[row - index.first_row]
    if 0 <= position <= index.size - index.span:
        return position
    index.damage[0] = 1
    return 0


@helper
def bucket_rows(index: Resident, first_bucket: int, end_bucket: int) -> tuple[int, int]:
    low = index.buckets[first_bucket]
    high = index.buckets[end_bucket]
    if 0 <= low <= high <= index.windows:
        return low, high
    index.damage[0] = 1
    return 0, 0


@helper
def candidate_at(candidates: Ranges, item: int) -> tuple[int, int]:
    """The number of the range that holds the item, and the item's value there."""
    owner = owner_of(candidates.offsets, candidates.first + item)
    return owner, candidates.lows[owner] + candidates.first + item - candidates.offsets[owner]


def pieces(total: int, most: int) -> Iterator[tuple[int, int]]:
    """The start and the size of each piece of at most `most` items."""
    for first in range(0, total, most):
        yield first, min(most, total - first)


def split_candidates(device: Device, lows: I64, sizes: I64, most: int) -> Iterator[Ranges]:
    """Lay ranges end to end and cut them evenly, so one vast range needs no more memory than many small."""
    offsets, total = device.offsets(sizes)
    for first, count in pieces(total, most):
        yield Ranges(lows, offsets, first, count)
