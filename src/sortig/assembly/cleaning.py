"""Removes errors from a graph: judge every unitig, drop or trim those condemned, compact, and repeat."""

from typing import Any

import numpy as np

from sortig.assembly.kmers import ONE_READ
from sortig.assembly.knobs import knob
from sortig.assembly.verdicts import (
    CHANGED,
    DROP,
    LEAST_SPARED,
    TRIM_FIRST,
    TRIM_LAST,
    Verdicts,
    judge_bubble,
    judge_low_depth,
    judge_tip,
    judge_weak_link,
)
from sortig.device.base import Device
from sortig.graph.chains import LARGEST
from sortig.graph.compaction import Graph, compact, depth_of, size_of
from sortig.graph.sequences import Sequences, views
from sortig.kernel.language import I64, U8, helper, kernel, popcount

ROUNDS = 5
LOW_DEPTH = 2 * ONE_READ


@helper
def trimmed_kmers(marks: U8, unitig: int) -> int:
    return popcount(marks[unitig] & (TRIM_FIRST | TRIM_LAST))


@kernel
def flag_survivors(unitig: int, graph: Graph, marks: U8, flags: U8) -> None:
    flags[unitig] = marks[unitig] & DROP == 0 and size_of(graph, 2 * unitig) > trimmed_kmers(marks, unitig)


@kernel
def view_survivor(item: int, survivors: I64, graph: Graph, marks: U8, nodes: Sequences, weight: I64) -> None:
    unitig = survivors[item]
    trimmed = trimmed_kmers(marks, unitig)
    nodes.start[item] = graph.unitigs.start[unitig] + (marks[unitig] & TRIM_FIRST)
    nodes.length[item] = graph.unitigs.length[unitig] - trimmed
    weight[item] = graph.weight[unitig] - trimmed * depth_of(graph, 2 * unitig)


def tip_limit(k: int) -> int:
    """In k-mers: an error near a read's end makes up to k, and two of them 2k; no tip is over 300 bases."""
    return min(2 * k, 301 - k)


class Cleaner:
    def __init__(self, device: Device, graph: Graph) -> None:
        self.graph = graph
        self._device = device
        self._limit = tip_limit(graph.k)
        self._least_spared = LARGEST

    def remove_tips(self) -> None:
        """Shortest first, so that a true branch is not taken for a tip because its own tips split it."""
        for divisor in (4, 1) if knob("fuse", 0) else (16, 4, 2, 1):
            self._apply((judge_tip, self._limit // divisor, knob("tip0", 50)))

    def simplify(self, bubble_share: int, long_share: int) -> None:
        judges = [
            (judge_bubble, bubble_share, long_share, knob("detach", 400)),
            (judge_weak_link, knob("weak", 10)),
            (judge_low_depth, self._limit, 10, LOW_DEPTH),
            (judge_tip, self._limit, knob("tip1", 800)),
        ]
        for _ in range(ROUNDS):
            if not (
                self._apply(*judges) if knob("fuse", 0) else any([self._apply(judge) for judge in judges])
            ):
                break

    def prune(self) -> None:
        """Drop unitigs far below the local depth, faintest first, since each drop may rescue another."""
        cutoff = LOW_DEPTH
        while (
            self._apply((judge_low_depth, self._limit, knob("prune", 20), cutoff))
            or self._least_spared < LARGEST
        ):
            cutoff = (
                max(cutoff, self._least_spared if self._least_spared < LARGEST else 0)
                * (8 if knob("fuse", 0) else 5)
                // 4
            )
        self._apply((judge_bubble, 100, knob("long2", 100), knob("detach", 400)))

    def _apply(self, *judges: tuple[Any, ...]) -> bool:
        device, graph, count = self._device, self.graph, len(self.graph.weight)
        verdicts = Verdicts(device.zeros(count, np.uint8), device.full(2, LARGEST, np.int64))
        for judge, *args in judges:
            device.run(judge, count, graph, verdicts, *args)
        news = device.download(verdicts.news)
        self._least_spared = int(news[LEAST_SPARED])
        if news[CHANGED] == LARGEST:
            return False
        flags = device.empty(count, np.uint8)
        device.run(flag_survivors, count, graph, verdicts.marks, flags)
        survivors = device.nonzero(flags)
        nodes, weight = (
            views(device, graph.unitigs.text, len(survivors)),
            device.empty(len(survivors), np.int64),
        )
        device.run(view_survivor, len(survivors), survivors, graph, verdicts.marks, nodes, weight)
        self.graph = compact(device, nodes, weight, graph.k)
        return True
