"""One-sided gapped extension from a node: a *piece*. Each group of lanes fills one matrix, a row at a time.

              query ->
    target   o###                 # is alive: within `ydrop` of the best score so far
      |       #####               o is the node that it starts from
      v        ###n##             n is another node. A new best score there ends the piece, with a link.
                 ######           Otherwise it ends at the last best, once no cell is alive.

Accepted alignments are *walls*, whose cells are dead. A piece ends with a column of two bases, and within it
a gap never follows a gap. If the traceback memory fills, the path to the best cell is written, and the matrix
starts again from there: a new *section*.
"""

from typing import NamedTuple

import numpy as np

from sortig.alignment.accepted import WALL_ROWS, Accepted, draw_walls
from sortig.alignment.genomes import N, Pair, Scores, letter_at, matrix_row, record_around
from sortig.alignment.nodes import NO_NODE, NodeTable, node_at
from sortig.compute.device.base import Device
from sortig.compute.device.rows import Rows, new_row, set_cell
from sortig.compute.kernel.language import (
    I16,
    I32,
    I64,
    U8,
    U64,
    atomic_add,
    helper,
    int32,
    kernel,
    lane_count,
    lane_number,
    lanes_max,
    local,
    max_before_lane,
    sync_lanes,
)
from sortig.sequence.bits import next_bit

WIDTH_IN_GAPS, CELLS_IN_SQUARE_GAPS = 4, 32
"""A row's greatest width and a section's traceback, by the longest gap that `ydrop` allows."""
WIDER = 32
"""Rows of low complexity outgrow that, and their piece is extended again with so many times as much."""
TOO_WIDE = -2
SURE_DROPS = 8
"""A section that has gained so many times `ydrop` has one clear path, and loses nothing by a cut."""
LEAST_GAP, MOST_CELLS = 128, 1 << 28
DEAD = -(1 << 30)
LETTERS = N + 1
PROFILE_STEP = 32
CHUNK_BITS = 7
CHUNK = 1 << CHUNK_BITS
"""The cells that a group fills at a time, so that each lane has several loads under way."""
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

    is_wide: bool
    width: int
    """The most columns of a row."""
    columns: int
    cells: int
    """The most of a section."""
    scores: I32
    """By column less row, so that a cell takes the place of the one diagonally before it."""
    deletions: I32
    profiles: I16
    """For each letter of the target: its score against each column."""
    origins: I32
    """For each row: where its column 0 would be in `trace`."""
    trace: U8
    walls: U64


@helper
def _wall_words(columns: int) -> int:
    """With room for the rows' drift."""
    return columns // 64 + 3


