"""The index of a sorted BAM file of short reads: BAI, or CSI if a contig is too long for that.

A short read lies within one window or crosses into the next. So a window has two *groups* of records, each
with one bin, and a group is one chunk of the file.
"""

import struct
from typing import BinaryIO, NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I64, U8, atomic_add, atomic_max, atomic_min, kernel
from sortig.compute.kernel.native import call
from sortig.io import bam
from sortig.io.bam import BAI_DEPTH, LEVEL_BITS, WINDOW_BITS, bin_of, first_bin, number_at, put_number
from sortig.io.bgzf import BgzfWriter
from sortig.io.sorted_rows import ByteRows

CSI_DEPTH = 6
NEVER, UNPLACED = 2**62, -1


class Groups(NamedTuple):
    windows: I64
    """Those before each contig."""
    first: I64
    end: I64
    """Of each group, in the file's text."""
    records: I64
    unmapped: I64
    """For each contig: the reads that lie there beside their mate."""


class Chunks(NamedTuple):
    """By contig and bin."""

    bounds: I64
    bins: I64
    first: I64
    end: I64
    least: I64
    """The first record that may overlap the bin."""


@kernel
def _find_group(record: int, data: U8, places: I64, groups: Groups, found: I64) -> None:
    """For each record: its group."""
    own = data[places[record] :]
    contig, position, span = number_at(own, bam.REFERENCE, 4), number_at(own, bam.POSITION, 4), 0
    found[record] = UNPLACED
    if contig < len(groups.unmapped):
        for number in range(number_at(own, bam.OPERATIONS, 2)):
            operation = number_at(own, bam.NAME + own[bam.NAME_LENGTH] + 4 * number, 4)
            span += operation >> 4 if operation & 15 == bam.ALIGNED or operation & 15 == bam.DELETED else 0
        crosses = position + max(span, 1) - 1 >> WINDOW_BITS != position >> WINDOW_BITS
        found[record] = 2 * (groups.windows[contig] + (position >> WINDOW_BITS)) + crosses
        if not span:
            atomic_add(groups.unmapped, contig, 1)


@kernel
def _extend_group(record: int, found: I64, places: I64, before: int, groups: Groups) -> None:
    """For each record that starts or ends a run of one group: add the run to it."""
    group = found[record]
    if group != UNPLACED and (record == 0 or found[record - 1] != group):
        atomic_min(groups.first, group, before + places[record])
        atomic_add(groups.records, group, -record)
    if group != UNPLACED and (record == len(found) - 1 or found[record + 1] != group):
        atomic_max(groups.end, group, before + places[record + 1])
        atomic_add(groups.records, group, record + 1)


@kernel
def _bin_groups(_: int, numbers: I64, depth: int, bins: I64, first_windows: I64) -> None:
    """One item: for groups that are numbered within their contig, each one's bin and its first window."""
    for at in range(len(numbers)):
        window, level = numbers[at] >> 1, depth
        bins[at] = bin_of(window << WINDOW_BITS, window + (numbers[at] & 1) << WINDOW_BITS, depth)
        while bins[at] < first_bin(level):
            level -= 1
        first_windows[at] = bins[at] - first_bin(level) << LEVEL_BITS * (depth - level)


@kernel
def _put_contigs(_: int, chunks: Chunks, windows: I64, linear: I64, is_csi: bool, out: U8, size: I64) -> None:
    """One item: write each contig's bins, and for BAI its linear index."""
    at = 0
    for contig in range(len(windows) - 1):
        chunk, end, count_at, bins = chunks.bounds[contig], chunks.bounds[contig + 1], at, 0
        at += 4
        while chunk < end:
            after = chunk
            while after < end and chunks.bins[after] == chunks.bins[chunk]:
                after += 1
            at = put_number(out, put_number(out, at, chunks.bins[chunk], 4), chunks.least[chunk], 8 * is_csi)
            at = put_number(out, at, after - chunk, 4)
            for own in range(chunk, after):
                at = put_number(out, put_number(out, at, chunks.first[own], 8), chunks.end[own], 8)
            chunk, bins = after, bins + 1
        put_number(out, count_at, bins, 4)
        if not is_csi:
            listed = windows[contig + 1] - windows[contig] if bins else 0
            at = put_number(out, at, listed, 4)
            for window in range(windows[contig], windows[contig] + listed):
                at = put_number(out, at, linear[window], 8)
    size[0] = at


