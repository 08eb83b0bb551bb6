"""Alignments as arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sortig.alignment.genomes import records_at
from sortig.compute.kernel.language import I64


class AlignedPaths(NamedTuple):
    """Alignments, as runs of columns without a gap."""

    score: I64
    bounds: I64
    """Each alignment's first run, then the last one's end."""
    target: I64
    query: I64
    length: I64

    def part(self, first: int, end: int) -> "AlignedPaths":
        bounds = self.bounds[first : end + 1]
        runs = (column[bounds[0] : bounds[-1]] for column in self[2:])
        return AlignedPaths(self.score[first:end], bounds - bounds[0], *runs)

    def chosen(self, which: np.ndarray) -> "AlignedPaths":
        counts = np.diff(self.bounds)[which]
        bounds = np.r_[0, counts.cumsum()]
        runs = np.arange(bounds[-1]) + np.repeat(self.bounds[:-1][which] - bounds[:-1], counts)
        return AlignedPaths(self.score[which], bounds, *(column[runs] for column in self[2:]))

    def corners(self) -> np.ndarray:
        """Rows of cursors: the starts in the target and in the query, then the ends."""
        first, last = self.bounds[:-1], self.bounds[1:] - 1
        sides = self.target, self.query
        return np.array([*(own[first] for own in sides), *(own[last] + self.length[last] for own in sides)])


def joined(parts: Sequence[AlignedPaths]) -> AlignedPaths:
    score, counts, *runs = map(
        np.concatenate, zip(*(own._replace(bounds=np.diff(own.bounds)) for own in parts), strict=True)
    )
    return AlignedPaths(score, np.r_[0, counts.cumsum()], *runs)


def in_output_order(paths: AlignedPaths, query_bounds: np.ndarray) -> AlignedPaths:
    """By query record, strand, and place in the target, as LASTZ's are."""
    target, query, *_ = paths.corners()
    return paths.chosen(np.lexsort((query, target, query < 0, records_at(query_bounds, query))))
