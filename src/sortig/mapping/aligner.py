"""Aligns many pairs of sequences on a device: it fills their matrices, and traces them back."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I64, U8, kernel
from sortig.compute.kernel.structs import Structs
from sortig.mapping.cigars import align_group, write_cigar
from sortig.mapping.matrices import CPU_GROUP, STRIP, Alignment, Matrices, Pairs, Scoring, strip_width

CELLS_PER_BYTE = 2
WARPS_PER_SCHEDULER = 6
"""Of a device's `lane_groups`."""
RESULT_WORDS = 2 * len(Alignment.FIELDS) + 4
"""Counted with a matrix, for its alignment and its CIGAR's place."""


@kernel
def measure_group(
    group: int, pairs: Pairs, size: int, lanes: int, widths: I64, rounds: I64, words: I64
) -> None:
    """For each group: the words of its matrices, which are all as long and as wide as any."""
    queries, strips, width = pairs.queries.sequences, 0, 1
    for pair in range(group * size, min((group + 1) * size, len(queries.length))):
        strips = max(strips, (queries.length[pair] + STRIP - 1) // STRIP)
        width = max(width, pairs.candidates.sequences.length[pair])
    width = widths[group] = STRIP * strips + 2 * pairs.band if len(pairs.diagonals) else width
    rounds[group] = (strips + lanes - 1) // lanes
    sources = 2 * lanes * rounds[group] * (strip_width(pairs, width) + lanes - 1)
    words[group] = size * (3 * width + sources + RESULT_WORDS)


class Aligned(NamedTuple):
    pairs: slice
    alignments: Structs[Alignment]
    cigars: U8
    """One a line, if they were asked for."""


def _lane_bits(device: Device, pairs: Pairs) -> int:
    """More lanes to a pair fill the device better, but idle in its last round and at each round's ends."""
    if device.lockstep == 1 or len(pairs.diagonals):
        return 0
    rows, columns = (device.maximum(side.sequences.length) for side in (pairs.queries, pairs.candidates))
    fitting = CELLS_PER_BYTE * device.room() // max(rows * columns, 1)
    at_once = min(len(pairs.queries.sequences.length), fitting)
    # A step takes the time of its lanes, and of one more warp for each scheduler, which waits for memory.
    waiting = device.lane_groups * device.lockstep // WARPS_PER_SCHEDULER

    def time(bits: int) -> int:
        steps = -(-rows // (STRIP << bits)) * (columns + (1 << bits))
        return steps * ((at_once << bits) + waiting)

    return min(range(device.lockstep.bit_length()), key=time)


def align(
    device: Device,
    pairs: Pairs,
    scoring: Scoring,
    *,
    with_cigars: bool = False,
    meanwhile: Callable[[], None] = lambda: None,
) -> Iterator[Aligned]:
    """As many pairs at a time as there is room for. The host does `meanwhile` while a GPU aligns them."""
    count, lockstep = len(pairs.queries.sequences.length), device.lockstep
    lane_bits = _lane_bits(device, pairs)
    group = max(min(lockstep >> lane_bits if lockstep > 1 else CPU_GROUP, count), 1)
    widths, rounds, words = (device.empty(-(-count // group), np.int64) for _ in range(3))
    device.run(measure_group, len(words), pairs, group, 1 << lane_bits, widths, rounds, words)
    offsets, _ = device.offsets(words)
    for groups, size in device.slices_by(offsets, 5):
        part = slice(groups.start * group, min(groups.stop * group, count))
        items = part.stop - part.start
        shapes = offsets[groups], widths[groups], rounds[groups]
        matrices = Matrices(device.empty(size, np.int32), *shapes, group, lane_bits, items, part.start)
        found = device.empty(items * len(Alignment.FIELDS), np.int64)
        sizes, cigars = device.empty(items, np.int64), device.empty(0, np.uint8)
        launched = items << lane_bits if lockstep > 1 else -(-items // group)
        device.run(align_group, launched, pairs, scoring, matrices, found, sizes)
        meanwhile()
        if with_cigars:
            bounds, size = device.offsets(sizes)
            cigars = device.empty(size, np.uint8)
            device.run(write_cigar, items, pairs, matrices, bounds, cigars)
        del matrices
        yield Aligned(part, found, cigars)
