"""The CPU's twin of `radix_sort.cu`: one pass into buckets that fit the cache, then each bucket alone."""

from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Array, Device
from sortig.compute.kernel.language import (
    I64,
    U64,
    UInt,
    below,
    helper,
    kernel,
    leading_zeros,
    local,
    lsr,
    prefetch,
)

BUCKET_ITEMS = 1 << 13
MAX_BUCKET_BITS = 11
# The keys' range may start inside a bucket, and then reaches into one more.
MAX_BUCKETS = (1 << MAX_BUCKET_BITS) + 1
MAX_DIGIT_BITS = 13
SMALL_GROUP = 24
MAX_PIVOTED = 1 << 10
"""A larger group is never split at a pivot, so that poor pivots cannot take quadratic time."""


class Keyed(NamedTuple):
    keys: U64
    values: UInt
    has_values: bool


class Partition(NamedTuple):
    """Bucket (key >> shift) - first_prefix, over stripes of the input that threads take one at a time."""

    shift: int
    first_prefix: int
    buckets: int
    stripes: int
    stripe_items: int


def radix_sort(device: Device, keys: Array, values: Array | None) -> tuple[Array, Array]:
    source = Keyed(keys, device.empty(0, np.uint32) if values is None else values, values is not None)
    target = Keyed._make([*(device.empty(len(own), own.dtype) for own in source[:2]), source.has_values])
    partition = _plan_partition(device, keys)
    stripes = partition.stripes
    counts = device.empty(partition.buckets * stripes, np.int64)
    device.run(_count_buckets, stripes, keys, partition, counts)
    starts, _ = device.offsets(counts)
    device.run(_scatter, stripes, source, partition, starts, target)
    sort_bucket = _sort_bucket_of_pairs if source.has_values else _sort_bucket_of_keys
    device.run(sort_bucket, partition.buckets, source, target, partition, starts)
    return keys, values


