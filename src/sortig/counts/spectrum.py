r"""The size of the genome whose reads gave a k-mer spectrum, which maps rising counts to their k-mers.

k-mers |\                 homozygous
       | \   heterozygous    _
       |  \        _        / \                   high-copy
       |   \______/ \______/   \___ repeats ___ _ __/\__
      errors  valley     coverage                       times seen
"""

from bisect import bisect_left, bisect_right
from itertools import accumulate
from operator import mul
from typing import NamedTuple

from sortig.counts.ploidy import fit_diploid

CANDIDATE_PEAKS = sorted({round(2 * 1.1**step) for step in range(115)})  # 2 to 100,000
LEAST_COVERAGE = 5
LEAST_PEAK_OVER_VALLEY = 1.2
LEAST_SHARE_IN_PEAK = 0.15
"""The genome's peak holds this share of the sightings outside high-copy peaks, or more."""
FAR_BELOW = 6
"""A peak at so small a part of another's depth is no haplotype of it."""
HIGH_COPY = 8
"""A peak so many times deeper than the genome's is a plasmid's, an organelle's or a virus's: no repeat."""
LEAST_SHARE_IN_HIGH_COPY = 0.02
SWAMPING_DEPTH, SWAMPING_SHARE = 40, 0.1
"""A high-copy peak so much deeper, with such a share of all sightings, has errors that mimic a genome."""
ERROR_DEPTH = 50
"""An error recurs less often than once in so many reads of its place."""
LEAST_DIPLOID_COVERAGE = 9
"""Below this, too much of a heterozygous peak is lost among the errors."""
LEAST_HETEROZYGOUS_SHARE = 0.03
THIN, MOST_THIN_SHARE = 0.3, 0.12
"""More of the k-mers at under such a part of the coverage mean that depth is too uneven, as in amplicons."""
DUPLICATED, HETEROZYGOUS = 0.2, 0.5
"""Sightings at twice the main peak's depth, over those in it: up to the first they are repeats, and from
the second on the main peak is the heterozygous one. Between the two there is no telling."""
MOST_PLASMID_SIZE, MOST_ERROR_RATE = 500_000, 0.015


class GenomeEstimate(NamedTuple):
    size: int
    """The bases of one haplotype, without the high-copy peaks."""
    coverage: float
    """How often a single-copy, homozygous k-mer was seen."""
    valley: int
    """The k-mers seen less often than this are taken for errors."""
    is_diploid: bool = False
    high_copy: tuple[float, ...] = ()
    """The coverage of each high-copy peak."""


class _Peak(NamedTuple):
    coverage: float
    valley: int
    kmers: int
    sightings: int


