"""Compiles the kernels of some modules into the cache, on many cores, before their jobs ask for them.

    python -m sortig.compute.kernel.ahead PROCESSES [MODULE TARGET MARKER]...

TARGET is `cpu`, or a GPU's architecture such as `90`. MARKER is a file to make once all is compiled.
"""

import importlib
import math
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from itertools import chain, product
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from sortig.compute.kernel.arguments import Dtypes, signature
from sortig.compute.kernel.jit import object_code
from sortig.compute.kernel.language import Kernel

MOST_VARIANTS = 8
"""A kernel that takes more combinations of dtypes is left to its job, which needs few of them."""
PACKAGE = Path(__file__).parents[1]


class Task(NamedTuple):
    source: Kernel | Path
    dtypes: Dtypes
    target: str


_tasks: list[Task] = []
"""The workers inherit them, since a kernel cannot be pickled."""


def kernels_behind(names: dict[str, Any], seen: set[str]) -> Iterator[Kernel]:
    """Those of every module that these names come from, and so on; the modules that others use first."""
    for value in names.values():
        origin = value.function if isinstance(value, Kernel) else value
        module = origin.__name__ if isinstance(origin, ModuleType) else getattr(origin, "__module__", None)
        if isinstance(module, str) and module.startswith("sortig.") and module not in seen:
            seen.add(module)
            yield from kernels_behind(vars(sys.modules[module]), seen)
    yield from (value for value in names.values() if isinstance(value, Kernel))


def tasks_for(module: str, target: str) -> Iterator[Task]:
    names = {"module": importlib.import_module(module)}
    if target == "cpu":
        # A job imports its device only once it has chosen one.
        names["device"] = importlib.import_module("sortig.compute.device.cpu")
    else:
        yield from (Task(path, (), target) for path in PACKAGE.rglob("*.cu"))
    for kernel in kernels_behind(names, set()):
        choices = [array.dtypes for array in signature(kernel).arrays()]
        if math.prod(map(len, choices)) <= MOST_VARIANTS:
            yield from (Task(kernel, dtypes, target) for dtypes in product(*choices))


def _compile(number: int) -> None:
    source, dtypes, target = _tasks[number]
    if isinstance(source, Kernel) and target == "cpu":
        object_code(source, dtypes)
        return
    from sortig.compute.kernel import nvrtc  # It needs CuPy.

    if isinstance(source, Kernel):
        nvrtc.kernel_cubin(source, dtypes, target)
    else:
        nvrtc.file_cubin(source, target)


def _end_with_input() -> None:
    """The workflow holds the other end of the pipe, which closes however that process ends."""
    os.read(sys.stdin.fileno(), 1)
    os.killpg(os.getpid(), signal.SIGKILL)


def main() -> None:
    processes, *words = sys.argv[1:]
    _tasks.extend(dict.fromkeys(chain.from_iterable(map(tasks_for, words[::3], words[1::3]))))
    with multiprocessing.get_context("fork").Pool(int(processes)) as pool:
        threading.Thread(target=_end_with_input, daemon=True).start()
        pool.map(_compile, range(len(_tasks)), chunksize=1)
    for marker in words[2::3]:
        Path(marker).touch()


if __name__ == "__main__":
    main()