def _plan_partition(device: Device, keys: Array) -> Partition:
    stripes = min(4 * device.threads, -(-len(keys) // BUCKET_ITEMS))
    stripe_items = -(-len(keys) // stripes)
    extremes: list[int] = []
    device.drain(keys, lambda _, piece: extremes.extend(_extremes(piece.view(np.uint64))))
    least, most = min(extremes), max(extremes)
    bits = max(1, min((len(keys) // BUCKET_ITEMS).bit_length(), MAX_BUCKET_BITS))
    shift = max((most - least).bit_length() - bits, 0)
    return Partition(shift, least >> shift, (most >> shift) - (least >> shift) + 1, stripes, stripe_items)


def _extremes(keys: np.ndarray) -> tuple[int, int]:
    return int(keys.min()), int(keys.max())


@kernel
def _count_buckets(stripe: int, keys: U64, partition: Partition, counts: I64) -> None:
    """For each stripe of keys: how many fall in each bucket."""
    tally = local(MAX_BUCKETS)
    for bucket in range(partition.buckets):
        tally[bucket] = 0
    first = stripe * partition.stripe_items
    for index in range(first, min(first + partition.stripe_items, len(keys))):
        tally[lsr(keys[index], partition.shift) - partition.first_prefix] += 1
    for bucket in range(partition.buckets):
        counts[bucket * partition.stripes + stripe] = tally[bucket]


@kernel
def _scatter(stripe: int, source: Keyed, partition: Partition, starts: I64, target: Keyed) -> None:
    """For each stripe of keys: move them to their buckets, in order."""
    cursors = local(MAX_BUCKETS)
    for bucket in range(partition.buckets):
        cursors[bucket] = starts[bucket * partition.stripes + stripe]
    first = stripe * partition.stripe_items
    for index in range(first, min(first + partition.stripe_items, len(source.keys))):
        key = source.keys[index]
        bucket = lsr(key, partition.shift) - partition.first_prefix
        at = cursors[bucket]
        cursors[bucket] = at + 1
        target.keys[at] = key
        prefetch(target.keys, at + 8)
        if source.has_values:
            target.values[at] = source.values[index]
            prefetch(target.values, at + 16)


@helper
def _move(source: Keyed, index: int, target: Keyed, at: int) -> None:
    target.keys[at] = source.keys[index]
    if source.has_values:
        target.values[at] = source.values[index]


@helper
def _push(spare: Keyed, start: int, stop: int, waiting: int) -> int:
    """Groups that wait to be split form a list, linked through their own spare keys."""
    if stop - start <= SMALL_GROUP:
        return waiting
    spare.keys[start], spare.keys[start + 1] = stop, waiting
    return start


@helper
def _copy(source: Keyed, start: int, stop: int, target: Keyed, to: int) -> None:
    for index in range(start, stop):
        _move(source, index, target, to + index - start)


@helper
def _split_by_digit(pairs: Keyed, spare: Keyed, start: int, stop: int, waiting: int) -> int:
    """Move a group out of `spare`, by its highest bits that differ, into about a group for each key."""
    differing = 0
    for index in range(start, stop):
        differing |= spare.keys[index] ^ spare.keys[start]
    if not differing:
        _copy(spare, start, stop, pairs, start)
        return waiting
    bits = min(63 - leading_zeros(stop - start), MAX_DIGIT_BITS)
    shift, digits = max(64 - leading_zeros(differing) - bits, 0), 1 << bits
    cursors = local(1 << MAX_DIGIT_BITS)
    for digit in range(digits):
        cursors[digit] = 0
    for index in range(start, stop):
        cursors[lsr(spare.keys[index], shift) & (digits - 1)] += 1
        prefetch(pairs.keys, index)
        if pairs.has_values:
            prefetch(pairs.values, index)
    at = start
    for digit in range(digits):
        cursors[digit], at = at, at + cursors[digit]
    for index in range(start, stop):
        digit = lsr(spare.keys[index], shift) & (digits - 1)
        at = cursors[digit]
        cursors[digit] = at + 1
        _move(spare, index, pairs, at)
    for digit in range(digits):
        waiting = _push(spare, start, cursors[digit], waiting)
        start = cursors[digit]
    return waiting


@helper
def _split_at_pivot(pairs: Keyed, spare: Keyed, start: int, stop: int, pivot: int, waiting: int) -> int:
    """Order a group into the keys below the pivot, its copies, and those above."""
    less, more, same = start, start, stop - 1
    for index in range(start, stop):
        key = pairs.keys[index]
        # Each key is stored for every case and kept for one, since a branch would be mispredicted.
        if pairs.has_values:
            spare.values[same] = pairs.values[index]
        _move(pairs, index, spare, more)
        _move(pairs, index, pairs, less)
        less, more, same = less + below(key, pivot), more + below(pivot, key), same - (key == pivot)
    above = stop - (more - start)
    for index in range(less, above):
        pairs.keys[index] = pivot
        if pairs.has_values:
            pairs.values[index] = spare.values[stop - 1 - (index - less)]
    _copy(spare, start, more, pairs, above)
    return _push(spare, above, stop, _push(spare, start, less, waiting))


@helper
def _split_group(pairs: Keyed, spare: Keyed, start: int, stop: int, waiting: int) -> int:
    """In reads, a small group is mostly one k-mer, with a few copies that have an error."""
    first, middle, last = pairs.keys[start], pairs.keys[(start + stop) >> 1], pairs.keys[stop - 1]
    if stop - start <= MAX_PIVOTED and (first == middle) | (first == last) | (middle == last):
        return _split_at_pivot(pairs, spare, start, stop, first if first == middle else last, waiting)
    _copy(pairs, start, stop, spare, start)
    return _split_by_digit(pairs, spare, start, stop, waiting)


@helper
def _sort_bucket(bucket: int, pairs: Keyed, spare: Keyed, partition: Partition, starts: I64) -> None:
    """Split a bucket of `spare` into small groups in `pairs`, then finish by insertion sort."""
    start, stop = starts[bucket * partition.stripes], starts[(bucket + 1) * partition.stripes]
    group = _split_by_digit(pairs, spare, start, stop, -1)
    while group >= 0:
        group = _split_group(pairs, spare, group, spare.keys[group], spare.keys[group + 1])
    # No key is now more than a small group from its place.
    for index in range(start + 1, stop):
        key, at = pairs.keys[index], index
        if below(key, pairs.keys[at - 1]):
            value = pairs.values[index] if pairs.has_values else 0
            while at > start and below(key, pairs.keys[at - 1]):
                _move(pairs, at - 1, pairs, at)
                at -= 1
            pairs.keys[at] = key
            if pairs.has_values:
                pairs.values[at] = value


# In these two, `has_values` is a constant. LLVM would turn a test of it into masked moves, which reach
# past the end of an empty array and are many times slower where no page is mapped.


@kernel
def _sort_bucket_of_keys(bucket: int, pairs: Keyed, spare: Keyed, partition: Partition, starts: I64) -> None:
    """For each bucket: sort its keys."""
    to, source = Keyed(pairs.keys, pairs.values, False), Keyed(spare.keys, spare.values, False)
    _sort_bucket(bucket, to, source, partition, starts)


@kernel
def _sort_bucket_of_pairs(bucket: int, pairs: Keyed, spare: Keyed, partition: Partition, starts: I64) -> None:
    """For each bucket: sort its keys with their values."""
    to, source = Keyed(pairs.keys, pairs.values, True), Keyed(spare.keys, spare.values, True)
    _sort_bucket(bucket, to, source, partition, starts)
