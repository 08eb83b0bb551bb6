"""Text files written by kernels, one item a record.

A record's kernel runs twice: first to measure the record, then to write it at its offset. It only leaves
room for a sequence's letters, which many items then fill.
"""

from collections.abc import Callable
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I64, U8, helper
from sortig.io.extents import write_at
from sortig.io.text import POINT, count_digits, write_digits

MAX_PAGE_BYTES = 2**26


def literal(text: str) -> int:
    """Up to seven characters as a constant for `put`."""
    return int.from_bytes(text.encode(), "little")


class Page(NamedTuple):
    text: U8
    """Empty while measuring."""
    first: int
    """The record of item 0."""
    places: I64
    """Each record's size after measuring; its offset in the file while writing."""
    letters_at: I64


@helper
def begin(page: Page, item: int) -> tuple[int, int]:
    """An item's record, and where its text starts."""
    record = page.first + item
    return record, page.places[record] - page.places[page.first] if len(page.text) else 0


@helper
def finish(page: Page, record: int, at: int) -> None:
    if len(page.text) == 0:
        page.places[record] = at


@helper
def put(page: Page, at: int, characters: int) -> int:
    while characters:
        if len(page.text):
            page.text[at] = characters & 0xFF
        characters >>= 8
        at += 1
    return at


@helper
def put_bytes(page: Page, at: int, characters: U8) -> int:
    for i in range(len(characters)):
        at = put(page, at, characters[i])
    return at


@helper
def put_digits(page: Page, at: int, value: int, least_digits: int) -> int:
    digits = max(count_digits(value), least_digits)
    if len(page.text):
        write_digits(page.text, at, value, digits)
    return at + digits


@helper
def put_field(page: Page, at: int, label: int, value: int) -> int:
    return put_digits(page, put(page, at, label), value, 1)


@helper
def put_ratio(page: Page, at: int, label: int, numerator: int, denominator: int, decimals: int) -> int:
    scale = 1
    for _ in range(decimals):
        scale *= 10
    fraction = (numerator % denominator * scale + denominator // 2) // denominator
    at = put_field(page, at, label, numerator // denominator + fraction // scale)
    return put_digits(page, put(page, at, POINT), fraction % scale, decimals)


def write_records(
    device: Device,
    file: BinaryIO,
    record: Any,
    count: int,
    *args: Any,
    letters: Callable[[Page, slice], None] | None = None,
) -> None:
    """Append what the kernel `record(item, page, *args)` puts, a page at a time.

    `letters` fills the room that the page's records have left for their sequences.
    """
    page = Page(device.empty(0, np.uint8), 0, device.empty(count, np.int64), device.empty(count, np.int64))
    device.run(record, count, page, *args)
    places, _ = device.offsets(page.places)
    ends = device.download(places)
    page_bytes = min(MAX_PAGE_BYTES, device.available() // 4)
    first = 0
    while ends[first] < ends[-1]:
        end = max(int(np.searchsorted(ends, ends[first] + page_bytes, "right")) - 1, first + 1)
        page = page._replace(text=None)  # Freed before the next is made.
        page = Page(device.empty(int(ends[end] - ends[first]), np.uint8), first, places, page.letters_at)
        if len(page.text):
            device.run(record, end - first, page, *args)
        if letters is not None:
            letters(page, slice(first, end))
        _append(device, file, page.text)
        first = end
        device.recorder.advance(first, count)


def _append(device: Device, file: BinaryIO, text: U8) -> None:
    file.flush()
    start = file.tell()
    device.drain(text, lambda at, piece: write_at(file.fileno(), start + at, piece.data))
    file.seek(start + len(text))
