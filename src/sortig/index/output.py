"""Writes sorted blocks into the shards of an index, and joins those."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

import numpy as np

from sortig.compute.engine import Engine
from sortig.compute.kernel.language import U32, UInt, kernel, local
from sortig.index.names import write_sequences
from sortig.index.table import Index
from sortig.io.arrays import ArrayWriter
from sortig.io.folders import Folder
from sortig.sequence.dataset import Dataset
from sortig.sort.blocks import Block
from sortig.sort.budget import position_dtype
from sortig.sort.extraction import Extracted
from sortig.sort.keys import KeyTable, by_row, rows_below
from sortig.sort.shard import check_shards, join_arrays
from sortig.sort.table import TableSettings
from sortig.sort.windows import Windows

MAX_BUCKET_BASES = 12


def bucket_bases(table: TableSettings, size: int) -> int:
    """The longest prefix whose table is no longer than the permutation could be. All shards agree on it."""
    return min(table.key_bases, MAX_BUCKET_BASES, max((size // table.step).bit_length() - 1, 0) // 2)


def bucket_dtype(size: int) -> np.dtype:
    return np.dtype(np.uint32 if size < 2**32 else np.uint64)


class IndexOutput:
    """Writes a shard's positions in sorted order, and the first row of each bucket that starts in it."""

    def __init__(self, windows: Windows, folder: Folder, files: ExitStack) -> None:
        size = windows.reference.size
        self._bucket_bases = bucket_bases(windows.table, size)
        self._positions = files.enter_context(ArrayWriter(folder / "permutation.npy", position_dtype(size)))
        self._buckets = files.enter_context(ArrayWriter(folder / "buckets.npy", bucket_dtype(size)))

    def add(self, block: Block, windows: Windows) -> None:
        device, size = windows.device, block.items * self._positions.dtype.itemsize
        with device.recorder.stage("write", items=block.items, bytes=size):
            self._add_buckets(block, windows)
            if block.positions is None:
                self._stream_one_key(block, windows)
            else:
                self._positions.append(device, block.positions)

    def facts(self) -> dict[str, Any]:
        return {}

    def _add_buckets(self, block: Block, windows: Windows) -> None:
        device, table = windows.device, windows.table
        keys_per_bucket = 4 ** (table.key_bases - self._bucket_bases)
        first, end = -(-block.keys.low // keys_per_bucket), block.keys.high // keys_per_bucket + 1
        words = device.empty(0, np.uint64) if block.rows is None else block.rows.data[: block.items]
        order = device.empty(0, np.uint32) if block.order is None else block.order
        leads, first_row = by_row(words, 1), self._positions.rows
        for start in range(first, end, windows.capacity):
            out = device.empty(min(windows.capacity, end - start), self._buckets.dtype)
            device.run(_find_buckets, len(out), start, self._bucket_bases, leads, order, first_row, out)
            self._buckets.append(device, out)

    def _stream_one_key(self, block: Block, windows: Windows) -> None:
        """The windows of one key are found in order of position, which is their sorted order."""
        if not (capacity := min(windows.capacity, block.items)):
            return
        device = windows.device
        no_keys = by_row(device.empty(0, np.uint64), 1)
        rows = Extracted(no_keys, device.empty(capacity, self._positions.dtype), capacity)
        for choice in windows.choices(block.keys):
            for done in range(0, choice.items, capacity):
                windows.write(choice, -done, rows)
                self._positions.append(device, rows.positions[: choice.items - done])


def merge_index(dataset: Dataset, table: TableSettings, shards: Sequence[Folder], engine: Engine) -> Index:
    packed, folder = dataset.packed, Folder.temporary(engine.tmp_dir)
    windows = check_shards(shards, dataset, table, engine)
    with engine.recorder.stage("merge", items=windows), ThreadPoolExecutor(engine.threads) as pool:
        tasks: list[Future[Any]] = [
            pool.submit(join_arrays, shards, folder, "permutation.npy", position_dtype(packed.size)),
            pool.submit(folder.write_array, "bases.npy", packed.bases),
            pool.submit(lambda: folder.write_array("runs.npy", packed.runs(engine.threads).view(np.uint64))),
            pool.submit(write_sequences, dataset.files, folder),
        ]
        with ArrayWriter(folder / "buckets.npy", bucket_dtype(packed.size)) as buckets:
            before = 0
            for shard in shards:
                buckets.append_host(np.load(shard / "buckets.npy") + buckets.dtype.type(before))
                before += shard.facts["items"]
            buckets.append_host(np.array([windows], buckets.dtype))
        for task in tasks:
            task.result()
    folder.seal(
        "index",
        k=None if table.seed else table.k,
        seed=table.seed,
        step=table.step,
        softmask="skip" if table.skip_lowercase else "keep",
        bases=packed.size,
        records=packed.records,
        windows=windows,
        bucket_bases=bucket_bases(table, packed.size),
    )
    engine.recorder.summary["windows"] = windows
    return Index(folder, engine.recorder.summary)


@kernel
def _find_buckets(
    item: int, first: int, bases: int, leads: KeyTable, order: U32, row: int, out: UInt
) -> None:
    """For each bucket from `first` on: where it starts among the keys' first words, counted from `row`."""
    key = local(1)
    key[0] = first + item << 1 << 63 - 2 * bases
    out[item] = row + rows_below(leads, order, len(leads.data), key, 0)
