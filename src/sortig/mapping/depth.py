"""Each contig's depth, as MetaBAT's `jgi_summarize_bam_contig_depths` defines it.

A read counts where it aligns, if 97% of its alignment's columns match. Depth falls towards a contig's ends,
where reads are clipped, so up to MAX_EDGE bases at each end are left out of the mean and the variance.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I64, atomic_add, helper, kernel
from sortig.compute.telemetry import Recorder
from sortig.io.text import DEPTH_SCALE
from sortig.mapping.mapper import SIMILAR, MappedReads, Places
from sortig.mapping.ranges import CHUNK, Chunks, Cover, add_cover, chunk_start, no_cover, ranges_of
from sortig.sequence.cursors import first_position
from sortig.sequence.views import Sequences

MAX_EDGE = 75
BYTES_PER_BASE = 16


class Depths(NamedTuple):
    """For each contig, in units of 1 / DEPTH_SCALE."""

    mean: I64
    variance: I64


class Sums(NamedTuple):
    edge: int
    depth: I64
    squares: I64


@helper
def inner_bases(length: int, edge: int) -> tuple[int, int]:
    """The part of a contig that counts: all of it, if it is no longer than its two edges."""
    skipped = edge if length > 2 * edge + 1 else 0
    return skipped, length - skipped


@kernel
def cover_read(read: int, places: Places, cover: Cover) -> None:
    """For each piece of a read that is similar to the target: add its cover."""
    if places.flags[read] & SIMILAR:
        first = first_position(places.cursor[read], places.span[read])
        add_cover(cover, first, first + places.span[read])


@kernel
def sum_chunk(item: int, contigs: Sequences, chunks: Chunks, origin: int, depths: I64, sums: Sums) -> None:
    """For each chunk of a contig: add to the contig's sums."""
    contig, first = chunk_start(chunks, item)
    low, high = inner_bases(contigs.length[contig], sums.edge)
    total, squares = 0, 0
    for offset in range(max(first, low), min(first + CHUNK, high)):
        depth = depths[contigs.start[contig] + offset - origin]
        total, squares = total + depth, squares + depth * depth
    atomic_add(sums.depth, contig, total)
    atomic_add(sums.squares, contig, squares)


@kernel
def summarise(contig: int, contigs: Sequences, sums: Sums, out: Depths) -> None:
    """For each contig: the mean of its depth, and the sample variance."""
    low, high = inner_bases(contigs.length[contig], sums.edge)
    bases, total = max(high - low, 1), sums.depth[contig]
    whole, rest = total // bases, total % bases
    out.mean[contig] = whole * DEPTH_SCALE + (rest * DEPTH_SCALE + bases // 2) // bases
    # About the whole part of the mean, so that no product passes 64 bits.
    deviations, degrees = sums.squares[contig] - whole * (total + rest), max(bases - 1, 1)
    fraction = rest * rest // bases * DEPTH_SCALE + rest * rest % bases * DEPTH_SCALE // bases
    scaled = deviations % degrees * DEPTH_SCALE + degrees // 2
    variance = deviations // degrees * DEPTH_SCALE + scaled // degrees - fraction // degrees
    out.variance[contig] = max(variance, 0)


def measure_depth(device: Device, contigs: Sequences, mapping: MappedReads, read_length: int) -> Depths:
    count = len(contigs.length)
    sums = Sums(min(MAX_EDGE, read_length), device.zeros(count, np.int64), device.zeros(count, np.int64))
    for chunks, first, end in ranges_of(device, contigs, BYTES_PER_BASE):
        cover = no_cover(device, first, end)
        for places in mapping:
            device.run(cover_read, len(places.flags), places, cover)
        device.run(sum_chunk, chunks.items, contigs, chunks, first, device.offsets(cover.steps)[0][1:], sums)
        del cover
    depths = Depths(device.empty(count, np.int64), device.empty(count, np.int64))
    device.run(summarise, count, contigs, sums, depths)
    return depths


def depth_titles(samples: Sequence[str], recorder: Recorder) -> list[str]:
    """MetaBAT's header. A name that would repeat a title, as `a-var` does beside `a`, gains a `_`."""
    titles = ["contigName", "contigLen", "totalAvgDepth"]
    taken, spelled = set(titles), {}
    for name in sorted(samples, key=len):
        title = name
        while title in taken:
            title += "_"
        if title != name:
            recorder.warn(f"the depths of {name} are headed {title}, since another column has its name")
        spelled[name] = title, f"{title}-var"
        taken.update(spelled[name])
    return titles + [title for name in samples for title in spelled[name]]
