"""Alignments as their user gets them: a table, their totals, and a dot plot."""

import csv
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sortig.alignment.paths import AlignedPaths
from sortig.alignment.settings import suffix_of
from sortig.compute.engine import Engine
from sortig.io.folders import Folder, Product
from sortig.io.text import write_rows
from sortig.sequence.dataset import Dataset

if TYPE_CHECKING:
    import pandas as pd

PAF_COLUMNS = (
    *("query_name", "query_length", "query_start", "query_end", "strand"),
    *("target_name", "target_length", "target_start", "target_end"),
    *("matches", "alignment_length", "mapping_quality", "score", "cigar"),
)
MOST_LINES, MOST_QUERIES, MOST_NAMED_RECORDS = 3000, 8, 40
"""In a dot plot."""


class Alignments(Product):
    """Make one with `align_genomes`."""

    def __init__(self, totals: Product, aligned: Product, form: str) -> None:
        """`aligned` has a PAF file, and one in the `form` that is saved."""
        super().__init__({**aligned.folders, **totals.folders}, totals.summary)
        self._suffix = suffix_of(form)

    @property
    def files(self) -> dict[str, Path]:
        return {name: path for name, path in super().files.items() if name.endswith((".tsv", self._suffix))}

    @cached_property
    def table(self) -> "pd.DataFrame":
        """A row for each alignment, with PAF's twelve columns, then `score` and `cigar`."""
        import pandas as pd

        texts = dict.fromkeys(["query_name", "strand", "target_name", "score", "cigar"], str)
        (paf,) = self.folders["alignment/"].path.glob("*.paf")
        table = pd.read_csv(
            paf,
            sep="\t",
            names=PAF_COLUMNS,
            dtype=dict.fromkeys(PAF_COLUMNS, "int64") | texts,
            na_filter=False,
            quoting=csv.QUOTE_NONE,
            encoding_errors="replace",
        )
        scores = table["score"].str.removeprefix("AS:i:").astype("int64")
        return table.assign(score=scores, cigar=table["cigar"].str.removeprefix("cg:Z:"))


def dot_plot(paths: AlignedPaths, target: Dataset, query: Dataset) -> dict[str, Any]:
    """The best alignments as lines between positions: target start and end, query start and end."""
    best = np.sort(np.argsort(-paths.score, kind="stable")[:MOST_LINES])
    ends = paths.corners()[[0, 2, 1, 3]][:, best]
    return {"lines": np.abs(ends).T.tolist(), "target": _records(target), "query": _records(query)}


def _records(records: Dataset) -> dict[str, Any]:
    """Its size, and the name, start and end of each record that is long enough to label."""
    size, bounds = records.packed.size, records.bounds
    long = set(np.flatnonzero(np.diff(bounds) * MOST_NAMED_RECORDS >= max(size, 1)).tolist())
    names = (line for lines in records.name_lines(max(records.count, 1)) for line in lines)
    named = [(name.decode(errors="replace").strip(), at) for at, name in enumerate(names) if at in long]
    spans = [[name, *bounds[at : at + 2].tolist()] for name, at in named]
    return {"name": records.name, "size": size, "records": spans}


def summarise(queries: list[dict[str, Any]], engine: Engine) -> Product:
    """The table of a study's alignments. `queries` has the summary of each `align` job."""
    recorder, folder = engine.recorder, Folder.temporary(engine.tmp_dir)
    with recorder.stage("write", items=len(queries)), folder.create("alignments.tsv") as file:
        write_rows(file, [("dataset", "alignments", "aligned_bases", "identity")])
        for own in queries:
            recorder.keep_warnings(own)
            identity = _identity([own]) or 0
            write_rows(file, [(own["query"], own["alignments"], own["aligned_bases"], f"{identity:.4f}")])
    aligned = sum(own["aligned_bases"] for own in queries)
    plots = [{"name": own["query"], "alignments": own["alignments"]} | own["dot_plot"] for own in queries]
    recorder.summary.update(aligned_bases=aligned, identity=_identity(queries), empty=not aligned)
    recorder.summary["dot_plots"] = plots[:MOST_QUERIES]
    return Product({"": folder}, recorder.summary)


def _identity(queries: list[dict[str, Any]]) -> float | None:
    matches, aligned = (sum(own[key] for own in queries) for key in ("matches", "aligned_bases"))
    return round(matches / aligned, 4) if aligned else None
