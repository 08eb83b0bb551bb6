"""Joins pieces into alignments, in LASTZ's order: from the best anchor that no alignment covers yet.

    pieces       <--n  <--n  <--A-->  n-->  n------>         each ends on the next node, until one does not
    alignment    ===================================

All pieces are first extended at once, unbounded. A piece that meets a better alignment is then extended
again, bounded by the accepted ones, and the joining starts over. So the device takes each round's pieces
together.
"""

from typing import NamedTuple

import numpy as np

from sortig.alignment.accepted import TILE, Accepted, PathRun, add_accepted, meets_accepted
from sortig.alignment.genomes import Pair
from sortig.alignment.nodes import NO_NODE, NodeTable, place_nodes, upload_nodes
from sortig.alignment.pieces import Pieces, extend_chosen, no_pieces
from sortig.alignment.ungapped import Hsps
from sortig.alignment.ydrop import LEFTWARD, Search
from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I64, U8, helper, kernel
from sortig.compute.kernel.native import call
from sortig.compute.kernel.structs import Struct

MOST_ROUNDS = 12
LAST_ROUND_SHARE = 1e-4
"""Of the anchors: with so few blocked pieces the rounds end, and those pieces are left out."""
LOW_HALF = 0xFFFFFFFF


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


class Counts(Struct):
    alignments: int
    entries: int


class Round(NamedTuple):
    paths: AlignedPaths
    accepted: Accepted
    counts: Counts
    is_covered: U8
    blocked_at: I64
    """For each piece: the first rank for which it met an accepted alignment, else 0."""


@helper
def _run_of(nodes: NodeTable, pieces: Pieces, piece: int, number: int) -> PathRun:
    """In the direction of the target, with the gap that follows it within the piece."""
    row, packed = pieces.rows[number], pieces.columns_and_lengths[number]
    column, length = packed >> 32, packed & LOW_HALF
    target, query = nodes.target[piece >> 1], nodes.query[piece >> 1]
    inner = number - 1 if piece & LEFTWARD else number
    deleted = inserted = 0
    if pieces.first[piece] <= inner < pieces.end[piece] - 1:
        packed = pieces.columns_and_lengths[inner]
        deleted = pieces.rows[inner + 1] - pieces.rows[inner] - (packed & LOW_HALF)
        inserted = (pieces.columns_and_lengths[inner + 1] >> 32) - (packed >> 32) - (packed & LOW_HALF)
    if piece & LEFTWARD:
        return PathRun(target - row - length, query - column - length, length, deleted, inserted)
    return PathRun(target + row, query + column, length, deleted, inserted)


@helper
def _is_blocked(nodes: NodeTable, pieces: Pieces, piece: int, accepted: Accepted) -> bool:
    number = pieces.first[piece]
    while number < pieces.end[piece] and not meets_accepted(accepted, _run_of(nodes, pieces, piece, number)):
        number += 1
    return number < pieces.end[piece]


@helper
def _append(paths: AlignedPaths, first: int, end: int, run: PathRun) -> int:
    """To the runs from `first` to `end`, or to the last of them if it adjoins that. Returns their new end."""
    last = end - 1
    if end > first and run.target - run.query == paths.target[last] - paths.query[last]:
        paths.target[last] = min(paths.target[last], run.target)
        paths.query[last] = min(paths.query[last], run.query)
        paths.length[last] += run.length
        return end
    paths.target[end], paths.query[end], paths.length[end] = run.target, run.query, run.length
    return end + 1


