"""Joins pieces into alignments, in LASTZ's order: from the best anchor that no alignment covers yet.

    pieces       <--n  <--n  <--A-->  n-->  n------>         each ends on the next node, until one does not
    alignment    ===================================

The pieces of the nodes that stand alone are first extended all at once. An anchor waits if one of its pieces
is not extended yet, or meets an accepted alignment, and worse anchors near it wait with it. The pieces that
they wait for are extended together, and the next round takes up the waiting anchors.
"""

from typing import NamedTuple

import numpy as np

from sortig.alignment.accepted import (
    TILE,
    Accepted,
    AcceptedRun,
    PathRun,
    add_accepted,
    meets_accepted,
    tile_slot,
)
from sortig.alignment.genomes import Pair
from sortig.alignment.nodes import NO_NODE, NodeTable, place_nodes
from sortig.alignment.paths import AlignedPaths
from sortig.alignment.pieces import LOW_HALF, NOT_EXTENDED, Extender, Pieces, with_room
from sortig.alignment.ungapped import Hsps
from sortig.alignment.ydrop import LEFTWARD
from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I64, U8, helper, kernel
from sortig.compute.kernel.native import call
from sortig.compute.kernel.structs import Struct

AREA_BITS = 11
"""Anchors wait for each other within squares of this size."""


class Counts(Struct):
    round: int
    alignments: int
    entries: int
    waiting: int
    wanted: int


class Joining(NamedTuple):
    paths: AlignedPaths
    accepted: Accepted
    counts: Counts
    is_covered: U8
    waiting: I64
    """The anchors, best first."""
    wanted: I64
    """The pieces that they wait for."""
    areas: I64
    """A hash table of squares: the last round in which an anchor waited there."""
    visited: I64
    threshold: int
    gap_open: int
    gap_extend: int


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
def _leading_gap(pieces: Pieces, piece: int) -> tuple[int, int]:
    """The rows and the columns between its node and its first run."""
    number = pieces.first[piece]
    if number == pieces.end[piece]:
        return 0, 0
    return pieces.rows[number], pieces.columns_and_lengths[number] >> 32


@helper
def _refund(pieces: Pieces, right: int, state: Joining) -> int:
    """What an anchor's pieces paid for a gap that would end the alignment, or for opening one gap twice."""
    left = right + LEFTWARD
    rows, columns = _leading_gap(pieces, right)
    left_rows, left_columns = _leading_gap(pieces, left)
    gap = rows + columns + left_rows + left_columns
    if gap and (pieces.first[left] == pieces.end[left] or pieces.first[right] == pieces.end[right]):
        return state.gap_open + state.gap_extend * gap
    return state.gap_open * (rows * left_rows + columns * left_columns > 0)


@helper
def _is_blocked(nodes: NodeTable, pieces: Pieces, piece: int, accepted: Accepted) -> bool:
    rows, columns = _leading_gap(pieces, piece)
    number, back = pieces.first[piece], piece & LEFTWARD
    target, query = nodes.target[piece >> 1] - back * rows, nodes.query[piece >> 1] - back * columns
    if rows + columns and meets_accepted(accepted, PathRun(target, query, 0, rows, columns)):
        return True
    while number < pieces.end[piece] and not meets_accepted(accepted, _run_of(nodes, pieces, piece, number)):
        number += 1
    return number < pieces.end[piece]


@helper
def _append(paths: AlignedPaths, first: int, end: int, run: PathRun) -> int:
    """To the runs from `first` to `end`, or to the last of them if it adjoins that. Returns their new end."""
    last = end - 1
    if (
        end > first
        and run.target - run.query == paths.target[last] - paths.query[last]
        and paths.target[last] - run.length <= run.target <= paths.target[last] + paths.length[last]
    ):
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
def _accept(state: Joining, first: int, end: int, score: int) -> None:
    paths, counts = state.paths, state.counts
    for run in range(first, end):
        target, query, length = paths.target[run], paths.query[run], paths.length[run]
        is_first, is_last, following = run == first, run == end - 1, min(run + 1, end - 1)
        deleted = max(paths.target[following] - target - length, 0)
        inserted = max(paths.query[following] - query - length, 0)
        inner = length - is_first - is_last
        if inner >= 0:
            kept = PathRun(target + is_first, query + is_first, inner, deleted, inserted)
            counts.entries = add_accepted(state.accepted, counts.entries, kept)
    paths.score[counts.alignments] = score
    counts.alignments += 1
    paths.bounds[counts.alignments] = end


@helper
def _is_reserved(state: Joining, target: int, query: int) -> bool:
    return state.areas[tile_slot(state.areas, target >> AREA_BITS, query >> AREA_BITS)] == state.counts.round


@helper
def _reserve(state: Joining, target: int, query: int) -> None:
    """The squares around a vertex, into which its alignment may grow."""
    for row in range((target >> AREA_BITS) - 1, (target >> AREA_BITS) + 2):
        for column in range((query >> AREA_BITS) - 1, (query >> AREA_BITS) + 2):
            state.areas[tile_slot(state.areas, row, column)] = state.counts.round


