"""The append buffer: rows of unknown number, which a kernel adds in any order."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I64, Kernel, atomic_add, helper

LEAST_ROWS = 1 << 10


class Rows(NamedTuple):
    cells: I64
    """One column after another."""
    capacity: int
    count: I64


@helper
def new_row(rows: Rows, count: int = 1) -> int:
    """The first of so many."""
    return atomic_add(rows.count, 0, count)


@helper
def set_cell(rows: Rows, row: int, column: int, value: int) -> None:
    if row < rows.capacity:
        rows.cells[column * rows.capacity + row] = value


def try_rows(
    device: Device, launch: Callable[[Rows], None], columns: int, capacity: int
) -> tuple[int, list[I64]]:
    """How many rows `launch` appends; and their columns, or none if they overflow."""
    rows = Rows(device.empty(columns * capacity, np.int64), capacity, device.zeros(1, np.int64))
    launch(rows)
    if (count := device.item(rows.count, 0)) > capacity:
        return count, []
    return count, [rows.cells[column * capacity :][:count] for column in range(columns)]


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
        count, found = try_rows(device, partial(launch, part), columns, max(min(expected, most), LEAST_ROWS))
        if found:
            yield part, found
        elif count <= most or len(part) == 1:
            waiting.append((part, count))
        else:
            waiting += [(part[len(part) // 2 :], count), (part[: len(part) // 2], count)]
        del found


def downloaded_rows(
    device: Device, kernel: Kernel, items: range, columns: int, *args: Any, expected: int = 0
) -> np.ndarray:
    """What `kernel(item, rows, first, *args)` appends, on the host, in the shape (columns, rows)."""

    def launch(part: range, rows: Rows) -> None:
        device.run(kernel, len(part), rows, part.start, *args)

    parts = appended_rows(device, launch, items, columns, expected or len(items))
    return np.hstack([np.stack(list(map(device.download, found))) for _, found in parts])
