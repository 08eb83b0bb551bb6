"""NumPy files that grow block by block, and whose length is known only at the end.

`pwrite` holds the file's lock, so one file takes some 5 GB/s however many threads write. A mapping needs no
such lock, but in small pages its faults cost more than the lock does. So large arrays are written through a
mapping where the file system has huge pages.
"""

import io
import mmap
import os
import resource
import tempfile
import threading
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from sortig.compute.device.base import Array, Device
from sortig.io.checksums import WrittenPieces
from sortig.io.extents import write_at
from sortig.io.files import naming

# NumPy pads a header so that the first axis can grow without moving the data.
HEADER_BYTES = 128
COPY_BYTES = 1 << 30
# With fewer of either, plain writes are as quick.
MAPPED_THREADS, LEAST_MAPPED_BYTES = 3, 16 << 20
MOST_MAPPED_BYTES = 512 << 20
"""The most that is mapped at a time, since mapped pages count as the job's memory."""
HUGE_PAGE = 2 << 20
MOST_FAULTS = 32
"""Filling a huge page takes one or two faults, and the same bytes in small pages take 512."""


class ArrayWriter(AbstractContextManager["ArrayWriter"]):
    """Appends to a .npy file, new or not. `columns` makes it two-dimensional. Other files get no header."""

    def __init__(self, path: Path, dtype: DTypeLike, columns: int | None = None) -> None:
        self._path, self.dtype, self._columns = path, np.dtype(dtype), columns
        self._header_bytes = HEADER_BYTES if path.suffix == ".npy" else 0
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        self._end = max(os.fstat(self._descriptor).st_size, self._header_bytes)
        self._pieces, self._wrote_all = WrittenPieces(), not self.rows
        # Writes to one file take turns in the kernel, where each thread that waits burns a core.
        self._turn = threading.Semaphore(2)

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None:
                self._write_header()
        finally:
            os.close(self._descriptor)
        if failure is None and self._wrote_all:
            self._pieces.finish(self._path)

    @property
    def rows(self) -> int:
        return (self._end - self._header_bytes) // self.dtype.itemsize // (self._columns or 1)

    def append(self, device: Device, array: Array) -> None:
        is_large = device.threads >= MAPPED_THREADS and array.nbytes >= LEAST_MAPPED_BYTES
        if is_large and maps_huge_pages(self._path.parent):
            items = MOST_MAPPED_BYTES // self.dtype.itemsize
            for first in range(0, len(array), items):
                self._append_mapped(device, array[first : first + items])
        else:
            start = self._claim(array)
            device.drain(array, lambda at, piece: self._write(start + at, piece.data))

    def skip(self, array: Array) -> None:
        """Leave a hole for an array of zeros."""
        self._claim(array)

    def append_host(self, values: np.ndarray) -> None:
        self._write(self._claim(values), values.reshape(-1).view(np.uint8).data)

    def append_file(self, path: Path) -> None:
        """Append another writer's finished file."""
        self._wrote_all = False
        os.lseek(self._descriptor, self._end, os.SEEK_SET)
        with path.open("rb") as source, naming(self._path):
            at = HEADER_BYTES
            while sent := os.sendfile(self._descriptor, source.fileno(), at, COPY_BYTES):
                at += sent
        self._end += at - HEADER_BYTES

    def _claim(self, array: Array) -> int:
        if array.dtype != self.dtype:
            raise TypeError(f"{self._path} holds {self.dtype}, not {array.dtype}")
        start, self._end = self._end, self._end + array.nbytes
        return start

    def _append_mapped(self, device: Device, array: Array) -> None:
        with naming(self._path):
            out = map_for_writing(self._descriptor, start := self._claim(array), array.nbytes)

        def put(at: int, piece: np.ndarray) -> None:
            np.copyto(out[at : at + len(piece)], piece)
            self._pieces.add(start + at, piece.data)

        device.drain(array, put)

    def _write(self, offset: int, data: memoryview) -> None:
        with naming(self._path), self._turn:
            write_at(self._descriptor, offset, data)
        self._pieces.add(offset, data)

    def _write_header(self) -> None:
        shape = (self.rows,) if self._columns is None else (self.rows, self._columns)
        facts = {"descr": self.dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(header := io.BytesIO(), facts)
        assert header.tell() == HEADER_BYTES
        self._write(0, header.getbuffer()[: self._header_bytes])
        with naming(self._path):
            os.ftruncate(self._descriptor, self._end)


def map_for_writing(descriptor: int, offset: int, size: int) -> np.ndarray:
    """These bytes of a file, mapped while the array lives. The file may grow to the end of a huge page."""
    skipped = offset % HUGE_PAGE
    whole = -(-(skipped + size) // HUGE_PAGE) * HUGE_PAGE
    # Without this, a full disk would kill the process with SIGBUS.
    os.posix_fallocate(descriptor, offset - skipped, whole)
    pages = mmap.mmap(descriptor, whole, offset=offset - skipped)
    pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, np.uint8, size, skipped)


@cache
def maps_huge_pages(folder: Path) -> bool:
    """Whether the folder's file system does, as XFS and ext4 do in recent kernels."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            before = _faults()
            map_for_writing(file.fileno(), 0, HUGE_PAGE).fill(1)
            return 0 < _faults() - before <= MOST_FAULTS
    except OSError:
        return False


def _faults() -> int:
    usage = resource.getrusage(resource.RUSAGE_THREAD)
    return usage.ru_minflt + usage.ru_majflt
