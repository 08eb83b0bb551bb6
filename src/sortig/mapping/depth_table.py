"""Rule `depth`: the samples' depths side by side, as MetaBAT reads them."""

from functools import cached_property
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from sortig.compute.engine import Engine
from sortig.io.folders import Folder, Product
from sortig.io.text import DEPTH_SCALE, named_rows, write_rows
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
        with folder.create("depth.tsv") as file:
            write_rows(file, [depth_titles(list(samples), recorder)])
            total_depth = _write_depths(file, target, samples)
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


def _write_depths(file: BinaryIO, target: Dataset, samples: dict[str, Folder]) -> np.ndarray:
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
        first = rows.stop
    return total
