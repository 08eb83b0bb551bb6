"""Every node's two pieces: extended on a device, and kept on the host."""

from collections.abc import Iterator
from functools import cached_property, partial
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
from sortig.compute.device.backlog import Backlog
from sortig.compute.device.base import Array, Device
from sortig.compute.device.cpu import CpuDevice
from sortig.compute.device.offsets import count_below
from sortig.compute.device.rows import Rows, appended_rows
from sortig.compute.kernel.language import I32, I64, U64, kernel

FEW_TASKS_PER_GROUP, MOST_TASKS_PER_GROUP = 256, 2048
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


class SortedRuns(NamedTuple):
    """By task, and then by row."""

    bounds: I64
    rows: I32
    columns_and_lengths: U64


@kernel
def _find_first_run(task: int, keys: U64, bounds: I64) -> None:
    """For each task, and one more: count the runs before it."""
    bounds[task] = count_below(keys, task << 32)


def _sorted_runs(device: Device, keys: Array, values: Array, tasks: int) -> SortedRuns:
    keys, values = device.sort(keys.view(np.uint64), values.view(np.uint64), high_bit=32 + tasks.bit_length())
    device.copy(keys, rows := device.empty(len(keys), np.int32))
    # The copy has an array of its own, so that the far larger one that the runs were appended to is freed.
    return SortedRuns(
        device.column(_find_first_run, tasks + 1, np.int64, keys), rows, device.concatenate([values])
    )


def _batches(tasks: int, groups: int) -> Iterator[range]:
    """Few, as the device is half idle at the end of each. They shrink, as the last is stored alone."""
    done = 0
    while left := tasks - done:
        size = left if left <= FEW_TASKS_PER_GROUP * groups else left * 3 // 4
        yield range(done, done := done + min(size, MOST_TASKS_PER_GROUP * groups))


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
        groups, pieces = len(scratch.origins) // SECTION_ROWS, device.upload(chosen)
        scores, links = device.empty(len(chosen), np.int64), device.empty(len(chosen), np.int64)
        cells, runs_before = 0, self.runs

        def launch(part: range, found: Rows) -> None:
            nonlocal cells
            own = (column[part.start : part.stop] for column in (pieces, scores, links))
            tasks, items = (
                Tasks._make([*own, device.upload(Tally().words)]),
                min(groups, len(part)) * device.lockstep,
            )
            device.run(extension_kernel(search, scratch), items, found, search, scratch, tasks)
            tally = Tally.from_words(device.download(tasks.tally))
            cells, self.bases = cells + tally.cells, self.bases + tally.bases

        def keep(part: slice, runs: SortedRuns, used: int, room: int) -> None:
            rows, columns = (with_room(column, used, room) for column in self.pieces[4:])
            self.pieces = self.pieces._replace(rows=rows, columns_and_lengths=columns)
            for array, out in (runs.rows, rows), (runs.columns_and_lengths, columns):
                device.download_into(array, out[used : used + len(array)])
            own, bounds = chosen[part], used + device.download(runs.bounds)
            self.pieces.first[own], self.pieces.end[own] = bounds[:-1], bounds[1:]
            self.pieces.score[own], self.pieces.link[own] = map(device.download, (scores[part], links[part]))

        with Backlog() as backlog:
            for batch in _batches(len(chosen), groups):
                for part, found in appended_rows(device, launch, batch, 2, RUNS_PER_TASK * len(batch)):
                    used, self.runs = self.runs, self.runs + len(found[0])
                    # Room for the later batches too, at the rate so far, spares copying what is kept.
                    room = runs_before + (self.runs - runs_before) * len(chosen) // part.stop
                    backlog.wait()
                    runs = _sorted_runs(device, found[0], found[1], len(part))
                    backlog.add(device, partial(keep, slice(part.start, part.stop), runs, used, room))
                    del found, runs
                self._device.recorder.advance(batch.stop, len(chosen))
        return cells
