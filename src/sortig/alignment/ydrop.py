"""One-sided gapped extension from a node: a *piece*. Each group of lanes fills one matrix, a row at a time.

              query ->
    target   o###                 # is alive: within `ydrop` of the best score so far
      |       #####               o is the node that it starts from
      v        ###n##             n is another node. A new best score there ends the piece, with a link.
                 ######           Otherwise it ends at the last best, once no cell is alive.

Only the dead cells at a row's two ends are dropped. A piece starts and ends with a column of two bases, and
a gap never follows a gap. If the traceback memory fills, the path to the best cell is written, and the matrix
starts again from there: a new *section*.
"""

from typing import NamedTuple

import numpy as np

from sortig.alignment.accepted import Accepted, free_columns
from sortig.alignment.genomes import N, Pair, Scores, letter_at, matrix_row, record_around
from sortig.alignment.nodes import NO_NODE, NodeTable, node_at
from sortig.compute.device.base import Device
from sortig.compute.device.rows import Rows, new_row, set_cell
from sortig.compute.kernel.language import (
    I16,
    I32,
    I64,
    U8,
    atomic_add,
    helper,
    kernel,
    lane_count,
    lane_number,
    lanes_max,
    max_before_lane,
    sync_lanes,
)

WIDTH_IN_GAPS, CELLS_IN_SQUARE_GAPS = 8, 32
"""A row's greatest width and a section's traceback, by the longest gap that `ydrop` allows."""
LEAST_GAP, MOST_CELLS = 128, 1 << 28
DEAD = -(1 << 30)
LETTERS = N + 1
PROFILE_STEP = 32
COLUMN_BITS = 20
SECTION_ROWS = 1 << 14
"""It keeps a section's scores within 32 bits."""
MAX_EXTENT = (1 << 31) - 1
DIAGONAL, DELETION, INSERTION = range(3)
SOURCE, DELETION_GOES_ON, INSERTION_GOES_ON = 3, 4, 8
"""A cell's byte says where its score came from, and whether the gaps that leave it were open before it."""
LEFTWARD = 1
"""Piece 2n runs rightwards from node n, and piece 2n + 1 leftwards."""


class Search(NamedTuple):
    """The genomes, and what may end or bound an extension."""

    pair: Pair
    nodes: NodeTable
    accepted: Accepted


class Scratch(NamedTuple):
    """A share of each array for each group of lanes."""

    width: int
    """The most columns of a row."""
    columns: int
    cells: int
    """The most of a section."""
    scores: I32
    """By column less row, so that a cell takes the place of the one diagonally before it."""
    deletions: I32
    insertions: I32
    profiles: I16
    """For each letter of the target: its score against each column."""
    origins: I32
    """For each row: where its column 0 would be in `trace`."""
    trace: U8


