"""A genome against itself. Only one half of the matrix is searched, and the other is its mirror image."""

import numpy as np

from sortig.alignment.paths import AlignedPaths, joined


def hits_above_diagonal(hits: np.ndarray, span: int) -> np.ndarray:
    """Those whose window starts later in the query than in the target, on either strand."""
    return hits[:, hits[0] - span < np.where(hits[1] > 0, hits[1] - span, -hits[1])]


def with_mirror_images(paths: AlignedPaths) -> AlignedPaths:
    """An alignment that crosses the middle of a palindrome is its own image."""
    _, query_start, target_end, query_end = paths.corners()
    own = paths.chosen(np.flatnonzero((query_start >= 0) | (target_end <= -query_end)))
    counts, runs = np.diff(own.bounds), np.arange(len(own.length))
    is_minus = own.query < 0
    runs = np.where(is_minus, np.repeat(own.bounds[:-1] + own.bounds[1:] - 1, counts) - runs, runs)
    target, query = (np.where(is_minus, -(side + own.length), side)[runs] for side in (own.query, own.target))
    return joined([paths, AlignedPaths(own.score, own.bounds, target, query, own.length[runs])])
