"""Rows dealt into numbered buckets, which are later read back a few at a time.

Rows stay on the device while they fit an allowance. The rest go to a file for each column and bucket, which
the system's page cache holds as long as there is RAM to spare. The files are deleted with the store.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from sortig.compute.device.base import Array, Device
from sortig.io.extents import Extent, Extents
from sortig.io.folders import Folder


class _Held(NamedTuple):
    columns: Sequence[Array]
    bounds: np.ndarray


class BucketStore:
    """Columns may differ in length, as bases and their sequences do. All list their rows in one order."""

    def __init__(self, device: Device, dtypes: Sequence[DTypeLike], buckets: int, allowance: int) -> None:
        self._device, self._dtypes, self._allowance = device, dtypes, allowance
        self.sizes = np.zeros((len(dtypes), buckets), np.int64)
        """The items of each column in each bucket."""
        self._on_disk = np.zeros_like(self.sizes)
        self._held: list[_Held] = []
        self._folder: Folder | None = None
        self._deleting: list[Future[None]] = []

    def put(self, columns: Sequence[Array], bounds: np.ndarray) -> None:
        """Each column is sorted by bucket. Its row of `bounds` has the buckets' starts, then their end."""
        sizes = np.diff(bounds)
        self.sizes += sizes
        held = sum(column.nbytes for part in self._held for column in part.columns)
        if held + sum(column.nbytes for column in columns) <= self._allowance:
            self._held.append(_Held(columns, bounds))
            return
        wait(self._deleting)
        with self._device.recorder.stage("spill", bytes=sum(column.nbytes for column in columns)):
            for number, column in enumerate(columns):
                files = self._files(number, self._on_disk[number], sizes[number])
                self._device.drain(column[bounds[number, 0] : bounds[number, -1]], files.write)
        self._on_disk += sizes

    def put_in(self, bucket: int, columns: Sequence[Array]) -> None:
        bounds = np.zeros((len(columns), self.sizes.shape[1] + 1), np.int64)
        bounds[:, bucket + 1 :] = [[len(column)] for column in columns]
        self.put(columns, bounds)

    def columns(self, bucket: int) -> list[Array]:
        """Every column of one bucket."""
        return [self.read(column, range(bucket, bucket + 1)) for column in range(len(self._dtypes))]

    def read(self, column: int, buckets: range, spare: int = 0) -> Array:
        """The buckets' items, then `spare` more of any value. It may be a view: do not write to it."""
        size = int(self.sizes[column, buckets.start : buckets.stop].sum())
        for part in self._held:
            start, end = part.bounds[column, [buckets.start, buckets.stop]].tolist()
            if end - start == size and end + spare <= len(part.columns[column]):
                return part.columns[column][start : end + spare]
        out = self._device.empty(size + spare, self._dtypes[column])
        self.read_into(column, buckets, out)
        return out

    def read_into(self, column: int, buckets: range, out: Array) -> None:
        at = 0
        for part in self._held:
            start, end = part.bounds[column, [buckets.start, buckets.stop]].tolist()
            self._device.copy(part.columns[column][start:end], out[at : at + end - start])
            at += end - start
        sizes = np.zeros_like(self._on_disk[column])
        sizes[buckets.start : buckets.stop] = self._on_disk[column, buckets.start : buckets.stop]
        if total := int(sizes.sum()):
            with self._device.recorder.stage("unspill", bytes=total * out.dtype.itemsize):
                self._device.fill(out[at : at + total], self._files(column, np.zeros_like(sizes), sizes).read)

    def discard(self, buckets: range) -> None:
        """Free these buckets, after all earlier ones."""
        self._held = [own for own in self._held if (own.bounds[:, buckets.stop] < own.bounds[:, -1]).any()]
        filed = np.argwhere(self._on_disk[:, buckets.start : buckets.stop]).tolist()
        wait(self._deleting)
        paths = [self._path(column, buckets.start + offset) for column, offset in filed]
        # Freeing a file's pages takes about as long as reading them, so the next bucket does not wait for it.
        self._deleting = [self._device.workers.submit(os.unlink, path) for path in paths]
        self._on_disk[:, buckets.start : buckets.stop] = self.sizes[:, buckets.start : buckets.stop] = 0

    def _path(self, column: int, bucket: int) -> str:
        self._folder = self._folder or Folder.temporary(self._device.scratch)
        return f"{self._folder.path}/bucket.{column}.{bucket}"

    def _files(self, column: int, starts: np.ndarray, sizes: np.ndarray) -> Extents:
        """The part of each bucket's file that holds `sizes` items from item `starts` on."""
        width = np.dtype(self._dtypes[column]).itemsize
        return Extents(
            Extent(self._path(column, bucket), width * starts.item(bucket), width * sizes.item(bucket))
            for bucket in np.flatnonzero(sizes).tolist()
        )


def bucket_groups(device: Device, costs: Callable[[], np.ndarray]) -> Iterator[range]:
    """Runs of buckets that the device has room to work on. `costs` gives each bucket's present need."""
    first = 0
    while first < len(cost := costs()):
        fitting = int(np.searchsorted(cost[first:].cumsum(), device.room(), "right"))
        yield range(first, first := first + max(fitting, 1))
        device.recorder.advance(first, len(cost))
