"""Rule `depth`: the samples' depths side by side, as MetaBAT and VAMB read them."""

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from sortig.compute.engine import Engine
from sortig.errors import SortigError, plain_failures
from sortig.io.files import publishing
from sortig.io.folders import Folder, Product, StrPath
from sortig.io.text import DEPTH_SCALE, named_rows, write_rows
from sortig.mapping.bam_file import is_own_bam
from sortig.mapping.depth import depth_titles
from sortig.mapping.gc import depth_against_gc
from sortig.sequence.dataset import Dataset

if TYPE_CHECKING:
    import pandas as pd

CELLS_AT_ONCE = 1 << 21
LOW_SHARE = 0.1
"""A sample of which less maps may have the wrong target."""


class Mapping(Product):
    """Make one with `map_reads`."""

    bam_makers: dict[str, Callable[[], Product]]
    """By sample."""

    def save_bam(self, path: StrPath, sample: str | None = None) -> None:
        """Write a sample's sorted BAM file, and its index beside it. A lone sample needs no name."""
        name = sample or " or ".join(self.bam_makers)
        if name not in self.bam_makers:
            raise SortigError(f"save_bam: sample must be {' or '.join(self.bam_makers)}, not {sample!r}")
        indexes = [Path(f"{path}.{suffix}") for suffix in ("bai", "csi")]
        with plain_failures():
            if os.path.lexists(path) and not is_own_bam(Path(path)):
                raise SortigError(f"{path}: was not made by sortig; move it away, or save to another path")
            made = self.bam_makers[name]()
            files = {
                Path(f"{path}{own.removeprefix(f'{name}.bam')}"): file
                for own, file in made.folders["bam/"].files().items()
            }
            with publishing(files, sync=True):
                for index in indexes:
                    index.unlink(missing_ok=True)

    @cached_property
    def depth(self) -> "pd.DataFrame":
        """`contigName`, `contigLen` and `totalAvgDepth`, then each sample's mean and variance."""
        import pandas as pd

        return pd.read_csv(self.files["depth.tsv"], sep="\t", dtype={0: str}, na_filter=False)


def join_depths(target: Dataset, samples: dict[str, Folder], engine: Engine) -> Mapping:
    """`samples` has what `map_sample` gave for each dataset."""
    recorder, folder = engine.recorder, Folder.temporary(engine.tmp_dir)
    totals = {name: (own.facts["reads"], own.facts["mapped"]) for name, own in samples.items()}
    with recorder.stage("write", items=target.count * len(samples)):
        with folder.create("depth.tsv") as file, folder.create("abundance.tsv") as means:
            write_rows(file, [depth_titles(list(samples), recorder)])
            write_rows(means, [("contigname", *samples)])
            total_depth = _write_depths(file, means, target, samples)
        with folder.create("mapping.tsv") as file:
            write_rows(file, [("dataset", "reads", "mapped"), *((name, *totals[name]) for name in totals)])
    reads, mapped = map(sum, zip(*totals.values(), strict=True))
    recorder.summary.update(
        reads_on_target=round(mapped / max(reads, 1), 4),
        depth_against_gc=depth_against_gc(target, total_depth / DEPTH_SCALE),
    )
    if not target.count:
        recorder.summary["empty"] = True
        recorder.warn("no depths: the target has no contig")
    elif few := [name for name, (reads, mapped) in totals.items() if mapped < LOW_SHARE * reads]:
        recorder.warn(f"under {LOW_SHARE:.0%} of the reads map to the target in {', '.join(few)}")
    if blanks := [name for name, (reads, _) in totals.items() if not reads]:
        recorder.warn(f"there are no reads in {', '.join(blanks)}, so every depth there is 0")
    return Mapping({"": folder} | {f"depth/{name}/": own for name, own in samples.items()}, recorder.summary)


def _write_depths(file: BinaryIO, means: BinaryIO, target: Dataset, samples: dict[str, Folder]) -> np.ndarray:
    """Returns each record's depth in all samples together."""
    columns = [folder / name for folder in samples.values() for name in ("mean.npy", "variance.npy")]
    total, first = np.empty(target.count, np.int64), 0
    for lines in target.name_lines(max(CELLS_AT_ONCE // len(columns), 1)):
        rows, cells = slice(first, first + len(lines)), np.empty((len(lines), 2 + len(columns)), np.int64)
        for number, path in enumerate(columns, 2):
            cells[:, number] = np.load(path, mmap_mode="r")[rows]
        cells[:, 0] = np.diff(target.bounds[rows.start : rows.stop + 1])
        cells[:, 1] = total[rows] = cells[:, 2::2].sum(axis=1)
        file.write(named_rows(b"".join(lines), cells, whole=1))
        means.write(named_rows(b"".join(lines), cells[:, 2::2].copy(), whole=0))
        first = rows.stop
    return total
