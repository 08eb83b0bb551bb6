"""One row of a Y-drop matrix, which a group of lanes fills together."""

from typing import NamedTuple

from sortig.alignment.genomes import Scores
from sortig.compute.kernel.lanes import first_lane
from sortig.compute.kernel.language import (
    I16,
    I32,
    U8,
    helper,
    int32,
    lane_count,
    lane_number,
    lanes_max,
    local,
    max_before_lane,
    sync_lanes,
    uint32,
)

DEAD = -(1 << 30)
CHUNK, CHUNK_BITS = 7 * 32, 8
"""The cells that a group fills at a time. With an odd number each, its lanes use different memory banks."""
SPARE = CHUNK + 1
FROM_GAP, INSERTION_LEADS, DELETION_OPENS, INSERTION_OPENS = 8, 4, 2, 1
"""A cell's byte says where its score came from, and whether the gaps that leave it open there."""


class Window(NamedTuple):
    """The live cells by diagonal, so that each takes the place of the one diagonally before it.

    The deletion into a cell lies `size` after its score. CHUNK more cells may be read.
    """

    cells: I32
    size: int
    spare: I32
    """The lanes exchange a chunk's insertions in its last SPARE words."""


class Row(NamedTuple):
    window: Window
    shift: int
    """A column's place in the window, less the column."""
    profile: I16
    trace: U8
    first: int
    """The column at which `trace` starts."""
    floor: int
    """A cell that scores less is dead."""


class Filled(NamedTuple):
    end: int
    """The last column that may be alive."""
    top: int
    column: int
    """The last with the best score of a column of two bases, which is `top`."""


@helper
def slide(window: Window, first: int, count: int, to: int) -> None:
    """Move so many cells to another place, which may overlap."""
    for done in range(0, count, int32(lane_count())):
        own = min(done + int32(lane_number()), count - 1)
        own = own if to < first else count - 1 - own
        score, deletion = window.cells[first + own], window.cells[first + own + window.size]
        sync_lanes()
        window.cells[to + own], window.cells[to + own + window.size] = score, deletion
    sync_lanes()


@helper
def _with_comparison(bits: int, one: int, other: int) -> int:
    """Shift in whether one int32 is less than the other. The sign of their difference needs no select."""
    return bits << 1 | uint32(one - other) >> 31


@helper
def _spread_insertions(spare: I32, start: int, steps: int, insertion: int, gap_extend: int) -> None:
    """Replace the score of a gap that opens after each cell by the best insertion into it, and add one more.

    Each lane takes adjacent cells. With costs counted from the first cell, the lanes share a running maximum.
    """
    first, opened, leaving = int32(lane_number()) * steps, local(CHUNK, int32), int32(DEAD)
    sync_lanes()
    for step in range(steps):
        opened[step] = spare[start + first + step]
        leaving = max(leaving - gap_extend, int32(opened[step]))
    insertion = max_before_lane(leaving + gap_extend * (first + steps), insertion) - gap_extend * first
    for step in range(steps):
        own = int32(opened[step] if lane_count() > 1 else spare[start + step])
        spare[start + first + step], insertion = insertion, max(insertion - gap_extend, own)
    if lane_number() == lane_count() - 1:
        spare[start + first + steps] = insertion
    sync_lanes()


@helper
def _fill_chunk(scores: Scores, row: Row, leading: int, cells: int, insertion: int) -> tuple[int, int]:
    """Returns the next column's insertion, and the best score above the floor with its place.

    A GPU's lanes load, compute and trace a whole chunk, whatever lies past its cells: that needs no branch.
    """
    gap_extend, opening = int32(scores.gap_extend), int32(scores.gap_open + scores.gap_extend)
    lane, lanes, (window, size, spare) = int32(lane_number()), int32(lane_count()), row.window
    above, gaps, insertions = leading + row.shift, leading + row.shift + size, len(spare) - SPARE
    profile, trace, best = row.profile[leading:], row.trace[leading - row.first :], -lane
    diagonals, deletions = local(CHUNK, int32), local(CHUNK, int32)
    # The CPU cannot vectorise the running maximum, so it charges the gaps' extension before and after that.
    steps, tilt = (cells, gap_extend) if lanes == 1 else (CHUNK // lanes, int32(0))
    for step in range(steps):
        at = step * lanes + lane
        diagonals[step], deletions[step] = window[above + at] + profile[at], window[gaps + at]
    charge = int32(0)
    for step in range(steps):
        charge += tilt
        spare[insertions + step * lanes + lane] = int32(diagonals[step]) - opening + charge
    _spread_insertions(spare, insertions, steps, insertion, gap_extend - tilt)
    charge = int32(0)
    for step in range(steps):
        at, diagonal, deletion = step * lanes + lane, int32(diagonals[step]), int32(deletions[step])
        inserted, opened = int32(spare[insertions + at]) - charge, diagonal - opening
        charge += tilt
        gap, mark = max(deletion, inserted), (max(diagonal - row.floor, 0) << CHUNK_BITS) + step * lanes
        bits = _with_comparison(_with_comparison(uint32(0), diagonal, gap), deletion, inserted)
        bits = _with_comparison(bits, deletion - gap_extend, opened)
        trace[at], score = _with_comparison(bits, inserted - gap_extend, opened), max(diagonal, gap)
        if lanes == 1 or at < cells:
            window[above + at], best = score if score >= row.floor else DEAD, max(best, mark)
            window[gaps + at - 1] = max(deletion - gap_extend, opened)
    insertion = int32(spare[insertions + cells]) - charge
    sync_lanes()
    return insertion, lanes_max(best + lane)


@helper
def set_without_deletion(row: Row, column: int, score: int) -> None:
    place = column + row.shift
    row.window.cells[place], row.window.cells[place + row.window.size - 1] = score, DEAD


@helper
def fill_cells(scores: Scores, row: Row, low: int, reached: int, high: int, before: Filled) -> Filled:
    """The columns from `low` to at most `high`. Those past `reached` have no live cell above."""
    insertion, top, column, gap_extend = int32(DEAD), before.top, before.column, int32(scores.gap_extend)
    for leading in range(low, reached + 1, CHUNK):
        insertion, best = _fill_chunk(scores, row, leading, min(reached + 1 - leading, CHUNK), insertion)
        if row.floor + (best >> CHUNK_BITS) >= top:
            top, column = row.floor + (best >> CHUNK_BITS), leading + (best & (1 << CHUNK_BITS) - 1)
    end, at = reached, reached + 1 + int32(lane_number())
    insertion -= gap_extend * int32(lane_number())
    while at <= high and insertion >= row.floor:
        set_without_deletion(row, at, insertion)
        row.trace[at - row.first] = FROM_GAP | INSERTION_LEADS
        end, at, insertion = at, at + int32(lane_count()), insertion - gap_extend * int32(lane_count())
    return Filled(lanes_max(end), top, column)


@helper
def count_under(row: Row, least: int, start: int, step: int, most: int) -> int:
    """How many cells in turn score less than `least`, from column `start` on in the direction of `step`."""
    count, passed = int32(0), int32(lane_count())
    while passed == lane_count():
        own = count + int32(lane_number())
        passed = first_lane(own >= most or int32(row.window.cells[start + row.shift + step * own]) >= least)
        count += passed
    return count
