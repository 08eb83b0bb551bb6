"""Launches the two operations in which threads cooperate, and so are written in CUDA: scan and sort."""

from collections.abc import Callable

import numpy as np

from sortig.compute.device.base import Array, Device

SCAN_THREADS = 256
MAX_STRETCHES = 2048
SORT_THREADS, KEYS_PER_THREAD = 256, 16  # as in radix_sort.cu
DIGITS = 256
COUNTING_BLOCKS = 1024

Launcher = Callable[..., None]
"""`GpuDevice.launch`."""


def scan(device: Device, launch: Launcher, counts: Array, sums: Array) -> None:
    size = len(counts)
    stretch = SCAN_THREADS * max(4, -(-size // (SCAN_THREADS * MAX_STRETCHES)))
    stretches = max(1, -(-size // stretch))
    totals = device.empty(stretches, np.int64)
    shape = (stretches, SCAN_THREADS)
    if stretches > 1:
        launch("scan.cu", f"sum_{counts.dtype.name}", shape, counts, size, stretch, totals)
    launch("scan.cu", f"scan_{counts.dtype.name}", shape, counts, size, stretch, totals, sums)


def radix_sort(
    device: Device, launch: Launcher, keys: Array, values: Array | None, low_bit: int, high_bit: int
) -> tuple[Array, Array]:
    size, shifts = len(keys), range(low_bit, high_bit, 8)
    tiles = -(-size // (SORT_THREADS * KEYS_PER_THREAD))
    spare_keys = device.empty(size, np.uint64)
    spare_values = None if values is None else device.empty(size, values.dtype)
    totals = device.zeros(len(shifts) * DIGITS, np.uint32)
    status = device.empty(tiles * DIGITS + 1, np.uint32)

    shape = (min(tiles, COUNTING_BLOCKS), 512)
    launch("radix_sort.cu", "count_digits", shape, keys, size, low_bit, len(shifts), totals)
    name = f"sort_pass_{0 if values is None else values.dtype.itemsize}"
    for done, shift in enumerate(shifts):
        status.data.memset_async(0, status.nbytes)
        arrays = (keys, spare_keys, values, spare_values)
        shape = (tiles, SORT_THREADS)
        launch("radix_sort.cu", name, shape, *arrays, size, shift, totals[done * DIGITS :], status)
        keys, spare_keys, values, spare_values = spare_keys, keys, spare_values, values
    return keys, values
