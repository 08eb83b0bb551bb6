"""Each product's chain of jobs, in one process. The rules run the same jobs one at a time."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from sortig.alignment.pipeline import Aligner
from sortig.alignment.settings import AlignmentSettings
from sortig.compute.engine import Engine
from sortig.config.sizing import auto_shards, guess_bases, repays_gpu_reading
from sortig.counts.output import CountsOutput, merge_counts
from sortig.index.output import IndexOutput, merge_index
from sortig.io.folders import Folder, Product
from sortig.io.inputs import InputFile
from sortig.io.streams import ingest, is_fastq
from sortig.sequence.dataset import Dataset
from sortig.sequence.packer import check_records, compress
from sortig.sort.plan import plan_blocks
from sortig.sort.shard import sort_shard
from sortig.sort.table import TableSettings

HELD_SHARE = 3
"""A dataset is held if it would take no more than this part of the spare memory, at a byte a base."""


def pack(
    name: str,
    files: Sequence[InputFile],
    engine: Engine,
    sequences: Mapping[str, str | bytes] | None = None,
    *,
    may_be_blank: bool = False,
    with_names: bool = True,
) -> Dataset:
    """A dataset that a GPU reads is held in memory, if it fits. Only that one heeds `with_names`."""
    paths = [file.location for file in files]
    is_large = sequences is None and repays_gpu_reading(paths, engine.threads)
    if is_large and engine.usable_gpus() and all(map(is_fastq, files)):
        from sortig.sequence.device_packer import pack_on_device

        room = engine.spare_memory() // HELD_SHARE
        held_bytes = room if sum(map(guess_bases, paths)) < room else 0
        with engine.job("compress") as job:
            if dataset := pack_on_device(name, files, job, held_bytes, with_names or not held_bytes):
                check_records(dataset, job, may_be_blank=may_be_blank)
                return dataset
    streams = ingest_all(files, engine, sequences)
    with engine.job("compress") as job:
        dataset = compress(name, streams, [file.role for file in files], job)
        check_records(dataset, job, may_be_blank=may_be_blank)
    for stream in streams:
        engine.background.submit(_delete, stream, engine.threads)
    return dataset


def ingest_all(
    files: Sequence[InputFile], engine: Engine, sequences: Mapping[str, str | bytes] | None = None
) -> list[Folder]:
    jobs = [(partial(ingest, file, sequences=sequences), guess_bases(file.location) + 1) for file in files]
    return engine.side_by_side("ingest.{}", jobs)


def _delete(folder: Folder, threads: int) -> None:
    """Freeing a file's pages takes one thread longer than writing them took many."""
    with ThreadPoolExecutor(threads) as pool:
        pool.map(Path.unlink, folder.files().values())


def sort_table(dataset: Dataset, table: TableSettings, engine: Engine, shards: int | None = None) -> Any:
    """An `Index` or a `CountTable`."""
    shards = shards or auto_shards(dataset.bases, len(engine.usable_gpus()))
    output, merge = (IndexOutput, merge_index) if table.name == "index" else (CountsOutput, merge_counts)
    with engine.job(f"chunk.{table.name}") as job:
        plan = plan_blocks(dataset, table, shards, job)
    jobs = [(partial(sort_shard, dataset, plan, shard, output), 1) for shard in range(shards)]
    parts = engine.side_by_side(f"sort.{table.name}.{{}}", jobs)
    with engine.job(f"merge.{table.name}") as job:
        return merge(dataset, table, parts, job)


def align(
    target: Dataset, query: Dataset, settings: AlignmentSettings, forms: Sequence[str], engine: Engine
) -> Product:
    """A file for each of the `forms`."""

    def seed(shard: int, job: Engine) -> Folder:
        return Aligner(target, query, settings, job).seed(shard, shards)

    shards = auto_shards(query.bases, len(engine.usable_gpus()))
    seeds = [(partial(seed, shard), 1) for shard in range(shards)]
    hits = engine.side_by_side(f"seed.{{}}@{query.name}", seeds) if shards > 1 else []
    with engine.job(f"align.{forms[0]}@{query.name}") as job:
        return Aligner(target, query, settings, job).align(hits, *forms)
