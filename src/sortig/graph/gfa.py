"""A graph as GFA 1."""

from typing import BinaryIO

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I64, U8, helper, kernel, local
from sortig.compute.kernel.structs import Struct
from sortig.graph.links import Graph, size_of, successor_by
from sortig.io import pages
from sortig.io.pages import Page, begin, finish, literal, put, put_digits, put_field, put_ratio
from sortig.io.text import DEPTH_SCALE, NEWLINE, TAB
from sortig.sequence.letters import letters_of, reserve_letters
from sortig.sequence.strands import REVERSE, number_of, oriented, strand_of, twin_of
from sortig.sequence.views import Sequences

SEGMENT, LENGTH, DEPTH = map(literal, ("S\t", "\tLN:i:", "\tDP:f:"))
LINK, PLUS, MINUS, MATCHES = map(literal, ("L\t", "\t+\t", "\t-\t", "M\n"))
MAX_PATH = 5


class PathStep(Struct):
    """A level of the search for links."""

    unitig: int
    """Oriented."""
    base: int
    """That of the link to follow next."""
    overlap: int


@helper
def put_segment_name(page: Page, at: int, prefix: U8, number: int) -> int:
    return put_digits(page, pages.put_bytes(page, at, prefix), number, 1)


@kernel
def put_segment(item: int, page: Page, segments: Sequences, prefix: U8, depth: I64) -> None:
    """For each unitig of the page: its S line."""
    unitig, at = begin(page, item)
    at = put_segment_name(page, put(page, at, SEGMENT), prefix, unitig)
    at = reserve_letters(page, put(page, at, TAB), segments, unitig)
    at = put_field(page, at, LENGTH, segments.length[unitig])
    at = put_ratio(page, at, DEPTH, depth[unitig], DEPTH_SCALE, 4)
    finish(page, unitig, put(page, at, NEWLINE))


@helper
def put_oriented(page: Page, at: int, prefix: U8, x: int) -> int:
    at = put_segment_name(page, at, prefix, number_of(x))
    return put(page, at, MINUS if strand_of(x) == REVERSE else PLUS)


@kernel
def put_links(item: int, page: Page, graph: Graph, segments: Sequences, prefix: U8) -> None:
    """For each unitig of the page: its L lines."""
    unitig, at = begin(page, item)
    count = len(segments.length)
    path = local(MAX_PATH, PathStep)
    for strand in range(2):
        x = oriented(unitig, strand)
        level = 0
        path[0] = PathStep(unitig=x, base=0, overlap=graph.k - 1)
        while level >= 0:
            step = path[level]
            y = successor_by(graph, step.unitig, step.base)
            # Links pass through unitigs that are not written, for as long as the written ones still overlap.
            if number_of(y) >= count and level + 1 < MAX_PATH and size_of(graph, y) < step.overlap:
                level += 1
                path[level] = PathStep(unitig=y, base=0, overlap=step.overlap - size_of(graph, y))
                continue
            # The link from the twin of y to that of x is the same line.
            if 0 <= number_of(y) < count and x <= twin_of(y):
                at = put_oriented(page, put_oriented(page, put(page, at, LINK), prefix, x), prefix, y)
                closed = segments.length[unitig] < graph.unitigs.length[unitig]
                at = put(page, put_digits(page, at, 0 if closed else step.overlap, 1), MATCHES)
            while level >= 0 and path[level].base == 3:
                level -= 1
            if level >= 0:
                path[level].base += 1
    finish(page, unitig, at)


def name_prefix(device: Device, prefix: str) -> U8:
    return device.upload(np.frombuffer(prefix.encode(), np.uint8))


def write_gfa(
    device: Device, file: BinaryIO, graph: Graph, segments: Sequences, prefix: U8, depth: I64
) -> None:
    """The segments are the graph's first unitigs, circles perhaps less their overlap.

    `depth` is in units of 1 / DEPTH_SCALE.
    """
    count, letters = len(segments.length), letters_of(device, segments)
    file.write(b"H\tVN:Z:1.0\n")
    pages.write_records(device, file, put_segment, count, segments, prefix, depth, letters=letters)
    pages.write_records(device, file, put_links, count, graph, segments, prefix)
