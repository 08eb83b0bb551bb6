"""Set operations on two tables of counts, with the default counters of `kmc_tools simple`."""

from collections import Counter
from pathlib import Path
from typing import Literal

import numpy as np

from sortig.compute.device.cpu import CpuDevice
from sortig.counts.output import seal_counts
from sortig.counts.slabs import Slab, TableReader, slabs
from sortig.counts.table import CountTable
from sortig.errors import SortigError
from sortig.io.arrays import ArrayWriter
from sortig.io.files import foreign_entry, peek_manifest
from sortig.io.folders import Folder
from sortig.sort.table import TableSettings

Operation = Literal["intersect", "subtract", "union"]


def combine(operation: Operation, first: CountTable, second: CountTable, out: Path, *, threads: int) -> int:
    """Write `out/counts`, and return how many k-mers it holds."""
    for setting in "k", "canonical":
        if (ours := getattr(first, setting)) != (theirs := getattr(second, setting)):
            raise SortigError(
                f"{first.path} has {setting}: {ours}, but {second.path} has {theirs}; count both alike"
            )
    readers = [TableReader(first), TableReader(second)]
    _refuse_to_replace(out)
    min_count = min(first.min_count, second.min_count)
    table = TableSettings("counts", first.k, first.canonical, min_count=min_count)
    histogram: Counter[int] = Counter()
    folder = Folder.temporary(out)
    with CpuDevice(0, threads) as device:
        fits = first.max_count + second.max_count < 2**32
        with (
            ArrayWriter(folder / "kmers.npy", np.uint64, table.key_words) as kmers,
            ArrayWriter(folder / "counts.npy", np.uint32 if fits else np.uint64) as counts,
        ):
            for slab in slabs(device, readers):
                combined = _combined_counts(operation, slab)
                kept = combined[combined > 0]
                kmers.append_host(slab.keys[combined > 0])
                counts.append_host(kept.astype(counts.dtype))
                multiplicities, sizes = np.unique(kept, return_counts=True)
                histogram.update(dict(zip(multiplicities.tolist(), sizes.tolist(), strict=True)))
    seal_counts(folder, table, histogram, combined=operation)
    folder.move_to(out / "counts", sync=True)
    return folder.facts["kept"]


def _refuse_to_replace(out: Path) -> None:
    """Only an earlier result of `combine` may go."""
    if peek_manifest(out):
        raise SortigError(f"{out}: is a stored result itself; give another folder with -o")
    if foreign := foreign_entry(out / "counts"):
        raise SortigError(f"{foreign}: was not made by sortig; move it away, or give another folder with -o")
    if (manifest := peek_manifest(out / "counts")) and "combined" not in manifest:
        raise SortigError(f"{out}: holds a dataset's own counts; give another folder with -o")


def _combined_counts(operation: Operation, slab: Slab) -> np.ndarray:
    """For each key of the slab; 0 drops it."""
    heads, tails = slab.starts[:-1], slab.starts[1:] - 1
    first = np.where(slab.tables[heads] == 0, slab.counts[heads], 0)
    second = np.where(slab.tables[tails] == 1, slab.counts[tails], 0)
    if operation == "subtract":
        return np.where(second > 0, 0, first)
    return np.minimum(first, second) if operation == "intersect" else first + second
