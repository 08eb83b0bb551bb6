"""Joins pieces into alignments, in LASTZ's order: from the best anchor that no alignment covers yet.

    pieces       <--n  <--n  <--A-->  n-->  n------>         each ends on the next node, until one does not
    alignment    ===================================

All pieces are first extended at once, with no walls. A piece that meets a better alignment is then extended
again within the walls, and the joining starts over. So the device takes each round's pieces together.
"""

from typing import NamedTuple

import numpy as np

from sortig.alignment.genomes import Pair
from sortig.alignment.nodes import NO_NODE, Nodes, place_nodes, upload_nodes
from sortig.alignment.pieces import Pieces, extend, no_pieces
from sortig.alignment.ungapped import Hsps
from sortig.alignment.walls import TILE, Run, Walls, add_wall, empty_walls, first_walls, meets_wall
from sortig.alignment.ydrop import LEFTWARD
from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I64, U8, helper, kernel
from sortig.compute.kernel.native import call
from sortig.compute.kernel.structs import Struct

MOST_ROUNDS = 12
SETTLED_SHARE = 1e-4
"""Of the anchors. The pieces that still meet a wall in the last round are left out."""
LOW_HALF = 0xFFFFFFFF


class Paths(NamedTuple):
    """Alignments, as runs of columns without a gap."""

    score: I64
    bounds: I64
    """Each alignment's first run, then the last one's end."""
    target: I64
    query: I64
    length: I64


class Counts(Struct):
    alignments: int
    walls: int


class Round(NamedTuple):
    paths: Paths
    walls: Walls
    counts: Counts
    is_covered: U8
    blocked_at: I64
    """For each piece: the first rank for which it met a wall, else 0."""


@helper
def _run_of(nodes: Nodes, pieces: Pieces, piece: int, number: int) -> Run:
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
        return Run(target - row - length, query - column - length, length, deleted, inserted)
    return Run(target + row, query + column, length, deleted, inserted)


@helper
def _is_blocked(nodes: Nodes, pieces: Pieces, piece: int, walls: Walls) -> bool:
    number = pieces.first[piece]
    while number < pieces.end[piece] and not meets_wall(walls, _run_of(nodes, pieces, piece, number)):
        number += 1
    return number < pieces.end[piece]


@helper
def _append(paths: Paths, first: int, end: int, run: Run) -> int:
    """To the runs from `first` to `end`, or to the last of them if it adjoins that. Returns their new end."""
    last = end - 1
    if end > first and run.target - run.query == paths.target[last] - paths.query[last]:
        paths.target[last], paths.query[last] = (
            min(paths.target[last], run.target),
            min(paths.query[last], run.query),
        )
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
        deleted, inserted = (
            max(paths.target[following] - target - length, 0),
            max(paths.query[following] - query - length, 0),
        )
        if length >= is_first + is_last:
            counts.walls = add_wall(
                state.walls,
                counts.walls,
                Run(target + is_first, query + is_first, length - is_first - is_last, deleted, inserted),
                rank,
            )
    paths.score[counts.alignments] = score
    counts.alignments += 1
    paths.bounds[counts.alignments] = end


@kernel
def join_pieces(
    _: int, nodes: Nodes, anchors: int, pieces: Pieces, threshold: int, visited: I64, state: Round
) -> None:
    """One item: make an alignment from each anchor in turn, of the pieces that meet no wall."""
    paths = state.paths
    for anchor in range(anchors):
        if state.is_covered[anchor] or meets_wall(
            state.walls, Run(nodes.target[anchor], nodes.query[anchor], 0, 0, 0)
        ):
            continue
        first = end = paths.bounds[state.counts.alignments]
        score = visits = 0
        for direction in range(LEFTWARD, -1, -1):
            node = anchor
            while node != NO_NODE:
                piece, visited[visits] = 2 * node + direction, node
                visits += 1
                if _is_blocked(nodes, pieces, piece, state.walls):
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


def ungapped_paths(hsps: Hsps) -> Paths:
    return Paths(hsps.score, np.arange(len(hsps.score) + 1), hsps.target, hsps.query, hsps.length)


def gapped_paths(device: Device, pair: Pair, hsps: Hsps, threshold: int) -> Paths:
    hsps = Hsps(*(column[hsps.length > 1] for column in hsps))
    if not (anchors := len(hsps.score)):
        return ungapped_paths(hsps)
    recorder, places = device.recorder, place_nodes(hsps)
    nodes, pieces = upload_nodes(device, *places), no_pieces(2 * len(places[0]))
    chosen, ranks = np.arange(len(pieces.score)), np.zeros(len(pieces.score), np.int64)
    walls = empty_walls(0, 0)
    for number in range(MOST_ROUNDS):
        with recorder.stage("extend_within_walls" if number else "extend") as stage:
            pieces, cells = extend(device, pair, nodes, walls, pieces, chosen, ranks)
            stage.items += cells
        with recorder.stage("join", items=anchors):
            paths, walls, blocked_at = _join(
                Nodes(*places, np.empty(0, np.int32)), anchors, pieces, threshold
            )
        chosen = np.flatnonzero(blocked_at)
        ranks = blocked_at[chosen]
        if len(chosen) <= SETTLED_SHARE * anchors:
            break
    return paths


def _join(nodes: Nodes, anchors: int, pieces: Pieces, threshold: int) -> tuple[Paths, Walls, np.ndarray]:
    """Arrays are sized for the worst case, and cost only the pages that are written."""
    runs, last = int((pieces.end - pieces.first).sum()), pieces.end[pieces.end > pieces.first] - 1
    packed = pieces.columns_and_lengths[last]
    tiles = int((pieces.rows[last] + (packed >> 32) + 2 * (packed & LOW_HALF)).sum()) // TILE
    paths = Paths(
        np.empty(anchors, np.int64),
        np.zeros(anchors + 1, np.int64),
        *np.empty((3, 2 * runs + anchors), np.int64),
    )
    walls = empty_walls(tiles, most=4 * (runs + tiles + anchors) + 1)
    counts, count = Counts(walls=1), len(nodes.target)
    state = Round(paths, walls, counts, np.zeros(count, np.uint8), np.zeros(2 * count, np.int64))
    call(join_pieces, nodes, anchors, pieces, threshold, np.empty(count + 1, np.int64), state)
    bounds = paths.bounds[: counts.alignments + 1]
    paths = Paths(paths.score[: counts.alignments], bounds, *(column[: bounds[-1]] for column in paths[2:]))
    return paths, first_walls(walls, counts.walls), state.blocked_at
