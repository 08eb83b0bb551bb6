"""Every node's two pieces: extended on a device, and kept on the host."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sortig.alignment.accepted import Accepted, AcceptedRun
from sortig.alignment.genomes import Pair
from sortig.alignment.nodes import NodeTable, upload_nodes
from sortig.alignment.ydrop import (
    SECTION_ROWS,
    TOO_WIDE,
    Scratch,
    Search,
    Tally,
    Tasks,
    extension_kernel,
    make_scratch,
)
from sortig.compute.device.base import Array, Device
from sortig.compute.device.cpu import CpuDevice
from sortig.compute.device.rows import Rows, appended_rows
from sortig.compute.kernel.language import I32, I64

TASKS_PER_GROUP = 512
RUNS_PER_TASK = 64
HOST_TASKS_PER_THREAD = 8
"""A core fills so many matrices while a GPU's warp fills one."""
NOT_EXTENDED = -1
LOW_HALF = 0xFFFFFFFF


class Pieces(NamedTuple):
    score: I64
    link: I64
    first: I64
    end: I64
    """Its runs, outwards from its node; or NOT_EXTENDED."""
    rows: I32
    """For each run: the target bases between the node and it."""
    columns_and_lengths: I64
    """The same in the query, in the high half."""


def with_room(values: np.ndarray, used: int, size: int) -> np.ndarray:
    """The first `used` values, in an array of at least that size. Pages that are not written cost nothing."""
    if size <= len(values):
        return values
    (grown := np.empty(2 * size, values.dtype))[:used] = values[:used]
    return grown


class Station(NamedTuple):
    """A device, with what it needs to extend pieces."""

    device: Device
    pair: Pair
    nodes: NodeTable
    scratch: Scratch


class Extender:
    def __init__(self, device: Device, pair: Pair, nodes: NodeTable) -> None:
        count = 2 * len(nodes.target)
        self._main = Station(
            device, pair, upload_nodes(device, nodes), make_scratch(device, pair.scores, count)
        )
        self._device = device
        self.pieces = Pieces._make(
            [*np.full((4, count), NOT_EXTENDED), np.zeros(0, np.int32), np.zeros(0, np.int64)]
        )
        self.runs = self.bases = 0
        """Of all the pieces that were ever extended, with the bases of both genomes."""

    @cached_property
    def _host(self) -> Station:
        def downloaded(own: Any) -> Any:
            if isinstance(own, tuple):
                return type(own)(*map(downloaded, own))
            return own if isinstance(own, int) else self._device.download(own)

        host = CpuDevice(2**62, self._device.threads)
        pair, nodes = downloaded(self._main.pair), downloaded(self._main.nodes)
        return Station(host, pair, nodes, make_scratch(host, pair.scores, host.threads))

    @cached_property
    def _wide(self) -> Station:
        host, pair, *_ = self._host
        return self._host._replace(scratch=make_scratch(host, pair.scores, host.threads, is_wide=True))

    def extend(self, chosen: np.ndarray, accepted: Accepted) -> int:
        """Replace the chosen pieces by ones that keep off the accepted alignments. Counts the cells."""
        are_few = (
            self._device.lockstep > 1 and 0 < len(chosen) <= HOST_TASKS_PER_THREAD * self._device.threads
        )
        cells = self._extend(self._host if are_few else self._main, chosen, accepted)
        if len(wide := chosen[self.pieces.link[chosen] == TOO_WIDE]):
            cells += self._extend(self._wide, wide, accepted)
        return cells

    def _extend(self, station: Station, chosen: np.ndarray, accepted: Accepted) -> int:
        device, pair, nodes, scratch = station
        has_walls = len(accepted.entries) > len(AcceptedRun.FIELDS)
        walls = Accepted._make(device.upload(np.asarray(own)) for own in accepted)
        search = Search(pair, nodes, walls, has_walls)
        groups, cells, runs_before = len(scratch.origins) // SECTION_ROWS, 0, self.runs

        def launch(part: range, found: Rows) -> None:
            nonlocal cells
            own, count = chosen[part.start : part.stop], len(part)
            scores, links = device.empty(count, np.int64), device.empty(count, np.int64)
            tasks = Tasks(device.upload(own), scores, links, device.upload(Tally().words))
            kernel = extension_kernel(search, scratch)
            device.run(kernel, min(groups, count) * device.lockstep, found, search, scratch, tasks)
            self.pieces.score[own], self.pieces.link[own] = device.download(scores), device.download(links)
            tally = Tally.from_words(device.download(tasks.tally))
            cells, self.bases = cells + tally.cells, self.bases + tally.bases

        for first in range(0, len(chosen), TASKS_PER_GROUP * groups):
            batch = range(first, min(first + TASKS_PER_GROUP * groups, len(chosen)))
            for part, found in appended_rows(device, launch, batch, 2, RUNS_PER_TASK * len(batch)):
                # Room for the later batches too, at the rate so far, spares copying what is kept.
                likely = (self.runs - runs_before + len(found[0])) * len(chosen) // part.stop
                self._keep(device, chosen[part.start : part.stop], found, runs_before + likely)
                del found
            self._device.recorder.advance(batch.stop, len(chosen))
        return cells

    def _keep(self, device: Device, own: np.ndarray, found: list[Array], room: int) -> None:
        """Append the runs, by task and then by row."""
        keys, values = (column.view(np.uint64) for column in found)
        keys, values = device.sort(keys, values, high_bit=32 + len(own).bit_length())
        bounds, used = self.runs + device.search(keys, np.arange(len(own) + 1) << 32), self.runs
        self.pieces.first[own], self.pieces.end[own], self.runs = bounds[:-1], bounds[1:], used + len(keys)
        rows, columns = (with_room(column, used, room) for column in self.pieces[4:])
        self.pieces = self.pieces._replace(rows=rows, columns_and_lengths=columns)
        device.copy(keys, low_halves := device.empty(len(keys), np.int32))
        device.download_into(low_halves, rows[used : self.runs])
        device.download_into(values, columns[used : self.runs])
