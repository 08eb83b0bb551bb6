"""Every node's two pieces: extended on a device, and kept on the host."""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sortig.alignment.accepted import Accepted
from sortig.alignment.genomes import Pair
from sortig.alignment.nodes import NodeTable, upload_nodes
from sortig.alignment.ydrop import (
    SECTION_ROWS,
    TOO_WIDE,
    Scratch,
    Search,
    Tasks,
    extension_kernel,
    make_scratch,
)
from sortig.compute.device.base import Array, Device
from sortig.compute.device.cpu import CpuDevice
from sortig.compute.device.rows import Rows, appended_rows
from sortig.compute.kernel.language import I64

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
    rows: I64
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


def _sorted_runs(device: Device, keys: Array, values: Array, tasks: int) -> list[np.ndarray]:
    """The keys and values on the host, by task and then by row."""
    ordered = device.sort(keys.view(np.uint64), values.view(np.uint64), high_bit=32 + tasks.bit_length())
    return [device.download(own).view(np.int64) for own in ordered]


class Extender:
    def __init__(self, device: Device, pair: Pair, nodes: NodeTable) -> None:
        count = 2 * len(nodes.target)
        self._main = Station(
            device, pair, upload_nodes(device, nodes), make_scratch(device, pair.scores, count)
        )
        self._device = device
        self.pieces = Pieces._make([*np.full((4, count), NOT_EXTENDED), *np.zeros((2, 0), np.int64)])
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
        search = Search(pair, nodes, Accepted._make(device.upload(np.asarray(own)) for own in accepted))
        groups, cells = len(scratch.origins) // SECTION_ROWS, 0

        def launch(part: range, found: Rows) -> None:
            nonlocal cells
            own, (scores, links) = (
                chosen[part.start : part.stop],
                (device.empty(len(part), np.int64) for _ in range(2)),
            )
            tasks = Tasks(device.upload(own), scores, links, device.zeros(2, np.int64))
            device.run(
                extension_kernel(search, scratch),
                min(groups, len(part)) * device.lockstep,
                found,
                search,
                scratch,
                tasks,
            )
            self.pieces.score[own], self.pieces.link[own] = device.download(scores), device.download(links)
            cells += device.item(tasks.tally, 1)

        # The host stores one batch's runs while the device extends the next.
        with ThreadPoolExecutor(1) as keeper:
            kept: list[Future[None]] = []
            for first in range(0, len(chosen), TASKS_PER_GROUP * groups):
                batch = range(first, min(first + TASKS_PER_GROUP * groups, len(chosen)))
                expected = RUNS_PER_TASK * len(batch)
                for part, found in appended_rows(device, launch, batch, 2, expected=expected):
                    runs = _sorted_runs(device, found[0], found[1], len(part))
                    kept.append(keeper.submit(self._keep, chosen[part.start : part.stop], *runs))
                    del found, runs
                self._device.recorder.advance(batch.stop, len(chosen))
        for own in kept:
            own.result()
        return cells

    def _keep(self, own: np.ndarray, keys: np.ndarray, values: np.ndarray) -> None:
        bounds, used = keys.searchsorted(np.arange(len(own) + 1) << 32), self.runs
        self.pieces.first[own], self.pieces.end[own] = used + bounds[:-1], used + bounds[1:]
        self.runs += len(keys)
        rows, columns = (with_room(column, used, self.runs) for column in self.pieces[4:])
        rows[used : self.runs], columns[used : self.runs] = keys & LOW_HALF, values
        self.pieces = self.pieces._replace(rows=rows, columns_and_lengths=columns)
        last = used + bounds[1:][bounds[1:] > bounds[:-1]] - 1
        self.bases += int((rows[last] + (columns[last] >> 32) + 2 * (columns[last] & LOW_HALF)).sum())
