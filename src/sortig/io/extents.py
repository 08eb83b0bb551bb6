"""Parts of files, read and written at their offsets, so that threads can share a file."""

import errno
import os
from bisect import bisect_right
from collections.abc import Callable, Iterable
from io import FileIO
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from sortig.io.files import naming


def read_at(descriptor: int, offset: int, out: memoryview) -> int:
    """Fill `out` from a file, or as much as the file has; one system call may return less."""
    done = 0
    while done < len(out) and (size := os.preadv(descriptor, [out[done:]], offset + done)):
        done += size
    return done


def write_at(descriptor: int, offset: int, data: memoryview) -> int:
    done = 0
    while done < len(data):
        done += os.pwrite(descriptor, data[done:], offset + done)
    return done


class Extent(NamedTuple):
    path: str
    offset: int
    size: int


class Extents:
    """Parts of files, end to end, as one stream of bytes. It keeps no file open: there may be thousands."""

    def __init__(self, extents: Iterable[Extent]) -> None:
        self._extents = list(extents)
        self._starts = [0, *accumulate(extent.size for extent in self._extents)]
        self.size = self._starts[-1]

    def read(self, at: int, out: np.ndarray, origin: int = 0) -> None:
        """Fill `out` from byte `origin + at` on, with zeros past the end."""
        out[self._move(origin + at, out, read_at, os.O_RDONLY) :] = 0

    def write(self, at: int, data: np.ndarray) -> None:
        self._move(at, data, write_at, os.O_WRONLY | os.O_CREAT)

    def _move(
        self, at: int, data: np.ndarray, move: Callable[[int, int, memoryview], int], flags: int
    ) -> int:
        done = 0
        while done < len(data) and at < self.size:
            index = bisect_right(self._starts, at) - 1
            extent, part = self._extents[index], data[done:][: self._starts[index + 1] - at].data
            with naming(extent.path), FileIO(os.open(extent.path, flags, 0o600)) as file:
                if move(file.fileno(), extent.offset + at - self._starts[index], part) < len(part):
                    raise OSError(errno.EIO, "was cut short or deleted during the run")
            at, done = at + len(part), done + len(part)
        return done