def make_scratch(device: Device, scores: Scores, tasks: int, is_wide: bool = False) -> Scratch:
    """For as many groups as half the room holds. A group's share shapes the result, so it is fixed."""
    gap = max(scores.ydrop // scores.gap_extend, LEAST_GAP)
    scale = WIDER if is_wide else 1
    width, cells = scale * WIDTH_IN_GAPS * gap, min(scale * CELLS_IN_SQUARE_GAPS * gap**2, MOST_CELLS)
    columns = SECTION_ROWS + width
    sizes = (
        columns + SECTION_ROWS,
        columns,
        LETTERS * columns,
        SECTION_ROWS,
        cells,
        WALL_ROWS * _wall_words(width),
    )
    shares = list(zip(sizes, (np.int32, np.int32, np.int16, np.int32, np.uint8, np.uint64), strict=True))
    share = sum(size * np.dtype(dtype).itemsize for size, dtype in shares)
    groups = min(tasks, device.lane_groups, max(device.room() // 2 // share, 1))
    return Scratch(
        is_wide, width, columns, cells, *(device.empty(groups * size, dtype) for size, dtype in shares)
    )


class Row(NamedTuple):
    """Arrays by column. That of `trace` starts at column `first`."""

    scores: I32
    deletions: I32
    profile: I16
    trace: U8
    first: int
    floor: int
    """A cell that scores less is dead."""


class Tasks(NamedTuple):
    pieces: I64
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


class Filled(NamedTuple):
    end: int
    """The last column that may be alive."""
    top: int
    column: int
    """The last with the best score of a column of two bases, which is `top`."""


@helper
def _fill_chunk(scores: Scores, row: Row, leading: int, reached: int, insertion: int) -> tuple[int, int]:
    """Returns the next column's insertion, and the best score above the floor with its place.

    With its cost counted from `leading`, an insertion's score is a running maximum. Other loops vectorise.
    """
    gap_open, gap_extend, floor = int32(scores.gap_open), int32(scores.gap_extend), row.floor
    lane, lanes, left = int32(lane_number()), int32(lane_count()), reached + 1 - leading
    above, gaps, profile = row.scores[leading:], row.deletions[leading:], row.profile[leading:]
    trace, opened, best = row.trace[leading - row.first :], insertion + gap_open, int32(0)
    diagonals, insertions = local(CHUNK, int32), local(CHUNK, int32)
    steps = min(left, CHUNK) if lanes == 1 else CHUNK // lanes
    for step in range(steps):
        at = step * lanes + lane
        diagonals[step] = int32(above[at] + profile[at]) if lanes == 1 or at < left else DEAD
    for step in range(steps):
        cost = gap_extend * (step * lanes + lane)
        insertions[step] = max_before_lane(int32(diagonals[step]) + cost, opened) - gap_open - cost
        opened = max(opened, lanes_max(int32(diagonals[step]) + cost))
    for step in range(steps):
        at = step * lanes + lane
        if lanes == 1 or at < left:
            diagonal, deletion, inserted = int32(diagonals[step]), int32(gaps[at]), int32(insertions[step])
            gap, opening = max(deletion, inserted), diagonal - gap_open
            source = int32(DIAGONAL if diagonal >= gap else DELETION if deletion >= inserted else INSERTION)
            goes_on = DELETION_GOES_ON * (deletion >= opening) | INSERTION_GOES_ON * (inserted >= opening)
            score = max(diagonal, gap)
            trace[at], above[at] = source | goes_on, score if score >= floor else DEAD
            gaps[at] = max(deletion, opening) - gap_extend
            best = max(best, max(diagonal - floor, 0) << CHUNK_BITS | at)
    return opened - gap_open - gap_extend * min(left, CHUNK), lanes_max(best)


@helper
def _fill_cells(scores: Scores, row: Row, low: int, reached: int, high: int, before: Filled) -> Filled:
    """The columns from `low` to at most `high`. Those past `reached` have no live cell above."""
    insertion, top, column, gap_extend = int32(DEAD), before.top, before.column, int32(scores.gap_extend)
    for leading in range(low, reached + 1, CHUNK):
        insertion, best = _fill_chunk(scores, row, leading, reached, insertion)
        if row.floor + (best >> CHUNK_BITS) >= top:
            top, column = row.floor + (best >> CHUNK_BITS), leading + (best & CHUNK - 1)
    end = min(high, reached + max(insertion + gap_extend - row.floor, 0) // gap_extend)
    for at in range(reached + 1 + int32(lane_number()), end + 1, int32(lane_count())):
        row.scores[at], row.deletions[at] = insertion - gap_extend * (at - reached - 1), DEAD
        row.trace[at - row.first] = INSERTION | DELETION_GOES_ON | INSERTION_GOES_ON
    return Filled(end, top, column)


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
def _fill_section(search: Search, scratch: Scratch, group: int, start: Start) -> Section:
    pair, nodes, accepted = search
    scores, sign, columns = pair.scores, start.sign, int32(scratch.columns)
    diagonals = scratch.scores[group * (columns + SECTION_ROWS) :]
    deletions, profiles = scratch.deletions[group * columns :], scratch.profiles[group * LETTERS * columns :]
    trace, origins = scratch.trace[group * scratch.cells :], scratch.origins[group * SECTION_ROWS :]
    walls, has_walls = (
        scratch.walls[group * WALL_ROWS * _wall_words(scratch.width) :],
        len(accepted.entries) > 1,
    )
    ydrop, width = int32(scores.ydrop), int32(scratch.width)
    longest_gap = ydrop // int32(scores.gap_extend) + 1
    best = best_row = best_column = first = used = profiled = walls_row = walls_column = words = int32(0)
    last = int32(-1)
    for row in range(int32(min(start.rows, SECTION_ROWS)) + 1):
        low, high = first, min(int32(start.columns), last + 2 * longest_gap, first + width - 1)
        if row == SECTION_ROWS or high + PROFILE_STEP >= columns or used + width > int32(scratch.cells):
            if best < SURE_DROPS * ydrop and not scratch.is_wide:
                return Section(0, 0, 0, TOO_WIDE, False, used)
            return Section(best, best_row, best_column, NO_NODE, True, used)
        while profiled <= high:
            _add_profiles(pair, scratch, group, start, profiled)
            profiled += PROFILE_STEP
            sync_lanes()
        target = start.target + sign * row
        if has_walls and (row == walls_row + WALL_ROWS or high >= walls_column + 64 * words):
            walls_row, walls_column, words = row, low, _wall_words(high - low)
            draw_walls(accepted, target, start.query + sign * low, sign, int(words), walls)
        profile = profiles[
            int32(letter_at(pair.target, sign * start.target + row - 1) if row else N) * columns :
        ]
        own = Row(diagonals[SECTION_ROWS - row :], deletions, profile, trace[used:], first, best - ydrop)
        origins[row] = used - first
        # The node's own cell scores 0, and no wall covers it.
        own.scores[first], deletions[last + 1] = DEAD if row else -profile[0], DEAD
        sync_lanes()
        reached, end, top, column = min(last + 1, high), first - 1, own.floor, first
        while low <= reached:
            wall = high + 1
            if has_walls:
                bits = walls[(row - walls_row) * words :]
                wall = walls_column + int32(
                    next_bit(bits, int(low - walls_column) if row else 1, int(wall - walls_column))
                )
            end, top, column = _fill_cells(
                scores, own, low, min(reached, wall - 1), wall - 1, Filled(end, top, column)
            )
            if wall <= reached:
                own.scores[wall] = deletions[wall] = DEAD
            low = wall + 1
        sync_lanes()
        last = end
        while first <= last and own.scores[first] < own.floor:
            first += 1
        if first > last:
            break
        while own.scores[last] < max(own.floor, top - ydrop):
            last -= 1
        if last == own.first + width - 1 and not scratch.is_wide:
            return Section(0, 0, 0, TOO_WIDE, False, used)
        used += last + 1 - own.first
        sync_lanes()
        if row and top >= best:
            best, best_row, best_column = top, row, column
            link = node_at(nodes, target, start.query + sign * column)
            if link != NO_NODE:
                return Section(best, best_row, best_column, link, False, used)
    return Section(best, best_row, best_column, NO_NODE, False, used)


@helper
def _append_runs(
    found: Rows, task: int, scratch: Scratch, group: int, section: Section, top: int, left: int
) -> None:
    """Trace the section back. A run is (task and row, column and length), counted from the piece's node."""
    row, column, state, length = int(section.rows), int(section.columns), DIAGONAL, 0
    while row or column:
        length += state == DIAGONAL
        row, column = row - (state != INSERTION), column - (state != DELETION)
        cell = DELETION
        if row or column:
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
            section = _fill_section(search, scratch, group, start)
            if is_leader:
                _append_runs(found, task, scratch, group, section, rows, columns)
                atomic_add(tasks.tally, 1, section.cells)
                tasks.scores[task], tasks.links[task] = score + section.score, section.link
            score, rows, columns = score + section.score, rows + section.rows, columns + section.columns
            if not section.is_cut or not section.rows:
                break
