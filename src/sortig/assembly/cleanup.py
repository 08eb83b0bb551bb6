"""Removes errors from a graph: mark unitigs, drop or trim them, compact, and repeat."""

from typing import Any

import numpy as np

from sortig.assembly import error_marks
from sortig.assembly.error_marks import DROP, TRIM_FIRST, TRIM_LAST, Marks, MarkStatus
from sortig.assembly.kmers import ONE_READ
from sortig.assembly.survey import Survey
from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I64, U8, helper, kernel, popcount
from sortig.graph.chains import LARGEST
from sortig.graph.compaction import compact, empty_nodes
from sortig.graph.links import Graph, depth_of, size_of
from sortig.sequence.strands import oriented
from sortig.sequence.views import Sequences

ROUNDS = 5
TRUSTED_SHARE, LEAST_TRUSTED_DEPTH = 33, 4 * ONE_READ
"""Percent of the sample's median depth."""
LOW_DEPTH = 2 * ONE_READ
FIRST_TIP_FACTOR, LATER_TIP_FACTOR = 50, 800
"""Percent of a tip's depth that its sibling needs. A later tip may be a true branch whose link was cut."""
FIRST_LOCAL_SHARE, LAST_LOCAL_SHARE = 10, 20


@helper
def trimmed_kmers(actions: U8, unitig: int) -> int:
    return popcount(actions[unitig] & (TRIM_FIRST | TRIM_LAST))


@kernel
def flag_kept(unitig: int, graph: Graph, actions: U8, flags: U8) -> None:
    """For each unitig: flag it unless it is dropped or trimmed to nothing."""
    size = size_of(graph, oriented(unitig))
    flags[unitig] = actions[unitig] & DROP == 0 and size > trimmed_kmers(actions, unitig)


@kernel
def view_kept(item: int, kept: I64, graph: Graph, actions: U8, nodes: Sequences, weight: I64) -> None:
    """For each kept unitig: its bases and weight after trimming."""
    unitig = kept[item]
    trimmed = trimmed_kmers(actions, unitig)
    nodes.start[item] = graph.unitigs.start[unitig] + (actions[unitig] & TRIM_FIRST)
    nodes.length[item] = graph.unitigs.length[unitig] - trimmed
    weight[item] = graph.weight[unitig] - trimmed * depth_of(graph, oriented(unitig))


def tip_limit(k: int) -> int:
    """In k-mers: an error near a read's end makes up to k, and two of them 2k; no tip is over 300 bases."""
    return min(2 * k, 301 - k)


def remove_tips(device: Device, graph: Graph, survey: Survey) -> Graph:
    """Shortest first, so that a true branch is not taken for a tip because its own tips split it."""
    for limit in tip_limit(graph.k) // 4, tip_limit(graph.k):
        graph, _ = _apply(device, graph, survey, (error_marks.mark_tip, limit, FIRST_TIP_FACTOR))
    return graph


def simplify(device: Device, graph: Graph, survey: Survey, bubble_share: int = 100) -> Graph:
    """Pop bubbles whose minor branch has at most that percentage of the other's depth; cut weak links."""
    markers = (
        (error_marks.mark_bubble, bubble_share),
        (error_marks.mark_weak_link,),
        (error_marks.mark_low_depth, tip_limit(graph.k), FIRST_LOCAL_SHARE, LOW_DEPTH),
        (error_marks.mark_tip, tip_limit(graph.k), LATER_TIP_FACTOR),
    )
    for _ in range(ROUNDS):
        before = graph
        graph, _ = _apply(device, graph, survey, *markers)
        if graph is before:
            break
    return graph


def remove_bulges(device: Device, graph: Graph, survey: Survey) -> Graph:
    for _ in range(ROUNDS):
        before = graph
        graph, _ = _apply(device, graph, survey, (error_marks.mark_bulge,))
        if graph is before:
            break
        graph = simplify(device, graph, survey)
    return graph


def prune(device: Device, graph: Graph, survey: Survey) -> Graph:
    """Drop short unitigs far below the local depth, lowest first, as a drop may lengthen another."""
    cutoff = LOW_DEPTH
    while True:
        before, marker = graph, (error_marks.mark_low_depth, tip_limit(graph.k), LAST_LOCAL_SHARE, cutoff)
        graph, least_kept = _apply(device, graph, survey, marker)
        if least_kept < LARGEST:
            cutoff = 2 * least_kept
        elif graph is before:
            return _apply(device, graph, survey, (error_marks.mark_bubble, 100))[0]


def _apply(device: Device, graph: Graph, survey: Survey, *markers: tuple[Any, ...]) -> tuple[Graph, int]:
    """Run each kernel with its arguments. Returns the cleaned graph, and `least_above_cutoff`."""
    count, trusted = len(graph.weight), max(survey.depth * TRUSTED_SHARE // 100, LEAST_TRUSTED_DEPTH)
    status = MarkStatus(least_above_cutoff=LARGEST)
    marks = Marks(device.zeros(count, np.uint8), device.upload(status.words), trusted)
    for marker, *args in markers:
        device.run(marker, count, graph, marks, *args)
    status = MarkStatus.from_words(device.download(marks.status))
    if status.changed:
        kept = device.flagged(flag_kept, count, graph, marks.actions)
        nodes = empty_nodes(device, graph.unitigs.text, len(kept))
        device.run(view_kept, len(kept), kept, graph, marks.actions, *nodes)
        graph = compact(device, nodes, graph.k)
    return graph, status.least_above_cutoff
