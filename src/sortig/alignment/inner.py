r"""LASTZ's interpolation: a second, more sensitive search in the rectangles between alignments.

query ->
target  +--+                A rectangle joins the end of an alignment to the start of the next.
  |     +--\                Where there is none near, it is a square beside the alignment.
  v         \---+
            |   |           The rectangles' sides become the records of two small genomes, which go
            +---\           through the usual stages. Only the best chain of each one's HSPs is kept.
"""

from dataclasses import replace

import numpy as np

from sortig.alignment.gapped import gapped_paths
from sortig.alignment.genomes import Genome, Pair, load_scores, records_at
from sortig.alignment.hits import find_hits
from sortig.alignment.paths import AlignedPaths
from sortig.alignment.seeds import find_windows
from sortig.alignment.settings import AlignmentSettings
from sortig.alignment.ungapped import Hsps, find_hsps
from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I64, U8, U64, helper, kernel
from sortig.compute.kernel.native import call
from sortig.compute.kernel.structs import Struct, Structs
from sortig.compute.team import Team
from sortig.sequence.views import Sequences, paste

SEED = "1111111"
REACH = 20_000
RECTANGLES_AT_ONCE = 1024
NONE = -1


class Rectangle(Struct):
    target: int
    query: int
    target_end: int
    query_end: int


@helper
def _link(own: Rectangle, earlier: Structs[Rectangle], near: I64, is_last: U8) -> int:
    """The alignment that this one follows; NONE if it follows none; or len(earlier) if no gap is left for it.

    `near` lists the candidates, oldest first. Those that this one follows no longer end a chain.
    """
    overlaps = False
    for at in range(len(near) - 1, -1, -1):
        other = earlier[near[at]]
        shift = abs(other.query_end - other.target_end - own.query + own.target)
        if shift <= REACH and (other.target_end > own.target or other.query_end > own.query):
            overlaps = True
            if other.target_end >= own.target_end or other.query_end >= own.query_end:
                is_last[len(earlier)] = 0
                break
            is_last[near[at]] = 0
    if overlaps:
        return len(earlier)
    found, least = NONE, 3 * REACH
    for at in range(len(near) - 1, -1, -1):
        other = earlier[near[at]]
        if other.target_end <= own.target and 0 <= own.query - other.query_end < REACH - 1:
            found, distance = (
                len(earlier) if found == NONE else found,
                own.target - other.target_end + own.query - other.query_end,
            )
            if is_last[near[at]] and distance < least:
                found, least = near[at], distance
            is_last[near[at]] = 0
    return found


@kernel
def link_alignments(
    _: int, boxes: Structs[Rectangle], groups: I64, near: I64, links: I64, is_last: U8
) -> None:
    """One item: link each alignment, in the order of the target within each group."""
    count = 0
    for number in range(len(boxes)):
        kept = 0
        for at in range(count):
            near[kept] = near[at]
            kept += (
                groups[near[at]] == groups[number]
                and boxes[near[at]].target_end > boxes[number].target - REACH
            )
        links[number] = _link(boxes[number], boxes[:number], near[:kept], is_last)
        near[kept], count = number, kept + 1


