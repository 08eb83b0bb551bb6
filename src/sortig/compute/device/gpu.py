"""A GPU as a device, through CuPy. In the scan and the sort threads cooperate, so those are CUDA files."""

import mmap
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import cupy
import numpy as np
from numpy.typing import DTypeLike

from sortig.compute.device.base import TRANSFER_BYTES, Array, Device, Transfer
from sortig.compute.device.gpu_memory import GpuMemory
from sortig.compute.kernel.arguments import flatten
from sortig.compute.kernel.language import BLOCK_THREADS, Kernel
from sortig.compute.kernel.nvrtc import file_cubin, kernel_cubin
from sortig.compute.limits import host_memory
from sortig.compute.telemetry import Recorder

BACKLOGS_AT_ONCE = 2
"""One copies while the other grows or unmaps its file."""
WARPS_PER_MULTIPROCESSOR = 24
SCAN_THREADS = 256
MAX_STRETCHES = 2048
SORT_THREADS, KEYS_PER_THREAD = 256, 16  # as in radix_sort.cu
DIGITS = 256
COUNTING_BLOCKS = 1024


class Pinned(np.ndarray):
    """Host memory that the GPU reads by itself, with no copy through a staging buffer."""


class GpuDevice(Device):
    lockstep = 32
    most_workers = 8
    """They move pieces to and from the host. More threads would lose their gain in waiting for the GIL."""

    def __init__(self, ordinal: int, budget: int, threads: int, recorder: Recorder | None = None) -> None:
        super().__init__(budget, threads, recorder)
        self._card = cupy.cuda.Device(ordinal)
        self._card.use()
        self._ordinal, self._architecture = ordinal, self._card.compute_capability
        self.lane_groups = WARPS_PER_MULTIPROCESSOR * self._card.attributes["MultiProcessorCount"]
        self._per_thread, self._copier = threading.local(), ThreadPoolExecutor(BACKLOGS_AT_ONCE)
        self.memory = GpuMemory(budget)

    def __exit__(self, *_: object) -> None:
        self._copier.shutdown()
        super().__exit__()
        self.memory.release()

    def available(self) -> int:
        return self.budget - self.memory.used()

    def empty(self, size: int, dtype: DTypeLike) -> Array:
        size = int(size)
        return cupy.ndarray(size, dtype, self.memory.allocate(size * np.dtype(dtype).itemsize))

    def _address(self, array: Array) -> int:
        if not isinstance(array, cupy.ndarray) or array.ndim != 1 or not array.flags.c_contiguous:
            raise TypeError(f"the GPU takes flat, contiguous CuPy arrays, not {type(array)} {array.shape}")
        return array.data.ptr

    def run(self, kernel: Kernel, items: int, *args: Any) -> None:
        if items <= 0:
            return
        words, dtypes = flatten(kernel, args, self._address)
        if (variant := (self._ordinal, dtypes)) not in kernel.compiled:
            name, cubin = kernel_cubin(kernel, dtypes, self._architecture)
            kernel.compiled[variant] = _load(cubin).get_function(name)
        blocks = -(-int(items) // BLOCK_THREADS)
        kernel.compiled[variant]((blocks,), (BLOCK_THREADS,), (int(items), *words))

    def launch(self, file: str, name: str, shape: tuple[int, int], *args: Any) -> None:
        """Launch a function of a CUDA file as (blocks, threads), with ints, arrays and None for null."""
        words = tuple(self._address(arg) if isinstance(arg, cupy.ndarray) else int(arg or 0) for arg in args)
        _file_function(file, name, self._ordinal, self._architecture)(shape[:1], shape[1:], words)

    def upload(self, values: np.ndarray) -> Array:
        is_staged = values.nbytes > TRANSFER_BYTES and not isinstance(values, Pinned)
        values = np.ascontiguousarray(values).reshape(-1)
        array = self.empty(len(values), values.dtype)
        if is_staged:
            octets = values.view(np.uint8)
            self.fill(array, lambda at, piece: np.copyto(piece, octets[at : at + len(piece)]))
        elif values.nbytes:
            array.data.copy_from_host(values.ctypes.data, values.nbytes)
        return array

    def download(self, array: Array) -> np.ndarray:
        self.download_into(array, values := np.empty(len(array), array.dtype))
        return values

    def download_into(self, array: Array, out: np.ndarray) -> None:
        if out.nbytes > TRANSFER_BYTES:
            super().download_into(array, out)
        elif out.nbytes:
            self._address(array)
            # A copy that waits for a kernel holds up the other threads' copies, and this wait does not.
            self.memory.synchronize()
            array.data.copy_to_host(out.ctypes.data, out.nbytes)

    def copy_of_peer(self, array: Array) -> Array:
        # CUDA copies directly where the cards allow it, and through the host elsewhere.
        copy = self.empty(len(array), array.dtype)
        cupy.cuda.runtime.memcpyPeer(
            copy.data.ptr, self._ordinal, array.data.ptr, array.device.id, array.nbytes
        )
        return copy

    def start_copies(self, work: Callable[[], None]) -> Callable[[], None]:
        def on_own_stream() -> None:
            with self._card, cupy.cuda.Stream(non_blocking=True):
                work()

        self.memory.synchronize()
        return self._copier.submit(on_own_stream).result

    def pin(self, values: np.ndarray) -> np.ndarray:
        # The system cannot take pinned memory back, so all jobs together leave it half.
        host = host_memory(self.granted_memory)
        if not values.nbytes or host.available - values.nbytes < host.total // 2:
            return values
        # The driver's own allocator would clear small pages on one thread, which takes several times as long.
        pages = mmap.mmap(-1, values.nbytes, mmap.MAP_PRIVATE)
        with suppress(OSError):  # The kernel may have no huge pages.
            pages.madvise(mmap.MADV_HUGEPAGE)
        pinned, octets = np.frombuffer(pages, np.uint8), values.view(np.uint8)
        self._in_pieces(len(octets), lambda start, stop: np.copyto(pinned[start:stop], octets[start:stop]))
        try:
            cupy.cuda.runtime.hostRegister(pinned.ctypes.data, len(pinned), 0)
        except cupy.cuda.runtime.CUDARuntimeError:
            return values
        weakref.finalize(pinned, cupy.cuda.runtime.hostUnregister, pinned.ctypes.data)
        return pinned.view(values.dtype, Pinned)

    def _staging(self) -> tuple[np.ndarray, Any]:
        """This thread's pinned buffer and stream. While one thread's copy runs, the others read or write."""
        if not hasattr(self._per_thread, "own"):
            self._card.use()
            pinned = cupy.cuda.alloc_pinned_memory(TRANSFER_BYTES)
            stream = cupy.cuda.Stream(non_blocking=True)
            self._per_thread.own = np.frombuffer(pinned, np.uint8, TRANSFER_BYTES), stream
        return self._per_thread.own

    def fill(self, array: Array, read: Transfer) -> None:
        def move(start: int, stop: int) -> None:
            pinned, stream = self._staging()
            read(start, pinned[: stop - start])
            (array.data + start).copy_from_host_async(pinned.ctypes.data, stop - start, stream)
            stream.synchronize()

        self._transfer(array, move)

    def drain(self, array: Array, write: Transfer) -> None:
        def move(start: int, stop: int) -> None:
            pinned, stream = self._staging()
            (array.data + start).copy_to_host_async(pinned.ctypes.data, stop - start, stream)
            stream.synchronize()
            write(start, pinned[: stop - start])

        self._transfer(array, move)

    def _transfer(self, array: Array, move: Callable[[int, int], None]) -> None:
        self._address(array)
        self._card.use()
        # The threads' streams do not wait for the kernels that still use this memory.
        self.memory.synchronize()
        self._in_pieces(array.nbytes, move)

    def _scan(self, counts: Array, sums: Array) -> None:
        size = len(counts)
        stretch = SCAN_THREADS * max(4, -(-size // (SCAN_THREADS * MAX_STRETCHES)))
        stretches = max(1, -(-size // stretch))
        totals = self.empty(stretches, np.int64)
        shape = (stretches, SCAN_THREADS)
        if stretches > 1:
            self.launch("scan.cu", f"sum_{counts.dtype.name}", shape, counts, size, stretch, totals)
        self.launch("scan.cu", f"scan_{counts.dtype.name}", shape, counts, size, stretch, totals, sums)

    def _sort(self, keys: Array, values: Array | None, low_bit: int, high_bit: int) -> tuple[Array, Array]:
        size, shifts = len(keys), range(low_bit, high_bit, 8)
        tiles = -(-size // (SORT_THREADS * KEYS_PER_THREAD))
        spare_keys = self.empty(size, np.uint64)
        spare_values = None if values is None else self.empty(size, values.dtype)
        totals = self.zeros(len(shifts) * DIGITS, np.uint32)
        status = self.empty(tiles * DIGITS + 1, np.uint32)

        shape = (min(tiles, COUNTING_BLOCKS), 512)
        self.launch("radix_sort.cu", "count_digits", shape, keys, size, low_bit, len(shifts), totals)
        name = f"sort_pass_{0 if values is None else values.dtype.itemsize}"
        for done, shift in enumerate(shifts):
            status.data.memset_async(0, status.nbytes)
            arrays = (keys, spare_keys, values, spare_values)
            shape = (tiles, SORT_THREADS)
            self.launch("radix_sort.cu", name, shape, *arrays, size, shift, totals[done * DIGITS :], status)
            keys, spare_keys, values, spare_values = spare_keys, keys, spare_values, values
        return keys, values


@contextmanager
def borrow_gpu(array: Any) -> Iterator[GpuDevice]:
    """The GPU that holds a caller's CuPy array, with no lease, once the caller's stream has finished."""
    with array.device:
        cupy.cuda.get_current_stream().synchronize()
        with cupy.cuda.Stream.null, (device := GpuDevice(array.device.id, 2**62, 1)):
            yield device
            device.memory.synchronize()


def _load(cubin: bytes) -> Any:
    module = cupy.cuda.Module()
    module.load(cubin)
    return module


@cache
def _file_function(file: str, name: str, ordinal: int, architecture: str) -> Any:
    return _load(file_cubin(Path(__file__).with_name(file), architecture)).get_function(name)
