"""A graph as GFA 1."""

from pathlib import Path

import numpy as np

from sortig.device.base import Device
from sortig.graph.compaction import Graph
from sortig.graph.prefixes import NONE
from sortig.graph.text import (
    NEWLINE,
    TAB,
    Page,
    begin,
    finish,
    leave_letters,
    literal,
    put,
    put_bytes,
    put_digits,
    put_field,
    put_ratio,
    write_records,
)
from sortig.kernel.language import I64, U8, helper, kernel
from sortig.store import staged

SEGMENT, LENGTH, DEPTH = map(literal, ("S\t", "\tLN:i:", "\tDP:f:"))
LINK, FORWARD, REVERSE, MATCHES = map(literal, ("L\t", "\t+\t", "\t-\t", "M\n"))
DEPTH_SCALE = 10_000


@helper
def put_name(page: Page, at: int, prefix: U8, number: int) -> int:
    return put_digits(page, put_bytes(page, at, prefix), number, 1)


@kernel
def put_segment(item: int, page: Page, graph: Graph, prefix: U8, depth: I64) -> None:
    unitig, at = begin(page, item)
    at = put_name(page, put(page, at, SEGMENT), prefix, unitig)
    at = leave_letters(page, put(page, at, TAB), graph.unitigs, unitig)
    at = put_field(page, at, LENGTH, graph.unitigs.length[unitig])
    at = put_ratio(page, at, DEPTH, depth[unitig], DEPTH_SCALE, 4)
    finish(page, unitig, put(page, at, NEWLINE))


@helper
def put_oriented(page: Page, at: int, prefix: U8, x: int) -> int:
    return put(page, put_name(page, at, prefix, x >> 1), REVERSE if x & 1 else FORWARD)


@kernel
def put_links(item: int, page: Page, graph: Graph, prefix: U8, closed: U8) -> None:
    unitig, at = begin(page, item)
    for slot in range(8 * unitig, 8 * unitig + 8):
        x = slot >> 2
        y = graph.links[slot]
        if y != NONE and x <= y ^ 1:  # The twin link, from y ^ 1 to x ^ 1, is the same line.
            at = put_oriented(page, put_oriented(page, put(page, at, LINK), prefix, x), prefix, y)
            at = put(page, put_digits(page, at, 0 if closed[unitig] else graph.k - 1, 1), MATCHES)
    finish(page, unitig, at)


def name_prefix(device: Device, prefix: str) -> U8:
    return device.upload(np.frombuffer(prefix.encode(), np.uint8))


def write_gfa(device: Device, path: Path, graph: Graph, prefix: U8, depth: I64, closed: U8) -> None:
    """`depth` is in units of 1 / DEPTH_SCALE. A `closed` sequence is a circle that has lost its overlap."""
    count = len(graph.weight)
    with staged(path) as partial, partial.open("wb") as file:
        file.write(b"H\tVN:Z:1.0\n")
        write_records(device, file, put_segment, count, graph, prefix, depth, letters=graph.unitigs)
        write_records(device, file, put_links, count, graph, prefix, closed)
