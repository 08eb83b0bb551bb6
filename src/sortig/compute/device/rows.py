"""Rows of unknown number, which a kernel appends in any order."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I64, atomic_add, helper

LEAST_ROWS = 1 << 10


class Rows(NamedTuple):
    cells: I64
    """One column after another."""
    capacity: int
    count: I64


@helper
def new_row(rows: Rows) -> int:
    return atomic_add(rows.count, 0, 1)


@helper
def set_cell(rows: Rows, row: int, column: int, value: int) -> None:
    if row < rows.capacity:
        rows.cells[column * rows.capacity + row] = value


def appended_rows(
    device: Device, launch: Callable[[range, Rows], None], items: range, columns: int, expected: int
) -> Iterator[tuple[range, list[I64]]]:
    """Parts of the items in order, each with the columns that `launch` appended for it.

    A part whose rows overflow runs again: with room for them, or in halves. Room is left to sort them.
    """
    waiting = [(items, expected)]
    while waiting:
        part, expected = waiting.pop()
        most = max(device.room() // (16 * columns), LEAST_ROWS) if len(part) > 1 else expected
        capacity = max(min(expected, most), LEAST_ROWS)
        rows = Rows(device.empty(columns * capacity, np.int64), capacity, device.zeros(1, np.int64))
        launch(part, rows)
        count = device.item(rows.count, 0)
        if count <= capacity:
            yield part, [rows.cells[column * capacity :][:count] for column in range(columns)]
        elif count <= most or len(part) == 1:
            waiting.append((part, count))
        else:
            waiting += [(part[len(part) // 2 :], count), (part[: len(part) // 2], count)]
        del rows


def downloaded_rows(
    device: Device, launch: Callable[[range, Rows], None], items: range, columns: int, expected: int
) -> np.ndarray:
    """The same as one table on the host, of shape (columns, rows)."""
    parts = appended_rows(device, launch, items, columns, expected)
    return np.hstack([np.stack(list(map(device.download, found))) for _, found in parts])
