"""Every node's two pieces: extended on the device, and kept on the host."""

from typing import NamedTuple

import numpy as np

from sortig.alignment.genomes import Pair
from sortig.alignment.nodes import Nodes
from sortig.alignment.walls import Walls
from sortig.alignment.ydrop import LEG_ROWS, LETTERS, Scratch, Tasks, extend_pieces
from sortig.compute.device.base import Device
from sortig.compute.device.rows import Rows, appended_rows
from sortig.compute.kernel.language import I64

WIDTH_IN_GAPS, CELLS_IN_SQUARE_GAPS = 8, 32
"""A row's greatest width and a leg's traceback, by the longest gap that `ydrop` allows."""
LEAST_GAP, MOST_CELLS = 128, 1 << 28
TASKS_PER_GROUP = 256
RUNS_PER_TASK = 64


class Pieces(NamedTuple):
    score: I64
    link: I64
    first: I64
    end: I64
    """Its runs, outwards from its node."""
    rows: I64
    """For each run: the target bases between the node and it."""
    columns_and_lengths: I64
    """The same in the query, in the high half."""


def no_pieces(count: int) -> Pieces:
    return Pieces._make([*np.zeros((4, count), np.int64), *np.zeros((2, 0), np.int64)])


def extend(
    device: Device,
    pair: Pair,
    nodes: Nodes,
    walls: Walls,
    pieces: Pieces,
    chosen: np.ndarray,
    ranks: np.ndarray,
) -> tuple[Pieces, int]:
    """Replace the chosen pieces, each within the walls before its rank. Also returns the cells filled."""
    walls = Walls._make(device.upload(np.asarray(array)) for array in walls)
    scratch = _scratch(device, pair, len(chosen))
    groups = len(scratch.origins) // LEG_ROWS
    rows, columns, runs, cells = [pieces.rows], [pieces.columns_and_lengths], len(pieces.rows), 0

    def launch(part: range, found: Rows) -> None:
        nonlocal cells
        own = slice(part.start, part.stop)
        results = (
            device.empty(len(part), np.int64),
            device.empty(len(part), np.int64),
            device.zeros(2, np.int64),
        )
        tasks = Tasks(device.upload(chosen[own]), device.upload(ranks[own]), *results)
        device.run(
            extend_pieces, min(groups, len(part)) * device.lockstep, found, pair, nodes, walls, scratch, tasks
        )
        pieces.score[chosen[own]], pieces.link[chosen[own]] = map(
            device.download, (tasks.scores, tasks.links)
        )
        cells += device.item(tasks.tally, 1)

    for first in range(0, len(chosen), TASKS_PER_GROUP * groups):
        batch = range(first, min(first + TASKS_PER_GROUP * groups, len(chosen)))
        for part, found in appended_rows(device, launch, batch, 2, expected=RUNS_PER_TASK * len(batch)):
            ordered = device.sort(
                found[0].view(np.uint64), found[1].view(np.uint64), 0, 32 + len(part).bit_length()
            )
            keys, values = (np.array(device.download(column)).view(np.int64) for column in ordered)
            bounds = runs + keys.searchsorted(np.arange(len(part) + 1) << 32)
            own = chosen[part.start : part.stop]
            pieces.first[own], pieces.end[own], runs = bounds[:-1], bounds[1:], int(bounds[-1])
            rows.append(keys & 0xFFFFFFFF)
            columns.append(values)
            del found, ordered
        device.recorder.advance(batch.stop, len(chosen))
    return pieces._replace(rows=np.concatenate(rows), columns_and_lengths=np.concatenate(columns)), cells


def _scratch(device: Device, pair: Pair, tasks: int) -> Scratch:
    """For as many groups as half the room holds. A group's share shapes the result, so it is fixed."""
    gap = max(pair.scores.ydrop // pair.scores.gap_extend, LEAST_GAP)
    width, cells = WIDTH_IN_GAPS * gap, min(CELLS_IN_SQUARE_GAPS * gap**2, MOST_CELLS)
    columns = LEG_ROWS + width
    shares: list[tuple[int, type]] = [
        (columns + LEG_ROWS, np.int32),
        (columns, np.int32),
        (columns, np.int32),
    ]
    shares += [(LETTERS * columns, np.int16), (LEG_ROWS, np.int32), (cells, np.uint8)]
    share = sum(size * np.dtype(dtype).itemsize for size, dtype in shares)
    groups = min(tasks, device.lane_groups, max(device.room() // 2 // share, 1))
    return Scratch(width, columns, cells, *(device.empty(groups * size, dtype) for size, dtype in shares))
