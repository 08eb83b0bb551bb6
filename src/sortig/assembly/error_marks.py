"""Marks the unitigs that are errors. Each kernel sees the graph as it was before any was marked.

    tip                bubble                weak link
    ====+=======       ====+=====+====       ====+=======      = deep, - shallow
        +--                +-----+               +-------

A unitig is only removed in favour of one that is strictly better, so two never remove each other.
"""

from typing import NamedTuple

from sortig.assembly.kmers import ONE_READ
from sortig.compute.kernel.language import U8, atomic_min, helper, kernel, local
from sortig.compute.kernel.structs import Struct
from sortig.graph.links import Graph, any_successor, degree_of, depth_of, size_of, successor_by
from sortig.sequence.cursors import common_prefix, mismatches
from sortig.sequence.prefixes import NONE
from sortig.sequence.strands import REVERSE, number_of, oriented, twin_of
from sortig.sequence.views import cursor_of, length_of

TRIM_FIRST, TRIM_LAST, DROP = 1, 2, 4
LOCAL_WIDTH = 1000
"""The most k-mers of each neighbour that count towards the local depth."""
ISOLATED_DEPTH = 3 * ONE_READ
"""A short unitig with no links is dropped below this depth."""
WEAK_SHARE = 10
LONG_BUBBLE_KS = 21
BASES_PER_EDIT = 20
BAND = 40
VARIANT_LENGTH = 400
"""A minor branch this long is no sequencing error, so it is detached and kept as a contig."""


class MarkStatus(Struct):
    changed: int
    """Whether any unitig was marked."""
    least_above_cutoff: int
    """The least depth of the unitigs that `mark_low_depth` kept only because they reach its cutoff."""


class Marks(NamedTuple):
    actions: U8
    """For each unitig: DROP, TRIM_FIRST and TRIM_LAST."""
    status: MarkStatus
    trusted_depth: int
    """A unitig this deep is no error, however deep the repeat beside it."""


@helper
def mark(marks: Marks, unitig: int, action: int) -> None:
    marks.actions[unitig] |= action
    marks.status.changed = 1


@helper
def sibling_of(graph: Graph, x: int, base: int) -> int:
    """Another unitig that follows what x follows, or NONE."""
    previous = any_successor(graph, twin_of(x))
    y = NONE if previous == NONE else successor_by(graph, twin_of(previous), base)
    return NONE if number_of(y) == number_of(x) else y


@helper
def is_better(graph: Graph, y: int, x: int) -> bool:
    if depth_of(graph, y) != depth_of(graph, x):
        return depth_of(graph, y) > depth_of(graph, x)
    return size_of(graph, y) > size_of(graph, x) or (size_of(graph, y) == size_of(graph, x) and y < x)


@helper
def is_tip(graph: Graph, x: int, limit: int) -> bool:
    return size_of(graph, x) < limit and any_successor(graph, x) == NONE


@kernel
def mark_tip(unitig: int, graph: Graph, marks: Marks, limit: int, factor: int) -> None:
    """For each tip: drop it if a sibling has `factor` percent of its depth, or if isolated and shallow."""
    x = oriented(unitig, any_successor(graph, oriented(unitig)) != NONE)
    if not is_tip(graph, x, limit):
        return
    if any_successor(graph, twin_of(x)) == NONE and depth_of(graph, x) < ISOLATED_DEPTH:
        mark(marks, unitig, DROP)
    for base in range(4):
        y = sibling_of(graph, x, base)
        if (
            y != NONE
            and 100 * depth_of(graph, y) >= factor * depth_of(graph, x)
            and (not is_tip(graph, y, limit) or is_better(graph, y, x))
        ):
            mark(marks, unitig, DROP)


@helper
def within_edits(graph: Graph, x: int, y: int, edits: int) -> bool:
    """Whether so many edits turn x into y: the furthest reach on each diagonal, edit by edit (Ukkonen)."""
    text = graph.unitigs.text
    x_length, y_length = length_of(graph.unitigs, x), length_of(graph.unitigs, y)
    if abs(y_length - x_length) > min(edits, BAND):
        return False
    reach = local(2 * BAND + 2)
    for i in range(2 * BAND + 2):
        reach[i] = -2
    reach[BAND] = -1
    for used in range(edits + 1):
        left = -2
        for diagonal in range(-min(used, BAND), min(used, BAND) + 1):
            here = reach[BAND + diagonal]
            done = max(max(here, reach[BAND + diagonal + 1]) + 1, left)
            done = min(done, min(x_length, y_length - diagonal))
            left = here
            if done >= 0 and done + diagonal >= 0:
                rest = min(x_length - done, y_length - done - diagonal)
                other = cursor_of(graph.unitigs, y) + done + diagonal
                done += common_prefix(text, cursor_of(graph.unitigs, x) + done, text, other, rest)
                reach[BAND + diagonal] = done
        if reach[BAND + y_length - x_length] >= x_length:
            return True
    return False


