"""Tells a diploid's two peaks apart, even where they merge, by fitting a mixture of negative binomials.

It is plain Python: the report job fits a spectrum for each dataset, and NumPy's import would cost more.
"""

from collections.abc import Callable
from math import exp, lgamma, log
from operator import mul
from typing import NamedTuple

COPIES = 0.5, 1, 2
MOST_BINS = 40
STARTS = 1.0, 1.35
"""The fit starts from these multiples of the observed coverage, which is too low if the peaks merge."""


class Mixture(NamedTuple):
    misfit: float
    coverage: float
    half: float
    """The sightings in the peak at half the coverage."""
    single: float
    double: float


def fit_diploid(kmers_between: Callable[[float, float], int], valley: int, coverage: float) -> Mixture:
    end = int(2.6 * coverage) + 1
    width = -(-(end - valley) // MOST_BINS)
    starts = range(valley, end, width)
    times = [start + (width - 1) / 2 for start in starts]
    heights = [kmers_between(start, start + width - 1) / width for start in starts]
    # Noise grows with a bin's height, but no model fits the tails to the last k-mer.
    scales = [(height + 0.05 * max(heights)) ** -0.5 for height in heights]
    wanted = list(map(mul, heights, scales))

    def mixture(mean: float, excess: float) -> Mixture:
        curves = (_negative_binomial(times, copies * mean, excess) for copies in COPIES)
        misfit, kmers = _least_squares([list(map(mul, curve, scales)) for curve in curves], wanted)
        if COPIES[-1] * mean > end:  # Its tail alone says nothing of that peak's size.
            kmers[-1] = 0
        return Mixture(misfit, mean, *(sightings * mean for sightings in map(mul, kmers, COPIES)))

    return min(_descend(mixture, start * coverage) for start in STARTS)


def _negative_binomial(times: list[float], mean: float, excess: float) -> list[float]:
    """Its variance is `mean * (1 + excess)`."""
    size, odds = mean / excess, log(excess / (1 + excess))
    constant = -lgamma(size) - size * log(1 + excess)
    return [exp(lgamma(seen + size) - lgamma(seen + 1) + seen * odds + constant) for seen in times]


def _least_squares(columns: list[list[float]], wanted: list[float]) -> tuple[float, list[float]]:
    """The squared misfit, less a constant, and the columns' weights, none of which is negative."""
    gram = [[sum(map(mul, one, other)) for other in columns] for one in columns]
    moments = [sum(map(mul, column, wanted)) for column in columns]
    weights = [0.0] * len(columns)
    for _ in range(8):
        for at, row in enumerate(gram):
            if row[at]:
                weights[at] = max(0, weights[at] + (moments[at] - sum(map(mul, row, weights))) / row[at])
    fitted = [sum(map(mul, row, weights)) - 2 * moment for row, moment in zip(gram, moments, strict=True)]
    return sum(map(mul, fitted, weights)), weights


def _descend(mixture: Callable[[float, float], Mixture], mean: float) -> Mixture:
    """Step the mean and the excess variance to their best neighbours, in ever finer steps."""
    excess = 0.5
    best = mixture(mean, excess)
    for step in 1.08, 1.03, 1.01:
        for _ in range(8):
            wide = step**12
            moves = (mean * step, excess), (mean / step, excess), (mean, excess * wide), (mean, excess / wide)
            tried, move = min((mixture(*move), move) for move in moves if move[1] > 0.02)
            if tried.misfit >= best.misfit:
                break
            best, (mean, excess) = tried, move
    return best
