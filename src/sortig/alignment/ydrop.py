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
from sortig.alignment.row import (
    CHUNK,
    DEAD,
    DELETION_OPENS,
    FROM_GAP,
    INSERTION_LEADS,
    INSERTION_OPENS,
    SPARE,
    Filled,
    Row,
    Window,
    count_under,
    fill_cells,
    set_without_deletion,
    slide,
)
from sortig.compute.device.base import Device
from sortig.compute.device.rows import Rows, new_row, set_cell
from sortig.compute.kernel.lanes import first_lane
from sortig.compute.kernel.language import (
    I16,
    I32,
    I64,
    U8,
    U64,
    Kernel,
    atomic_add,
    helper,
    int32,
    kernel,
    lane_count,
    lane_number,
    lanes_max,
    shared,
    sync_lanes,
)
from sortig.compute.kernel.structs import Struct
from sortig.sequence.bits import next_bit

WIDTH_IN_GAPS, CELLS_IN_SQUARE_GAPS = 4, 32
"""A row's greatest width and a section's traceback, by the longest gap that `ydrop` allows."""
WIDER = 32
"""Rows of low complexity outgrow that, and their piece is extended again with so many times as much."""
TOO_WIDE = -2
SURE_DROPS = 8
"""A section that has gained so many times `ydrop` has one clear path, and loses nothing by a cut."""
LEAST_GAP, MOST_CELLS = 128, 1 << 28
LETTERS = N + 1
PROFILE_STEP = 32
WINDOW_SLACK, SHARED_WINDOW = 32, 1296
"""A window is so much wider than a row. The second size holds the rows of LASTZ's default `ydrop`, and leaves
room for twenty groups in the shared memory of a Hopper multiprocessor."""
SECTION_ROWS = 1 << 14
"""It keeps a section's scores within 32 bits."""
MAX_EXTENT = (1 << 31) - 1
DIAGONAL, DELETION, INSERTION = range(3)
LEFTWARD = 1
"""Piece 2n runs rightwards from node n, and piece 2n + 1 leftwards."""


class Search(NamedTuple):
    """The genomes, and what may end or bound an extension."""

    pair: Pair
    nodes: NodeTable
    accepted: Accepted
    has_walls: bool


