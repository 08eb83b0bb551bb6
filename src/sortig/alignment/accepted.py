"""The accepted alignments, which later ones may neither touch nor cross.

An alignment is a path through the vertices of (target, query), as a list of runs. Two such paths cannot cross
without sharing a vertex. A path's two end vertices are left out, so that alignments may abut.

    query  ->
    target   \\              a run of 2 columns, with 3 inserted bases after it
      |       \\___
      v           \\         a run of 1, with 1 deleted base after it
                   |
"""

from typing import NamedTuple

import numpy as np

from sortig.compute.kernel.language import I64, U64, helper, lane_count, lane_number, lsr, sync_lanes
from sortig.compute.kernel.structs import Struct, Structs
from sortig.sequence.bits import set_bits
from sortig.sequence.packed import mix

TILE_BITS = 8
TILE = 1 << TILE_BITS
NO_ENTRY = 0
WALL_ROWS = 32


class PathRun(NamedTuple):
    """Columns without a gap, from a vertex; then a gap. Both kinds adjoin only at an anchor."""

    target: int
    query: int
    length: int
    deleted: int
    inserted: int


class AcceptedRun(Struct):
    target: int
    query: int
    length: int
    deleted: int
    inserted: int
    earlier: int
    """The next entry in its slot of the table."""


class Accepted(NamedTuple):
    """A hash table of square tiles. A run is listed under each tile that it may pass through."""

    latest: I64
    """A power of two of slots."""
    entries: Structs[AcceptedRun]
    """The first is unused."""

    @classmethod
    def empty(cls, slots: int) -> "Accepted":
        """On the host. `slots` is rounded up."""
        return cls._make([np.zeros(1 << slots.bit_length(), np.int64), np.empty(0, np.int64)])

    def first(self, count: int) -> "Accepted":
        return Accepted._make([self.latest, np.asarray(self.entries)[: count * len(AcceptedRun.FIELDS)]])


@helper
def tile_slot(slots: I64, target_tile: int, query_tile: int) -> int:
    """Tiles along a diagonal get slots side by side, eight at a time."""
    line = mix((target_tile >> 3) + (query_tile - target_tile << 32))
    return (lsr(line, 8) << 3 | target_tile & 7) & len(slots) - 1


@helper
def _run_of(entry: AcceptedRun) -> PathRun:
    return PathRun(entry.target, entry.query, entry.length, entry.deleted, entry.inserted)


@helper
def _last_row(run: PathRun) -> int:
    return run.target + run.length + run.deleted


@helper
def _span_at(run: PathRun, target: int) -> tuple[int, int]:
    """The first and the last of its vertices in a row that it passes."""
    first = run.query + min(target - run.target, run.length)
    past = target - run.target - run.length
    return first + run.inserted * (past > 0), first + run.inserted * (past >= 0)


@helper
def _side(run: PathRun, other: PathRun, target: int) -> int:
    """-1 or 1 as a run is before or after the other in a row, and 0 if they meet there."""
    first, last = _span_at(run, target)
    other_first, other_last = _span_at(other, target)
    return (first > other_last) - (last < other_first)


@helper
def _meet(run: PathRun, other: PathRun) -> bool:
    first, last = max(run.target, other.target), min(_last_row(run), _last_row(other))
    if first > last:
        return False
    # Neither changes direction between these rows.
    sides = _side(run, other, first) + _side(run, other, last)
    sides += _side(run, other, min(max(run.target + run.length, first), last))
    sides += _side(run, other, min(max(other.target + other.length, first), last))
    return abs(sides) < 4


@helper
def _query_tiles(run: PathRun, target_tile: int) -> tuple[int, int]:
    first, _ = _span_at(run, max(run.target, target_tile * TILE))
    _, last = _span_at(run, min(_last_row(run), target_tile * TILE + TILE - 1))
    return first >> TILE_BITS, (last >> TILE_BITS) + 1


@helper
def meets_accepted(accepted: Accepted, run: PathRun) -> bool:
    for target_tile in range(run.target >> TILE_BITS, (_last_row(run) >> TILE_BITS) + 1):
        first, end = _query_tiles(run, target_tile)
        for query_tile in range(first, end):
            number = accepted.latest[tile_slot(accepted.latest, target_tile, query_tile)]
            while number != NO_ENTRY:
                if _meet(run, _run_of(accepted.entries[number])):
                    return True
                number = accepted.entries[number].earlier
    return False


@helper
def add_accepted(accepted: Accepted, count: int, run: PathRun) -> int:
    """Returns the new count."""
    for target_tile in range(run.target >> TILE_BITS, (_last_row(run) >> TILE_BITS) + 1):
        first, end = _query_tiles(run, target_tile)
        for query_tile in range(first, end):
            slot = tile_slot(accepted.latest, target_tile, query_tile)
            accepted.entries[count] = AcceptedRun(
                target=run.target,
                query=run.query,
                length=run.length,
                deleted=run.deleted,
                inserted=run.inserted,
                earlier=accepted.latest[slot],
            )
            accepted.latest[slot] = count
            count += 1
    return count


@helper
def _draw_run(run: PathRun, target: int, query: int, sign: int, words: int, walls: U64) -> None:
    one, other = sign * (run.target - target), sign * (_last_row(run) - target)
    for row in range(
        max(min(one, other), 0) + lane_number(), min(max(one, other) + 1, WALL_ROWS), lane_count()
    ):
        first, last = _span_at(run, target + sign * row)
        one, other = sign * (first - query), sign * (last - query)
        # Leftwards, LASTZ keeps a cell clear on each side of a wall.
        low, high = min(one, other) - (sign < 0), max(one, other) + (sign < 0)
        set_bits(walls[row * words :], max(low, 0), min(high + 1, 64 * words))


@helper
def draw_walls(accepted: Accepted, target: int, query: int, sign: int, words: int, walls: U64) -> None:
    """WALL_ROWS rows of so many words. Bit j of row i is set if (target, query) + sign * (i, j) is taken."""
    sync_lanes()
    for word in range(lane_number(), WALL_ROWS * words, lane_count()):
        walls[word] = 0
    sync_lanes()
    last_row, last_column = target + sign * (WALL_ROWS - 1), query + sign * (64 * words - 1)
    for target_tile in range(min(target, last_row) >> TILE_BITS, (max(target, last_row) >> TILE_BITS) + 1):
        for tile in range(min(query, last_column) >> TILE_BITS, (max(query, last_column) >> TILE_BITS) + 1):
            number = accepted.latest[tile_slot(accepted.latest, target_tile, tile)]
            while number != NO_ENTRY:
                _draw_run(_run_of(accepted.entries[number]), target, query, sign, words, walls)
                number = accepted.entries[number].earlier
    sync_lanes()
