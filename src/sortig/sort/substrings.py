"""Sorts rows of several words: by the first word, and then only the rows that still tie.

rows      by word 0     ties by word 1
5 2       3 9           3 9
3 9       5 2  tied     5 1
5 1       5 1  tied     5 2
"""

from typing import Any, NamedTuple

import numpy as np

from sortig.compute.device.base import MAX_SORT_ITEMS, Array, Device
from sortig.compute.device.cpu import CpuDevice
from sortig.compute.kernel.language import I64, U8, U32, U64, kernel
from sortig.compute.limits import usable_cores
from sortig.errors import SortigError
from sortig.sort.keys import KeyTable, by_row, key_word


class SortedRows(NamedTuple):
    order: Array
    """The stable permutation, as uint32."""
    starts: Array
    """For each place and the one after the last, whether its row differs from the one before."""


class Column(NamedTuple):
    keys: KeyTable
    word: int


def sort_substrings(keys: Any) -> Any:
    """The stable permutation that sorts the rows of `keys`, as int64.

    `keys` is uint64 of shape (n,) or (n, words), most significant word first, and is left as it is. A NumPy
    array is sorted on the CPU's threads and a CuPy array on its GPU; the result is of the same kind.
    """
    if getattr(keys, "dtype", None) != np.uint64 or keys.ndim not in (1, 2) or 0 in keys.shape[1:]:
        raise TypeError("keys must be a uint64 array of shape (n,) or (n, words)")
    if len(keys) > MAX_SORT_ITEMS:
        raise SortigError(f"{len(keys):,} keys are past the limit of {MAX_SORT_ITEMS:,}; sort them by prefix")
    rows, words = len(keys), 1 if keys.ndim == 1 else keys.shape[1]
    if isinstance(keys, np.ndarray):
        with CpuDevice(0, usable_cores()) as cpu:
            return order_rows(cpu, cpu.upload(keys), rows, words).astype(np.int64)

    from sortig.compute.device.gpu import borrow_gpu

    with borrow_gpu(keys) as device:
        return order_rows(device, keys.ravel(), rows, words).astype(np.int64)


def order_rows(device: Device, keys: Array, rows: int, words: int) -> Array:
    return sort_rows(device, by_row(keys, words), rows).order


def sort_rows(device: Device, keys: KeyTable, rows: int, high_bit: int = 64, low_bit: int = 0) -> SortedRows:
    """Rows agree from `high_bit` up in their first word, and below `low_bit` in their last."""
    words = keys.words
    lead, order = device.empty(rows, np.uint64), device.empty(rows, np.uint32)
    device.run(_read_lead, rows, keys, lead, order)
    lead, order = device.sort(lead, order, low_bit if words == 1 else 0, high_bit)
    result = SortedRows(order, device.empty(rows + 1, np.uint8))
    device.run(_mark_starts, rows + 1, lead, result.starts)
    del lead

    tied = None
    for word in range(1, words):
        tied = _still_tied(device, result.starts, tied)
        if not len(tied):
            break
        _break_ties(device, Column(keys, word), tied, result, low_bit if word == words - 1 else 0)
    return result


def _still_tied(device: Device, starts: Array, tied: Array | None) -> Array:
    """The places, of those in `tied` or of all, whose row equals a neighbour's so far."""
    if tied is None:
        return device.flagged(_mark_tied, len(starts) - 1, starts, device.empty(0, np.int64))
    return device.take(tied, device.flagged(_mark_tied, len(tied), starts, tied))


def _break_ties(device: Device, column: Column, tied: Array, rows: SortedRows, low_bit: int) -> None:
    """Sort the tied places by the column, and then stably by their tie, which puts each back in its own."""
    count = len(tied)
    keys, ranks = device.empty(count, np.uint64), device.arange(count, np.uint32)
    device.run(_read_tied, count, column, rows.order, tied, keys)
    keys, ranks = device.sort(keys, ranks, low_bit)
    ties, total = device.offsets(device.take(rows.starts, tied))
    keys = device.take(ties[1:].view(np.uint64), ranks)
    del ties
    keys, ranks = device.sort(keys, ranks, 0, total.bit_length())
    device.run(_follow_ranks, count, column, rows.order, tied, ranks, keys)
    device.run(_place_tied, count, tied, ranks, keys, rows.order, rows.starts)


@kernel
def _read_lead(row: int, keys: KeyTable, lead: U64, order: U32) -> None:
    """For each row: its first word and its number."""
    lead[row], order[row] = key_word(keys, row, 0), row


@kernel
def _mark_starts(place: int, lead: U64, starts: U8) -> None:
    """For each sorted place, and the one after the last: flag it if a new first word starts there."""
    starts[place] = place == 0 or place == len(lead) or lead[place] != lead[place - 1]


@kernel
def _mark_tied(item: int, starts: U8, places: I64, flags: U8) -> None:
    """For each place, of `places` or of all: flag it if its row equals a neighbour's so far."""
    place = places[item] if len(places) else item
    flags[item] = starts[place] & starts[place + 1] ^ 1


@kernel
def _read_tied(item: int, column: Column, order: U32, tied: I64, words: U64) -> None:
    """For each tied place: its row's word in the column."""
    words[item] = key_word(column.keys, order[tied[item]], column.word)


@kernel
def _follow_ranks(item: int, column: Column, order: U32, tied: I64, ranks: U32, words: U64) -> None:
    """For each tied place: turn its rank into its row, and read that row's word."""
    row = order[tied[ranks[item]]]
    ranks[item], words[item] = row, key_word(column.keys, row, column.word)


@kernel
def _place_tied(item: int, tied: I64, rows: U32, words: U64, order: U32, starts: U8) -> None:
    """For each tied place: set its row, and flag it if the new word breaks the tie."""
    order[tied[item]] = rows[item]
    if item and words[item] != words[item - 1]:
        starts[tied[item]] = 1
