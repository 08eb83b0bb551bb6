"""A dataset's files as libraries of reads, and their records as they were sequenced."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I64, U64, kernel
from sortig.compute.telemetry import Recorder
from sortig.io.records import Records
from sortig.mapping.long_reads import MAX_READ_LENGTH, long_records, refuse_long_reads
from sortig.sequence.dataset import Dataset
from sortig.sequence.exclusions import NO_EXCLUSIONS, Exclusions
from sortig.sequence.packed import SPARE_WORDS
from sortig.sequence.pool import Pooled
from sortig.sequence.views import Sequences, join, views

SAMPLE_PARTS, SAMPLE_BASES = 8, 1 << 21
UPLOADED_SHARE = 3
"""A dataset stays on the device if it takes no more than this part of the room."""


@dataclass(frozen=True)
class Library:
    """One file of single or interleaved reads, or two files of mates."""

    files: list[Records]
    starts: list[int]
    paired: bool
    longest: int
    """Of the reads that are not too long."""
    too_long: list[tuple[int, int]]
    """The start and the end of each other record, in the dataset."""
    fused_at: int = 0
    """If each record holds both mates: where the second starts."""

    @property
    def count(self) -> int:
        """Of records."""
        return sum(file.count for file in self.files)

    @property
    def reads_per_record(self) -> int:
        return 2 if self.fused_at else 1

    @property
    def name(self) -> str:
        return " and ".join(file.path for file in self.files)

    def parts(self, bases: int) -> Iterator[range]:
        """Ranges of each file's records that hold whole pairs, and together up to about so many bases."""
        records = max(bases // (2 * max(64, self.longest)), 1) * 2 // len(self.files)
        total = self.files[0].count
        return (range(first, min(first + records, total)) for first in range(0, total, records))


class RecordBatch(NamedTuple):
    records: Sequences
    """Forward, in the order of the files."""
    other: U64
    """The mask of non-bases in their text."""
    pairs: int
    stride: int
    gap: int
    """Pair p is records p * stride and p * stride + gap."""
    shifts: I64
    """For each file, what turns a position in the text into one in the dataset."""


class Uploaded(NamedTuple):
    """A dataset's bases, its mask of non-bases, and the bounds of each file's records, on the device."""

    bases: U64
    other: U64
    bounds: dict[Records, I64]


ReadBases = Pooled | Uploaded


def upload_if_room(device: Device, dataset: Dataset) -> ReadBases:
    """For several passes over the reads, each of which would otherwise upload them."""
    packed, has_non_bases = dataset.packed, dataset.has_non_bases
    if packed.bases.nbytes + packed.other.nbytes + 8 * dataset.count > device.room() // UPLOADED_SHARE:
        return packed
    other = device.upload(packed.other) if has_non_bases else device.zeros(len(packed.other), np.uint64)
    # Joining the last bound on the host would copy them all.
    parts = {file: (file.bounds(0, file.count - 1), np.array([file.bases])) for file in dataset.files}
    bounds = {file: device.concatenate(list(map(device.upload, own))) for file, own in parts.items()}
    return Uploaded(device.upload(packed.bases), other, bounds)


def open_libraries(
    dataset: Pooled, files: list[Records], recorder: Recorder, *, product: str
) -> list[Library]:
    refuse_long_reads(files, product)
    before = np.cumsum([0, *(file.bases for file in files[:-1])]).tolist()
    starts = list(map(dataset.position_of, before))
    longest, too_long = zip(*map(long_records, files, starts), strict=True)
    for file, spans in zip(files, too_long, strict=True):
        if spans:
            recorder.warn(
                f"{file.path}: records over {MAX_READ_LENGTH:,} bases are skipped: {len(spans):,} of them"
            )

    def with_role(role: str) -> list[int]:
        return [index for index, file in enumerate(files) if file.role == role]

    groups = [(list(mates), True) for mates in zip(with_role("r1"), with_role("r2"), strict=True)]
    groups += [([index], True) for index in with_role("interleaved")]
    groups += [([index], False) for index in with_role("files")]
    return [
        Library(
            [files[i] for i in group],
            [starts[i] for i in group],
            paired,
            longest=max(longest[i] for i in group),
            too_long=[span for i in group for span in too_long[i]],
        )
        for group, paired in groups
    ]


@kernel
def view_records(record: int, bounds: I64, shift: int, fused_at: int, reads: Sequences) -> None:
    """For each record: a view of its bases, or of none if it is too long. Fused mates get one each."""
    start, length = bounds[record] + shift, bounds[record + 1] - bounds[record]
    length, read = length if length <= MAX_READ_LENGTH else 0, 2 * record if fused_at else record
    first = min(fused_at, length) if fused_at else length
    reads.start[read], reads.length[read] = start, first
    if fused_at:
        reads.start[read + 1], reads.length[read + 1] = start + first, length - first


def load_records(
    device: Device, dataset: ReadBases, library: Library, part: range, excluded: Exclusions = NO_EXCLUSIONS
) -> RecordBatch:
    def on_device(words: U64) -> U64:
        return words if isinstance(dataset, Uploaded) else device.upload(words)

    views_by_file, masks, shifts = [], list[U64](), []
    for file, start in zip(library.files, library.starts, strict=True):
        if isinstance(dataset, Uploaded):
            bounds = dataset.bounds[file][part.start : part.stop + 1]
        else:
            bounds = device.upload(file.bounds(part.start, len(part)))
        first, end = (start + device.item(bounds, 0)) // 64, -(-(start + device.item(bounds, -1)) // 64)
        own = views(
            device, on_device(dataset.bases[2 * first : 2 * end]), len(part) * library.reads_per_record
        )
        device.run(view_records, len(part), bounds, start - 64 * first, library.fused_at, own)
        views_by_file.append(own)
        shifts.append(64 * (first - sum(map(len, masks))))
        masks.append(excluded.added_to(device, on_device(dataset.other[first:end]), first))
    records = join(device, [*views_by_file, views(device, device.zeros(SPARE_WORDS, np.uint64), 0)])
    pairs = len(records.length) // 2 if library.paired else 0
    stride, gap = (1, pairs) if len(library.files) == 2 else (2, 1)
    other = device.concatenate(masks)
    return RecordBatch(records, other, pairs, stride, gap, device.upload(np.array(shifts)))


def sample_records(device: Device, dataset: ReadBases, library: Library) -> Iterator[RecordBatch]:
    """Evenly spaced parts of the library, which are the same in any memory."""
    parts = list(library.parts(SAMPLE_BASES))
    for at in sorted({len(parts) * part // SAMPLE_PARTS for part in range(SAMPLE_PARTS) if parts}):
        for pairs in device.slices(-(-len(parts[at]) // 2), 8 * max(library.longest, 64)):
            yield load_records(device, dataset, library, parts[at][2 * pairs.start : 2 * pairs.stop])
