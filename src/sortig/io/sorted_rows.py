"""Sorts rows of bytes by their keys, in bounded memory. Sorted runs wait on the device or on disk."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Array, Device
from sortig.compute.kernel.language import I32, I64, U8, U32, kernel, lane_count, lane_number
from sortig.io.arrays import ArrayWriter
from sortig.io.folders import Folder

MOST_PART_BYTES = 512 << 20
SAMPLES_PER_RUN = 1024


class ByteRows(NamedTuple):
    keys: Array
    places: I64
    """Where each row starts in `data`, then the last one's end."""
    data: U8


DTYPES = ByteRows(np.uint64, np.int64, np.uint8)


class _Run:
    def __init__(self, device: Device, rows: ByteRows, is_held: bool) -> None:
        self._device, self.count = device, len(rows.keys)
        places = np.linspace(0, len(rows.data), SAMPLES_PER_RUN, endpoint=False).astype(np.int64)
        self.sampled = np.minimum(device.search(rows.places, places), self.count - 1)
        self.sampled_keys = device.download(device.take(rows.keys, device.upload(self.sampled)))
        self.bytes_per_sample = len(rows.data) / SAMPLES_PER_RUN
        self._rows: ByteRows | Folder = rows if is_held else Folder.temporary(device.scratch)
        if isinstance(self._rows, Folder):
            with device.recorder.stage("spill", bytes=len(rows.data)):
                for name, column in rows._asdict().items():
                    with ArrayWriter(self._rows / name, column.dtype) as writer:
                        writer.append(device, column)

    def column(self, name: str, first: int, end: int) -> Array:
        if isinstance(self._rows, Folder):
            return self._device.upload(self._rows.view(name, getattr(DTYPES, name), first, end - first))
        return getattr(self._rows, name)[first:end]

    def rows_below(self, key: int) -> int:
        if isinstance(self._rows, Folder):
            return int(self._rows.view("keys", np.uint64, 0, self.count).searchsorted(np.uint64(key)))
        return int(self._device.search(self._rows.keys, np.array([key]))[0])


class RowSorter:
    """Rows with equal keys keep the order in which they were added."""

    def __init__(self, device: Device, key_bits: int, allowance: int) -> None:
        self._device, self._key_bits, self._allowance = device, key_bits, allowance
        self._runs: list[_Run] = []

    def add(self, rows: ByteRows) -> None:
        """They must be sorted."""
        self._allowance -= sum(column.nbytes for column in rows)
        if len(rows.keys):
            self._runs.append(_Run(self._device, rows, self._allowance >= 0))

    def __iter__(self) -> Iterator[ByteRows]:
        for first, end in pairwise(edges := self._edges() if self._runs else []):
            if first != end:
                yield self._merged(
                    [own for own in zip(self._runs, first, end, strict=True) if own[1] < own[2]]
                )
                self._device.recorder.advance(sum(end), sum(edges[-1]))

    def _edges(self) -> list[list[int]]:
        """Where each part starts in each run. A part may end among equal keys."""
        runs, size = self._runs, min(self._device.room() // 4, MOST_PART_BYTES)
        keys, rows = (
            np.concatenate(own)
            for own in zip(*((run.sampled_keys, run.sampled) for run in runs), strict=True)
        )
        order = np.argsort(keys, kind="stable")
        before = np.repeat([run.bytes_per_sample for run in runs], SAMPLES_PER_RUN)[order].cumsum()
        edges = [[0] * len(runs)]
        for sample in order[before.searchsorted(np.arange(size, before[-1], size))].tolist():
            key, owner = int(keys[sample]), sample // SAMPLES_PER_RUN
            edges.append([run.rows_below(key + (number < owner)) for number, run in enumerate(runs)])
            edges[-1][owner] = int(rows[sample])
        return [*edges, [run.count for run in runs]]

    def _merged(self, parts: list[tuple[_Run, int, int]]) -> ByteRows:
        device = self._device
        keys = device.concatenate([run.column("keys", first, end) for run, first, end in parts])
        sources = [run.column("places", first, end + 1) for run, first, end in parts]
        sizes = device.concatenate([device.column(_measure, len(own) - 1, np.int32, own) for own in sources])
        keys, order = device.sort(keys, device.arange(len(keys), np.uint32), high_bit=self._key_bits)
        places, size = device.offsets(device.take(sizes, order))
        targets, data = (
            device.column(_invert, len(keys), np.int64, order, places),
            device.empty(size, np.uint8),
        )
        for (run, *_), own in zip(parts, sources, strict=True):
            source = run.column("data", device.item(own, 0), device.item(own, -1))
            device.run(_copy_row, (len(own) - 1) * device.lockstep, source, own, targets, data)
            targets = targets[len(own) - 1 :]
        return ByteRows(keys, places, data)


@kernel
def _measure(row: int, places: I64, sizes: I32) -> None:
    """For each row: its bytes."""
    sizes[row] = places[row + 1] - places[row]


@kernel
def _invert(rank: int, order: U32, places: I64, targets: I64) -> None:
    """For each sorted row: note its place at its first number."""
    targets[order[rank]] = places[rank]


@kernel
def _copy_row(item: int, source: U8, places: I64, targets: I64, out: U8) -> None:
    """For each lane of each row: copy its share of the bytes."""
    row = item // lane_count()
    own, target = source[places[row] - places[0] : places[row + 1] - places[0]], out[targets[row] :]
    for at in range(lane_number(), len(own), lane_count()):
        target[at] = own[at]
