"""The page's two curves, cut down to what a plot can show, and the genome size that a spectrum suggests."""

import re
from bisect import bisect_left, bisect_right
from itertools import accumulate
from operator import mul
from pathlib import Path
from typing import Any, NamedTuple

from sortig.store import read_manifest

MOST_POINTS = 200
CANDIDATE_PEAKS = sorted({round(2 * 1.1**step) for step in range(115)})  # 2 to 100,000
LEAST_COVERAGE = 5
LEAST_PEAK_OVER_VALLEY = 1.2
LEAST_SHARE_IN_PEAK = 0.15


class GenomeEstimate(NamedTuple):
    size: int
    coverage: float
    """How often a single-copy k-mer was seen."""
    valley: int
    """The k-mers seen less often than this are taken for errors."""


def estimate_genome(histogram: dict[int, int]) -> GenomeEstimate | None:
    """The k-mers past the errors' valley, over the main peak's coverage. None without a clear peak."""
    times = list(histogram)
    kmers = [0, *accumulate(histogram.values())]
    sightings = [0, *accumulate(map(mul, times, histogram.values()))]

    def between(sums: list[int], low: float, high: float) -> int:
        return sums[bisect_right(times, high)] - sums[bisect_left(times, low)]

    rise = 1
    while histogram.get(rise + 1, 0) < histogram.get(rise, 0):
        rise += 1
    # By its share of the data, not its height: at high coverage the peak is wide, low and ragged.
    peak = max(CANDIDATE_PEAKS, key=lambda middle: between(sightings, max(0.8 * middle, rise), 1.25 * middle))
    valley = min(range(1, peak // 2 + 1), key=lambda seen: histogram.get(seen, 0))
    # The mean of the peak, in a window that leaves out the k-mers of two copies.
    coverage = float(peak)
    for _ in range(4):
        reach = max(coverage / 2, min(2.5 * coverage**0.5, 0.75 * coverage))
        low, high = max(coverage - reach, valley), coverage + reach
        in_peak = between(sightings, low, high)
        if in_peak <= LEAST_SHARE_IN_PEAK * sightings[-1]:
            return None
        coverage = in_peak / between(kmers, low, high)
    height = max(histogram.get(seen, 0) for seen in range(int(0.8 * coverage), int(1.25 * coverage) + 1))
    if coverage < LEAST_COVERAGE or height < LEAST_PEAK_OVER_VALLEY * histogram.get(valley, 0):
        return None
    return GenomeEstimate(round(between(sightings, valley, times[-1]) / coverage), coverage, valley)


def spectrum(dataset: Path) -> dict[str, Any]:
    manifest = read_manifest(dataset / "counts", "counts")
    text = (dataset / "counts/histogram.tsv").read_bytes()
    # Most of the 10,000 rows are zeros, which this passes over quickly.
    histogram = {
        int(text[text.rfind(b"\n", 0, cell.start()) + 1 : cell.start()]): int(cell[1])
        for cell in re.finditer(rb"\t([1-9]\d*)", text)
    }
    estimate = estimate_genome(histogram)
    if estimate and not manifest["canonical"]:
        estimate = estimate._replace(size=estimate.size // 2)  # Reads show both strands.
    shown = list(histogram.items())
    if estimate:
        shown = [row for row in shown if row[0] <= 3 * estimate.coverage]
    points = [shown[rank - 1] for rank in _thinned(len(shown))]
    return {"k": manifest["k"], "points": points, "estimate": estimate and estimate._asdict()}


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
