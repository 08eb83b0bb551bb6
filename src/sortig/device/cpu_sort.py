"""The CPU's twin of `radix_sort.cu`: one pass into buckets that fit the cache, then each bucket alone."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sortig.device.base import Array
from sortig.kernel.language import (
    I64,
    U64,
    UInt,
    helper,
    kernel,
    leading_zeros,
    local,
    lsr,
    prefetch,
)

if TYPE_CHECKING:
    from sortig.device.cpu import CpuDevice

BUCKET_ITEMS = 1 << 13
MAX_BUCKET_BITS = 11
MAX_BUCKETS = 1 << MAX_BUCKET_BITS
DIGIT_BITS = 10
DIGITS = 1 << DIGIT_BITS
SIGN = 1 << 63


class Pairs(NamedTuple):
    keys: U64
    values: UInt
    """Empty when keys are sorted alone."""


class Partition(NamedTuple):
    """Bucket (key - least) >> shift, over stripes of the input that threads take one at a time."""

    least: int
    shift: int
    buckets: int
    stripes: int
    stripe_items: int


def radix_sort(device: "CpuDevice", keys: Array, values: Array | None, low_bit: int) -> tuple[Array, Array]:
    size = len(keys)
    source = Pairs(keys, device.empty(0, np.uint32) if values is None else values)
    target = Pairs(device.empty(size, np.uint64), device.empty(len(source.values), source.values.dtype))
    stripes = min(4 * device.threads, -(-size // BUCKET_ITEMS))
    stripe_items = -(-size // stripes)

    extremes = device.empty(2 * stripes, np.uint64)
    device.run(_find_extremes, stripes, keys, stripe_items, extremes)
    least, most = int(device.host_view(extremes)[::2].min()), int(device.host_view(extremes)[1::2].max())
    bits = max(1, min((size // BUCKET_ITEMS).bit_length(), MAX_BUCKET_BITS))
    partition = Partition(least, max((most - least).bit_length() - bits, 0), 1 << bits, stripes, stripe_items)

    counts = device.empty(partition.buckets * stripes, np.int64)
    device.run(_count_buckets, stripes, keys, partition, counts)
    starts, _ = device.offsets(counts)
    device.run(_scatter, stripes, source, partition, starts, target)
    if values is not None:
        device.run(_sort_bucket, partition.buckets, target, source, partition, starts, low_bit)
        return target

    # Without values stability is moot, and NumPy's vectorised quicksort is quicker.
    host_keys, edges = device.host_view(target.keys), device.host_view(starts)[::stripes].tolist()
    list(device.workers.map(lambda start, stop: host_keys[start:stop].sort(), edges, edges[1:]))
    return target.keys, None


@kernel
def _find_extremes(stripe: int, keys: U64, stripe_items: int, extremes: U64) -> None:
    # With the top bit flipped, signed order is that of the unsigned keys.
    least, most = SIGN - 1, SIGN
    for index in range(stripe * stripe_items, min((stripe + 1) * stripe_items, len(keys))):
        least = min(least, keys[index] ^ SIGN)
        most = max(most, keys[index] ^ SIGN)
    extremes[2 * stripe] = least ^ SIGN
    extremes[2 * stripe + 1] = most ^ SIGN


@kernel
def _count_buckets(stripe: int, keys: U64, partition: Partition, counts: I64) -> None:
    tally = local(MAX_BUCKETS)
    for bucket in range(partition.buckets):
        tally[bucket] = 0
    first = stripe * partition.stripe_items
    for index in range(first, min(first + partition.stripe_items, len(keys))):
        tally[lsr(keys[index] - partition.least, partition.shift)] += 1
    for bucket in range(partition.buckets):
        counts[bucket * partition.stripes + stripe] = tally[bucket]


@kernel
def _scatter(stripe: int, source: Pairs, partition: Partition, starts: I64, target: Pairs) -> None:
    cursors = local(MAX_BUCKETS)
    for bucket in range(partition.buckets):
        cursors[bucket] = starts[bucket * partition.stripes + stripe]
    first = stripe * partition.stripe_items
    for index in range(first, min(first + partition.stripe_items, len(source.keys))):
        key = source.keys[index]
        bucket = lsr(key - partition.least, partition.shift)
        at = cursors[bucket]
        cursors[bucket] = at + 1
        target.keys[at] = key
        prefetch(target.keys, at + 8)
        if len(source.values):
            target.values[at] = source.values[index]
            prefetch(target.values, at + 16)


@helper
def _digit_pass(source: Pairs, target: Pairs, start: int, stop: int, least: int, shift: int) -> None:
    cursors = local(DIGITS)
    for digit in range(DIGITS):
        cursors[digit] = 0
    for index in range(start, stop):
        cursors[lsr(source.keys[index] - least, shift) & (DIGITS - 1)] += 1
    at = start
    for digit in range(DIGITS):
        cursors[digit], at = at, at + cursors[digit]
    for index in range(start, stop):
        digit = lsr(source.keys[index] - least, shift) & (DIGITS - 1)
        at = cursors[digit]
        cursors[digit] = at + 1
        target.keys[at] = source.keys[index]
        target.values[at] = source.values[index]


@kernel
def _sort_bucket(
    bucket: int, pairs: Pairs, spare: Pairs, partition: Partition, starts: I64, low_bit: int
) -> None:
    start, stop = starts[bucket * partition.stripes], starts[(bucket + 1) * partition.stripes]
    differing = 0
    for index in range(start, stop):
        differing |= (pairs.keys[index] - partition.least) ^ (pairs.keys[start] - partition.least)
    in_spare = False
    for shift in range(low_bit, 64 - leading_zeros(differing), DIGIT_BITS):
        if in_spare:
            _digit_pass(spare, pairs, start, stop, partition.least, shift)
        else:
            _digit_pass(pairs, spare, start, stop, partition.least, shift)
        in_spare = not in_spare
    if in_spare:
        for index in range(start, stop):
            pairs.keys[index] = spare.keys[index]
            pairs.values[index] = spare.values[index]
