"""Extends seed hits without gaps, into high-scoring segment pairs (HSPs).

    diagonal   ------[seed]------------[seed]--------------[seed]------
    scanned      <---------|------------------>       <----------|---->
                                       skipped: it starts before the first scan's reach

Each side is scanned from the seed's end until its sum is more than `xdrop` below its best.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sortig.alignment import genomes
from sortig.alignment.genomes import (
    LOG_BITS,
    LOGS,
    MATRIX_ROW,
    Pair,
    Scores,
    column_score,
    kinds_at,
    matrix_row,
)
from sortig.alignment.seeds import Seeding, are_windows, flank_word, seed_matches
from sortig.compute.device.base import Device
from sortig.compute.device.rows import Rows, downloaded_rows, new_row, set_cell
from sortig.compute.kernel.language import I64, helper, int32, kernel, leading_zeros, popcount, uint32
from sortig.sequence.cursors import LOW_BIT_OF_EACH_BASE, differing, read_word
from sortig.sequence.packed import top_bases

UNLIMITED = 1 << 62
LEAST_MATCHES_FOR_ENTROPY = 20
ANCHOR_WINDOW = 31
ANCHOR_SEARCH = 1 << 14
"""Any anchor on so long an HSP leads to the same alignment."""
BYTES_PER_HIT = 128


class Scan(NamedTuple):
    score: int
    length: int
    scanned: int


class Extension(NamedTuple):
    score: int
    raw_score: int
    left: int
    right: int
    scanned_left: int
    scanned_right: int


class Hsps(NamedTuple):
    """On the host, best first."""

    target: np.ndarray
    query: np.ndarray
    length: np.ndarray
    score: np.ndarray
    raw_score: np.ndarray
    """Without the entropy adjustment."""
    anchor: np.ndarray
    """How far into the HSP the gapped extension starts."""

    def chosen(self, which: np.ndarray) -> "Hsps":
        return Hsps(*(column[which] for column in self))

    def ranked(self, scores: np.ndarray) -> "Hsps":
        return self.chosen(np.lexsort((self.target, self.query, -scores)))


HSP_COLUMNS = len(Hsps._fields)


@helper
def _top_base(word: int) -> int:
    return uint32(word >> 32) >> 30


@helper
def scan(pair: Pair, target: int, query: int, limit: int) -> Scan:
    scores, best, length, drop = pair.scores, 0, 0, int32(0)
    matrix, xdrop = scores.matrix[matrix_row(target, 0) :], int32(scores.xdrop)
    for done in range(0, limit, 32):
        ours, theirs = read_word(pair.target.bases, target + done), read_word(pair.query.bases, query + done)
        masked = kinds_at(pair.target, target + done) | kinds_at(pair.query, query + done)
        rise = risen_at = at = int32(0)
        count = int32(min(32, limit - done))
        while at < count and drop <= xdrop:
            score = matrix[MATRIX_ROW * _top_base(ours) + _top_base(theirs)]
            if _top_base(masked):
                is_scored = scores.is_ambiguous and _top_base(masked) & genomes.NON_BASE
                score = (
                    column_score(pair, target + done + at, query + done + at)
                    if is_scored
                    else scores.bad_score
                )
            drop, at = drop - int32(score), at + 1
            rise, risen_at, drop = rise - min(drop, 0), at if drop < 0 else risen_at, max(drop, 0)
            ours, theirs, masked = ours << 2, theirs << 2, masked << 2
        best, length = best + rise, done + risen_at if rise else length
        if drop > xdrop:
            return Scan(best, length, done + at)
    return Scan(best, length, max(limit, 0))


@helper
def _log(scores: Scores, number: int) -> int:
    shift = 64 - leading_zeros(number // LOGS)
    return scores.logs[number >> shift] + (shift << LOG_BITS)


@helper
def _times_entropy(pair: Pair, target: int, query: int, length: int, score: int) -> int:
    """The score, scaled down by as much as the matching columns lean to few letters."""
    matches = c_or_t = g_or_t = t = 0
    for done in range(0, length, 32):
        word = read_word(pair.target.bases, target + done)
        masked = kinds_at(pair.target, target + done) | kinds_at(pair.query, query + done)
        unequal = differing(word ^ read_word(pair.query.bases, query + done) | masked, 0)
        equal = ~unequal & LOW_BIT_OF_EACH_BASE & top_bases(min(length - done, 32))
        matches += popcount(equal)
        c_or_t, g_or_t = c_or_t + popcount(equal & word), g_or_t + popcount(equal & word >> 1)
        t += popcount(equal & word & word >> 1)
    if matches < LEAST_MATCHES_FOR_ENTROPY:
        return score
    scores, c, g = pair.scores, c_or_t - t, g_or_t - t
    a = matches - c - g - t
    bits = matches * _log(scores, length) - a * _log(scores, a) - c * _log(scores, c)
    bits -= g * _log(scores, g) + t * _log(scores, t)
    return score * (bits // (2 * length)) >> LOG_BITS


@helper
def extend_hit(pair: Pair, target: int, query: int, left_limit: int, right_limit: int) -> Extension:
    """From the ends of a hit's two windows, within their records."""
    target_start, target_end = genomes.record_around(pair.target, target - 1)
    query_start, query_end = genomes.record_around(pair.query, query - 1)
    left = scan(pair, -target, -query, min(left_limit, target - target_start, query - query_start))
    right = scan(pair, target, query, min(right_limit, target_end - target, query_end - query))
    score, threshold = left.score + right.score, pair.scores.hspthresh
    if pair.scores.entropy and threshold <= score <= 3 * threshold:
        length = left.length + right.length
        score = _times_entropy(pair, target - left.length, query - left.length, length, score)
    return Extension(score, left.score + right.score, left.length, right.length, left.scanned, right.scanned)


