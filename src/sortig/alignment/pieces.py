"""Every node's two pieces: extended on the device, and kept on the host."""

from typing import NamedTuple

import numpy as np

from sortig.alignment.accepted import Accepted
from sortig.alignment.ydrop import SECTION_ROWS, Search, Tasks, extend_pieces, make_scratch
from sortig.compute.device.base import Device
from sortig.compute.device.rows import Rows, appended_rows
from sortig.compute.kernel.language import I64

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


def extend_chosen(
    device: Device, search: Search, pieces: Pieces, chosen: np.ndarray, ranks: np.ndarray
) -> tuple[Pieces, int]:
    """Replace the chosen pieces, each bounded by the alignments before its rank. Also counts the cells."""
    accepted = Accepted._make(device.upload(np.asarray(array)) for array in search.accepted)
    search = search._replace(accepted=accepted)
    scratch = make_scratch(device, search.pair.scores, len(chosen))
    groups = len(scratch.origins) // SECTION_ROWS
    rows, columns, runs, cells = [pieces.rows], [pieces.columns_and_lengths], len(pieces.rows), 0

    def launch(part: range, found: Rows) -> None:
        nonlocal cells
        own, own_ranks = chosen[part.start : part.stop], ranks[part.start : part.stop]
        scores, links = device.empty(len(part), np.int64), device.empty(len(part), np.int64)
        tasks = Tasks(device.upload(own), device.upload(own_ranks), scores, links, device.zeros(2, np.int64))
        device.run(extend_pieces, min(groups, len(part)) * device.lockstep, found, search, scratch, tasks)
        pieces.score[own], pieces.link[own] = device.download(scores), device.download(links)
        cells += device.item(tasks.tally, 1)

    for first in range(0, len(chosen), TASKS_PER_GROUP * groups):
        batch = range(first, min(first + TASKS_PER_GROUP * groups, len(chosen)))
        for part, found in appended_rows(device, launch, batch, 2, expected=RUNS_PER_TASK * len(batch)):
            high_bit = 32 + len(part).bit_length()
            ordered = device.sort(found[0].view(np.uint64), found[1].view(np.uint64), high_bit=high_bit)
            keys, values = (np.array(device.download(column)).view(np.int64) for column in ordered)
            bounds = runs + keys.searchsorted(np.arange(len(part) + 1) << 32)
            own = chosen[part.start : part.stop]
            pieces.first[own], pieces.end[own], runs = bounds[:-1], bounds[1:], int(bounds[-1])
            rows.append(keys & 0xFFFFFFFF)
            columns.append(values)
            del found, ordered
        device.recorder.advance(batch.stop, len(chosen))
    return pieces._replace(rows=np.concatenate(rows), columns_and_lengths=np.concatenate(columns)), cells
