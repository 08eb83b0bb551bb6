"""Holds a job to its budget of GPU memory, and measures what it takes."""

from collections import defaultdict
from typing import Any

import cupy

from sortig.compute.telemetry import MB
from sortig.errors import OutOfMemoryError

LARGE_SHARE = 128
"""An array is large if it takes the budget divided by this, or more."""
SIZE_BITS = 5
"""A large array's size is rounded up to this many significant bits."""


class GpuMemory:
    """Several CuPy pools under one limit.

    In a single pool a small array splits a large free block, which then can be neither used nor released. So
    small arrays have a pool for each order of size. Large ones are rounded up a little, and have a pool for
    each size, so that none is ever split.
    """

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._pools: defaultdict[int, Any] = defaultdict(cupy.cuda.MemoryPool)
        self._reserved = self._peak = 0

    def used(self) -> int:
        return sum(pool.used_bytes() for pool in self._pools.values())

    def release(self) -> None:
        for pool in self._pools.values():
            self._release(pool)

    def _release(self, pool: Any) -> None:
        self._reserved -= pool.total_bytes()
        pool.free_all_blocks()
        self._reserved += pool.total_bytes()

    def _release_some(self, size: int) -> bool:
        """Give back about `size` bytes of free blocks, as far as there are any. Taking them again is slow."""
        before = self._reserved
        for pool in sorted(self._pools.values(), key=lambda pool: pool.free_bytes(), reverse=True):
            self._release(pool)
            if before - self._reserved >= size:
                break
        return self._reserved < before

    def _take(self, pool: Any, size: int) -> Any:
        """None if it does not fit. The pool may give back free blocks of its own either way."""
        elsewhere = self._reserved - pool.total_bytes()
        # To CuPy a limit of 0 is no limit.
        pool.set_limit(max(self._budget - elsewhere, 1))
        try:
            return pool.malloc(size)
        except cupy.cuda.memory.OutOfMemoryError:
            return None
        finally:
            self._reserved = elsewhere + pool.total_bytes()

    def allocate(self, size: int) -> Any:
        if size < self._budget // LARGE_SHARE:
            pool = self._pools[max(size.bit_length() // 2, 8)]
        else:
            step = 1 << max(size.bit_length() - SIZE_BITS, 9)
            size = -(-size // step) * step
            pool = self._pools[-size]
        while True:
            if (memory := self._take(pool, size)) is not None:
                self._peak = max(self._peak, self._reserved)
                return memory
            if not self._release_some(size):
                break
        held, free = self._reserved, self.free_and_total()[0]
        raise OutOfMemoryError(
            f"out of GPU memory: {size / MB:,.0f} MB more are needed with {held / MB:,.0f} MB held, "
            f"of a budget of {self._budget / MB:,.0f} MB and with {free / MB:,.0f} MB free on the card; "
            "raise gpu_memory, free the GPU, or set backend: cpu"
        )

    def synchronize(self) -> None:
        cupy.cuda.get_current_stream().synchronize()

    def take_peak(self) -> int:
        peak, self._peak = self._peak, self._reserved
        return peak

    def free_and_total(self) -> tuple[int, int]:
        return cupy.cuda.runtime.memGetInfo()
