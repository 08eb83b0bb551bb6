"""A block's keys as hashes, in tiles that each fit a CPU's cache and are ordered by the hashes' top bits.

tile 0    |b0|b1 |b2|b3  |          Bucket 1 is the b1 of every tile.
tile 1    |b0 |b1|b2  |b3|          So no pass must count the buckets before the keys are written.
"""

from typing import NamedTuple

import numpy as np

from sortig.compute.kernel.language import (
    I64,
    U32,
    U64,
    atomic_add,
    below,
    helper,
    kernel,
    local,
    lsr,
    popcount,
    prefetch,
    trailing_zeros,
    uint32,
    unrolled,
)
from sortig.compute.kernel.structs import Struct
from sortig.sequence.packed import reverse_complement
from sortig.sort.extraction import Stretch, prefix_choice, short_key
from sortig.sort.keys import KeyRange, KeyShape, to_words
from sortig.sort.windows import Windows

MOST_BUCKET_BITS, KEYS_PER_BUCKET = 12, 32
"""The second is of one tile."""
STRIPS, CLAIMED_STRIPS, LISTED_AT_ONCE = 32, 1024, 8
BOUNDS_PER_LINE = 16
SCRAMBLE = 0x9E3779B97F4A7C15
UNSCRAMBLE = pow(SCRAMBLE, -1, 2**64)


class Filled(Struct):
    tiles: int
    windows: int
    """Also those that found no room."""


class Tiles(NamedTuple):
    hashes: U64
    bounds: U32
    """For each bucket and one more: where it starts in each of the `most` tiles. It is filled transposed."""
    most: int
    bucket_bits: int
    filled: Filled


class Wanted(NamedTuple):
    shape: KeyShape
    low: int
    high: int


def extract_tiles(windows: Windows, keys: KeyRange, capacity: int, bucket_bits: int, threads: int) -> Tiles:
    device, size = windows.device, KEYS_PER_BUCKET << bucket_bits
    wanted = Wanted(windows.shape, *(to_words(key, windows.table)[0] for key in keys))
    # Each thread ends each stretch with a tile that is not full.
    most = capacity // size + threads * len(windows)
    bounds = device.empty(most * ((1 << bucket_bits) + 1), np.uint32)
    tiles = Tiles(device.empty(capacity, np.uint64), bounds, most, bucket_bits, device.upload(Filled().words))
    held = device.empty(threads * (size + 32 * STRIPS), np.uint64)
    for stretch in windows:
        device.run(_fill_tiles, threads, stretch, wanted, device.zeros(1, np.int64), held, tiles)
    by_bucket = device.empty(len(bounds), np.uint32)
    device.run(_transpose, (1 << bucket_bits) // BOUNDS_PER_LINE + 1, tiles, by_bucket)
    return tiles._replace(bounds=by_bucket)


@helper
def _hash(key: int) -> int:
    return (key ^ lsr(key, 32)) * SCRAMBLE


@helper
def key_of_hash(code: int) -> int:
    return code * UNSCRAMBLE ^ lsr(code * UNSCRAMBLE, 32)


@helper
def _hold_hashes(stretch: Stretch, first: int, wanted: Wanted, held: U64, count: int) -> int:
    """Append those of STRIPS strips. Few branches depend on the bases, since those would be mispredicted."""
    strips, bases, (shape, low, high) = min(STRIPS, len(stretch.valid) - first), stretch.bases[first:], wanted
    chosen, twins = local(STRIPS), local(STRIPS + 1)
    for strip in range(strips):
        chosen[strip], _ = prefix_choice(stretch, first + strip, shape, low, high)
    for strip in range(strips + 1):
        twins[strip] = reverse_complement(bases[strip])
    places, listed = local(32 * STRIPS + LISTED_AT_ONCE, uint32), 0
    for strip in range(strips):
        left, at, listed = chosen[strip], listed, listed + popcount(chosen[strip])
        while True:
            for step in unrolled(LISTED_AT_ONCE):
                places[at + step], left = 32 * strip + trailing_zeros(left), left & left - 1
            if not left:
                break
            at += LISTED_AT_ONCE
    for index in range(listed):
        strip, offset = places[index] >> 5, places[index] & 31
        key = short_key(bases[strip], bases[strip + 1], twins[strip], twins[strip + 1], offset, shape)
        held[count] = _hash(key)
        count += not below(high - low, key - low)
    return count


@helper
def _store_tile(held: U64, tiles: Tiles) -> None:
    at, shift = atomic_add(tiles.filled.windows, len(held)), 64 - tiles.bucket_bits
    if not len(held) or at + len(held) > len(tiles.hashes):
        return
    tile, cursors = atomic_add(tiles.filled.tiles, 1), local(1 << MOST_BUCKET_BITS, uint32)
    for bucket in range(1 << tiles.bucket_bits):
        cursors[bucket] = 0
    for index in range(len(held)):
        cursors[lsr(held[index], shift)] += 1
        prefetch(tiles.hashes, at + index)
    bounds = tiles.bounds[tile * ((1 << tiles.bucket_bits) + 1) :]
    for bucket in range(1 << tiles.bucket_bits):
        bounds[bucket], cursors[bucket], at = at, at, at + cursors[bucket]
    bounds[1 << tiles.bucket_bits] = at
    for index in range(len(held)):
        code = held[index]
        place = cursors[lsr(code, shift)]
        tiles.hashes[place], cursors[lsr(code, shift)] = code, place + 1


@kernel
def _fill_tiles(
    thread: int, stretch: Stretch, wanted: Wanted, claims: I64, all_held: U64, tiles: Tiles
) -> None:
    """For each thread: claim strips, and store their hashes a tile at a time."""
    size, count = KEYS_PER_BUCKET << tiles.bucket_bits, 0
    held = all_held[thread * (size + 32 * STRIPS) :][: size + 32 * STRIPS]
    while True:
        claimed = atomic_add(claims, 0, CLAIMED_STRIPS)
        if claimed >= len(stretch.valid):
            break
        for first in range(claimed, min(claimed + CLAIMED_STRIPS, len(stretch.valid)), STRIPS):
            count = _hold_hashes(stretch, first, wanted, held, count)
            if count >= size:
                _store_tile(held[:count], tiles)
                count = 0
    _store_tile(held[:count], tiles)


@kernel
def _transpose(line: int, tiles: Tiles, out: U32) -> None:
    """For each cache line of a tile's bounds: copy that line of every tile."""
    first, width = line * BOUNDS_PER_LINE, (1 << tiles.bucket_bits) + 1
    for tile in range(tiles.filled.tiles):
        for bucket in range(first, min(first + BOUNDS_PER_LINE, width)):
            out[bucket * tiles.most + tile] = tiles.bounds[tile * width + bucket]
