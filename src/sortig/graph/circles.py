"""Opens circular unitigs at a chosen k-mer.

k = 3     opened at ACG    ACGTTAC        the last k - 1 bases repeat the first
          opened at GTT      GTTAC + GT
"""

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.device.offsets import owner_of
from sortig.compute.kernel.language import I64, kernel
from sortig.sequence.cursors import hash_of, reverse_cursor
from sortig.sequence.views import Sequences, chunk_offsets, paste, views

CHUNK = 256


@kernel
def find_opening(item: int, circles: Sequences, chunks: I64, k: int, hashes: I64, openings: I64) -> None:
    """For each chunk of a circle: note the offset of the link into the k-mer that has the circle's hash."""
    circle = owner_of(chunks, item)
    first = (item - chunks[circle]) * CHUNK
    for offset in range(first, min(first + CHUNK, circles.length[circle] - k + 1)):
        cursor = circles.start[circle] + offset
        if hash_of(circles.text, cursor, k) == hashes[circle]:
            openings[circle] = offset
        elif hash_of(circles.text, reverse_cursor(cursor, k), k) == hashes[circle]:
            openings[circle] = offset + 1


@kernel
def view_halves(circle: int, circles: Sequences, k: int, openings: I64, halves: Sequences) -> None:
    """For each circle: its bases from the opening on, and then those that lead back to it."""
    start, opening = circles.start[circle], openings[circle]
    halves.start[2 * circle], halves.length[2 * circle] = start + opening, circles.length[circle] - opening
    halves.start[2 * circle + 1], halves.length[2 * circle + 1] = start + k - 1, opening


def opened_at(device: Device, circles: Sequences, hashes: I64, k: int) -> Sequences:
    """Each circle, starting on either strand with the k-mer that has its hash."""
    chunks, total = chunk_offsets(device, circles.length, CHUNK, skipped=k - 1)
    openings = device.zeros(len(hashes), np.int64)
    device.run(find_opening, total, circles, chunks, k, hashes, openings)
    return turned(device, circles, openings, k)


def turned(device: Device, circles: Sequences, openings: I64, k: int) -> Sequences:
    """Each in a text of its own, starting at its opening. With an opening of 0 it need be no circle."""
    halves = views(device, circles.text, 2 * (count := len(openings)))
    device.run(view_halves, count, circles, k, openings, halves)
    text = paste(device, halves, *device.offsets(halves.length))
    return Sequences(text, device.offsets(circles.length)[0][:count], circles.length)
