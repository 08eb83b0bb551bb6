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

from sortig.compute.kernel.language import I64, helper, lsr
from sortig.compute.kernel.structs import Struct, Structs
from sortig.sequence.packed import mix

TILE_BITS = 8
TILE = 1 << TILE_BITS
NO_ENTRY = 0


class PathRun(NamedTuple):
    """Columns without a gap, from a vertex; then at most one gap."""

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
    rank: int
    """That of its alignment's anchor."""
    earlier: int
    """The next entry in its slot of the table."""


class Accepted(NamedTuple):
    """A hash table of square tiles. A run is listed under each tile that it may pass through."""

    latest: I64
    """A power of two of slots."""
    entries: Structs[AcceptedRun]
    """The first is unused."""

    @classmethod
    def empty(cls, slots: int, most: int) -> "Accepted":
        """On the host. `slots` is rounded up."""
        entries = np.empty(most * len(AcceptedRun.FIELDS), np.int64)
        return cls._make([np.zeros(1 << slots.bit_length(), np.int64), entries])

    def first(self, count: int) -> "Accepted":
        return Accepted._make([self.latest, np.asarray(self.entries)[: count * len(AcceptedRun.FIELDS)]])


@helper
def _slot(accepted: Accepted, target_tile: int, query_tile: int) -> int:
    # Tiles along a diagonal get slots side by side, eight at a time.
    line = mix((target_tile >> 3) + (query_tile - target_tile << 32))
    return (lsr(line, 8) << 3 | target_tile & 7) & len(accepted.latest) - 1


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
    return first, first + (run.inserted if target == run.target + run.length else 0)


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
            number = accepted.latest[_slot(accepted, target_tile, query_tile)]
            while number != NO_ENTRY:
                if _meet(run, _run_of(accepted.entries[number])):
                    return True
                number = accepted.entries[number].earlier
    return False


@helper
def add_accepted(accepted: Accepted, count: int, run: PathRun, rank: int) -> int:
    """Returns the new count."""
    for target_tile in range(run.target >> TILE_BITS, (_last_row(run) >> TILE_BITS) + 1):
        first, end = _query_tiles(run, target_tile)
        for query_tile in range(first, end):
            slot = _slot(accepted, target_tile, query_tile)
            accepted.entries[count] = AcceptedRun(
                target=run.target,
                query=run.query,
                length=run.length,
                deleted=run.deleted,
                inserted=run.inserted,
                rank=rank,
                earlier=accepted.latest[slot],
            )
            accepted.latest[slot] = count
            count += 1
    return count


@helper
def free_columns(
    accepted: Accepted, rank: int, target: int, query: int, sign: int, low: int, middle: int, high: int
) -> tuple[int, int]:
    """Narrow a row's columns to the free ones around `middle`. Only alignments before `rank` bound them.

    Column j is the vertex (target, query + sign * j).
    """
    near, far = query + sign * low, query + sign * high
    for query_tile in range(min(near, far) >> TILE_BITS, (max(near, far) >> TILE_BITS) + 1):
        number = accepted.latest[_slot(accepted, target >> TILE_BITS, query_tile)]
        while number != NO_ENTRY:
            entry = accepted.entries[number]
            if entry.rank < rank and entry.target <= target <= _last_row(_run_of(entry)):
                first, last = _span_at(_run_of(entry), target)
                one, other = sign * (first - query), sign * (last - query)
                if min(one, other) > middle:
                    high = min(high, min(one, other) - 1)
                else:
                    low = max(low, max(one, other) + 1)
            number = entry.earlier
    return low, high
