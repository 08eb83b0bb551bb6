"""A file's text, whatever its compression, handed out in order as pieces that any thread can fetch."""

import os
import stat
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Executor
from functools import partial
from io import BufferedReader
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from sortig.io.bam_input import BamProgress, fastq_pieces
from sortig.io.compression import PIECE_BYTES, compression_of, decompress, first_text
from sortig.io.extents import read_at
from sortig.io.twobit import BYTE_ORDERS, fasta_pieces

# Below either, ISA-L on one thread is as quick.
PARALLEL_GZIP_THREADS = 3
PARALLEL_GZIP_BYTES = 2**23

Fetch = Callable[[], int]


class Text(Protocol):
    lacks_end_block: bool = False
    """Once all is claimed: whether it is BGZF without the empty block that shows it to be whole."""

    lone_reads: int | None = None
    """Once all is claimed, of a BAM file: the reads that do not lie beside their mate."""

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


class BamText(SerialText):
    def __init__(self, inflated: Text, buffer_bytes: int) -> None:
        super().__init__(self._convert(inflated, np.empty(buffer_bytes, np.uint8)))

    def _convert(self, inflated: Text, buffer: NDArray[np.uint8]) -> Generator[bytes, None, bool]:
        pieces = (buffer[: fetch()] for fetch in iter(partial(inflated.claim, buffer), None))
        yield from fastq_pieces(pieces, progress := BamProgress())
        self.lone_reads = progress.lone_reads
        return inflated.lacks_end_block


def open_text(file: BufferedReader, pool: Executor, threads: int, buffer_bytes: int) -> Text:
    is_bam, text = first_text(file.peek(), 4) == b"BAM\1", _inflated(file, pool, threads, buffer_bytes)
    return BamText(text, buffer_bytes) if is_bam else text


def _inflated(file: BufferedReader, pool: Executor, threads: int, buffer_bytes: int) -> Text:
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
