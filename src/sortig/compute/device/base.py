"""The operations of a device. Algorithms use only these, so they run on the CPU and the GPU alike."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from sortig.compute.device.offsets import count_below
from sortig.compute.kernel.language import I64, U8, AnyInt, Kernel, atomic_max, kernel
from sortig.compute.telemetry import Recorder

Array: TypeAlias = Any
"""A flat array in a device's memory. Use only `len`, `dtype`, `nbytes`, `view` and slices."""

Transfer: TypeAlias = Callable[[int, np.ndarray], object]
"""Takes an offset in bytes and the uint8 there. It is called from several threads, in any order."""

MAX_SORT_ITEMS = 2**30 - 1
TRANSFER_BYTES = 4 << 20
FLAG_GROUP = 32


class Device(ABC):
    lockstep = 1
    """How many consecutive items run as one. Scratch memory is quickest with their words side by side."""
    most_workers = sys.maxsize

    def __init__(self, budget: int, threads: int, recorder: Recorder | None = None) -> None:
        self.budget, self.threads, self.recorder = budget, threads, recorder or Recorder()
        self._worker_count = min(threads, self.most_workers)
        self.workers = ThreadPoolExecutor(self._worker_count)
        self.lane_groups = threads
        """How many groups of `lockstep` items run at once."""
        self.scratch: Path | None = None
        """Where to keep what does not fit the device; None is the system's temporary folder."""
        self.granted_memory: int | None = None
        """Bytes of host memory, if a scheduler has said."""
        self.halvings = 0
        """How often the job has run out of memory."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.workers.shutdown(cancel_futures=True)

    @abstractmethod
    def available(self) -> int:
        """The bytes of the budget that no array holds."""

    def room(self) -> int:
        """The bytes that a stage may plan with. The rest is the margin for its estimates."""
        return max(self.available() * 3 // 4, self.budget // 16) >> self.halvings

    def slices(self, items: int, bytes_per_item: int) -> Iterator[slice]:
        """Even parts of so many items, each of which the device has room for."""
        parts = -(-items // min(max(self.room() // bytes_per_item, 1), MAX_SORT_ITEMS))
        return (slice(items * part // parts, items * (part + 1) // parts) for part in range(parts))

    def slices_by(self, offsets: Array, bytes_per_unit: int) -> Iterator[tuple[slice, int]]:
        """Parts of uneven items that fit, each with its number of units. `offsets` sums the units."""
        targets = [part.start for part in self.slices(self.item(offsets, -1), bytes_per_unit)]
        edges = np.unique([0, *self.search(offsets, np.array(targets, np.int64)), len(offsets) - 1])
        units = np.diff(self.download(self.take(offsets, self.upload(edges))))
        return zip(map(slice, edges[:-1].tolist(), edges[1:].tolist()), units.tolist(), strict=True)

    @abstractmethod
    def empty(self, size: int, dtype: DTypeLike) -> Array: ...

    @abstractmethod
    def run(self, kernel: Kernel, items: int, *args: Any) -> None: ...

    @abstractmethod
    def upload(self, values: np.ndarray) -> Array:
        """The result may share memory with `values`."""

    @abstractmethod
    def download(self, array: Array) -> np.ndarray:
        """The result may share memory with `array`."""

    @abstractmethod
    def fill(self, array: Array, read: Transfer) -> None:
        """Have `read` supply the array's bytes, piece by piece."""

    @abstractmethod
    def drain(self, array: Array, write: Transfer) -> None:
        """Hand the array's bytes to `write`, piece by piece."""

    @abstractmethod
    def _scan(self, counts: Array, sums: Array) -> None: ...

    @abstractmethod
    def _sort(
        self, keys: Array, values: Array | None, low_bit: int, high_bit: int
    ) -> tuple[Array, Array]: ...

    def sort(
        self, keys: Array, values: Array | None = None, low_bit: int = 0, high_bit: int = 64
    ) -> tuple[Array, Array]:
        """Sort uint64 keys stably, with their values. It overwrites both, and needs as much memory again.

        All keys must agree outside the bits from `low_bit` up to `high_bit`.
        """
        if keys.dtype != np.uint64 or len(keys) > MAX_SORT_ITEMS:
            raise TypeError(f"cannot sort {len(keys)} keys of {keys.dtype}")
        if values is not None and (values.dtype not in (np.uint32, np.uint64) or len(values) != len(keys)):
            raise TypeError(f"cannot sort {len(keys)} keys with {len(values)} values of {values.dtype}")
        if len(keys) < 2 or low_bit >= high_bit:
            return keys, values
        return self._sort(keys, values, low_bit, high_bit)

    def download_into(self, array: Array, out: np.ndarray) -> None:
        """`out` is contiguous, and has as many bytes."""
        octets = out.view(np.uint8)
        self.drain(array, lambda at, piece: np.copyto(octets[at : at + len(piece)], piece))

    def start_copies(self, work: Callable[[], None]) -> Callable[[], None]:
        """Start host work that copies arrays out, on a GPU beside later kernels. Returns what awaits it."""
        work()
        return lambda: None

    def pin(self, values: np.ndarray) -> np.ndarray:
        """The flat values in the host memory that uploads fastest. It pays only for many uploads."""
        return values

    def copy_of_peer(self, array: Array) -> Array:
        """Of an array on another device of this kind."""
        return self.concatenate([array])

    def column(self, kernel: Kernel, items: int, dtype: DTypeLike, *args: Any) -> Array:
        """What `kernel(item, *args, column)` writes, a value for each item."""
        self.run(kernel, items, *args, column := self.empty(items, dtype))
        return column

    def flagged(self, kernel: Kernel, items: int, *args: Any) -> Array:
        """The items that `kernel(item, *args, flags)` flags, ascending."""
        return self.nonzero(self.column(kernel, items, np.uint8, *args))

    def offsets(self, counts: Array) -> tuple[Array, int]:
        """The int64 sum before each count and after the last; and that total."""
        sums = self.empty(len(counts) + 1, np.int64)
        self._scan(counts, sums)
        return sums, self.item(sums, len(counts))

    def item(self, array: Array, index: int) -> int:
        index = range(len(array))[index]
        return int(self.download(array[index : index + 1])[0])

    def full(self, size: int, value: int, dtype: DTypeLike) -> Array:
        return self.column(_count_up, size, dtype, value, 0)

    def zeros(self, size: int, dtype: DTypeLike) -> Array:
        return self.full(size, 0, dtype)

    def arange(self, size: int, dtype: DTypeLike = np.int64) -> Array:
        return self.column(_count_up, size, dtype, 0, 1)

    def copy(self, source: Array, out: Array) -> None:
        self.run(_copy, len(source), source, out)

    def search(self, ascending: Array, values: np.ndarray) -> np.ndarray:
        """For each value, how many elements are less. Neither may have the top bit set."""
        return self.download(self.column(_count_less, len(values), np.int64, ascending, self.upload(values)))

    def maximum(self, array: Array) -> int:
        """The greatest element, or 0 if none is positive."""
        greatest = self.zeros(1, np.int64)
        self.run(_raise_maximum, len(array), array, greatest)
        return self.item(greatest, 0)

    def concatenate(self, arrays: Sequence[Array]) -> Array:
        """The result has the first array's dtype."""
        joined = self.empty(sum(map(len, arrays)), arrays[0].dtype)
        at = 0
        for array in arrays:
            self.copy(array, joined[at : at + len(array)])
            at += len(array)
        return joined

    def take(self, array: Array, indices: Array) -> Array:
        return self.column(_gather, len(indices), array.dtype, array, indices)

    def nonzero(self, flags: Array) -> Array:
        """The int64 indices of the flags that are set, ascending."""
        counts = self.column(_count_flags, -(-len(flags) // FLAG_GROUP), np.uint8, flags)
        offsets, total = self.offsets(counts)
        indices = self.empty(total, np.int64)
        self.run(_list_flags, len(counts), flags, offsets, indices)
        return indices

    def _in_pieces(self, size: int, move: Callable[[int, int], object]) -> None:
        piece = TRANSFER_BYTES if size >= TRANSFER_BYTES * self._worker_count else TRANSFER_BYTES // 4
        list(self.workers.map(lambda start: move(start, min(start + piece, size)), range(0, size, piece)))


@kernel
def _count_up(item: int, first: int, step: int, out: AnyInt) -> None:
    """For each element: set it to its term of an arithmetic sequence."""
    out[item] = first + item * step


@kernel
def _copy(item: int, source: AnyInt, out: AnyInt) -> None:
    """For each element: copy it."""
    out[item] = source[item]


@kernel
def _count_less(item: int, ascending: AnyInt, values: I64, found: I64) -> None:
    """For each value: bisect the array."""
    found[item] = count_below(ascending, values[item])


@kernel
def _raise_maximum(item: int, array: AnyInt, greatest: I64) -> None:
    """For each element: raise the maximum to it."""
    if array[item] > greatest[0]:
        atomic_max(greatest, 0, array[item])


@kernel
def _gather(item: int, source: AnyInt, indices: AnyInt, out: AnyInt) -> None:
    """For each index: fetch the element there."""
    out[item] = source[indices[item]]


@kernel
def _count_flags(group: int, flags: AnyInt, counts: U8) -> None:
    """For each group of flags: count those that are set."""
    count = 0
    for index in range(group * FLAG_GROUP, min((group + 1) * FLAG_GROUP, len(flags))):
        count += flags[index] != 0
    counts[group] = count


@kernel
def _list_flags(group: int, flags: AnyInt, offsets: I64, indices: I64) -> None:
    """For each group of flags: write the indices of those that are set."""
    at, end = offsets[group], offsets[group + 1]
    index = group * FLAG_GROUP
    while at < end:
        indices[at] = index
        at += flags[index] != 0
        index += 1