class Spectrum:
    def __init__(self, histogram: dict[int, int]) -> None:
        self.histogram, self._times = histogram, list(histogram)
        self._kmers = [0, *accumulate(histogram.values())]
        self._sightings = [0, *accumulate(map(mul, histogram, histogram.values()))]
        self.rise = 1
        while histogram.get(self.rise + 1, 0) < histogram.get(self.rise, 0):
            self.rise += 1

    def kmers(self, low: float, high: float) -> int:
        return self._kmers[bisect_right(self._times, high)] - self._kmers[bisect_left(self._times, low)]

    def sightings(self, low: float = 0, high: float = float("inf")) -> int:
        first, end = bisect_left(self._times, low), bisect_right(self._times, high)
        return self._sightings[end] - self._sightings[first]

    def tallest(self, low: float, high: float) -> _Peak | None:
        """The peak with the most sightings. Height would mislead: a deep peak is wide, low and ragged."""
        candidates = [middle for middle in CANDIDATE_PEAKS if low <= middle <= high]
        if not candidates:
            return None
        middle = max(candidates, key=lambda at: self.sightings(max(0.8 * at, self.rise), 1.25 * at))
        return self._peak_near(middle)

    def _peak_near(self, middle: int) -> _Peak | None:
        def count(seen: int) -> int:
            return self.histogram.get(seen, 0)

        valley = self.valley(middle // 2)
        # The mean of the peak, in a window that leaves out the k-mers of two copies.
        coverage = float(middle)
        for _ in range(4):
            reach = max(coverage / 2, min(2.5 * coverage**0.5, 0.75 * coverage))
            window = max(coverage - reach, valley), coverage + reach
            if not (kmers := self.kmers(*window)):
                return None
            coverage = self.sightings(*window) / kmers
        height = max(map(count, range(int(0.8 * coverage), int(1.25 * coverage) + 1)))
        if coverage < LEAST_COVERAGE or height < LEAST_PEAK_OVER_VALLEY * count(valley):
            return None
        return _Peak(coverage, valley, kmers, self.sightings(*window))

    def below(self, peak: _Peak) -> _Peak | None:
        """A larger genome's peak, far below this one."""
        lower = self.tallest(self.rise, peak.coverage / FAR_BELOW)
        return lower if lower and lower.kmers > peak.kmers and self._rises(lower) else None

    def valley(self, end: int) -> int:
        """The deepest point up to `end`, or up to where the errors' slope ends."""
        return min(range(1, max(end, self.rise) + 1), key=lambda seen: self.histogram.get(seen, 0))

    def _rises(self, peak: _Peak) -> bool:
        """Whether it is more than a bump on the errors' slope."""
        top = self.kmers(0.8 * peak.coverage, 1.2 * peak.coverage) / (0.4 * peak.coverage + 1)
        slope = range(1, int(0.8 * peak.coverage))
        return any(self.kmers(at, 1.2 * at) / (int(0.2 * at) + 1) < top for at in slope)

    def high_copy_peaks(self, genome: _Peak) -> dict[float, int]:
        """Each one's sightings, by its coverage. Repeats are no peak: they thin out evenly."""
        least = LEAST_SHARE_IN_HIGH_COPY * self.sightings(genome.valley)
        found, done = {}, 0.0
        for middle in (middle for middle in CANDIDATE_PEAKS if middle >= HIGH_COPY * genome.coverage):
            low, high = 0.7 * middle, 1.4 * middle
            within = self.sightings(low, high)
            beside = self.sightings(0.8 * low, low) + self.sightings(high, 1.25 * high)
            if low > done and within > max(least, 10 * beside):
                done = 1.25 * high
                found[within / self.kmers(low, high)] = within + beside
        return {depth: held for depth, held in found.items() if depth >= HIGH_COPY * genome.coverage}


def estimate_genome(histogram: dict[int, int]) -> GenomeEstimate | None:
    """The k-mers past the errors' valley, over the homozygous peak's coverage. None without a clear peak."""
    spectrum = Spectrum(histogram)
    if not (tallest := spectrum.tallest(0, CANDIDATE_PEAKS[-1])):
        return None
    peak = tallest
    while lower := spectrum.below(peak):
        peak = lower
    high_copy = spectrum.high_copy_peaks(peak)
    if (peak is not tallest and not high_copy) or not _is_the_genome(spectrum, peak, high_copy):
        return None
    # The peak's own valley may lie between a diploid's two.
    valley = spectrum.valley(int(peak.coverage / 3))
    fit = fit_diploid(spectrum.kmers, valley, peak.coverage)
    if DUPLICATED * fit.single < fit.double <= HETEROZYGOUS * fit.single:
        return None
    if fit.double > fit.single * HETEROZYGOUS:
        fit = fit._replace(coverage=2 * fit.coverage, half=fit.single, single=fit.double)
    is_diploid = fit.half > LEAST_HETEROZYGOUS_SHARE * fit.single
    if is_diploid and peak.coverage < LEAST_DIPLOID_COVERAGE:
        return None
    coverage, valley = (fit.coverage, valley) if is_diploid else (peak.coverage, peak.valley)
    if spectrum.kmers(valley, THIN * coverage) > MOST_THIN_SHARE * spectrum.kmers(valley, float("inf")):
        return None
    size = round((spectrum.sightings(valley) - sum(high_copy.values())) / coverage)
    return GenomeEstimate(size, coverage, valley, is_diploid, tuple(high_copy))


def _is_the_genome(spectrum: Spectrum, peak: _Peak, high_copy: dict[float, int]) -> bool:
    """False if the peak is a small part of the data, or if a larger genome may hide among the errors."""
    solid = spectrum.sightings(peak.valley)
    own = solid - sum(high_copy.values()) if high_copy else spectrum.sightings()
    swamping = sum(held for depth, held in high_copy.items() if depth > SWAMPING_DEPTH * peak.coverage)
    too_common_for_errors = spectrum.kmers(max(4, peak.coverage / ERROR_DEPTH), peak.coverage / FAR_BELOW)
    return (
        peak.sightings > LEAST_SHARE_IN_PEAK * own
        and swamping < SWAMPING_SHARE * solid
        and too_common_for_errors < 2 * peak.kmers
    )


def may_hide_a_genome(histogram: dict[int, int], estimate: GenomeEstimate, k: int) -> bool:
    """Whether the peak may be a plasmid's or a virus's, with more below it than its errors explain."""
    spectrum = Spectrum(histogram)
    error_rate = 1 - (spectrum.sightings(estimate.valley) / spectrum.sightings()) ** (1 / k)
    is_small = estimate.size < min(MOST_PLASMID_SIZE, spectrum.kmers(2, estimate.valley - 1))
    return is_small and error_rate > MOST_ERROR_RATE


def median_depth(histogram: dict[int, int]) -> int:
    """Half of the reads' k-mers that occur twice or more have at least this count."""
    repeated = {seen: kmers for seen, kmers in histogram.items() if seen > 1} or {1: 1}
    sightings = list(accumulate(map(mul, repeated, repeated.values())))
    return list(repeated)[bisect_left(sightings, sightings[-1] / 2)]