@helper
def other_branch(graph: Graph, x: int, base: int) -> int:
    """The better unitig that starts with that base and forms a bubble with x, or NONE."""
    y = sibling_of(graph, x, base)
    if y == NONE or degree_of(graph, x) != 1 or degree_of(graph, twin_of(x)) != 1:
        return NONE
    return y if any_successor(graph, y) == any_successor(graph, x) and is_better(graph, y, x) else NONE


@kernel
def mark_bubble(unitig: int, graph: Graph, marks: Marks, share: int) -> None:
    """For each bubble branch: remove it at up to `share` percent of a short or similar sibling's depth."""
    x = oriented(unitig)
    for base in range(4):
        y = other_branch(graph, x, base)
        if y == NONE or 100 * depth_of(graph, x) > share * depth_of(graph, y):
            continue
        size = max(size_of(graph, x), size_of(graph, y))
        edits = (size + graph.k) // BASES_PER_EDIT
        if size <= graph.k + 2:
            mark(marks, unitig, DROP)
        elif size <= LONG_BUBBLE_KS * graph.k and within_edits(graph, x, y, edits):
            is_variant = graph.unitigs.length[unitig] >= VARIANT_LENGTH
            mark(marks, unitig, TRIM_FIRST | TRIM_LAST if is_variant else DROP)


@helper
def deepest_successor(graph: Graph, x: int) -> int:
    best = NONE
    for base in range(4):
        y = successor_by(graph, x, base)
        if y != NONE and (best == NONE or depth_of(graph, y) > depth_of(graph, best)):
            best = y
    return best


@helper
def has_deeper_path(graph: Graph, x: int) -> bool:
    """Whether the deepest way on from the fork before x is deeper throughout, like it, and ends with it."""
    text, size = graph.unitigs.text, size_of(graph, x)
    y = deepest_successor(graph, twin_of(any_successor(graph, twin_of(x))))
    done, errors = 0, 0
    while y != NONE and depth_of(graph, y) > depth_of(graph, x) and done + size_of(graph, y) <= size:
        own, other = cursor_of(graph.unitigs, x) + done, cursor_of(graph.unitigs, y)
        errors += mismatches(text, own + graph.k - 1, text, other + graph.k - 1, size_of(graph, y))
        done += size_of(graph, y)
        if done == size and any_successor(graph, y) == any_successor(graph, x):
            return errors <= (size + graph.k) // BASES_PER_EDIT
        y = deepest_successor(graph, y)
    return False


@kernel
def mark_bulge(unitig: int, graph: Graph, marks: Marks) -> None:
    """For each short unitig: drop it if a deeper path of several unitigs runs beside it."""
    x = oriented(unitig)
    if (
        graph.unitigs.length[unitig] < VARIANT_LENGTH
        and any_successor(graph, x) != NONE
        and any_successor(graph, twin_of(x)) != NONE
        and (has_deeper_path(graph, x) or has_deeper_path(graph, twin_of(x)))
    ):
        mark(marks, unitig, DROP)


@kernel
def mark_weak_link(unitig: int, graph: Graph, marks: Marks) -> None:
    """For each unitig: cut it from a fork where it has little of the depth."""
    for strand in range(2):
        x = oriented(unitig, strand)
        total = depth_of(graph, x)
        for base in range(4):
            y = sibling_of(graph, x, base)
            if y != NONE:
                total += depth_of(graph, y)
        if depth_of(graph, x) < marks.trusted_depth and 100 * depth_of(graph, x) <= WEAK_SHARE * total:
            mark(marks, unitig, TRIM_LAST if strand == REVERSE else TRIM_FIRST)


@helper
def local_depth(graph: Graph, unitig: int) -> int:
    weight = size = 0
    for strand in range(2):
        for base in range(4):
            y = successor_by(graph, oriented(unitig, strand), base)
            if y != NONE:
                width = min(size_of(graph, y), LOCAL_WIDTH)
                weight += depth_of(graph, y) * width
                size += width
    return weight // max(size, 1)


@kernel
def mark_low_depth(unitig: int, graph: Graph, marks: Marks, limit: int, share: int, cutoff: int) -> None:
    """For each short unitig: drop it if under both `cutoff` and `share` percent of the local depth."""
    x = oriented(unitig)
    if size_of(graph, x) > limit or degree_of(graph, x) * degree_of(graph, twin_of(x)) > 1:
        return
    depth = depth_of(graph, x)
    if depth < marks.trusted_depth and 100 * depth < share * local_depth(graph, unitig):
        if depth < cutoff:
            mark(marks, unitig, DROP)
        else:
            atomic_min(marks.status.least_above_cutoff, depth)
