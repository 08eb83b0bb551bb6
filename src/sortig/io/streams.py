"""Rule `ingest`: one of the user's files becomes a stream of its bases, and its records.

Threads that write to one file queue on its lock, so each chunk's buffer has a part file of its own. The
manifest lists the extents in the stream's order.
"""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from io import FileIO

import numpy as np

from sortig.compute.engine import Engine
from sortig.errors import SortigError
from sortig.io.checksums import file_crc
from sortig.io.chunks import ChunkReader
from sortig.io.extents import Extent, Extents, write_at
from sortig.io.files import naming
from sortig.io.folders import Folder
from sortig.io.input_text import SerialText
from sortig.io.inputs import QUALITIES_FILE, InputFile, InputStamp, file_status
from sortig.io.records import NAMES_FILE, STARTS_FILE

NAMES, STARTS, QUALITIES = (f"records/{name}" for name in (NAMES_FILE, STARTS_FILE, QUALITIES_FILE))
BYTES_PER_THREAD = 100 << 20
"""Twice a thread's buffers, since another job may read the file's mate at the same time."""


def ingest(
    file: InputFile, engine: Engine, fasta: Iterator[bytes] | None = None, keeps_text: bool = False
) -> Folder:
    """A folder with the bases and the folder `records`. Any pieces of `fasta` stand for the file's text."""
    threads = max(1, min(engine.threads, engine.spare_memory() // BYTES_PER_THREAD))
    stream = Folder.temporary(engine.tmp_dir)
    records = Folder(stream / "records")
    records.path.mkdir()
    # Taken before the file is read, so that the next run sees a change made meanwhile.
    status = None if fasta else file_status(file.location)
    extents: list[Extent] = []
    sizes: Counter[str] = Counter()
    with engine.recorder.stage("parse") as stage:
        with ExitStack() as files, ThreadPoolExecutor(threads) as pool:
            opened = cache(lambda name: files.enter_context(FileIO(stream / name, "w")))
            text = SerialText(fasta) if fasta else None
            reader = ChunkReader(file.location, pool, threads, text, keeps_text)
            longest, last_start, is_printable = 0, 0, True
            for chunk in reader:
                if len(chunk.starts):
                    chunk.starts += reader.bases
                    longest = max(longest, int(np.diff(chunk.starts, prepend=last_start).max()))
                    last_start = int(chunk.starts[-1])
                extents.append(Extent(part := f"bases.{chunk.number}", sizes[part], len(chunk.bases)))
                writes = []
                outputs = [(part, chunk.bases), (NAMES, chunk.names), (STARTS, chunk.starts)]
                for name, values in outputs + [(QUALITIES, chunk.qualities)] * keeps_text:
                    writes.append((opened(name), sizes[name], values))
                    sizes[name] += values.nbytes
                is_printable &= (
                    33 <= chunk.qualities.min(initial=33) <= chunk.qualities.max(initial=33) <= 126
                )
                chunk.in_use = pool.submit(_write, writes)
                engine.recorder.progress(f"{file.path}: {reader.records:,} records, {reader.bases:,} bases")
        crc = file_crc(file.location, threads) if status and reader.crc is None else reader.crc
        stage.items += reader.records
        stage.bytes += reader.text_bytes
    if keeps_text and reader.is_fastq and not (is_printable and sizes[QUALITIES] == reader.bases):
        raise SortigError(f"{file.path}: has a quality that is no character from '!' to '~'")
    if reader.lone_reads and file.role == "interleaved":
        raise SortigError(
            f"{file.path}: {reader.lone_reads:,} reads do not lie beside a mate; "
            "bring mates together with `samtools collate`, or list it under `files`"
        )
    records.seal(
        "records",
        path=file.path,
        count=reader.records,
        bases=reader.bases,
        skipped_bases=reader.skipped,
        longest=max(longest, reader.bases - last_start),
        warnings=reader.warnings,
        has_text=keeps_text,
        is_fastq=reader.is_fastq,
        is_paired=reader.lone_reads == 0,
    )
    stamp = InputStamp(file._replace(location=os.path.abspath(file.location)), status, crc)
    return stream.seal("stream", bases=reader.bases, input=stamp, extents=extents)


def _write(writes: list[tuple[FileIO, int, np.ndarray]]) -> None:
    for file, offset, values in writes:
        with naming(file.name):
            write_at(file.fileno(), offset, values.view(np.uint8).data)


def joined_bases(streams: Iterable[Folder]) -> Extents:
    parts = ((stream, extent) for stream in streams for extent in stream.fact("extents", list))
    return Extents(Extent(str(stream / name), *place) for stream, (name, *place) in parts)


def as_fasta(sequences: Mapping[str, str | bytes]) -> Iterator[bytes]:
    for name, bases in sequences.items():
        if str(name).split() != [str(name)]:
            raise SortigError(f"sequences: the name {name!r} is not one word")
        if not isinstance(bases, str) and not hasattr(bases, "__bytes__"):
            raise SortigError(f"sequences: {name} is {bases!r:.40}, which is no sequence")
        if b">" in (letters := bases.encode() if isinstance(bases, str) else bytes(bases)):
            raise SortigError(f"sequences: {name} has '>' among its bases")
        yield from (f">{name}\n".encode(), letters + b"\n")
