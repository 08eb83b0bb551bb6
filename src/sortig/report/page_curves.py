"""The page's curves, cut down to what a plot can show, and the genome size that a spectrum suggests."""

import re
from itertools import accumulate
from pathlib import Path
from typing import Any

from sortig.counts.spectrum import GenomeEstimate, estimate_genome, may_hide_a_genome
from sortig.errors import SortigError
from sortig.io.files import peek_manifest
from sortig.io.receipts import read_receipt

MOST_POINTS = 200


def spectrum(dataset: Path) -> dict[str, Any]:
    manifest, text = peek_manifest(dataset / "counts"), (dataset / "counts/histogram.tsv").read_bytes()
    if not manifest or manifest["files"].get("histogram.tsv") != len(text):
        raise SortigError("counts/ is damaged")
    # Most of the 10,000 rows are zeros, which this passes over quickly.
    histogram = {
        int(text[text.rfind(b"\n", 0, cell.start()) + 1 : cell.start()]): int(cell[1])
        for cell in re.finditer(rb"\t([1-9]\d*)", text)
    }
    estimate = estimate_genome(histogram)
    if estimate and may_hide_a_genome(histogram, estimate, manifest["k"]):
        estimate = None
    if estimate and not manifest["canonical"]:
        estimate = estimate._replace(size=estimate.size // 2)  # Reads show both strands.
    return _drawn(manifest["k"], histogram, estimate)


def assembly_spectrum(dataset: Path) -> dict[str, Any] | None:
    """That of the first k. The assembler gives no size if its contigs show several genomes."""
    receipt = read_receipt(dataset.parent, dataset.name, "assemble")
    if not (receipt and (kept := receipt.summary.get("spectrum"))):
        return None
    histogram = {seen: kmers for seen, kmers in kept["histogram"] if kmers}
    estimate = estimate_genome(histogram) if receipt.summary.get("genome_size") else None
    return _drawn(kept["k"], histogram, estimate)


def _drawn(k: int, histogram: dict[int, int], estimate: GenomeEstimate | None) -> dict[str, Any]:
    shown = list(histogram.items())
    if estimate:
        end = 3 * max([estimate.coverage, *estimate.high_copy])
        shown = [row for row in shown if row[0] <= end]
    points = [shown[rank - 1] for rank in _thinned(len(shown))]
    return {"k": k, "points": points, "estimate": estimate and estimate._asdict()}


def contig_curve(dataset: Path) -> list[tuple[int, int]]:
    """The total length of the n longest contigs, for some n."""
    with (dataset / "contigs.tsv").open("rb") as table:
        column = table.readline().split().index(b"length")
        lengths = sorted((int(row.split(b"\t", column + 1)[column]) for row in table), reverse=True)
    totals = list(accumulate(lengths))
    return [(0, 0)] + [(rank, totals[rank - 1]) for rank in _thinned(len(totals))]


def _thinned(count: int) -> list[int]:
    """Ranks from 1 to `count`: all of a few; of many, the first ones densely."""
    if count <= MOST_POINTS:
        return list(range(1, count + 1))
    spare = count - MOST_POINTS
    return [rank + round(spare * ((rank - 1) / (MOST_POINTS - 1)) ** 3) for rank in range(1, MOST_POINTS + 1)]
