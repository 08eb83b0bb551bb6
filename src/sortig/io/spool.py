"""One stream of bytes, stored as extents of several part files.

Threads that write to one file queue on its lock, so each appends to a part of its own, and a table of
extents gives the order.
"""

import os
from collections import Counter
from io import FileIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sortig.errors import SortigError
from sortig.io.files import naming
from sortig.io.positional import read_at, write_at


class Extent(NamedTuple):
    part: int
    offset: int
    size: int


def _part_path(folder: Path, name: str, part: int) -> Path:
    return folder / f"{name}.{part}"


def _table_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.extents.npy"


class SpoolWriter:
    """One thread reserves extents in the stream's order; any thread may then write them."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name
        self._parts: dict[int, FileIO] = {}
        self._sizes: Counter[int] = Counter()
        self._extents: list[Extent] = []

    def reserve(self, part: int, size: int) -> Extent:
        if part not in self._parts:
            self._parts[part] = FileIO(_part_path(self._folder, self._name, part), "w")
        extent = Extent(part, self._sizes[part], size)
        self._sizes[part] += size
        if size:
            self._extents.append(extent)
        return extent

    def write(self, extent: Extent, data: NDArray[np.uint8]) -> None:
        with naming(_part_path(self._folder, self._name, extent.part)):
            write_at(self._parts[extent.part].fileno(), extent.offset, data.data)

    def close(self) -> None:
        for file in self._parts.values():
            file.close()
        np.save(_table_path(self._folder, self._name), np.array(self._extents, np.int64).reshape(-1, 3))


class Spool:
    """Reads any range of the stream, from any thread. It keeps no file open: a dataset may have thousands."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name
        try:
            self._extents = np.load(_table_path(folder, name))
        except (FileNotFoundError, ValueError, EOFError) as error:
            raise SortigError(f"{folder}: is damaged: {error}") from None
        self._ends = np.cumsum(self._extents[:, 2])
        self.size = int(self._ends[-1]) if len(self._ends) else 0

    def read_into(self, offset: int, out: NDArray[np.uint8]) -> None:
        """Fill `out` with the bytes from `offset` on."""
        if not 0 <= offset <= self.size - len(out):
            raise ValueError(f"{len(out)} bytes at {offset} lie outside a stream of {self.size}")
        index = int(np.searchsorted(self._ends, offset, side="right"))
        while len(out):
            part, start, size = self._extents[index].tolist()
            left = int(self._ends[index]) - offset
            self._read_part(part, start + size - left, out[:left])
            offset, out, index = offset + left, out[left:], index + 1

    def _read_part(self, part: int, offset: int, out: NDArray[np.uint8]) -> None:
        path = _part_path(self._folder, self._name, part)
        try:
            descriptor = os.open(path, os.O_RDONLY)
        except FileNotFoundError:
            raise SortigError(f"{self._folder}: is damaged: {path.name} is missing") from None
        try:
            if read_at(descriptor, offset, out.data) < len(out):
                raise SortigError(f"{self._folder}: is damaged: {path.name} is cut short")
        finally:
            os.close(descriptor)
