"""Large FASTQ files become a packed dataset on a GPU, in one pass. The host only reads their bytes."""

import os
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing

import numpy as np

from sortig.compute.device.base import Array, Device
from sortig.compute.engine import Engine
from sortig.compute.telemetry import log
from sortig.errors import OutOfMemoryError
from sortig.io.compression import compression_of, end_block_warning
from sortig.io.device_fastq import DeviceFastq
from sortig.io.device_gzip import LEAST_RATIO, DeviceGzip
from sortig.io.device_text import DeviceFile, Unusual
from sortig.io.folders import Folder
from sortig.io.held import dataset_folders, record_writers
from sortig.io.inputs import InputFile, InputStamp, Keeps, file_status
from sortig.io.records import Records
from sortig.sequence.dataset import Dataset
from sortig.sequence.packer import ReferenceWriter, summarise

LEAST_TEXT_BYTES, MOST_TEXT_BYTES = 64 << 20, 2400 << 20
"""Of one batch. With less, the CPU is as quick."""
BYTES_PER_TEXT_BYTE = 6
"""The text, its symbols and its characters, with the smaller arrays."""


def pack_on_device(
    name: str, files: Sequence[InputFile], engine: Engine, held_bytes: int = 0, keeps: Keeps = Keeps.NAMES
) -> Dataset | None:
    """None if the CPU must read the files. With `held_bytes`, each array has so much memory, and no file."""
    largest = max(os.path.getsize(file.location) for file in files)
    text_bytes = min((LEAST_RATIO + 1) * largest + LEAST_TEXT_BYTES, MOST_TEXT_BYTES)

    def pack(device: Device) -> Dataset:
        """Its arrays go when it returns, so that the device gives their memory back as it closes."""
        if (batch_bytes := min(text_bytes, device.room() // BYTES_PER_TEXT_BYTE)) < LEAST_TEXT_BYTES:
            raise Unusual("the device has too little memory")
        reference, records, folders = dataset_folders(engine.tmp_dir, len(files), held_bytes)
        with engine.recorder.stage("compress"), ExitStack() as stack:
            fastq = DeviceFastq(device, batch_bytes, keeps)
            packer = ReferenceWriter(device, reference, stack, fastq.most_bases)
            stamps = [_read(device, keeps, *own, fastq, packer) for own in zip(files, folders, strict=True)]
            packer.finish()
        read = [Records(folder, file.role) for folder, file in zip(folders, files, strict=True)]
        dataset = Dataset(name, packer.seal(summarise(read, engine.recorder)), records, read)
        dataset.summary, dataset.stamps = engine.recorder.summary, stamps
        return dataset

    with engine.device(BYTES_PER_TEXT_BYTE * text_bytes * 3 // 2) as device:
        try:
            return pack(device)
        except (Unusual, OutOfMemoryError, MemoryError) as error:
            cause = str(error).partition(";")[0] or "it is larger than it seemed"
    log.info(f"the CPU reads {name}, as {cause}")
    return None


def _read(
    device: Device, keeps: Keeps, file: InputFile, folder: Folder, fastq: DeviceFastq, packer: ReferenceWriter
) -> InputStamp:
    recorder, status = device.recorder, file_status(file.location)
    fastq.restart()
    with (
        open(file.location, "rb") as opened,
        record_writers(device, folder, keeps == Keeps.TEXT) as append,
    ):

        def parse(size: int) -> None:
            with recorder.stage("parse", bytes=size):
                parsed = fastq.parse(size, packer.characters)
            packer.add(parsed.bases)
            with recorder.stage("write"):
                append(parsed.starts, parsed.names, parsed.qualities)
            recorder.progress(f"{file.path}: {fastq.records:,} records, {fastq.bases:,} bases")

        if compression_of(opened.peek()) == "gzip":
            gzip = DeviceGzip(device, opened.fileno(), fastq.incoming)
            source, sizes = gzip.file, iter(gzip)
        else:
            gzip, source = None, DeviceFile(device, opened.fileno(), len(fastq.incoming) // 32 * 8)
            sizes = _copied(device, source, fastq.incoming)
        with closing(sizes):
            for size in sizes:
                parse(size)
        fastq.finish(parse)
    tally, is_cut = fastq.tally, gzip and gzip.lacks_end_block
    folder.seal(
        "records",
        path=file.path,
        count=fastq.records,
        bases=fastq.bases,
        skipped_bases=tally.skipped,
        longest=tally.longest,
        warnings=[end_block_warning(file.path, fastq.records)] if is_cut else [],
        has_text=keeps == Keeps.TEXT,
        is_fastq=fastq.records > 0,
        is_paired=False,
    )
    return InputStamp(file._replace(location=os.path.abspath(file.location)), status, source.crc)


def _copied(device: Device, source: DeviceFile, text: Array) -> Generator[int, None, None]:
    for batch in source:
        words = batch.data[: -(-batch.size // 8) * 8].view(np.uint64)
        device.copy(words, text[: words.nbytes].view(np.uint64))
        yield batch.size