class BamIndex:
    def __init__(self, device: Device, lengths: np.ndarray) -> None:
        self._device, self._text_bytes, self._records = device, 0, 0
        self._depth = (
            CSI_DEPTH if lengths.max(initial=0) >> WINDOW_BITS + LEVEL_BITS * BAI_DEPTH else BAI_DEPTH
        )
        self.suffix = "bai" if self._depth == BAI_DEPTH else "csi"
        windows = np.r_[0, (-(-lengths >> WINDOW_BITS)).cumsum()]
        columns = (device.full(2 * windows[-1], value, np.int64) for value in (NEVER, 0, 0))
        self._groups = Groups._make([device.upload(windows), *columns, device.zeros(len(lengths), np.int64)])

    def add(self, rows: ByteRows) -> None:
        """The file's next records."""
        count, groups = len(rows.keys), self._groups
        found = self._device.column(_find_group, count, np.int64, rows.data, rows.places, groups)
        self._device.run(_extend_group, count, found, rows.places, self._text_bytes, groups)
        self._text_bytes, self._records = self._text_bytes + len(rows.data), self._records + count

    def write(self, file: BinaryIO, written: BgzfWriter) -> None:
        groups, is_csi = Groups._make(map(self._device.download, self._groups)), self.suffix == "csi"
        overlapping = np.minimum(
            np.minimum(groups.first[::2], groups.first[1::2]), np.roll(groups.first[1::2], 1)
        )
        linear = np.minimum.accumulate(np.minimum(overlapping, self._text_bytes)[::-1])[::-1]
        linear = written.virtual_offsets(linear)
        arguments, size = (
            (self._chunks(groups, linear, written), groups.windows, linear, is_csi),
            np.zeros(1, np.int64),
        )
        call(_put_contigs, *arguments, np.empty(0, np.uint8), size)
        call(_put_contigs, *arguments, contigs := np.empty(size[0], np.uint8), size)
        unplaced = self._records - int(groups.records.sum())
        body = struct.pack("<i", len(groups.unmapped)) + contigs.tobytes() + struct.pack("<Q", unplaced)
        if is_csi:
            with BgzfWriter(file, struct.pack("<4s3i", b"CSI\1", WINDOW_BITS, self._depth, 0) + body):
                return
        file.write(b"BAI\1" + body)

    def _chunks(self, groups: Groups, linear: np.ndarray, written: BgzfWriter) -> Chunks:
        used = np.flatnonzero(groups.records)
        contigs = groups.windows.searchsorted(used >> 1, "right") - 1
        bins, first_windows = np.empty((2, len(used)), np.int64)
        call(_bin_groups, used - 2 * groups.windows[contigs], self._depth, bins, first_windows)
        first, end = (written.virtual_offsets(own[used]) for own in (groups.first, groups.end))
        # A contig's last bin is its summary: where its records lie, and how many are mapped and unmapped.
        owners, starts = np.unique(contigs, return_index=True)
        summary, zeros = np.full_like(owners, first_bin(self._depth + 1) + 1), np.zeros_like(owners)
        unmapped = groups.unmapped[owners]
        table = np.hstack(
            [
                [contigs, bins, first, end, linear[groups.windows[contigs] + first_windows]],
                [
                    owners,
                    summary,
                    np.minimum.reduceat(first, starts),
                    np.maximum.reduceat(end, starts),
                    zeros,
                ],
                [owners, summary, np.add.reduceat(groups.records[used], starts) - unmapped, unmapped, zeros],
            ]
        )
        table = table[:, np.lexsort(table[1::-1])].copy("C")
        return Chunks(table[0].searchsorted(np.arange(len(groups.windows))), *table[1:])