def find_rectangles(paths: AlignedPaths, target_bounds: np.ndarray, query_bounds: np.ndarray) -> np.ndarray:
    """As `corners` gives them, for paths in output order. Each includes the alignments' last pairs."""
    corners, count = paths.corners(), len(paths.score)
    target, query = records_at(target_bounds, corners[0]), records_at(query_bounds, corners[1])
    is_minus = corners[1] < 0
    ends = np.where(
        is_minus, -query_bounds[np.array([query + 1, query])], query_bounds[np.array([query, query + 1])]
    )
    least, most = np.array([target_bounds[target], ends[0]]), np.array([target_bounds[target + 1], ends[1]])
    groups = np.r_[0, np.diff([target, query, is_minus]).any(axis=0).cumsum()]
    links, is_last = np.empty(count, np.int64), np.ones(count, np.uint8)
    call(link_alignments, corners.T.ravel(), groups, np.empty_like(links), links, is_last)
    starts, stops = corners[:2], corners[2:]
    before = np.where(links == NONE, np.maximum(starts - REACH // 2, least), stops[:, links] - 1)
    left = np.vstack([before, starts + 1])[:, links != np.arange(count)]
    right = np.vstack([stops - 1, np.minimum(stops + REACH // 2, most)])[:, is_last != 0]
    found = np.hstack([left, right])
    return found[:, (found[2:] - found[:2]).min(axis=0) >= len(SEED)]


@kernel
def chain_hsps(
    _: int, hsps: Structs[Rectangle], scores: I64, match: int, bounds: I64, earlier: I64, kept: U8
) -> None:
    """One item: mark each rectangle's best chain. `scores` become those of the best chain that ends there."""
    for rectangle in range(len(bounds) - 1):
        best = NONE
        for number in range(bounds[rectangle], bounds[rectangle + 1]):
            own, gain, earlier[number] = hsps[number], 0, NONE
            for before in range(bounds[rectangle], number):
                other = hsps[before]
                overlap = max(other.target_end - own.target, other.query_end - own.query, 0)
                if (
                    other.target < own.target
                    and other.query < own.query
                    and scores[before] - match * overlap > gain
                ):
                    gain, earlier[number] = scores[before] - match * overlap, before
            scores[number] += gain
            best = number if best == NONE or scores[number] > scores[best] else best
        while best != NONE:
            kept[best], best = 1, earlier[best]


def _chained(hsps: Hsps, bounds: np.ndarray, match: int) -> Hsps:
    order = np.lexsort((hsps.query, hsps.target))
    target, query, length, scores, *_ = hsps.chosen(order)
    boxes, kept = (
        np.column_stack([target, query, target + length, query + length]),
        np.zeros(len(order), np.uint8),
    )
    call(chain_hsps, boxes.ravel(), scores, match, target.searchsorted(bounds), np.empty_like(order), kept)
    return hsps.chosen(np.sort(order[kept != 0]))


@kernel
def _complement(word: int, text: U64, ones: U64) -> None:
    """For each word of kinds: undo the complement that a minus strand was read with."""
    text[word] ^= ones[word]


def _excerpt(
    device: Device, genome: Genome, starts: np.ndarray, ends: np.ndarray
) -> tuple[Genome, np.ndarray]:
    """A record for each range of cursors, and their bounds on the host."""
    bounds = np.r_[0, (ends - starts).cumsum()]
    ranges, places = (
        (device.upload(starts), device.upload((ends - starts).astype(np.int32))),
        device.upload(bounds),
    )
    bases, kinds = (paste(device, Sequences(text, *ranges), places, bounds[-1]) for text in genome[:2])
    blank = device.zeros(REACH // 16, np.uint64)
    turned = Sequences(blank, device.upload(np.where(starts < 0, starts - ends, 0)), ranges[1])
    device.run(_complement, len(kinds), kinds, paste(device, turned, places, bounds[-1]))
    return Genome(bases, kinds, places), bounds


def inner_paths(
    device: Device, pair: Pair, rectangles: np.ndarray, outer: AlignmentSettings
) -> list[AlignedPaths]:
    settings = replace(
        outer, seed=SEED, step=1, transition=False, strand="plus", hspthresh=outer.inner, entropy=False
    )
    scores, count, found = load_scores(device, settings), rectangles.shape[1], []
    for first in range(0, count, RECTANGLES_AT_ONCE):
        part = rectangles[:, first : first + RECTANGLES_AT_ONCE]
        target, target_bounds = _excerpt(device, pair.target, part[0], part[2])
        query, query_bounds = _excerpt(device, pair.query, part[1], part[3])
        own = Pair(target, query, scores)
        seeding = find_windows(device, own, settings, in_pairs=True)
        hsps = find_hsps(device, own, seeding, find_hits(device, own, seeding, settings, Team()))
        hsps = _chained(hsps, target_bounds, settings.matrix[0])
        paths = gapped_paths(device, own, hsps, settings.inner, hands_over=False)
        at = records_at(target_bounds, paths.target)
        found.append(
            paths._replace(
                target=paths.target - target_bounds[at] + part[0, at],
                query=paths.query - query_bounds[at] + part[1, at],
            )
        )
        device.recorder.advance(first + RECTANGLES_AT_ONCE, count, depth=0)
    return found
