"""Finds the unbroken runs of bases in a reference."""

from contextlib import closing

import numpy as np

from sortig.compute.device.cpu import CpuDevice
from sortig.compute.kernel.language import I64, U64, helper, kernel, lsr, popcount, trailing_zeros
from sortig.compute.telemetry import Recorder

TILE_WORDS = 1024


def find_runs(other: U64, first: U64, size: int, threads: int) -> np.ndarray:
    masks = (other, first, size // 64 + 1)
    with closing(CpuDevice(0, threads, Recorder())) as device:
        counts = device.empty(-(-masks[2] // TILE_WORDS), np.int64)
        device.run(_count_edges, len(counts), *masks, counts)
        offsets, total = device.offsets(counts)
        edges = device.empty(total, np.int64)
        device.run(_list_edges, len(counts), *masks, offsets, edges)
    return edges.reshape(-1, 2)


@helper
def _starts_and_ends(other: U64, first: U64, word: int) -> tuple[int, int]:
    follows_base = ~(other[word] << 1 | (lsr(other[word - 1], 63) if word else 1))
    return ~other[word] & (first[word] | ~follows_base), follows_base & (first[word] | other[word])


@kernel
def _count_edges(tile: int, other: U64, first: U64, words: int, counts: I64) -> None:
    """For each tile of mask words: count the starts and ends of runs."""
    count = 0
    for word in range(tile * TILE_WORDS, min((tile + 1) * TILE_WORDS, words)):
        starts, ends = _starts_and_ends(other, first, word)
        count += popcount(starts) + popcount(ends)
    counts[tile] = count


@kernel
def _list_edges(tile: int, other: U64, first: U64, words: int, offsets: I64, edges: I64) -> None:
    """For each tile of mask words: write the starts and ends of runs."""
    at = offsets[tile]
    for word in range(tile * TILE_WORDS, min((tile + 1) * TILE_WORDS, words)):
        starts, ends = _starts_and_ends(other, first, word)
        left = starts | ends
        while left:
            bit = trailing_zeros(left)
            for _ in range((starts >> bit & 1) + (ends >> bit & 1)):
                edges[at] = 64 * word + bit
                at += 1
            left &= left - 1
