"""Stretches of a text that a kernel finds, each with an int64 tag."""

from typing import Any

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.device.rows import Rows, new_row, set_cell, try_rows
from sortig.compute.kernel.language import I64, U64, Kernel, helper
from sortig.sequence.views import Sequences


@helper
def append(found: Rows, cursor: int, length: int, tag: int) -> None:
    row = new_row(found)
    set_cell(found, row, 0, cursor)
    set_cell(found, row, 1, length)
    set_cell(found, row, 2, tag)


def collect(
    device: Device, search: Kernel, items: int, text: U64, *args: Any, expected: int = 0
) -> tuple[Sequences, I64]:
    """What `search(item, found, *args)` appends. It runs again if there was too little room."""
    count, columns = expected or 2 * items, list[I64]()
    while not columns:
        count, columns = try_rows(device, lambda found: device.run(search, items, found, *args), 3, count)
    device.copy(columns[1], lengths := device.empty(count, np.int32))
    return Sequences(text, columns[0], lengths), columns[2]
