"""A file's text, whatever its compression, handed out in order as pieces that any thread can fetch."""

import os
import stat
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from functools import partial
from io import BufferedReader
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from sortig.io.compression import PIECE_BYTES, compression_of, decompress
from sortig.io.extents import read_at
from sortig.io.twobit import BYTE_ORDERS, fasta_pieces

# Below either, ISA-L on one thread is as quick.
PARALLEL_GZIP_THREADS = 3
PARALLEL_GZIP_BYTES = 2**23

Fetch = Callable[[], int]


class Text(Protocol):
    lacks_end_block: bool = False
    """Once all is claimed: whether it is BGZF without the empty block that shows it to be whole."""

    def claim(self, buffer: NDArray[np.uint8]) -> Fetch | None:
        """Set the next piece aside; None at the end. The result puts it into `buffer` and gives its size."""


class PlainFile(Text):
    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._size, self._offset = descriptor, os.fstat(descriptor).st_size, 0

    def claim(self, buffer: NDArray[np.uint8]) -> Fetch | None:
        if self._offset >= self._size:
            return None
        self._offset += len(buffer)
        return partial(read_at, self._descriptor, self._offset - len(buffer), buffer.data)


class SerialText(Text):
    """A text that can only be read in order, so the claiming thread reads it."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        """No piece is empty. What a generator of them returns is `lacks_end_block`."""
        self._pieces, self._left = pieces, memoryview(b"")

    def claim(self, buffer: NDArray[np.uint8]) -> Fetch | None:
        out, done = buffer.data, 0
        while done < len(out):
            try:
                self._left = self._left or memoryview(next(self._pieces))
            except StopIteration as end:
                self.lacks_end_block |= bool(end.value)
                break
            size = min(len(self._left), len(out) - done)
            out[done : done + size], self._left = self._left[:size], self._left[size:]
            done += size
        return (lambda: done) if done else None


def open_text(file: BufferedReader, pool: Executor, threads: int, buffer_bytes: int) -> Text:
    compression, status = compression_of(file.peek()), os.fstat(file.fileno())
    if compression == "gzip" and threads >= PARALLEL_GZIP_THREADS and status.st_size >= PARALLEL_GZIP_BYTES:
        from sortig.io.parallel_gzip import ParallelGzip

        return ParallelGzip(file.fileno(), pool, threads, buffer_bytes)
    if compression:
        return SerialText(decompress(file, compression))
    if stat.S_ISREG(status.st_mode):
        order = BYTE_ORDERS.get(file.peek()[:4])
        return SerialText(fasta_pieces(file.fileno(), order)) if order else PlainFile(file.fileno())
    return SerialText(iter(partial(file.read, PIECE_BYTES), b""))
