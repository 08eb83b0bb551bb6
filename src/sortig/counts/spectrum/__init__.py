"""What a histogram of k-mer counts says of the genome. Each maps a count to its k-mers, in rising order."""

from bisect import bisect_left
from itertools import accumulate
from operator import mul

from sortig.counts.spectrum.genome import GenomeEstimate, estimate_genome

__all__ = ["GenomeEstimate", "estimate_genome", "median_depth"]


def median_depth(histogram: dict[int, int]) -> int:
    """Half of the reads' k-mers that occur twice or more have at least this count."""
    repeated = {seen: kmers for seen, kmers in histogram.items() if seen > 1} or {1: 1}
    sightings = list(accumulate(map(mul, repeated, repeated.values())))
    return list(repeated)[bisect_left(sightings, sightings[-1] / 2)]