@helper
def _try_anchor(nodes: NodeTable, anchor: int, pieces: Pieces, state: Joining) -> bool:
    """Accept or reject its alignment, unless it must wait."""
    paths, counts = state.paths, state.counts
    first = end = paths.bounds[counts.alignments]
    score, visits, must_wait = _refund(pieces, 2 * anchor, state), 0, False
    for direction in range(LEFTWARD, -1, -1):
        node = anchor
        while node != NO_NODE:
            piece, state.visited[visits] = 2 * node + direction, node
            visits += 1
            if pieces.end[piece] == NOT_EXTENDED or _is_blocked(nodes, pieces, piece, state.accepted):
                state.wanted[counts.wanted], must_wait = piece, True
                counts.wanted += 1
                break
            for number in range(pieces.first[piece], pieces.end[piece]):
                end = _append(paths, first, end, _run_of(nodes, pieces, piece, number))
            score, node = score + pieces.score[piece], pieces.link[piece]
        if direction == LEFTWARD:
            _reverse(paths.target, first, end)
            _reverse(paths.query, first, end)
            _reverse(paths.length, first, end)
    for run in range(first, end):
        must_wait = must_wait or _is_reserved(state, paths.target[run], paths.query[run])
    if must_wait:
        for run in range(first, end):
            _reserve(state, paths.target[run], paths.query[run])
        for visit in range(visits):
            _reserve(state, nodes.target[state.visited[visit]], nodes.query[state.visited[visit]])
    elif score >= state.threshold:
        _accept(state, first, end, score)
        for visit in range(visits):
            state.is_covered[state.visited[visit]] = 1
    return not must_wait


@kernel
def join_pieces(_: int, nodes: NodeTable, pieces: Pieces, state: Joining) -> None:
    """One item: take each waiting anchor in turn."""
    counts, anchors = state.counts, state.counts.waiting
    counts.round, counts.waiting, counts.wanted = counts.round + 1, 0, 0
    for number in range(anchors):
        anchor = state.waiting[number]
        target, query = nodes.target[anchor], nodes.query[anchor]
        if state.is_covered[anchor]:
            continue
        if _is_reserved(state, target, query):
            _reserve(state, target, query)
        elif meets_accepted(state.accepted, PathRun(target, query, 0, 0, 0)) or _try_anchor(
            nodes, anchor, pieces, state
        ):
            continue
        state.waiting[counts.waiting] = anchor
        counts.waiting += 1


@kernel
def accept_diagonal(_: int, size: int, state: Joining) -> None:
    """One item: make a wall of the trivial alignment of a genome with itself."""
    for first in range(0, size, TILE):
        state.counts.entries = add_accepted(
            state.accepted, state.counts.entries, PathRun(first, first, TILE - 1, 0, 0)
        )


def ungapped_paths(hsps: Hsps) -> AlignedPaths:
    return AlignedPaths(hsps.score, np.arange(len(hsps.score) + 1), hsps.target, hsps.query, hsps.length)


def gapped_paths(
    device: Device, pair: Pair, hsps: Hsps, threshold: int, is_self: bool = False, hands_over: bool = True
) -> AlignedPaths:
    """Without `hands_over` no piece ends at a node: that takes more rounds, and breaks ties as LASTZ does."""
    hsps = hsps.chosen(hsps.length > 1)
    if not (anchors := len(hsps.score)):
        return ungapped_paths(hsps)
    recorder, nodes = device.recorder, place_nodes(hsps)
    nodes.is_alone[:] &= hands_over
    extender, count = Extender(device, pair, nodes), len(nodes.target)
    diagonal = device.item(pair.target.bounds, -1) if is_self else 0
    paths = AlignedPaths(
        np.empty(anchors, np.int64), np.zeros(anchors + 1, np.int64), *np.empty((3, 0), np.int64)
    )
    state = Joining(
        paths,
        Accepted.empty((diagonal + 4 * int(hsps.length.sum())) // TILE + 16 * anchors),
        counts := Counts(entries=1, waiting=anchors),
        np.zeros(count, np.uint8),
        np.arange(anchors),
        np.empty(2 * anchors, np.int64),
        np.zeros(16 << count.bit_length(), np.int64),
        np.empty(count + 1, np.int64),
        threshold,
        pair.scores.gap_open,
        pair.scores.gap_extend,
    )
    call(accept_diagonal, diagonal, state := _with_room(state, extender, diagonal))
    with recorder.stage("extend") as stage:
        stage.items += extender.extend(
            np.flatnonzero(nodes.is_alone.repeat(2)), state.accepted.first(counts.entries)
        )
    while counts.waiting:
        with recorder.stage("join", items=counts.waiting):
            call(join_pieces, nodes, extender.pieces, state := _with_room(state, extender, diagonal))
        recorder.progress(f"gapped: {counts.waiting:,} of {anchors:,} anchors are left")
        with recorder.stage("extend_bounded") as stage:
            stage.items += extender.extend(
                np.unique(state.wanted[: counts.wanted]), state.accepted.first(counts.entries)
            )
    return state.paths.part(0, counts.alignments)


def _with_room(state: Joining, extender: Extender, diagonal: int) -> Joining:
    """For the worst case, in which every piece is accepted."""
    paths, anchors, words = state.paths, len(state.waiting), len(AcceptedRun.FIELDS)
    runs = (
        with_room(own, paths.bounds[state.counts.alignments], 2 * extender.runs + anchors)
        for own in paths[2:]
    )
    most = 4 * (extender.runs + (extender.bases + diagonal) // TILE + anchors) + 1
    used = min(words * state.counts.entries, len(state.accepted.entries))
    entries = with_room(np.asarray(state.accepted.entries), used, words * most)
    return state._replace(
        paths=AlignedPaths(*paths[:2], *runs), accepted=Accepted._make([state.accepted.latest, entries])
    )
