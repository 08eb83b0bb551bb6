"""Lines of text, written by kernels on the host. `pages.py` has those that a device writes."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, BinaryIO, TypeVar

import numpy as np

from sortig.compute.kernel.language import I64, U8, Kernel, helper, kernel
from sortig.compute.kernel.native import call

Chunk = TypeVar("Chunk")

POINT, TAB, NEWLINE, ZERO = b".\t\n0"
MAX_DIGITS = 20
DECIMALS = 4
DEPTH_SCALE = 10**DECIMALS
"""Depths are whole numbers of the last decimal that is written."""


@helper
def count_digits(number: int) -> int:
    digits = 1
    while number > 9:
        number //= 10
        digits += 1
    return digits


@helper
def write_digits(out: U8, at: int, number: int, digits: int) -> None:
    for place in range(at + digits - 1, at - 1, -1):
        out[place] = ZERO + number % 10
        number //= 10


@helper
def put_number(out: U8, at: int, number: int, separator: int) -> int:
    """Write a number and a separator; returns where the text now ends."""
    digits = count_digits(number)
    write_digits(out, at, number, digits)
    out[at + digits] = separator
    return at + digits + 1


def render(lines: Kernel, most_bytes: int, *args: Any) -> memoryview:
    """What the kernel `lines(_, *args, out, size)` writes."""
    out, size = np.empty(most_bytes, np.uint8), np.zeros(1, np.int64)
    call(lines, *args, out, size)
    return out[: size[0]].data


def render_in_order(
    render: Callable[[Chunk], memoryview], chunks: Iterable[Chunk], threads: int
) -> Iterator[memoryview]:
    """Render on several threads, but only a few chunks ahead of the reader."""
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[memoryview]] = deque()
        for chunk in chunks:
            pending.append(pool.submit(render, chunk))
            if len(pending) > threads:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()


@kernel
def _put_rows(_: int, names: U8, cells: I64, columns: int, whole: int, out: U8, size: I64) -> None:
    """One item: write a row for each name, with its cells."""
    at = first = 0
    for i in range(len(names)):
        out[at] = TAB if names[i] == NEWLINE else names[i]
        at += 1
        if names[i] == NEWLINE:
            for cell in range(first, first + whole):
                at = put_number(out, at, cells[cell], TAB)
            for cell in range(first + whole, first + columns):
                at = put_number(out, at, cells[cell] // DEPTH_SCALE, POINT) + DECIMALS + 1
                write_digits(out, at - DECIMALS - 1, cells[cell] % DEPTH_SCALE, DECIMALS)
                out[at - 1] = TAB
            out[at - 1] = NEWLINE
            first += columns
    size[0] = at


def named_rows(names: bytes, cells: np.ndarray, whole: int) -> memoryview:
    """A TSV row for each line of `names`. Its first `whole` cells are whole numbers, and the rest depths."""
    if b'"' in names:
        # Readers of tables take a cell that starts with a quote for a quoted one, so make it one.
        names = re.sub(rb'(?m)^".*', lambda name: b'"%b"' % name[0].replace(b'"', b'""'), names)
    most = len(names) + (len(str(cells.max(initial=0))) + DECIMALS + 2) * cells.size
    return render(_put_rows, most, np.frombuffer(names, np.uint8), cells.ravel(), cells.shape[1], whole)


def write_rows(file: BinaryIO, rows: Iterable[Iterable[object]]) -> None:
    """For a small TSV table, whose cells hold no tab and no quote."""
    file.writelines(("\t".join(map(str, row)) + "\n").encode() for row in rows)
