"""The CRC-32 of a whole file: taken as it is written, or by reading it."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from isal.isal_zlib import crc32, crc32_combine

SPAN_BYTES, PIECE_BYTES = 16 << 20, 1 << 20
ALL_BITS = 0xFFFFFFFF

_written: dict[tuple[int, ...], int] = {}
"""The CRCs of the large files that this process has written, by their identity."""


def _identity(path: Path) -> tuple[int, ...]:
    """A rename keeps it, and a write or a copy does not."""
    found = path.stat()
    return found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns


class WrittenPieces:
    """Those of a new file, from any thread and in any order. What lies between them is zeros."""

    def __init__(self) -> None:
        self._pieces: list[tuple[int, int, int]] = []

    def add(self, offset: int, data: memoryview) -> None:
        self._pieces.append((offset, len(data), crc32(data)))

    def finish(self, path: Path) -> None:
        """Spare `written_crc` the reading of the file."""
        if (size := path.stat().st_size) > SPAN_BYTES:
            total = end = 0
            for offset, length, crc in [*sorted(self._pieces), (size, 0, 0)]:
                with_zeros = crc32_combine(total ^ ALL_BITS, 0, offset - end) ^ ALL_BITS
                total, end = crc32_combine(with_zeros, crc, length), offset + length
            _written[_identity(path)] = total


def written_crc(path: Path, threads: int) -> int:
    """Of a file that a job has just made."""
    known = _written.pop(_identity(path), None)
    return file_crc(str(path), threads) if known is None else known


def file_crc(location: str, threads: int) -> int:
    with open(location, "rb") as file, ThreadPoolExecutor(threads) as pool:
        size, total = os.fstat(file.fileno()).st_size, 0

        def of_span(start: int) -> tuple[int, int]:
            crc, end = 0, min(start + SPAN_BYTES, size)
            for at in range(start, end, PIECE_BYTES):
                crc = crc32(os.pread(file.fileno(), min(PIECE_BYTES, end - at), at), crc)
            return crc, end - start

        for span in (pool.map if size > SPAN_BYTES else map)(of_span, range(0, size, SPAN_BYTES)):
            total = crc32_combine(total, *span)
        return total
