"""Writes sorted blocks into shards of counts, and joins those."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from sortig.compute.device.backlog import Backlog
from sortig.compute.device.base import Device
from sortig.compute.engine import Engine
from sortig.compute.kernel.language import I64, U32, U64, kernel, lsr
from sortig.counts.table import CountTable
from sortig.io.arrays import ArrayWriter
from sortig.io.folders import Folder
from sortig.io.text import write_rows
from sortig.sequence.dataset import Dataset
from sortig.sort.blocks import Block
from sortig.sort.keys import padding_bits
from sortig.sort.kmers import count_block
from sortig.sort.shard import check_shards, join_arrays
from sortig.sort.table import TableSettings
from sortig.sort.windows import Windows

HISTOGRAM_ROWS = 10_000
WIDENING_ROWS = 1 << 24


class CountsOutput:
    """Counts are written as uint32; the few that need more are noted, and `merge` then widens the file."""

    def __init__(self, windows: Windows, folder: Folder, files: ExitStack) -> None:
        self._kmers = files.enter_context(
            ArrayWriter(folder / "kmers.npy", np.uint64, windows.table.key_words)
        )
        self._counts = files.enter_context(ArrayWriter(folder / "counts.npy", np.uint32))
        self._backlog = files.enter_context(Backlog())
        self._histogram: Counter[int] = Counter()
        self._wide_counts: list[tuple[int, int]] = []

    def add(self, block: Block, windows: Windows) -> None:
        device, table, padding = windows.device, windows.table, padding_bits(windows.table)
        self._backlog.wait()
        keys, counts = count_block(device, table, block, self._histogram)
        # No sorted block is this large, so it is one key.
        if len(counts) and block.items >= 2**32:
            self._wide_counts.append((self._counts.rows, block.items))
        with device.recorder.stage("write", items=len(counts), bytes=keys.nbytes + 4 * len(counts)):
            narrow = device.column(_as_stored, len(counts), np.uint32, keys, table.key_words, padding, counts)
            self._backlog.add(device, partial(self._write, device, keys, narrow))
            # The next block's sort leaves room for no more.
            if len(counts) > windows.capacity // 4:
                self._backlog.wait()

    def _write(self, device: Device, keys: U64, counts: U32) -> None:
        self._kmers.append(device, keys)
        self._counts.append(device, counts)

    def facts(self) -> dict[str, Any]:
        return {"wide_counts": self._wide_counts, "histogram": sorted(self._histogram.items())}


@kernel
def _as_stored(row: int, keys: U64, words: int, padding: int, counts: I64, narrow: U32) -> None:
    """For each k-mer: right-align its key in place, and narrow its count."""
    carried = 0
    for at in range(row * words, (row + 1) * words):
        keys[at], carried = carried | lsr(keys[at], padding), keys[at] << 1 << (63 - padding)
    narrow[row] = counts[row]


def merge_counts(
    dataset: Dataset, table: TableSettings, shards: Sequence[Folder], engine: Engine
) -> CountTable:
    folder, histogram = Folder.temporary(engine.tmp_dir), Counter[int]()
    with engine.recorder.stage("merge", items=check_shards(shards, dataset, table, engine)):
        for shard in shards:
            histogram.update(dict(shard.facts["histogram"]))
        if table.keep_kmers:
            join_arrays(shards, folder, "kmers.npy", np.uint64, table.key_words)
            if any(shard.facts["wide_counts"] for shard in shards):
                _join_widened(shards, folder)
            else:
                join_arrays(shards, folder, "counts.npy", np.uint32)
        seal_counts(folder, table, histogram)
    engine.recorder.summary |= {f"kmers_{name}": folder.facts[name] for name in ("total", "distinct", "kept")}
    return CountTable(folder, engine.recorder.summary)


def seal_counts(folder: Folder, table: TableSettings, histogram: Counter[int], **facts: Any) -> None:
    """Add the histogram and the manifest."""
    with folder.create("histogram.tsv") as file:
        rows = sorted({*range(1, HISTOGRAM_ROWS + 1), *histogram})
        write_rows(file, ((row, histogram[row]) for row in rows))
    folder.seal(
        "counts",
        k=table.k,
        canonical=table.canonical,
        min_count=table.min_count,
        has_kmers=table.keep_kmers,
        total=sum(multiplicity * kmers for multiplicity, kmers in histogram.items()),
        distinct=histogram.total(),
        kept=sum(kmers for multiplicity, kmers in histogram.items() if multiplicity >= table.min_count),
        max_count=max(histogram, default=0),
        **facts,
    )


def _join_widened(shards: Sequence[Folder], out: Folder) -> None:
    with ArrayWriter(out / "counts.npy", np.uint64) as writer:
        for shard in shards:
            narrow = np.load(shard / "counts.npy", mmap_mode="r")
            for start in range(0, len(narrow), WIDENING_ROWS):
                counts = narrow[start : start + WIDENING_ROWS].astype(np.uint64)
                for row, count in shard.facts["wide_counts"]:
                    if 0 <= row - start < len(counts):
                        counts[row - start] = count
                writer.append_host(counts)
