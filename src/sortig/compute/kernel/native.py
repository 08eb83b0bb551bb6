"""Runs kernels on this CPU, without the GIL. A process that runs none never loads LLVM."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from sortig.compute.kernel.arguments import checks_bounds, flatten
from sortig.compute.kernel.language import Kernel


def host_address(array: Any) -> int:
    if not isinstance(array, np.ndarray) or array.ndim != 1 or not array.flags.c_contiguous:
        raise TypeError(f"a kernel on the CPU takes flat, contiguous NumPy arrays, not {array!r}")
    return array.ctypes.data


class Launch:
    """A kernel bound to its arguments. Each thread that calls `work` claims items until none is left."""

    def __init__(
        self, kernel: Kernel, items: int, stride: int, args: tuple[Any, ...], address: Callable[[Any], int]
    ) -> None:
        words, self._dtypes = flatten(kernel, args, address)
        self._kernel = kernel
        self._words = (ctypes.c_int64 * (3 + len(words)))(0, stride, items, *words)
        variant = ("cpu", self._dtypes, checks_bounds())
        if variant not in kernel.compiled:
            from sortig.compute.kernel.jit import load

            load(kernel, self._dtypes, variant)
        self._entry = kernel.compiled[variant]

    def work(self) -> None:
        if failed := self._entry(self._words):
            from sortig.compute.kernel.jit import lowered

            raise IndexError(
                f"{self._kernel.name}: {lowered(self._kernel, self._dtypes, True).checks[failed - 1]}"
            )


def call(kernel: Kernel, *args: Any) -> None:
    """Run item 0 on this thread."""
    Launch(kernel, 1, 1, args, host_address).work()