@helper
def _reverse(values: I64, first: int, end: int) -> None:
    for step in range((end - first) // 2):
        values[first + step], values[end - 1 - step] = values[end - 1 - step], values[first + step]


@helper
def _accept(state: Round, rank: int, first: int, end: int, score: int) -> None:
    paths, counts = state.paths, state.counts
    for run in range(first, end):
        target, query, length = paths.target[run], paths.query[run], paths.length[run]
        is_first, is_last, following = run == first, run == end - 1, min(run + 1, end - 1)
        deleted = max(paths.target[following] - target - length, 0)
        inserted = max(paths.query[following] - query - length, 0)
        inner = length - is_first - is_last
        if inner >= 0:
            kept = PathRun(target + is_first, query + is_first, inner, deleted, inserted)
            counts.entries = add_accepted(state.accepted, counts.entries, kept, rank)
    paths.score[counts.alignments] = score
    counts.alignments += 1
    paths.bounds[counts.alignments] = end


@kernel
def join_pieces(
    _: int, nodes: NodeTable, anchors: int, pieces: Pieces, threshold: int, visited: I64, state: Round
) -> None:
    """One item: make an alignment from each anchor in turn, of the pieces that are not blocked."""
    paths = state.paths
    for anchor in range(anchors):
        vertex = PathRun(nodes.target[anchor], nodes.query[anchor], 0, 0, 0)
        if state.is_covered[anchor] or meets_accepted(state.accepted, vertex):
            continue
        first = end = paths.bounds[state.counts.alignments]
        score = visits = 0
        for direction in range(LEFTWARD, -1, -1):
            node = anchor
            while node != NO_NODE:
                piece, visited[visits] = 2 * node + direction, node
                visits += 1
                if _is_blocked(nodes, pieces, piece, state.accepted):
                    state.blocked_at[piece] = state.blocked_at[piece] or anchor
                    break
                for number in range(pieces.first[piece], pieces.end[piece]):
                    end = _append(paths, first, end, _run_of(nodes, pieces, piece, number))
                score, node = score + pieces.score[piece], pieces.link[piece]
            if direction == LEFTWARD:
                _reverse(paths.target, first, end)
                _reverse(paths.query, first, end)
                _reverse(paths.length, first, end)
        if score >= threshold:
            _accept(state, anchor, first, end, score)
            for visit in range(visits):
                state.is_covered[visited[visit]] = 1


def ungapped_paths(hsps: Hsps) -> AlignedPaths:
    return AlignedPaths(hsps.score, np.arange(len(hsps.score) + 1), hsps.target, hsps.query, hsps.length)


def gapped_paths(device: Device, pair: Pair, hsps: Hsps, threshold: int) -> AlignedPaths:
    hsps = Hsps(*(column[hsps.length > 1] for column in hsps))
    if not (anchors := len(hsps.score)):
        return ungapped_paths(hsps)
    recorder, on_host = device.recorder, place_nodes(hsps)
    nodes, pieces = upload_nodes(device, on_host), no_pieces(2 * len(on_host.target))
    chosen, ranks = np.arange(len(pieces.score)), np.zeros(len(pieces.score), np.int64)
    accepted = Accepted.empty(0, 0)
    for number in range(MOST_ROUNDS):
        with recorder.stage("extend_bounded" if number else "extend") as stage:
            pieces, cells = extend_chosen(device, Search(pair, nodes, accepted), pieces, chosen, ranks)
            stage.items += cells
        with recorder.stage("join", items=anchors):
            paths, accepted, blocked_at = _join(on_host, anchors, pieces, threshold)
        chosen = np.flatnonzero(blocked_at)
        ranks = blocked_at[chosen]
        if len(chosen) <= LAST_ROUND_SHARE * anchors:
            break
    return paths


def _join(
    nodes: NodeTable, anchors: int, pieces: Pieces, threshold: int
) -> tuple[AlignedPaths, Accepted, np.ndarray]:
    """Arrays are sized for the worst case, and cost only the pages that are written."""
    runs, last = int((pieces.end - pieces.first).sum()), pieces.end[pieces.end > pieces.first] - 1
    packed = pieces.columns_and_lengths[last]
    tiles = int((pieces.rows[last] + (packed >> 32) + 2 * (packed & LOW_HALF)).sum()) // TILE
    columns = np.empty((3, 2 * runs + anchors), np.int64)
    paths = AlignedPaths(np.empty(anchors, np.int64), np.zeros(anchors + 1, np.int64), *columns)
    accepted = Accepted.empty(tiles, most=4 * (runs + tiles + anchors) + 1)
    counts, count = Counts(entries=1), len(nodes.target)
    state = Round(paths, accepted, counts, np.zeros(count, np.uint8), np.zeros(2 * count, np.int64))
    call(join_pieces, nodes, anchors, pieces, threshold, np.empty(count + 1, np.int64), state)
    return paths.part(0, counts.alignments), accepted.first(counts.entries), state.blocked_at
