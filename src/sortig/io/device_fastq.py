"""Parses FASTQ of four lines a record on a device. What it accepts, it reads as `parser.py` does."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Array, Device
from sortig.compute.kernel.language import (
    I32,
    I64,
    U8,
    U32,
    U64,
    atomic_add,
    atomic_max,
    helper,
    kernel,
    lane_count,
    lane_number,
    popcount,
    trailing_zeros,
)
from sortig.compute.kernel.structs import Struct
from sortig.io.device_text import Unusual
from sortig.io.inputs import Keeps
from sortig.io.parser import (
    ASCII,
    CR,
    EACH_BYTE,
    FASTQ,
    FIRST,
    LF,
    MAX_TITLE_BYTES,
    PLUS,
    SPACE,
    A,
    is_allowed,
    is_blank,
)

GROUP_BYTES = 64
LEAST_BYTES_PER_LINE = 8
"""Shorter lines would take more memory than their text."""
BASES = sum(1 << (letter & 31) for letter in b"ACGTU")


class Tally(Struct):
    is_unusual: int
    longest: int
    skipped: int


class Lines(NamedTuple):
    text: U8
    ends: U32
    """The place before the first line, then that of each line end."""


class Parsed(NamedTuple):
    bases: int
    starts: Array
    """Among the file's bases."""
    names: Array
    qualities: Array


