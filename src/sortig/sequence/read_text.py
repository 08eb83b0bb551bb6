"""A file's reads as they were written, a batch at a time: letters, qualities and titles."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I64, U8, U64, helper, kernel
from sortig.io.inputs import QUALITIES_FILE
from sortig.io.records import NAMES_FILE, Records
from sortig.io.text import NEWLINE
from sortig.sequence.bits import bit_at
from sortig.sequence.dataset import Dataset
from sortig.sequence.letters import ALPHABET
from sortig.sequence.packed import base_at

UNKNOWN, LOWERCASE = ord("N"), 32
MOST_BATCH_BASES = 1 << 30


class Lines(NamedTuple):
    text: U8
    ends: I64


class ReadBases(NamedTuple):
    bases: U64
    other: U64
    bounds: I64
    """Each record's start in the file, then the last one's end."""
    shift: int
    """What turns those into positions in `bases`."""
    origin: int
    """Where `bases` starts in the dataset."""


class ReadText(NamedTuple):
    reads: ReadBases
    lower: U64
    """Empty if no base is lowercase."""
    qualities: U8
    """From the first record's start; empty if there are none."""
    titles: Lines


@helper
def line_start(lines: Lines, number: int) -> int:
    return lines.ends[number - 1] + 1 if number else 0


@helper
def letter_at(text: ReadText, position: int) -> int:
    if bit_at(text.reads.other, position):
        return UNKNOWN
    is_lower = len(text.lower) > 0 and bit_at(text.lower, position)
    return ALPHABET >> 8 * base_at(text.reads.bases, position) & 0xFF | LOWERCASE * is_lower


@kernel
def _flag_line_end(at: int, text: U8, flags: U8) -> None:
    """For each byte: flag it if it ends a line."""
    flags[at] = text[at] == NEWLINE


def find_lines(device: Device, text: U8) -> Lines:
    return Lines(text, device.flagged(_flag_line_end, len(text), text))


def record_parts(file: Records, bases: int) -> Iterator[range]:
    """Ranges of whole pairs of records, with at most so many bases or else just one pair."""
    first, most = 0, max(bases // max(file.bases // max(file.count, 1), 64) // 2, 1) * 2
    while first < file.count:
        count = min(most, file.count - first)
        while count > 2 and file.bounds(first + count, 0)[0] - file.bounds(first, 0)[0] > bases:
            count = max(count * 3 // 8, 1) * 2
        yield range(first, first := first + count)


Resident = tuple[U64, U64] | None
"""A whole dataset's bases and non-bases, if they are on the device."""


class TextReader:
    def __init__(self, device: Device, dataset: Dataset, file: Records, resident: Resident = None) -> None:
        self._device, self._packed, self._file, self._resident = device, dataset.packed, file, resident
        self._start = sum(own.bases for own in dataset.files[: dataset.files.index(file)])
        self._titles_read = 0

    def bases(self, part: range) -> ReadBases:
        upload, bounds = self._device.upload, self._file.bounds(part.start, len(part))
        first, end = (self._start + int(bounds[0])) // 64, (self._start + int(bounds[-1])) // 64 + 2
        bases, other = self._resident or (self._packed.bases, self._packed.other)
        arrays = [
            own if self._resident else upload(own) for own in (bases[2 * first : 2 * end], other[first:end])
        ]
        return ReadBases._make([*arrays, upload(bounds), self._start - 64 * first, 64 * first])

    def text(self, part: range) -> ReadText:
        """The parts must come in order."""
        device, file, reads = self._device, self._file, self.bases(part)
        words = 0 if "lower" in self._packed.empty_masks else len(reads.other)
        first, end = (device.item(reads.bounds, at) for at in (0, -1))
        qualities = (
            file.folder.view(QUALITIES_FILE, np.uint8, first, (end - first) * file.is_fastq)
            if file.has_text
            else np.empty(0, np.uint8)
        )
        lower = self._packed.lower[reads.origin // 64 :][:words]
        return ReadText(reads, device.upload(lower), device.upload(qualities), self._titles(len(part)))

    def _titles(self, count: int) -> Lines:
        device, folder = self._device, self._file.folder
        left = folder.size(NAMES_FILE) - self._titles_read
        size = folder.size(NAMES_FILE) * count // self._file.count * 9 // 8 + 1
        while True:
            lines = find_lines(
                device, device.upload(folder.view(NAMES_FILE, np.uint8, self._titles_read, min(size, left)))
            )
            if len(lines.ends) >= count:
                self._titles_read += device.item(lines.ends, count - 1) + 1
                return lines
            if size >= left:
                return lines  # No names were kept.
            size *= 2
