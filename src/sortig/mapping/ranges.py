"""A target's text in ranges that the device has room for, each a run of chunks of its contigs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.device.offsets import owner_of
from sortig.compute.kernel.language import I32, I64, atomic_add, helper, kernel
from sortig.sequence.views import Sequences, chunk_offsets

CHUNK = 256


class Chunks(NamedTuple):
    offsets: I64
    """How many there are before each contig."""
    first: int
    """That of item 0."""
    items: int


class Cover(NamedTuple):
    """For a range of positions, indexed from its first."""

    first: int
    end: int
    steps: I32
    """The change in depth at each base."""


@helper
def chunk_start(chunks: Chunks, item: int) -> tuple[int, int]:
    """The contig, and the offset there."""
    contig = owner_of(chunks.offsets, chunks.first + item)
    return contig, (chunks.first + item - chunks.offsets[contig]) * CHUNK


@helper
def add_cover(cover: Cover, first: int, end: int) -> None:
    first, end = max(first, cover.first), min(end, cover.end)
    if first < end:
        atomic_add(cover.steps, first - cover.first, 1)
        atomic_add(cover.steps, end - cover.first, -1)


@kernel
def find_bounds(_: int, contigs: Sequences, chunks: Chunks, bounds: I64) -> None:
    """Once: the positions at which the chunks start and end."""
    contig, offset = chunk_start(chunks, 0)
    bounds[0] = contigs.start[contig] + offset
    contig, offset = chunk_start(chunks, chunks.items - 1)
    bounds[1] = contigs.start[contig] + min(offset + CHUNK, contigs.length[contig])


def ranges_of(device: Device, contigs: Sequences, bytes_per_base: int) -> Iterator[tuple[Chunks, int, int]]:
    """Each with its first position and its end. The contigs lie forward in their text, in order."""
    offsets, total = chunk_offsets(device, contigs.length, CHUNK)
    bounds = device.empty(2, np.int64)
    for part in device.slices(total, bytes_per_base * CHUNK):
        chunks = Chunks(offsets, part.start, part.stop - part.start)
        device.run(find_bounds, 1, contigs, chunks, bounds)
        first, end = device.download(bounds).tolist()
        yield chunks, first, end
        device.recorder.advance(part.stop, total)


def no_cover(device: Device, first: int, end: int) -> Cover:
    return Cover(first, end, device.zeros(end - first + 1, np.int32))