def make_scratch(device: Device, scores: Scores, tasks: int) -> Scratch:
    """For as many groups as half the room holds. A group's share shapes the result, so it is fixed."""
    gap = max(scores.ydrop // scores.gap_extend, LEAST_GAP)
    width, cells = WIDTH_IN_GAPS * gap, min(CELLS_IN_SQUARE_GAPS * gap**2, MOST_CELLS)
    columns = SECTION_ROWS + width
    sizes = columns + SECTION_ROWS, columns, columns, LETTERS * columns, SECTION_ROWS, cells
    shares = list(zip(sizes, (np.int32, np.int32, np.int32, np.int16, np.int32, np.uint8), strict=True))
    share = sum(size * np.dtype(dtype).itemsize for size, dtype in shares)
    groups = min(tasks, device.lane_groups, max(device.room() // 2 // share, 1))
    return Scratch(width, columns, cells, *(device.empty(groups * size, dtype) for size, dtype in shares))


class Row(NamedTuple):
    """Where a row's column 0 would be in each array of the scratch."""

    scores: int
    gaps: int
    profile: int
    trace: int


class Tasks(NamedTuple):
    pieces: I64
    ranks: I64
    """Only alignments of a lower rank bound a piece."""
    scores: I64
    links: I64
    tally: I64
    """The tasks claimed, and the cells filled."""


class Start(NamedTuple):
    """A vertex, and how many rows and columns its records have in the direction of `sign`."""

    target: int
    query: int
    sign: int
    rows: int
    columns: int


class Section(NamedTuple):
    score: int
    rows: int
    columns: int
    link: int
    is_cut: bool
    cells: int


@helper
def _diagonal(scratch: Scratch, at: Row, column: int) -> int:
    return scratch.scores[at.scores + column] + scratch.profiles[at.profile + column]


@helper
def _fill_insertions(
    scores: Scores, scratch: Scratch, at: Row, low: int, reached: int, high: int, floor: int
) -> int:
    """From column `low`. Those past `reached` have no live cell above. Returns the last that may be alive.

    With its cost counted from `low`, an insertion's score is a running maximum.
    """
    opened = DEAD
    for leading in range(low, reached + 1, lane_count()):
        column = leading + lane_number()
        cost = scores.gap_extend * (column - low)
        own = _diagonal(scratch, at, column) + cost if column <= reached else DEAD
        before = max_before_lane(own, opened)
        opened = max(opened, lanes_max(own))
        if column <= reached:
            scratch.insertions[at.gaps + column] = before - scores.gap_open - cost
    end = max(reached, min(high, low + max(opened - scores.gap_open - floor, 0) // scores.gap_extend))
    for column in range(reached + 1 + lane_number(), end + 1, lane_count()):
        scratch.scores[at.scores + column] = scratch.deletions[at.gaps + column] = DEAD
        scratch.insertions[at.gaps + column] = opened - scores.gap_open - scores.gap_extend * (column - low)
    return end


@helper
def _fill_cells(scores: Scores, scratch: Scratch, at: Row, low: int, end: int) -> tuple[int, int]:
    """Returns the best score of a column of two bases, and its last column. The loop vectorises."""
    best = DEAD << COLUMN_BITS
    for column in range(low + lane_number(), end + 1, lane_count()):
        diagonal = _diagonal(scratch, at, column)
        deletion, insertion = scratch.deletions[at.gaps + column], scratch.insertions[at.gaps + column]
        gap, opening = max(deletion, insertion), diagonal - scores.gap_open
        source = DIAGONAL if diagonal >= gap else DELETION if deletion >= insertion else INSERTION
        goes_on = DELETION_GOES_ON * (deletion >= opening) | INSERTION_GOES_ON * (insertion >= opening)
        scratch.trace[at.trace + column] = source | goes_on
        scratch.scores[at.scores + column] = max(diagonal, gap)
        scratch.deletions[at.gaps + column] = max(deletion, opening) - scores.gap_extend
        best = max(best, diagonal << COLUMN_BITS | column)
    top = lanes_max(best >> COLUMN_BITS)
    return top, lanes_max(best & (1 << COLUMN_BITS) - 1 if best >> COLUMN_BITS == top else 0)


@helper
def _add_profiles(pair: Pair, scratch: Scratch, group: int, start: Start, first: int) -> None:
    """For PROFILE_STEP columns. Column j is reached by the query's jth letter."""
    for column in range(first + lane_number(), first + PROFILE_STEP, lane_count()):
        cursor = start.sign * start.query + column - 1
        theirs = letter_at(pair.query, cursor) if 0 < column <= start.columns else N
        for ours in range(LETTERS):
            score = pair.scores.matrix[matrix_row(start.sign, ours) + theirs]
            scratch.profiles[(group * LETTERS + ours) * scratch.columns + column] = score


@helper
def _fill_section(search: Search, rank: int, scratch: Scratch, group: int, start: Start) -> Section:
    pair, nodes, accepted = search
    scores, sign, gaps_at = pair.scores, start.sign, group * scratch.columns
    scores_at = group * (scratch.columns + SECTION_ROWS) + SECTION_ROWS
    longest_gap = scores.ydrop // scores.gap_extend + 1
    scratch.scores[scores_at], scratch.deletions[gaps_at] = 0, DEAD
    best = best_row = best_column = first = last = middle = used = profiled = 0
    for row in range(1, start.rows + 1):
        low, high = first, min(start.columns, last + 2 * longest_gap, first + scratch.width - 1)
        if (
            row == SECTION_ROWS
            or high + PROFILE_STEP >= scratch.columns
            or used + scratch.width > scratch.cells
        ):
            return Section(best, best_row, best_column, NO_NODE, True, used)
        while profiled <= high:
            _add_profiles(pair, scratch, group, start, profiled)
            profiled += PROFILE_STEP
        target = start.target + sign * row
        if rank:
            low, high = free_columns(accepted, rank, target, start.query, sign, low, middle, high)
        letter = letter_at(pair.target, sign * start.target + row - 1)
        profile_at = (group * LETTERS + letter) * scratch.columns
        at = Row(scores_at - row, gaps_at, profile_at, group * scratch.cells + used - low)
        scratch.origins[group * SECTION_ROWS + row] = used - low
        scratch.scores[at.scores + first] = scratch.deletions[at.gaps + last + 1] = DEAD
        reached, floor = min(last + 1, high), best - scores.ydrop
        if low > reached:
            break
        sync_lanes()
        first, last = low, _fill_insertions(scores, scratch, at, low, reached, high, floor)
        sync_lanes()
        top, middle = _fill_cells(scores, scratch, at, low, last)
        sync_lanes()
        while first <= last and scratch.scores[at.scores + first] < floor:
            first += 1
        if first > last:
            break
        while scratch.scores[at.scores + last] < max(floor, top - scores.ydrop):
            last -= 1
        used += last + 1 - low
        if top >= best:
            best, best_row, best_column = top, row, middle
            link = node_at(nodes, target, start.query + sign * middle)
            if link != NO_NODE:
                return Section(best, best_row, best_column, link, False, used)
        middle = min(max(middle, first), last)
    return Section(best, best_row, best_column, NO_NODE, False, used)


@helper
def _append_runs(
    found: Rows, task: int, scratch: Scratch, group: int, section: Section, top: int, left: int
) -> None:
    """Trace the section back. A run is (task and row, column and length), counted from the piece's node."""
    row, column, state, length = section.rows, section.columns, DIAGONAL, 0
    while row:
        length += state == DIAGONAL
        row, column = row - (state != INSERTION), column - (state != DELETION)
        cell = DELETION
        if row:
            cell = scratch.trace[group * scratch.cells + scratch.origins[group * SECTION_ROWS + row] + column]
        if state == DIAGONAL:
            state = cell & SOURCE
        elif not cell & (DELETION_GOES_ON if state == DELETION else INSERTION_GOES_ON):
            state = DIAGONAL
        if length and state != DIAGONAL:
            run = new_row(found)
            set_cell(found, run, 0, task << 32 | top + row)
            set_cell(found, run, 1, left + column << 32 | length)
            length = 0


@helper
def _start_of(search: Search, piece: int, rows: int, columns: int) -> Start:
    """So many rows and columns into a piece."""
    sign = -1 if piece & LEFTWARD else 1
    target, query = search.nodes.target[piece >> 1], search.nodes.query[piece >> 1]
    _, target_end = record_around(search.pair.target, sign * target)
    _, query_end = record_around(search.pair.query, sign * query)
    rows_left = min(target_end - sign * target, MAX_EXTENT) - rows
    columns_left = min(query_end - sign * query, MAX_EXTENT) - columns
    return Start(target + sign * rows, query + sign * columns, sign, rows_left, columns_left)


@kernel
def extend_pieces(item: int, found: Rows, search: Search, scratch: Scratch, tasks: Tasks) -> None:
    """For each lane: with the rest of its group, claim one task after another."""
    group, is_leader = item // lane_count(), lane_number() == 0
    while True:
        task = lanes_max(atomic_add(tasks.tally, 0, 1) if is_leader else 0)
        if task >= len(tasks.pieces):
            return
        score = rows = columns = 0
        while True:
            sync_lanes()
            start = _start_of(search, tasks.pieces[task], rows, columns)
            section = _fill_section(search, tasks.ranks[task], scratch, group, start)
            if is_leader:
                _append_runs(found, task, scratch, group, section, rows, columns)
                atomic_add(tasks.tally, 1, section.cells)
                tasks.scores[task], tasks.links[task] = score + section.score, section.link
            score, rows, columns = score + section.score, rows + section.rows, columns + section.columns
            if not section.is_cut or not section.rows:
                break
