"""A dataset of some of another's records."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.engine import Engine
from sortig.compute.kernel.language import (
    I32,
    I64,
    U8,
    atomic_add,
    atomic_max,
    kernel,
    lane_count,
    lane_number,
)
from sortig.io.device_fastq import Tally
from sortig.io.folders import Folder
from sortig.io.held import dataset_folders, record_writers
from sortig.io.parser import FIRST
from sortig.io.records import Records
from sortig.sequence.dataset import Dataset
from sortig.sequence.packer import ReferenceWriter, summarise
from sortig.sequence.read_text import (
    MOST_BATCH_BASES,
    UNKNOWN,
    ReadText,
    Resident,
    TextReader,
    letter_at,
    line_start,
    record_parts,
)
from sortig.sequence.views import shift_cursors

BYTES_PER_BASE = 8


class Copy(NamedTuple):
    starts: I64
    characters: U8
    qualities: U8
    title_starts: I64
    titles: U8


@kernel
def _measure(item: int, text: ReadText, kept: I64, lengths: I32, title_lengths: I32, tally: Tally) -> None:
    """For each record that is kept: its bases, and its title's bytes."""
    record, titles = kept[item], text.titles
    lengths[item] = text.reads.bounds[record + 1] - text.reads.bounds[record]
    title_lengths[item] = titles.ends[record] + 1 - line_start(titles, record) if len(titles.ends) else 0
    if lengths[item] > tally.longest:
        atomic_max(tally.longest, lengths[item])


@kernel
def _copy(item: int, text: ReadText, kept: I64, out: Copy, tally: Tally) -> None:
    """For each lane of each record that is kept: copy its share."""
    number, skipped = item // lane_count(), 0
    first, place = text.reads.bounds[kept[number]], out.starts[number]
    for at in range(lane_number(), out.starts[number + 1] - place, lane_count()):
        letter = letter_at(text, text.reads.shift + first + at)
        out.characters[place + at], skipped = letter if at else letter | FIRST, skipped + (letter == UNKNOWN)
        if len(out.qualities):
            out.qualities[place + at] = text.qualities[first - text.reads.bounds[0] + at]
    place = out.title_starts[number]
    for at in range(lane_number(), out.title_starts[number + 1] - place, lane_count()):
        out.titles[place + at] = text.titles.text[line_start(text.titles, kept[number]) + at]
    if skipped:
        atomic_add(tally.skipped, skipped)


def subset(
    device: Device,
    dataset: Dataset,
    stays: Sequence[np.ndarray],
    engine: Engine,
    held_bytes: int,
    resident: Resident,
) -> Dataset:
    """`stays` has a flag for each record of each file."""
    longest = max(file.longest for file in dataset.files)
    most = max(min(device.room() // BYTES_PER_BASE, MOST_BATCH_BASES, dataset.bases), 2 * longest, 64)
    reference, records, folders = dataset_folders(engine.tmp_dir, len(dataset.files), held_bytes)
    with ExitStack() as stack:
        packer = ReferenceWriter(device, reference, stack, most)
        for file, flags, folder in zip(dataset.files, stays, folders, strict=True):
            _copy_file(device, TextReader(device, dataset, file, resident), file, flags, folder, packer, most)
        packer.finish()
    files = [Records(folder, file.given_role) for folder, file in zip(folders, dataset.files, strict=True)]
    kept = Dataset(dataset.name, packer.seal(summarise(files, engine.recorder)), records, files)
    kept.summary, kept.stamps = engine.recorder.summary, dataset.stamps
    return kept


def _copy_file(
    device: Device,
    reader: TextReader,
    file: Records,
    stays: np.ndarray,
    folder: Folder,
    packer: ReferenceWriter,
    most: int,
) -> None:
    tally, bases = device.upload(Tally().words), 0
    with record_writers(device, folder, file.has_text) as append:
        for part in record_parts(file, most):
            text, kept = (
                reader.text(part),
                device.nonzero(device.upload(stays[part.start : part.stop].view(np.uint8))),
            )
            lengths, title_lengths = device.empty(len(kept), np.int32), device.empty(len(kept), np.int32)
            device.run(_measure, len(kept), text, kept, lengths, title_lengths, tally)
            (starts, size), (title_starts, title_bytes) = (
                device.offsets(lengths),
                device.offsets(title_lengths),
            )
            qualities = device.empty(size if len(text.qualities) else 0, np.uint8)
            out = Copy(
                starts, packer.characters, qualities, title_starts, device.empty(title_bytes, np.uint8)
            )
            device.run(_copy, len(kept) * device.lockstep, text, kept, out, tally)
            packer.add(size)
            device.run(shift_cursors, len(kept), starts, bases)
            append(starts[: len(kept)], out.titles, qualities)
            bases += size
            del text, out, qualities
    found = Tally.from_words(device.download(tally))
    facts = {
        name: file.folder.facts[name] for name in ("path", "warnings", "has_text", "is_fastq", "is_paired")
    }
    folder.seal(
        "records",
        count=int(np.count_nonzero(stays)),
        bases=bases,
        skipped_bases=found.skipped,
        longest=found.longest,
        **facts,
    )
