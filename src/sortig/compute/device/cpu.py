"""The CPU as a device. Its budget sizes the work, and is raised if a graph cannot fit it."""

import time
import weakref
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from sortig.compute.device.base import Array, Device, Transfer
from sortig.compute.device.cpu_sort import radix_sort
from sortig.compute.kernel.language import I64, AnyInt, Kernel, kernel
from sortig.compute.kernel.native import Launch, host_address
from sortig.compute.telemetry import MB, Recorder, log

SECONDS_WORTH_A_THREAD = 1e-4
CLAIMS_PER_THREAD = 32
SCAN_TILE = 1 << 14


class CpuDevice(Device):
    def __init__(self, budget: int, threads: int, recorder: Recorder | None = None) -> None:
        super().__init__(budget, threads, recorder)
        self._held = self._peak = 0
        self._seconds_per_item: dict[Kernel, float] = {}

    def host_view(self, array: Array) -> np.ndarray:
        return array

    def _hold(self, size: int) -> None:
        self._held += size
        self._peak = max(self._peak, self._held)

    def available(self) -> int:
        return max(self.budget - self._held, 0)

    def room(self) -> int:
        if self._peak > self.budget:
            # Ever smaller parts would only cost time.
            log.warning(f"the job does not fit {self.budget / MB:,.0f} MB; going on with more host memory")
            self.budget = 2 * self._peak
        return super().room()

    def empty(self, size: int, dtype: DTypeLike) -> Array:
        array = np.empty(size, dtype)
        self._hold(array.nbytes)
        weakref.finalize(array, self._hold, -array.nbytes)
        return array

    def run(self, kernel: Kernel, items: int, *args: Any) -> None:
        if items <= 0:
            return
        # Waking threads costs more than a small launch, so the kernel's last run says how many to wake.
        expected = items * self._seconds_per_item.get(kernel, 1.0)
        threads = min(self.threads, items, 1 + int(expected / SECONDS_WORTH_A_THREAD))
        stride = -(-items // (threads * CLAIMS_PER_THREAD))
        launch = Launch(kernel, items, stride, args, lambda array: host_address(self.host_view(array)))
        others = [self.workers.submit(launch.work) for _ in range(threads - 1)]
        started = time.perf_counter()
        try:
            launch.work()
            self._seconds_per_item[kernel] = (time.perf_counter() - started) * threads / items
        finally:
            for other in others:
                if not other.cancel():
                    other.result()

    def upload(self, values: np.ndarray) -> Array:
        return np.ascontiguousarray(values).reshape(-1)

    def download(self, array: Array) -> np.ndarray:
        return array

    def fill(self, array: Array, read: Transfer) -> None:
        octets = self.host_view(array).view(np.uint8)
        self._in_pieces(len(octets), lambda start, stop: read(start, octets[start:stop]))

    def drain(self, array: Array, write: Transfer) -> None:
        self.fill(array, write)

    def _scan(self, counts: Array, sums: Array) -> None:
        tiles = len(counts) // SCAN_TILE + 1
        before = self.column(_sum_tile, tiles, np.int64, counts)
        totals = self.host_view(before)
        totals[:] = np.cumsum(totals) - totals
        self.run(_scan_tile, tiles, counts, before, sums)

    def _sort(self, keys: Array, values: Array | None, low_bit: int, high_bit: int) -> tuple[Array, Array]:
        return radix_sort(self, keys, values)


@kernel
def _sum_tile(tile: int, counts: AnyInt, totals: I64) -> None:
    """For each tile of counts: its total."""
    total = 0
    for index in range(tile * SCAN_TILE, min((tile + 1) * SCAN_TILE, len(counts))):
        total += counts[index]
    totals[tile] = total


@kernel
def _scan_tile(tile: int, counts: AnyInt, before: I64, sums: I64) -> None:
    """For each tile of counts: its running sums, from the total of the tiles before it."""
    total = before[tile]
    for index in range(tile * SCAN_TILE, min((tile + 1) * SCAN_TILE, len(counts))):
        sums[index] = total
        total += counts[index]
    if tile == len(before) - 1:
        sums[len(counts)] = total
