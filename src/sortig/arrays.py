"""NumPy files that grow block by block, and whose length is known only at the end."""

import io
import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import DTypeLike

from sortig.huge_pages import maps_huge_pages, write_mapped
from sortig.positional_io import write_at

if TYPE_CHECKING:
    from sortig.device.base import Array, Device

# NumPy pads a header so that the first axis can grow without moving the data.
HEADER_BYTES = 128
COPY_BYTES = 1 << 30
# With fewer of either, plain writes are as quick.
MAPPED_THREADS, MAPPED_BYTES = 3, 32 << 20


class ArrayWriter:
    """Appends to a .npy file, new or not. `columns` makes it two-dimensional."""

    def __init__(self, path: Path, dtype: DTypeLike, columns: int | None = None) -> None:
        self._path, self.dtype, self._columns = path, np.dtype(dtype), columns
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        self._end = max(os.fstat(self._descriptor).st_size, HEADER_BYTES)
        # Writes to one file take turns in the kernel, where each thread that waits burns a core.
        self._turn = threading.Semaphore(2)
        self.all_zero = True
        """Whether all that `append_sparse` was given is zero."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None:
                self._write_header()
        finally:
            os.close(self._descriptor)

    @property
    def rows(self) -> int:
        return (self._end - HEADER_BYTES) // self.dtype.itemsize // (self._columns or 1)

    def append(self, device: "Device", array: "Array") -> None:
        start, mapped = self._claim(array), self._is_worth_mapping(device, array)
        device.drain(array, lambda at, piece: self._write(start + at, piece, mapped=mapped))

    def append_sparse(self, device: "Device", array: "Array") -> None:
        """Leave holes where the array is zero."""
        start, mapped = self._claim(array), self._is_worth_mapping(device, array)

        def write(at: int, piece: np.ndarray) -> None:
            if piece.max():
                self.all_zero = False
                self._write(start + at, piece, mapped=mapped)

        device.drain(array, write)

    def append_host(self, values: np.ndarray) -> None:
        self._write(self._claim(values), values.reshape(-1).view(np.uint8))

    def append_file(self, path: Path) -> None:
        """Append another writer's finished file."""
        os.lseek(self._descriptor, self._end, os.SEEK_SET)
        with path.open("rb") as source:
            at = HEADER_BYTES
            while sent := os.sendfile(self._descriptor, source.fileno(), at, COPY_BYTES):
                at += sent
        self._end += at - HEADER_BYTES

    def _claim(self, array: "Array") -> int:
        if array.dtype != self.dtype:
            raise TypeError(f"{self._path} holds {self.dtype}, not {array.dtype}")
        start, self._end = self._end, self._end + array.nbytes
        return start

    def _is_worth_mapping(self, device: "Device", array: "Array") -> bool:
        is_large = device.threads >= MAPPED_THREADS and array.nbytes >= MAPPED_BYTES
        return is_large and maps_huge_pages(self._path.parent)

    def _write(self, offset: int, data: np.ndarray, *, mapped: bool = False) -> None:
        try:
            if mapped:
                write_mapped(self._descriptor, offset, data)
            else:
                with self._turn:
                    write_at(self._descriptor, offset, data.data)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._path)) from None

    def _write_header(self) -> None:
        shape = (self.rows,) if self._columns is None else (self.rows, self._columns)
        facts = {"descr": self.dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(header := io.BytesIO(), facts)
        assert header.tell() == HEADER_BYTES
        self._write(0, np.frombuffer(header.getvalue(), np.uint8))
        os.ftruncate(self._descriptor, self._end)
