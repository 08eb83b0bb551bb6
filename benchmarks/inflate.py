"""Times the GPU's gzip decoder beside nvCOMP's lookahead decoder, on a sound file of one member.

    python benchmarks/inflate.py reads.fq.gz PATH/libnvcomp.so.6

The library is in the `nvidia-libnvcomp-cu12` or `-cu13` wheel of nvCOMP 6.0. nvCOMP starts with the file on
the GPU and has room for the whole text. sortig's time includes reading the file and checking its CRC.
"""

import argparse
import ctypes
import sys
import time
from pathlib import Path

import cupy
import numpy as np

from sortig.compute.device.gpu import GpuDevice
from sortig.io.device_gzip import DeviceGzip
from sortig.sequence.device_packer import MOST_TEXT_BYTES

LOOKAHEAD = 1


class Options(ctypes.Structure):
    """`nvcompBatchedGzipDecompressOpts_t`."""

    _fields_ = [("backend", ctypes.c_int), ("algorithm", ctypes.c_int), ("rest", ctypes.c_char * 56)]


def time_sortig(path: Path) -> tuple[float, int]:
    with GpuDevice(0, 2**62, 16) as device, path.open("rb") as file:
        gzip = DeviceGzip(device, file.fileno(), device.empty(MOST_TEXT_BYTES, np.uint8))
        started = time.perf_counter()
        size = sum(gzip)
        return time.perf_counter() - started, size


def time_nvcomp(library: ctypes.CDLL, path: Path, size: int) -> float:
    word, options, scratch_bytes = ctypes.c_size_t, Options(algorithm=LOOKAHEAD), ctypes.c_size_t()
    failed = library.nvcompBatchedGzipDecompressGetTempSize(
        word(1), word(size), options, ctypes.byref(scratch_bytes), word(size), None
    )
    data, text = cupy.asarray(np.fromfile(path, np.uint8)), cupy.empty(size, np.uint8)
    scratch = cupy.empty(scratch_bytes.value, np.uint8)
    # The batch has one chunk, so each of its lists has one word.
    lists = cupy.asarray([data.data.ptr, len(data), size, 0, text.data.ptr, 0])
    *inputs, output, status = (word(lists[at:].data.ptr) for at in range(len(lists)))
    started = time.perf_counter()
    failed = failed or library.nvcompBatchedGzipDecompressAsync(
        *inputs, word(1), word(scratch.data.ptr), scratch_bytes, output, options, status, None
    )
    *_, made, _, outcome = lists.tolist()
    if failed or outcome or made != size:
        sys.exit(f"nvCOMP gave status {failed or outcome}, and {made:,} of {size:,} bytes")
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("library", type=ctypes.CDLL)
    args = parser.parse_args()
    seconds, size = min(time_sortig(args.file) for _ in range(2))
    if not size:
        sys.exit(f"{args.file}: holds no text, and nvCOMP does not check its input")
    print(f"sortig: {size / seconds / 1e9:.1f} GB/s of text, for {size / 1e9:.1f} GB")
    seconds = min(time_nvcomp(args.library, args.file, size) for _ in range(2))
    print(f"nvCOMP: {size / seconds / 1e9:.1f} GB/s of text")


if __name__ == "__main__":
    main()
