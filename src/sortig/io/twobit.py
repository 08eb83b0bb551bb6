"""UCSC's 2bit format, read as the FASTA that it stands for."""

import os
import struct
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from sortig.io.compression import corrupt, truncated

BYTE_ORDERS = {b"\x43\x27\x41\x1a": "<", b"\x1a\x41\x27\x43": ">"}
"""The byte order that each signature stands for."""
OFFSET_CODES = {0: "I", 1: "Q"}
"""The `struct` code of an offset in each version of the format."""
PIECE_BASES = 1 << 20
FOUR_LETTERS = np.array(["".join(four) for four in product("TCAG", repeat=4)], "S4").view(np.uint32)
LOWERCASE = 32


class Blocks(NamedTuple):
    """The starts and the ends of stretches, each sorted."""

    starts: np.ndarray
    ends: np.ndarray

    def cover(self, first: int, end: int) -> np.ndarray | None:
        """Which of these bases lie in one; None if none does."""
        opened, closed = (edges.searchsorted([first, end - 1], "right") for edges in self)
        if opened[1] == closed[0]:
            return None
        steps = np.zeros(end - first, np.int32)
        steps[0] = opened[0] - closed[0]
        np.add.at(steps, self.starts[slice(*opened)] - first, 1)
        np.add.at(steps, self.ends[slice(*closed)] - first, -1)
        return steps.cumsum(dtype=np.int32) > 0


class _Reader:
    def __init__(self, descriptor: int, order: str, at: int) -> None:
        self._descriptor, self._order, self.at = descriptor, order, at
        self._size = os.fstat(descriptor).st_size

    def take(self, size: int) -> bytes:
        if self.at + size > self._size:
            raise truncated("2bit")
        self.at += size
        return os.pread(self._descriptor, size, self.at - size)

    def number(self, code: str = "I") -> int:
        return struct.unpack(self._order + code, self.take(struct.calcsize(self._order + code)))[0]

    def blocks(self, length: int) -> Blocks:
        words = np.frombuffer(self.take(8 * self.number()), f"{self._order}u4")
        starts, sizes = words.reshape(2, -1).astype(np.int64)
        if (starts + sizes > length).any():
            raise corrupt("2bit", "a block of N or of lowercase runs past its record's end")
        return Blocks(np.sort(starts), np.sort(starts + sizes))


class Record(NamedTuple):
    length: int
    letters: Callable[[int, int], Iterator[bytes]]
    """In pieces, from a first base to an end."""


def _open_record(record: _Reader) -> Record:
    length = record.number()
    unknown, masked, _ = record.blocks(length), record.blocks(length), record.number()
    origin = record.at

    def pieces(start: int, stop: int) -> Iterator[bytes]:
        for first in range(start, stop, PIECE_BASES):
            end, record.at = min(first + PIECE_BASES, stop), origin + first // 4
            packed = np.frombuffer(record.take((end + 3) // 4 - first // 4), np.uint8)
            letters = FOUR_LETTERS[packed].view(np.uint8)[first % 4 :][: end - first]
            if (inside := unknown.cover(first, end)) is not None:
                letters[inside] = ord("N")
            if (inside := masked.cover(first, end)) is not None:
                letters |= inside.view(np.uint8) * np.uint8(LOWERCASE)
            yield letters.tobytes()

    return Record(length, pieces)


def list_records(descriptor: int, order: str) -> Iterator[tuple[bytes, Callable[[], Record]]]:
    """Each one's name, and what opens it."""
    index = _Reader(descriptor, order, 4)
    version, count, _ = (index.number() for _ in range(3))
    if version not in OFFSET_CODES:
        raise corrupt("2bit", f"its version is {version}, and sortig reads 0 and 1")
    for _ in range(count):
        name = index.take(index.number("B"))
        if b"\n" in name or b"\r" in name:
            raise corrupt("2bit", "a name holds a line end")
        yield name, partial(_open_record, _Reader(descriptor, order, index.number(OFFSET_CODES[version])))


def fasta_pieces(descriptor: int, order: str) -> Iterator[bytes]:
    for name, open_record in list_records(descriptor, order):
        record = open_record()
        yield b">" + name + b"\n"
        yield from record.letters(0, record.length)
        yield b"\n"
