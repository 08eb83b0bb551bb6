"""Formats the rows of `sequences.tsv`, of which a set of reads has many millions."""

import numpy as np
from numpy.typing import NDArray

from sortig.kernel.language import I64, U8, helper, kernel
from sortig.kernel.native import call

TAB, LF, ZERO = b"\t\n0"


@helper
def _put_cell(out: U8, at: int, number: int) -> int:
    out[at] = TAB
    end, rest = at + 2, number // 10
    while rest:
        end, rest = end + 1, rest // 10
    for place in range(end - 1, at, -1):
        out[place] = ZERO + number % 10
        number //= 10
    return end


@kernel
def _put_rows(item: int, names: U8, bounds: I64, out: U8, size: I64) -> None:
    at, record = 0, 0
    for i in range(len(names)):
        if names[i] == LF:
            at = _put_cell(out, at, bounds[record])
            at = _put_cell(out, at, bounds[record + 1] - bounds[record])
            record += 1
        out[at] = names[i]
        at += 1
    size[0] = at


def format_rows(names: bytes, bounds: NDArray[np.int64]) -> memoryview:
    """`names` with a start and a length before each line end; `bounds` has one more element than that."""
    widest_cell = 1 + len(str(bounds[-1]))
    out, size = np.empty(len(names) + 2 * widest_cell * len(bounds), np.uint8), np.zeros(1, np.int64)
    call(_put_rows, np.frombuffer(names, np.uint8), bounds, out, size)
    return out[: size[0]].data
