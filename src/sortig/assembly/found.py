"""Results of unknown number, which a kernel appends."""

from typing import Any, NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I64, U64, atomic_add, helper
from sortig.sequence.views import Sequences, views


class Found(NamedTuple):
    """Views that items append in any order, each with an int64 tag."""

    pieces: Sequences
    tags: I64
    count: I64


@helper
def append(found: Found, cursor: int, length: int, tag: int) -> None:
    slot = atomic_add(found.count, 0, 1)
    if slot < len(found.tags):
        found.pieces.start[slot] = cursor
        found.pieces.length[slot] = length
        found.tags[slot] = tag


def collect(
    device: Device, search: Any, items: int, text: U64, *args: Any, expected: int = 0
) -> tuple[Sequences, I64]:
    """What the kernel `search(item, found, *args)` appends. It runs again if there was too little room."""
    room = expected or 2 * items
    while True:
        found = Found(views(device, text, room), device.empty(room, np.int64), device.zeros(1, np.int64))
        device.run(search, items, found, *args)
        count = device.item(found.count, 0)
        if count <= room:
            pieces = Sequences(text, found.pieces.start[:count], found.pieces.length[:count])
            return pieces, found.tags[:count]
        room = count
        del found