@helper
def _anchor(pair: Pair, target: int, query: int, length: int) -> int:
    """The vertex after the middle column of the HSP's first best window."""
    middle, total, best = length // 2, 0, -UNLIMITED
    for column in range(min(length, ANCHOR_SEARCH)):
        total += column_score(pair, target + column, query + column)
        if column >= ANCHOR_WINDOW:
            total -= column_score(pair, target + column - ANCHOR_WINDOW, query + column - ANCHOR_WINDOW)
        if column >= ANCHOR_WINDOW - 1 and total > best:
            middle, best = column - ANCHOR_WINDOW // 2, total
    return min(middle + 1, length - 1)


@helper
def _hit_after(pair: Pair, seeding: Seeding, diagonal: int, reach: int) -> int:
    """The end of the first hit that starts just past the reach. The join drops it if another overlaps it."""
    for end in range(reach + seeding.span, reach + 2 * seeding.span):
        # A window lies on one strand.
        if (end - diagonal <= 0) == (reach - 1 - diagonal < 0) and are_windows(seeding, end, end - diagonal):
            difference = flank_word(pair.target, end, 0) ^ flank_word(pair.query, end - diagonal, 0)
            if seed_matches(seeding, difference):
                return end
    return UNLIMITED


@kernel
def sweep_diagonal(
    item: int, found: Rows, first: int, pair: Pair, seeding: Seeding, diagonals: I64, ends: I64
) -> None:
    """For the first hit of each diagonal: extend those that no earlier scan has reached."""
    hit = first + item
    diagonal, reach, end = diagonals[hit], 0, ends[hit]
    if hit and diagonals[hit - 1] == diagonal:
        return
    while end < UNLIMITED:
        extension = extend_hit(pair, end, end - diagonal, end - reach, UNLIMITED)
        if extension.score >= pair.scores.hspthresh:
            row, start, length = new_row(found), end - extension.left, extension.left + extension.right
            set_cell(found, row, 0, start)
            set_cell(found, row, 1, start - diagonal)
            set_cell(found, row, 2, length)
            set_cell(found, row, 3, extension.score)
            set_cell(found, row, 4, extension.raw_score)
            set_cell(found, row, 5, _anchor(pair, start, start - diagonal, length))
        reach = end + extension.scanned_right
        end = _hit_after(pair, seeding, diagonal, reach)
        while hit < len(ends) and diagonals[hit] == diagonal:
            if ends[hit] - seeding.span >= reach:
                end = min(end, ends[hit])
                break
            hit += 1


def find_hsps(device: Device, pair: Pair, seeding: Seeding, hits: np.ndarray) -> Hsps:
    """`hits` are rows of target ends and of query ends."""
    diagonals = hits[0] - hits[1]
    order = np.lexsort((hits[0], diagonals))
    diagonals, ends = diagonals[order], hits[0][order]
    first_hits = [part.start for part in device.slices(len(ends), BYTES_PER_HIT)]
    tables = [np.empty((HSP_COLUMNS, 0), np.int64)]
    for start, stop in pairwise(np.unique([*diagonals.searchsorted(diagonals[first_hits]), len(ends)])):
        some = (device.upload(column[start:stop]) for column in (diagonals, ends))
        items = range(stop - start)
        tables.append(downloaded_rows(device, sweep_diagonal, items, HSP_COLUMNS, pair, seeding, *some))
        device.recorder.advance(stop, len(ends))
    hsps = Hsps(*np.hstack(tables))
    return hsps.ranked(hsps.score)


def best_of_each(hsps: Hsps, groups: np.ndarray, count: int) -> Hsps:
    """Those that score no less than the nth best of their group."""
    order = np.argsort(groups, kind="stable")
    first, end = (groups[order].searchsorted(groups, side) for side in ("left", "right"))
    return hsps.chosen(hsps.score >= hsps.score[order[np.minimum(first + count, end) - 1]])
