"""One-sided gapped extension from a node: a *piece*. Each group of lanes fills one matrix, a row at a time.

              query ->
    target   o###                 # is alive: within `ydrop` of the best score so far
      |       #####               o is the node that it starts from
      v        ###n##             n is another node. A new best score there ends the piece, with a link.
                 ######           Otherwise it ends at the last best, once no cell is alive.

Only the dead cells at a row's two ends are dropped. A piece starts and ends with a column of two bases, and
a gap never follows a gap. If the traceback memory fills, the path to the best cell is written, and the matrix
starts again from there: a new *leg*.
"""

from typing import NamedTuple

from sortig.alignment.genomes import N, Pair, Scores, letter_at, matrix_row, record_around
from sortig.alignment.nodes import NO_NODE, Nodes, node_at
from sortig.alignment.walls import Walls, between_walls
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

DEAD = -(1 << 30)
LETTERS = N + 1
PROFILE_STEP = 32
COLUMN_BITS = 20
LEG_ROWS = 1 << 14
"""It keeps a leg's scores within 32 bits."""
MAX_EXTENT = (1 << 31) - 1
DIAGONAL, DELETION, INSERTION = range(3)
SOURCE, DELETION_GOES_ON, INSERTION_GOES_ON = 3, 4, 8
"""A cell's byte says where its score came from, and whether the gaps that leave it were open before it."""
LEFTWARD = 1
"""Piece 2n runs rightwards from node n, and piece 2n + 1 leftwards."""


class Scratch(NamedTuple):
    """A share of each array for each group of lanes."""

    width: int
    """The most columns of a row."""
    columns: int
    cells: int
    """The most of a leg."""
    scores: I32
    """By column less row, so that a cell takes the place of the one diagonally before it."""
    deletions: I32
    insertions: I32
    profiles: I16
    """For each letter of the target: its score against each column."""
    origins: I32
    """For each row: where its column 0 would be in `trace`."""
    trace: U8


class Row(NamedTuple):
    """Where a row's column 0 would be in each array of the scratch."""

    scores: int
    gaps: int
    profile: int
    trace: int


class Tasks(NamedTuple):
    pieces: I64
    ranks: I64
    """Alignments of a lower rank are walls."""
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


class Leg(NamedTuple):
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
        theirs = (
            letter_at(pair.query, start.sign * start.query + column - 1) if 0 < column <= start.columns else N
        )
        for ours in range(LETTERS):
            score = pair.scores.matrix[matrix_row(start.sign, ours) + theirs]
            scratch.profiles[(group * LETTERS + ours) * scratch.columns + column] = score


@helper
def _fill_leg(
    pair: Pair, nodes: Nodes, walls: Walls, rank: int, scratch: Scratch, group: int, start: Start
) -> Leg:
    scores, sign, gaps_at = pair.scores, start.sign, group * scratch.columns
    scores_at = group * (scratch.columns + LEG_ROWS) + LEG_ROWS
    longest_gap = scores.ydrop // scores.gap_extend + 1
    scratch.scores[scores_at], scratch.deletions[gaps_at] = 0, DEAD
    best = best_row = best_column = first = last = middle = used = profiled = 0
    for row in range(1, start.rows + 1):
        low, high = first, min(start.columns, last + 2 * longest_gap, first + scratch.width - 1)
        if row == LEG_ROWS or high + PROFILE_STEP >= scratch.columns or used + scratch.width > scratch.cells:
            return Leg(best, best_row, best_column, NO_NODE, True, used)
        while profiled <= high:
            _add_profiles(pair, scratch, group, start, profiled)
            profiled += PROFILE_STEP
        if rank:
            low, high = between_walls(
                walls, rank, start.target + sign * row, start.query, sign, low, middle, high
            )
        letter = letter_at(pair.target, sign * start.target + row - 1)
        at = Row(
            scores_at - row,
            gaps_at,
            (group * LETTERS + letter) * scratch.columns,
            group * scratch.cells + used - low,
        )
        scratch.origins[group * LEG_ROWS + row] = used - low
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
            link = node_at(nodes, start.target + sign * row, start.query + sign * middle)
            if link != NO_NODE:
                return Leg(best, best_row, best_column, link, False, used)
        middle = min(max(middle, first), last)
    return Leg(best, best_row, best_column, NO_NODE, False, used)


@helper
def _append_runs(
    found: Rows, task: int, scratch: Scratch, group: int, leg: Leg, rows_before: int, columns_before: int
) -> None:
    """Trace the leg back. A run is (task and row, column and length), counted from the piece's node."""
    row, column, state, length = leg.rows, leg.columns, DIAGONAL, 0
    while row:
        length += state == DIAGONAL
        row, column = row - (state != INSERTION), column - (state != DELETION)
        cell = (
            scratch.trace[group * scratch.cells + scratch.origins[group * LEG_ROWS + row] + column]
            if row
            else DELETION
        )
        if state == DIAGONAL:
            state = cell & SOURCE
        elif not cell & (DELETION_GOES_ON if state == DELETION else INSERTION_GOES_ON):
            state = DIAGONAL
        if length and state != DIAGONAL:
            run = new_row(found)
            set_cell(found, run, 0, task << 32 | rows_before + row)
            set_cell(found, run, 1, columns_before + column << 32 | length)
            length = 0


@kernel
def extend_pieces(
    item: int, found: Rows, pair: Pair, nodes: Nodes, walls: Walls, scratch: Scratch, tasks: Tasks
) -> None:
    """For each lane: with the rest of its group, claim one task after another."""
    group, is_leader = item // lane_count(), lane_number() == 0
    while True:
        task = lanes_max(atomic_add(tasks.tally, 0, 1) if is_leader else 0)
        if task >= len(tasks.pieces):
            return
        node, sign = tasks.pieces[task] >> 1, -1 if tasks.pieces[task] & LEFTWARD else 1
        target, query = nodes.target[node], nodes.query[node]
        _, target_end = record_around(pair.target, sign * target)
        _, query_end = record_around(pair.query, sign * query)
        most_rows, most_columns = (
            min(target_end - sign * target, MAX_EXTENT),
            min(query_end - sign * query, MAX_EXTENT),
        )
        score = rows = columns = 0
        while True:
            sync_lanes()
            leg = _fill_leg(
                pair,
                nodes,
                walls,
                tasks.ranks[task],
                scratch,
                group,
                Start(
                    target + sign * rows,
                    query + sign * columns,
                    sign,
                    most_rows - rows,
                    most_columns - columns,
                ),
            )
            if is_leader:
                _append_runs(found, task, scratch, group, leg, rows, columns)
                atomic_add(tasks.tally, 1, leg.cells)
                tasks.scores[task], tasks.links[task] = score + leg.score, leg.link
            score, rows, columns = score + leg.score, rows + leg.rows, columns + leg.columns
            if not leg.is_cut or not leg.rows:
                break
