"""Rule `reads`: a dataset's reads as FASTQ, without the host's, and perhaps without adapters and poly-G."""

from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.engine import LEAST_WANTED, Engine
from sortig.compute.kernel.language import I32, I64, U8, U64, helper, kernel, lane_count, lane_number
from sortig.compute.telemetry import Recorder
from sortig.io.bgzf import BgzfWriter
from sortig.io.folders import Folder, Product
from sortig.io.parser import FASTQ, LF, PLUS
from sortig.io.records import Records
from sortig.mapping.artifacts import trim_reads
from sortig.mapping.fused_mates import unfused
from sortig.mapping.libraries import open_libraries
from sortig.mapping.long_reads import are_long_reads
from sortig.sequence.bits import next_bit
from sortig.sequence.dataset import Dataset
from sortig.sequence.exclusions import Exclusions
from sortig.sequence.read_text import ReadText, TextReader, letter_at, line_start, record_parts

OUTPUTS = {"r1": ["R1"], "r2": ["R2"], "interleaved": ["R1", "R2"], "files": ["single"]}
"""The files that take turns to get a role's records."""
ASSUMED_QUALITY = ord("I")
BYTES_PER_BASE, MOST_BASES = 8, 1 << 28


class Chosen(NamedTuple):
    text: ReadText
    cut: U64
    """The bases that are trimmed."""
    first: int
    stride: int
    """Read n is of record first + n * stride; or of record n // 2 if mates are fused."""
    fused_at: int


@helper
def _extent(own: Chosen, read: int) -> tuple[int, int, int]:
    """Its record, and its start and end in the file."""
    record, reads = read >> 1 if own.fused_at else own.first + read * own.stride, own.text.reads
    start, end = reads.bounds[record], reads.bounds[record + 1]
    if own.fused_at:
        joint = min(start + own.fused_at, end)
        start, end = (joint, end) if read & 1 else (start, joint)
    return record, start, next_bit(own.cut, start + reads.shift, end + reads.shift) - reads.shift


@kernel
def _measure(read: int, own: Chosen, sizes: I32) -> None:
    """For each read: the bytes of its four lines."""
    record, start, end = _extent(own, read)
    sizes[read] = own.text.titles.ends[record] - line_start(own.text.titles, record) + 2 * (end - start) + 6


@kernel
def _write(item: int, own: Chosen, places: I64, out: U8) -> None:
    """For each lane of each read: write its share of the lines."""
    read, text = item // lane_count(), own.text
    record, start, end = _extent(own, read)
    title, length = (
        text.titles.text[line_start(text.titles, record) : text.titles.ends[record] + 1],
        end - start,
    )
    out[places[read]] = FASTQ
    for at in range(lane_number(), len(title), lane_count()):
        out[places[read] + 1 + at] = title[at]
    lines = out[places[read] + 1 + len(title) :]
    for at in range(lane_number(), length, lane_count()):
        lines[at] = letter_at(text, text.reads.shift + start + at)
        quality = (
            text.qualities[start - text.reads.bounds[0] + at] if len(text.qualities) else ASSUMED_QUALITY
        )
        lines[length + 3 + at] = quality
    lines[length] = lines[length + 2] = lines[2 * length + 3] = LF
    lines[length + 1] = PLUS


def write_reads(dataset: Dataset, trim: bool, engine: Engine, *, paired: bool | None = None) -> Product:
    """With `paired`, only the pairs or only the other reads."""
    files, recorder = (
        [own for own in dataset.files if paired in (None, own.given_role != "files")],
        engine.recorder,
    )
    libraries = []
    if trim and not are_long_reads(dataset.files):
        found = open_libraries(dataset.packed, dataset.files, Recorder(), product="reads")
        libraries = [library for library in found if library.files[0] in files]

    def work(device: Device) -> Folder:
        with recorder.stage("trim", items=dataset.bases):
            split = [unfused(device, dataset.packed, library) for library in libraries]
            trimming = trim_reads(device, dataset.packed, split, trim=trim, only_tails=True)
        if libraries:
            recorder.summary.update(reads_trimmed=round(trimming.trimmed_share, 4), adapter=trimming.adapter)
        folder, joints = Folder.temporary(engine.tmp_dir), {own.files[0]: own.fused_at for own in split}
        with recorder.stage("write", items=sum(file.count for file in files)), ExitStack() as stack:
            names = dict.fromkeys(name for file in files for name in OUTPUTS[file.given_role])
            opened = {name: stack.enter_context(folder.create(f"{name}.fastq.gz")) for name in names}
            writers = {name: stack.enter_context(BgzfWriter(file)) for name, file in opened.items()}
            for file in files:
                own = [writers[name] for name in OUTPUTS[file.given_role]]
                _write_file(device, dataset, file, trimming.excluded, joints.get(file, 0), own)
        return folder

    wanted = LEAST_WANTED + BYTES_PER_BASE * min(2 * dataset.bases, 2 * MOST_BASES)
    return Product({"reads/": engine.for_job("reads", dataset.bases).run(work, wanted)}, recorder.summary)


def _write_file(
    device: Device,
    dataset: Dataset,
    file: Records,
    excluded: Exclusions,
    fused_at: int,
    writers: list[BgzfWriter],
) -> None:
    reader = TextReader(device, dataset, file)
    for part in record_parts(file, min(device.room() // BYTES_PER_BASE, MOST_BASES)):
        text, count = reader.text(part), len(part) * (2 if fused_at else 1) // len(writers)
        cut = excluded.added_to(
            device, device.zeros(len(text.reads.other), np.uint64), text.reads.origin // 64
        )
        for first, writer in enumerate(writers):
            own = Chosen(text, cut, first, len(writers), fused_at)
            places, size = device.offsets(device.column(_measure, count, np.int32, own))
            device.run(_write, count * device.lockstep, own, places, lines := device.empty(size, np.uint8))
            writer.append(device, lines)
            del own, lines
        del text
        device.recorder.advance(part.stop, file.count)
