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
    int32,
    kernel,
    lane_count,
    lane_number,
    lanes_max,
    max_before_lane,
    sync_lanes,
    uint32,
)

WIDTH_IN_GAPS, CELLS_IN_SQUARE_GAPS = 8, 32
"""A row's greatest width and a section's traceback, by the longest gap that `ydrop` allows."""
LEAST_GAP, MOST_CELLS = 128, 1 << 28
DEAD = -(1 << 30)
LETTERS = N + 1
PROFILE_STEP = 32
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
    """Arrays by column. That of `trace` starts at column `low`."""

    scores: I32
    deletions: I32
    insertions: I32
    profile: I16
    trace: U8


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
def _fill_insertions(scores: Scores, row: Row, low: int, reached: int, high: int, floor: int) -> int:
    """From column `low`. Those past `reached` have no live cell above. Returns the last that may be alive.

    With its cost counted from `low`, an insertion's score is a running maximum.
    """
    gap_open, gap_extend = int32(scores.gap_open), int32(scores.gap_extend)
    lane, lanes = int32(lane_number()), int32(lane_count())
    opened = int32(DEAD)
    for leading in range(low, reached + 1, lanes):
        column = leading + lane
        diagonal = int32(row.scores[column] + row.profile[column]) if column <= reached else DEAD
        cost = gap_extend * (column - low)
        row.insertions[column] = max_before_lane(diagonal + cost, opened) - gap_open - cost
        opened = max(opened, lanes_max(diagonal + cost))
    end = max(reached, min(high, low + max(opened - gap_open - floor, 0) // gap_extend))
    sync_lanes()
    for column in range(reached + 1 + lane, end + 1, lanes):
        row.scores[column] = row.deletions[column] = DEAD
        row.insertions[column] = opened - gap_open - gap_extend * (column - low)
    return end


@helper
def _fill_cells(scores: Scores, row: Row, low: int, end: int) -> tuple[int, int]:
    """Returns the best score of a column of two bases, and its last column. The loop vectorises."""
    best = DEAD << 32
    gap_open, gap_extend = int32(scores.gap_open), int32(scores.gap_extend)
    for column in range(low + int32(lane_number()), end + 1, int32(lane_count())):
        diagonal = int32(row.scores[column] + row.profile[column])
        deletion, insertion = int32(row.deletions[column]), int32(row.insertions[column])
        gap, opening = max(deletion, insertion), diagonal - gap_open
        source = int32(DIAGONAL if diagonal >= gap else DELETION if deletion >= insertion else INSERTION)
        goes_on = DELETION_GOES_ON * (deletion >= opening) | INSERTION_GOES_ON * (insertion >= opening)
        row.trace[column - low], row.scores[column] = source | goes_on, max(diagonal, gap)
        row.deletions[column] = max(deletion, opening) - gap_extend
        best = max(best, int(diagonal) << 32 | uint32(column))
    top = lanes_max(int32(best >> 32))
    return top, lanes_max(int32(best) if best >> 32 == top else 0)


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
    scores, sign, columns = pair.scores, start.sign, int32(scratch.columns)
    diagonals = scratch.scores[group * (columns + SECTION_ROWS) :]
    deletions, insertions = scratch.deletions[group * columns :], scratch.insertions[group * columns :]
    profiles = scratch.profiles[group * LETTERS * columns :]
    trace, origins = scratch.trace[group * scratch.cells :], scratch.origins[group * SECTION_ROWS :]
    ydrop, width = int32(scores.ydrop), int32(scratch.width)
    longest_gap = ydrop // int32(scores.gap_extend) + 1
    diagonals[SECTION_ROWS], deletions[0] = 0, DEAD
    best = best_row = best_column = first = last = middle = used = profiled = int32(0)
    for row in range(1, int32(min(start.rows, SECTION_ROWS)) + 1):
        low, high = first, min(int32(start.columns), last + 2 * longest_gap, first + width - 1)
        if row == SECTION_ROWS or high + PROFILE_STEP >= columns or used + width > int32(scratch.cells):
            return Section(best, best_row, best_column, NO_NODE, True, used)
        while profiled <= high:
            _add_profiles(pair, scratch, group, start, profiled)
            profiled += PROFILE_STEP
        target = start.target + sign * row
        if rank:
            left, right = free_columns(accepted, rank, target, start.query, sign, int(low), middle, int(high))
            low, high = int32(left), int32(right)
        letter = int32(letter_at(pair.target, sign * start.target + row - 1))
        own = Row(
            diagonals[SECTION_ROWS - row :], deletions, insertions, profiles[letter * columns :], trace[used:]
        )
        origins[row] = used - low
        own.scores[first] = deletions[last + 1] = DEAD
        reached, floor = min(last + 1, high), best - ydrop
        if low > reached:
            break
        sync_lanes()
        first = low
        last = _fill_insertions(scores, own, low, reached, high, floor)
        sync_lanes()
        top, middle = _fill_cells(scores, own, low, last)
        sync_lanes()
        while first <= last and own.scores[first] < floor:
            first += 1
        if first > last:
            break
        while own.scores[last] < max(floor, top - ydrop):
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
    row, column, state, length = int(section.rows), int(section.columns), DIAGONAL, 0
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