class DeviceFastq:
    """The caller fills `incoming`. Before it lies what the last text held of an unfinished record."""

    def __init__(self, device: Device, text_bytes: int, keeps: Keeps) -> None:
        self._device, self._keeps = device, keeps
        self._headroom = text_bytes // (64 * GROUP_BYTES) * GROUP_BYTES
        self._text = device.empty((self._headroom + text_bytes) // 8 + GROUP_BYTES, np.uint64).view(np.uint8)
        self.incoming = self._text[self._headroom :][:text_bytes]
        self.most_bases = len(self._text) // 2
        self.restart()

    def restart(self) -> None:
        self._left, self._tally = b"", self._device.upload(Tally().words)
        self.records = self.bases = 0

    @property
    def tally(self) -> Tally:
        return Tally.from_words(self._device.download(self._tally))

    def _put(self, text: bytes, at: int) -> None:
        self._device.copy(self._device.upload(np.frombuffer(bytearray(text), np.uint8)), self._text[at:])

    def parse(self, size: int, characters: Array) -> Parsed:
        """Write the bases of the records that end within `size` incoming bytes."""
        device, end = self._device, self._headroom + size
        lines = self._lines(end)
        count = (len(lines.ends) - 1) // 4
        lengths, name_lengths = device.empty(count, np.int32), device.empty(count, np.int32)
        device.run(
            _measure_record, count, lines, self._keeps == Keeps.TEXT, lengths, name_lengths, self._tally
        )
        self._refuse_unusual()
        starts, bases = device.offsets(lengths)
        qualities = device.empty(bases * (self._keeps == Keeps.TEXT), np.uint8)
        device.run(_copy_bases, count * device.lockstep, lines, starts, characters, qualities, self._tally)
        device.run(_shift, count, self.bases, starts)
        names = device.empty(0, np.uint8)
        if self._keeps:
            places, name_bytes = device.offsets(name_lengths)
            device.run(_copy_name, count, lines, places, names := device.empty(name_bytes, np.uint8))
        self._refuse_unusual()
        if end - (done := device.item(lines.ends, 4 * count) + 1) >= self._headroom:
            raise Unusual("a record is too long")
        self._left = device.download(self._text[done:end]).tobytes()
        self.records, self.bases = self.records + count, self.bases + bases
        return Parsed(bases, starts[:count], names, qualities)

    def finish(self, parse: Callable[[int], None]) -> None:
        """The last line may lack its end, or be followed by blank ones."""
        if self._left.strip(b"\n"):
            self._put(b"\n", self._headroom)
            parse(1)
        if self._left.strip(b"\n"):
            raise Unusual("its last record is not whole")

    def _lines(self, end: int) -> Lines:
        """Spaces fill the first and the last group."""
        device, start = self._device, self._headroom - len(self._left)
        first = (start - 1) // GROUP_BYTES * GROUP_BYTES
        self._put(b" " * (start - first) + self._left, first)
        self._put(b" " * GROUP_BYTES, end)
        groups = -(-(end - first) // GROUP_BYTES)
        words = self._text[first : first + groups * GROUP_BYTES].view(np.uint64)
        places, count = device.offsets(device.column(_count_lines, groups, np.uint8, words, self._tally))
        if count > len(self._text) // LEAST_BYTES_PER_LINE:
            raise Unusual("its lines are too short")
        ends = device.full(count + 1, start - 1, np.uint32)
        device.run(_list_lines, groups, words, first, places, ends[1:])
        return Lines(self._text, ends)

    def _refuse_unusual(self) -> None:
        if self.tally.is_unusual:
            raise Unusual("it is not FASTQ of four plain lines a record")


@helper
def _bytes_equal(word: int, byte: int) -> int:
    """Sets the top bit of each byte that is this one."""
    other = word ^ byte * EACH_BYTE
    return ~((other & ASCII * EACH_BYTE) + ASCII * EACH_BYTE | other | ASCII * EACH_BYTE)


@kernel
def _count_lines(group: int, words: U64, tally: Tally, counts: U8) -> None:
    """For each group of bytes: count its line ends."""
    count = unusual = 0
    for at in range(GROUP_BYTES // 8):
        word = words[group * (GROUP_BYTES // 8) + at]
        count += popcount(_bytes_equal(word, LF))
        unusual |= _bytes_equal(word, 0) | _bytes_equal(word, CR)
    counts[group] = count
    if unusual:
        tally.is_unusual = 1


@kernel
def _list_lines(group: int, words: U64, first: int, places: I64, ends: U32) -> None:
    """For each group of bytes: list its line ends."""
    place, at = places[group], group * (GROUP_BYTES // 8)
    while place < places[group + 1]:
        found = _bytes_equal(words[at], LF)
        while found:
            ends[place] = first + 8 * at + (trailing_zeros(found) >> 3)
            place, found = place + 1, found & found - 1
        at += 1


@kernel
def _measure_record(
    record: int, lines: Lines, keeps_text: bool, lengths: I32, name_lengths: I32, tally: Tally
) -> None:
    """For each record: check its form, and measure its sequence, and its name with a line end."""
    text, ends = lines.text, lines.ends[4 * record :]
    title, length = ends[0] + 1, ends[2] - ends[1] - 1
    is_sound = text[title] == FASTQ and text[ends[2] + 1] == PLUS and ends[4] - ends[3] - 1 == length
    has_stray_blank = is_blank(text[title + 1]) or is_blank(text[ends[4] - 1])
    if not is_sound or has_stray_blank or ends[1] - title > MAX_TITLE_BYTES:
        tally.is_unusual = 1
        return
    end = ends[1] if keeps_text else title + 1
    while end < ends[1] and not is_blank(text[end]):
        end += 1
    lengths[record], name_lengths[record] = length, end - title
    if length > tally.longest:
        atomic_max(tally.longest, length)


@kernel
def _copy_bases(item: int, lines: Lines, starts: I64, characters: U8, qualities: U8, tally: Tally) -> None:
    """For each lane of each record: copy and check its share of the bases."""
    record, skipped = item // lane_count(), 0
    bases, out = lines.text[lines.ends[4 * record + 1] + 1 :], characters[starts[record] : starts[record + 1]]
    for at in range(lane_number(), len(out), lane_count()):
        char = bases[at]
        out[at] = char if at else char | FIRST
        if not (A <= char <= ASCII and BASES >> (char & 31) & 1):
            skipped += 1
            if not is_allowed(char):
                tally.is_unusual = 1
    for at in range(lane_number(), len(out) if len(qualities) else 0, lane_count()):
        char = qualities[starts[record] + at] = lines.text[lines.ends[4 * record + 3] + 1 + at]
        if not SPACE < char < ASCII:
            tally.is_unusual = 1
    if skipped:
        atomic_add(tally.skipped, skipped)


@kernel
def _shift(record: int, before: int, starts: I64) -> None:
    """For each record: count its start from that of the file."""
    starts[record] += before


@kernel
def _copy_name(record: int, lines: Lines, places: I64, names: U8) -> None:
    """For each record: copy its name, and end the line."""
    name, out = lines.text[lines.ends[4 * record] + 2 :], names[places[record] : places[record + 1]]
    for at in range(len(out) - 1):
        out[at] = name[at]
    out[len(out) - 1] = LF
