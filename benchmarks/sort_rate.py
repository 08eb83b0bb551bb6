"""Sorts one block of 31-mers with their positions, beside CUB's SortPairs. It needs a GPU and nvcc.

python benchmarks/sort_rate.py [KEYS]
"""

import ctypes
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy

from sortig.compute.engine import Engine

LOW_BIT = 2
RUNS = 5


def build_cub(folder: str) -> Any:
    source, library = Path(__file__).with_name("cub_sort.cu"), f"{folder}/cub_sort.so"
    flags = ["-O3", "-arch=native", "-shared", "-Xcompiler", "-fPIC"]
    subprocess.run(["nvcc", *flags, source, "-o", library], check=True)
    sort_pairs = ctypes.CDLL(library).sort_pairs
    sort_pairs.argtypes = [
        ctypes.c_void_p,
        ctypes.c_size_t,
        *[ctypes.c_void_p] * 4,
        ctypes.c_int,
        ctypes.c_int,
    ]
    sort_pairs.restype = ctypes.c_size_t
    return sort_pairs


def median_seconds(sort: Callable[[Any, Any], Any], keys: Any) -> tuple[float, Any]:
    times = []
    for _ in range(RUNS):
        arrays = keys.copy(), cupy.arange(len(keys), dtype=cupy.uint32)
        cupy.cuda.runtime.deviceSynchronize()
        started = time.perf_counter()
        order = sort(*arrays)
        cupy.cuda.runtime.deviceSynchronize()
        times.append(time.perf_counter() - started)
    return sorted(times)[RUNS // 2], order


def main() -> None:
    size = int(sys.argv[1]) if len(sys.argv) > 1 else 1 << 28
    with (
        tempfile.TemporaryDirectory() as folder,
        Engine("gpu").device(40 * size) as device,
    ):
        sort_pairs = build_cub(folder)
        keys = cupy.random.default_rng(1).integers(0, 2**62, size, dtype=cupy.uint64) << LOW_BIT
        sorted_keys, order = cupy.empty_like(keys), cupy.empty(size, cupy.uint32)
        scratch = cupy.empty(sort_pairs(None, 0, *[None] * 4, size, LOW_BIT), cupy.uint8)

        def with_cub(keys: Any, values: Any) -> Any:
            arrays = (array.data.ptr for array in (keys, sorted_keys, values, order))
            assert sort_pairs(scratch.data.ptr, len(scratch), *arrays, size, LOW_BIT)
            return order

        theirs, their_order = median_seconds(with_cub, keys)
        ours, our_order = median_seconds(lambda keys, values: device.sort(keys, values, LOW_BIT)[1], keys)
        print("keys\tsortig_per_second\tcub_per_second\tratio\tagree")
        agree = bool((our_order == their_order).all())
        print(f"{size}\t{size / ours:.3g}\t{size / theirs:.3g}\t{theirs / ours:.2f}\t{agree}")


if __name__ == "__main__":
    main()
