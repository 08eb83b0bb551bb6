"""Each product's chain of jobs, in one process. The rules run the same jobs one at a time."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from sortig.compute.engine import Engine
from sortig.config.sizing import guess_bases, local_shards, repays_gpu_reading
from sortig.counts.output import CountsOutput, merge_counts
from sortig.index.output import IndexOutput, merge_index
from sortig.io.folders import Folder
from sortig.io.inputs import InputFile, Keeps, is_pipe
from sortig.io.streams import ingest
from sortig.sequence.dataset import Dataset
from sortig.sequence.packer import check_records, compress
from sortig.sort.plan import plan_blocks
from sortig.sort.shard import sort_shard
from sortig.sort.table import TableSettings

HELD_SHARE = 3
"""A dataset is held if it would take no more than this part of the spare memory, at a byte a base."""


class Packing(NamedTuple):
    keeps: Keeps = Keeps.NAMES
    hosts: Sequence[Folder | Future[Folder]] = ()
    """Their tables."""
    may_be_blank: bool = False
    may_be_held: bool = True
    """Whether the dataset may stay in memory, as large FASTQ files do if they fit."""


def pack(
    name: str, files: Sequence[InputFile], engine: Engine, how: Packing, fasta: Iterator[bytes] | None = None
) -> Dataset:
    is_large_fastq = not fasta and repays_gpu_reading(files, engine.threads)
    if is_large_fastq and engine.usable_gpus():
        with engine.job("compress") as job:
            if dataset := pack_files(name, files, job, how):
                return dataset
    streams = ingest_all(files, engine, how, fasta)
    with engine.job("compress") as job:
        held_bytes = _held_bytes(files, job, how) if is_large_fastq and how.may_be_held else 0
        dataset = pack_streams(name, files, streams, job, how, held_bytes)
    for stream in streams:
        engine.background.submit(_delete, stream, engine.threads)
    return dataset


def _held_bytes(files: Sequence[InputFile], engine: Engine, how: Packing) -> int:
    """The memory for each of the dataset's arrays, or 0 if it is too large to hold."""
    room, copies = engine.spare_memory() // HELD_SHARE, 2 if how.hosts and how.keeps == Keeps.TEXT else 1
    return room if copies * sum(guess_bases(file.location) for file in files) < room else 0


def pack_files(name: str, files: Sequence[InputFile], engine: Engine, how: Packing) -> Dataset | None:
    """On a GPU. None if the CPU must read them."""
    from sortig.sequence.device_packer import pack_on_device

    held_bytes = _held_bytes(files, engine, how) if how.may_be_held or how.hosts else 0
    keeps = how.keeps if held_bytes and how.may_be_held else max(how.keeps, Keeps.NAMES)
    dataset = pack_on_device(name, files, engine, held_bytes, keeps)
    return dataset and _finished(dataset, engine, how, held_bytes * how.may_be_held)


def pack_streams(
    name: str,
    files: Sequence[InputFile],
    streams: Sequence[Folder],
    engine: Engine,
    how: Packing,
    held_bytes: int = 0,
) -> Dataset:
    return _finished(
        compress(name, streams, [file.role for file in files], engine, held_bytes), engine, how, 0
    )


def _finished(dataset: Dataset, engine: Engine, how: Packing, held_bytes: int) -> Dataset:
    check_records(dataset, engine, may_be_blank=how.may_be_blank)
    if not how.hosts:
        return dataset
    from sortig.mapping.host import remove_host

    tables = [own.result() if isinstance(own, Future) else own for own in how.hosts]
    return remove_host(dataset, tables, engine, held_bytes)


def ingest_all(
    files: Sequence[InputFile], engine: Engine, how: Packing, fasta: Iterator[bytes] | None = None
) -> list[Folder]:
    read = partial(ingest, fasta=fasta, keeps_text=how.keeps == Keeps.TEXT)
    jobs = [(partial(read, file), guess_bases(file.location) + 1) for file in files]
    # One program may feed several pipes, and stalls unless all are read at once.
    pipes = sum(is_pipe(file.location) for file in files)
    return engine.but(threads=max(engine.threads, len(files) if pipes > 1 else 1)).side_by_side(
        "ingest.{}", jobs
    )


def _delete(folder: Folder, threads: int) -> None:
    """Freeing a file's pages takes one thread longer than writing them took many."""
    with ThreadPoolExecutor(threads) as pool:
        pool.map(Path.unlink, folder.files().values())


def sort_table(dataset: Dataset, table: TableSettings, engine: Engine, shards: int | None = None) -> Any:
    """An `Index` or a `CountTable`."""
    shards = shards or local_shards(dataset.bases, engine.usable_gpus(), engine.gpu_memory)
    output, merge = (IndexOutput, merge_index) if table.name == "index" else (CountsOutput, merge_counts)
    with engine.job(f"chunk.{table.name}") as job:
        plan = plan_blocks(dataset, table, shards, job)
    jobs = [(partial(sort_shard, dataset, plan, shard, output), 1) for shard in range(shards)]
    parts = engine.side_by_side(f"sort.{table.name}.{{}}", jobs)
    with engine.job(f"merge.{table.name}") as job:
        return merge(dataset, table, parts, job)
