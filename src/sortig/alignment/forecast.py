"""How many seed hits lie ahead, from a sample of each genome's windows, before any is extended."""

from typing import NamedTuple

import numpy as np

from sortig.alignment.seeds import Seeded, Seeding, keyed_windows, windows_before
from sortig.compute.device.base import Device
from sortig.compute.device.offsets import owner_of
from sortig.compute.kernel.language import I64, U64, kernel, lsr, trailing_zeros
from sortig.sequence.packed import mix

LEAST_DRAWS, MOST_DRAWS, WINDOWS_PER_DRAW = 1 << 14, 1 << 17, 64
BYTES_PER_WINDOW = 48
REPEAT_FACTOR, LEAST_HITS_FOR_WARNING = 5, 10**8
"""Repeats dominate if there are so many times the hits that chance and one copy of each window give."""


class Forecast(NamedTuple):
    hits: int
    without_repeats: int

    @property
    def is_mostly_repeats(self) -> bool:
        return self.hits > max(REPEAT_FACTOR * self.without_repeats, LEAST_HITS_FOR_WARNING)


@kernel
def draw_window(item: int, windows: U64, before: I64, first: int, draws: int, salt: int, starts: I64) -> None:
    """For each of `draws` equal runs of the windows: the start of one, chosen by a hash."""
    total, draw = before[len(windows)], first + item
    low, high = total * draw // draws, total * (draw + 1) // draws
    number = low + lsr(mix(2 * draw + salt), 1) % (high - low)
    word = owner_of(before, number)
    bits = windows[word]
    for _ in range(number - before[word]):
        bits &= bits - 1
    starts[item] = 64 * word + trailing_zeros(bits)


def forecast_hits(device: Device, seeding: Seeding) -> Forecast:
    """It is exact if both genomes are small enough to be their own samples."""
    weight = seeding.care.bit_count()
    targets, target_count = _sample(device, seeding, seeding.target)
    queries, query_count = _sample(device, seeding, seeding.query)
    if not target_count or not query_count:
        return Forecast(0, 0)
    keys, copies = np.unique(targets, return_counts=True)
    changes, hits = [0, *(2 << 2 * base for base in range(weight * seeding.transitions))], 0
    for change in changes:
        sought = queries ^ np.uint64(change)
        at = np.minimum(keys.searchsorted(sought), len(keys) - 1)
        hits += int(copies[at][keys[at] == sought].sum())
    pairs = target_count * query_count
    by_chance = pairs * len(changes) // 4**weight
    return Forecast(hits * pairs // (len(targets) * len(queries)), by_chance + query_count)


def _sample(device: Device, seeding: Seeding, side: Seeded) -> tuple[np.ndarray, int]:
    """The sorted keys of some windows, and the number of all."""
    windows, strands = side.windows, side.plus + side.minus
    before, total = windows_before(device, windows)
    draws = min(total, max(total // WINDOWS_PER_DRAW, LEAST_DRAWS), MOST_DRAWS)
    keys = [np.empty(0, np.uint64)]
    for part in device.slices(draws, BYTES_PER_WINDOW):
        count = part.stop - part.start
        starts = device.column(
            draw_window, count, np.int64, windows, before, part.start, draws, 1 + side.minus
        )
        found = keyed_windows(device, seeding, side, seeding.care.bit_count(), 0, starts)
        keys.append(device.download(found.keys))
    return np.sort(np.concatenate(keys)), strands * total
