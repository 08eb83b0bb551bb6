"""A file's bytes on a device, a batch at a time. The next batch is read while this one is worked on."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from isal.isal_zlib import crc32_combine

from sortig.compute.device.base import Array, Device
from sortig.io.deflate import SPARE_BYTES
from sortig.io.device_crc import stretch_crcs
from sortig.io.extents import read_at


class Unusual(Exception):
    """The device reads only sound, ordinary input. The CPU reads the rest, and alone words the errors."""


class Batch(NamedTuple):
    offset: int
    """Of `data` in the file."""
    data: Array
    size: int
    """The bytes that are this batch's own."""
    filled: int
    """Those, and the margin that it shares with the next."""


class DeviceFile:
    def __init__(self, device: Device, descriptor: int, batch_bytes: int, margin: int = 0) -> None:
        self._device, self._batch_bytes, self._margin = device, batch_bytes, margin
        self.descriptor, self.size = descriptor, os.fstat(descriptor).st_size
        self.crc = 0
        """Of the batches so far."""

    def __iter__(self) -> Iterator[Batch]:
        device, offsets = self._device, range(0, self.size, self._batch_bytes)
        room = min(self._batch_bytes + self._margin, self.size) + SPARE_BYTES
        buffers = [device.zeros(-(-room // 8), np.uint64).view(np.uint8) for _ in offsets[:2]]
        with ThreadPoolExecutor(1) as reader:
            ahead = [reader.submit(self._read, offset, buffers[0]) for offset in offsets[:1]]
            for number in range(1, len(offsets) + 1):
                with device.recorder.stage("read") as stage:
                    batch = ahead.pop().result()
                    if number < len(offsets):
                        ahead.append(reader.submit(self._read, offsets[number], buffers[number % 2]))
                    (crc,) = stretch_crcs(device, batch.data, np.array([batch.size])).tolist()
                    self.crc = crc32_combine(self.crc, crc, batch.size)
                    stage.bytes += batch.size
                yield batch

    def _read(self, offset: int, buffer: Array) -> Batch:
        def read(at: int, piece: np.ndarray) -> None:
            if read_at(self.descriptor, offset + at, piece.data) < len(piece):
                raise Unusual("it has shrunk")

        filled = min(self._batch_bytes + self._margin, self.size - offset)
        self._device.fill(buffer[:filled], read)
        return Batch(offset, buffer, min(self._batch_bytes, filled), filled)
