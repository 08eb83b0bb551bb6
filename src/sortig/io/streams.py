"""Rule `ingest`: one of the user's files becomes a stream of its bases, and its records."""

import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from sortig.compute.engine import Engine
from sortig.compute.limits import host_memory
from sortig.errors import SortigError
from sortig.io.chunks import Chunk, ChunkReader
from sortig.io.compression import Pieces
from sortig.io.files import naming
from sortig.io.folders import Folder
from sortig.io.input_text import SerialText
from sortig.io.inputs import InputFile, InputStamp, file_crc, file_status
from sortig.io.positional import write_at
from sortig.io.records import NAMES_FILE, STARTS_FILE
from sortig.io.spool import Extent, SpoolWriter

BYTES_PER_THREAD = 100 << 20
"""A thread's buffers, twice over, since a file's mate is read at the same time."""


def ingest(file: InputFile, engine: Engine, sequences: Mapping[str, str | bytes] | None = None) -> Folder:
    """A folder with the spool `bases` and the folder `records`. Any `sequences` stand for the file's text."""
    threads = max(1, min(engine.threads, host_memory(engine.granted_memory).available // BYTES_PER_THREAD))
    stream = Folder.temporary(engine.tmp_dir)
    records = Folder(stream / "records")
    records.path.mkdir()
    # Taken before the file is read, so that the next run sees a change made meanwhile.
    status = None if sequences is not None else file_status(file.location)
    with engine.recorder.stage("parse") as stage:
        with (
            closing(SpoolWriter(stream.path, "bases")) as spool,
            (records / NAMES_FILE).open("wb") as names,
            (records / STARTS_FILE).open("wb") as starts,
            ThreadPoolExecutor(threads) as pool,
        ):

            def write(chunk: Chunk, extent: Extent, name_bytes: int, count: int) -> None:
                spool.write(extent, chunk.bases)
                for out, at, values in (names, name_bytes, chunk.names), (starts, 8 * count, chunk.starts):
                    with naming(out.name):
                        write_at(out.fileno(), at, values.view("u1").data)

            text = None if sequences is None else SerialText(Pieces(_as_fasta(sequences)))
            reader = ChunkReader(file.location, pool, threads, text)
            longest = last_start = 0
            for chunk in reader:
                if len(chunk.starts):
                    chunk.starts += reader.bases
                    inner = (chunk.starts[1:] - chunk.starts[:-1]).max(initial=0)
                    longest = max(longest, int(inner), int(chunk.starts[0]) - last_start)
                    last_start = int(chunk.starts[-1])
                extent = spool.reserve(chunk.slot, len(chunk.bases))
                chunk.in_use = pool.submit(write, chunk, extent, reader.name_bytes, reader.records)
                engine.recorder.progress(
                    f"{file.path}: {reader.records:,} records and {reader.bases:,} bases read"
                )
        crc = file_crc(file.location, threads) if status and reader.crc is None else reader.crc
        stage.items += reader.records
        stage.bytes += reader.text_bytes
    records.seal(
        "records",
        path=file.path,
        count=reader.records,
        bases=reader.bases,
        skipped_bases=reader.skipped,
        longest=max(longest, reader.bases - last_start),
        warnings=reader.warnings,
    )
    stamp = InputStamp(file._replace(location=os.path.abspath(file.location)), status, crc)
    return stream.seal("stream", bases=reader.bases, input=stamp)


def _as_fasta(sequences: Mapping[str, str | bytes]) -> Iterator[bytes]:
    for name, bases in sequences.items():
        if str(name).split() != [str(name)]:
            raise SortigError(f"sequences: the name {name!r} is not one word")
        if not isinstance(bases, str) and not hasattr(bases, "__bytes__"):
            raise SortigError(f"sequences: {name} is {bases!r:.40}, which is no sequence")
        if b">" in (letters := bases.encode() if isinstance(bases, str) else bytes(bases)):
            raise SortigError(f"sequences: {name} has '>' among its bases")
        yield from (f">{name}\n".encode(), letters + b"\n")