class Scratch(NamedTuple):
    """A share of each array for each group of lanes."""

    is_wide: bool
    width: int
    """The most columns of a row."""
    columns: int
    cells: int
    """The most of a section."""
    windows: I32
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
        2 * (width + WINDOW_SLACK),
        LETTERS * columns,
        SECTION_ROWS,
        cells + CHUNK,
        WALL_ROWS * _wall_words(width),
    )
    shares = list(zip(sizes, (np.int32, np.int16, np.int32, np.uint8, np.uint64), strict=True))
    share = sum(size * np.dtype(dtype).itemsize for size, dtype in shares)
    groups = min(tasks, device.lane_groups, max(device.room() // 2 // share, 1))
    arrays = (device.empty(groups * size + CHUNK, dtype) for size, dtype in shares)
    return Scratch(is_wide, width, columns, cells, *arrays)


class Tally(Struct):
    claimed: int
    cells: int
    bases: int
    """That the pieces span, in both genomes."""


class Tasks(NamedTuple):
    pieces: I64
    scores: I64
    links: I64
    tally: Tally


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
def _add_profiles(pair: Pair, scratch: Scratch, group: int, start: Start, first: int) -> None:
    """For PROFILE_STEP columns. Column j is reached by the query's jth letter."""
    for column in range(first + lane_number(), first + PROFILE_STEP, lane_count()):
        cursor = start.sign * start.query + column - 1
        theirs = letter_at(pair.query, cursor) if 0 < column <= start.columns else N
        for ours in range(LETTERS):
            score = pair.scores.matrix[matrix_row(start.sign, ours) + theirs]
            scratch.profiles[(group * LETTERS + ours) * scratch.columns + column] = score


@helper
def _fill_section(
    search: Search, scratch: Scratch, window: Window, has_walls: bool, group: int, start: Start
) -> Section:
    pair, nodes, accepted, _ = search
    scores, sign, columns = pair.scores, start.sign, int32(scratch.columns)
    profiles = scratch.profiles[group * LETTERS * columns :]
    trace, origins = scratch.trace[group * (scratch.cells + CHUNK) :], scratch.origins[group * SECTION_ROWS :]
    walls = scratch.walls[group * WALL_ROWS * _wall_words(scratch.width) :]
    ydrop, width = int32(scores.ydrop), int32(scratch.width)
    longest_gap = ydrop // int32(scores.gap_extend) + 1
    best = best_row = best_column = first = used = profiled = walls_row = walls_column = words = int32(0)
    lane, lanes = int32(lane_number()), int32(lane_count())
    last, letter, shift, clear_diagonal, clear_end = int32(-1), int32(N), window.size // 2, int32(0), int32(0)
    for row in range(min(start.rows, SECTION_ROWS) + 1):
        low, high = first, min(start.columns, last + 2 * longest_gap, first + width - 1)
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
        if row % lanes == 0 and 0 < row + lane <= start.rows:
            letter = int32(letter_at(pair.target, sign * start.target + row + lane - 1))
        profile = profiles[lanes_max(letter if lane == row % lanes else 0) * columns :]
        shift -= 1
        if first + shift < 1 or high + shift >= window.size:
            place = (window.size - high + first) // 2
            slide(window, first + shift, min(last + 1, high) + 1 - first, place)
            shift = place - first
        own = Row(window, shift, profile, trace[used:], first, best - ydrop)
        origins[row] = used - first
        # The node's own cell scores 0, and no wall covers it.
        window.cells[first + shift] = DEAD if row else -profile[0]
        if last < high:
            window.cells[last + 1 + shift + window.size] = DEAD
        sync_lanes()
        reached, end, top, column = min(last + 1, high), first - 1, own.floor, first
        while low <= reached:
            wall = high + 1
            if has_walls:
                bits = walls[(row - walls_row) * words :]
                wall = walls_column + int32(
                    next_bit(bits, int(low - walls_column) if row else 1, int(wall - walls_column))
                )
            end, top, column = fill_cells(
                scores, own, low, min(reached, wall - 1), wall - 1, Filled(end, top, column)
            )
            if wall <= reached:
                set_without_deletion(own, wall, int32(DEAD))
            low = wall + 1
        sync_lanes()
        first += count_under(own, own.floor, first, 1, end + 1 - first)
        if first > end:
            break
        last = end - count_under(own, max(own.floor, top - ydrop), end, -1, end - first)
        if last == own.first + width - 1 and not scratch.is_wide:
            return Section(0, 0, 0, TOO_WIDE, False, used)
        used += last + 1 - own.first
        sync_lanes()
        if row and top >= best:
            best, best_row, best_column = top, row, column
            # The best cell seldom leaves its diagonal, so each lane looks one row further along it.
            if column - row != clear_diagonal or row >= clear_end:
                link = node_at(nodes, target + sign * lane, start.query + sign * (column + lane))
                clear_diagonal, clear_end = column - row, row + first_lane(link != NO_NODE)
                if clear_end == row:
                    return Section(best, row, column, lanes_max(NO_NODE if lane else link), False, used)
    return Section(best, best_row, best_column, NO_NODE, False, used)


@helper
def _state_before(cell: int, state: int) -> int:
    """How the path enters a cell, if it leaves it by a step of that kind."""
    if state == DIAGONAL:
        return (INSERTION if cell & INSERTION_LEADS else DELETION) if cell & FROM_GAP else DIAGONAL
    return DIAGONAL if cell & (DELETION_OPENS if state == DELETION else INSERTION_OPENS) else state


@helper
def _append_runs(
    found: Rows, task: int, scratch: Scratch, group: int, section: Section, top: int, left: int
) -> None:
    """Trace the section back. A run is (task and row, column and length), counted from the piece's node."""
    trace, origins = scratch.trace[group * (scratch.cells + CHUNK) :], scratch.origins[group * SECTION_ROWS :]
    row, column, state, length = int(section.rows), int(section.columns), DIAGONAL, 0
    while row or column:
        # Each lane looks one step further, as if the path went straight on.
        up, back = state != INSERTION, state != DELETION
        own_row, own_column = row - up * (lane_number() + 1), column - back * (lane_number() + 1)
        following = DELETION
        if own_row >= 0 and (own_row or own_column):
            following = _state_before(trace[min(max(origins[own_row] + own_column, 0), scratch.cells)], state)
        steps = min(first_lane(following != state or not (own_row or own_column)) + 1, lane_count())
        row, column, length = row - up * steps, column - back * steps, length + up * back * steps
        state = lanes_max(following if lane_number() == steps - 1 else 0)
        if length and state != DIAGONAL:
            if lane_number() == 0:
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
    return Start(target + sign * rows, query + sign * columns, sign, int32(rows_left), int32(columns_left))


@helper
def _extend(
    group: int, found: Rows, search: Search, scratch: Scratch, window: Window, has_walls: bool, tasks: Tasks
) -> None:
    """Claim one task after another."""
    is_leader = lane_number() == 0
    while True:
        task = lanes_max(atomic_add(tasks.tally.claimed, 1) if is_leader else 0)
        if task >= len(tasks.pieces):
            return
        score = rows = columns = 0
        while True:
            sync_lanes()
            start = _start_of(search, tasks.pieces[task], rows, columns)
            section = _fill_section(search, scratch, window, has_walls, group, start)
            _append_runs(found, task, scratch, group, section, rows, columns)
            if is_leader:
                atomic_add(tasks.tally.cells, section.cells)
                atomic_add(tasks.tally.bases, section.rows + section.columns)
                tasks.scores[task], tasks.links[task] = score + section.score, section.link
            score, rows, columns = score + section.score, rows + section.rows, columns + section.columns
            if not section.is_cut or not section.rows:
                break


@kernel
def extend_pieces(item: int, found: Rows, search: Search, scratch: Scratch, tasks: Tasks) -> None:
    """For each lane: help to extend pieces whose rows fit SHARED_WINDOW, where there are no walls."""
    cells = shared(2 * SHARED_WINDOW + SPARE, int32)
    window = Window(cells, int32(SHARED_WINDOW), cells)
    _extend(item // lane_count(), found, search, scratch, window, False, tasks)


@kernel
def extend_any_pieces(item: int, found: Rows, search: Search, scratch: Scratch, tasks: Tasks) -> None:
    """For each lane: the same for rows of any width, and among walls."""
    group, size = item // lane_count(), int32(scratch.width + WINDOW_SLACK)
    window = Window(scratch.windows[2 * group * size :], size, shared(SPARE, int32))
    _extend(group, found, search, scratch, window, search.has_walls, tasks)


def extension_kernel(search: Search, scratch: Scratch) -> Kernel:
    fits = scratch.width + WINDOW_SLACK <= SHARED_WINDOW
    return extend_pieces if fits and not search.has_walls else extend_any_pieces
