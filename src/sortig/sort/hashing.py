"""Counts a block of reads on the CPU in hash tables, so that only the k-mers that are kept are sorted.

Each thread takes one bucket after another into a table that fits its cache, so a key goes to memory once and
comes back once. A sort moves it four times as often, and is slowest where repeats give many keys one prefix.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from sortig.compute.kernel.language import U32, U64, atomic_add, below, helper, kernel, local, lsr, prefetch
from sortig.compute.kernel.structs import Struct
from sortig.sort.keys import KeyRange, from_words
from sortig.sort.tallies import TALLIED, Counted, Tallies, empty_tallies, histogram_of, list_multiplicity
from sortig.sort.tiles import KEYS_PER_BUCKET, MOST_BUCKET_BITS, Filled, Tiles, extract_tiles, key_of_hash
from sortig.sort.windows import Windows

LEAST_WINDOWS = 1 << 22
"""A smaller block sorts within the cache."""
BUCKET_WINDOWS, LEAST_BUCKET_BITS, LEAST_BUCKETS_PER_THREAD = 1 << 16, 8, 16
SLOTS_PER_KEY, SPARE_SLOTS, MOST_PROBES = 2, 256, 256
BATCH, TILES_AHEAD = 256, 12


class Progress(Struct):
    buckets: int
    kept: int
    gave_up: int


class Found(NamedTuple):
    keys: U64
    counts: U32
    """Of the k-mers that are kept, in no order."""
    tallies: Tallies
    extremes: U64
    """The least and the greatest key that each thread has met."""
    progress: Progress


class Hashed(NamedTuple):
    counted: Counted
    histogram: Counter[int]
    items: int
    found: KeyRange


class HashCounter:
    def __init__(self, windows: Windows) -> None:
        self._windows, self._capacity = windows, min(windows.capacity, windows.total)
        is_short_count = windows.table.name == "counts" and windows.table.key_words == 1
        self._pays = is_short_count and windows.device.lockstep == 1 and self._capacity >= LEAST_WINDOWS
        bits = (self._capacity // BUCKET_WINDOWS).bit_length()
        self._bucket_bits = min(max(bits, LEAST_BUCKET_BITS), MOST_BUCKET_BITS)
        self._threads = min(windows.device.threads, (1 << self._bucket_bits) // LEAST_BUCKETS_PER_THREAD)

    def count(self, keys: KeyRange) -> Hashed | None:
        """None if the range is to be sorted, or split."""
        device, table = self._windows.device, self._windows.table
        if not self._pays or keys.low == keys.high:
            return None
        with device.recorder.stage("extract") as stage:
            tiles = extract_tiles(self._windows, keys, self._capacity, self._bucket_bits, self._threads)
            stage.items += (items := Filled.from_words(device.download(tiles.filled)).windows)
        if not 0 < items <= self._capacity:
            return None
        with device.recorder.stage("hash", items=items):
            found = self._count_buckets(tiles, items)
            del tiles
        if (progress := Progress.from_words(device.download(found.progress))).gave_up:
            self._pays = False
            return None
        with device.recorder.stage("radix", items=progress.kept):
            ordered, counts = device.sort(found.keys[: progress.kept], found.counts[: progress.kept])
            device.copy(counts, wide := device.empty(len(counts), np.int64))
        lows, highs = device.download(found.extremes).reshape(-1, 2).T
        ends = (from_words(key, table) for key in (lows.min(keepdims=True), highs.max(keepdims=True)))
        return Hashed(
            Counted(ordered, wide), histogram_of(device, found.tallies, items), items, KeyRange(*ends)
        )

    def _count_buckets(self, tiles: Tiles, items: int) -> Found:
        """Half of the windows may be kept. Where more are, as in a genome, sorting is quicker."""
        device, table, threads = self._windows.device, self._windows.table, self._threads
        per_bucket = (items >> self._bucket_bits) + SPARE_SLOTS
        kept = (device.empty(per_bucket // 2 << self._bucket_bits, dtype) for dtype in (np.uint64, np.uint32))
        extremes, progress = device.empty(2 * threads, np.uint64), device.upload(Progress().words)
        found = Found._make([*kept, empty_tallies(device, threads, items), extremes, progress])
        tables = device.empty(threads * 2 * SLOTS_PER_KEY * per_bucket, np.uint64)
        device.run(
            _count_buckets, threads, tiles, table.least_kept(items), len(tables) // threads, tables, found
        )
        return found


@helper
def _insert(table: U64, codes: U64, count: int, bucket_bits: int) -> bool:
    """All try their first slot, then those that found it taken try the next, so no branch is mispredicted."""
    slots = local(BATCH)
    for index in range(count):
        slots[index] = 2 * (lsr(codes[index] << bucket_bits, 32) * (len(table) >> 1) >> 32)
    for index in range(count):
        prefetch(table, slots[index])
    for _ in range(MOST_PROBES):
        left = 0
        for index in range(count):
            code, slot = codes[index], slots[index]
            there, times = table[slot], table[slot + 1]
            fits = (there == code) | (times == 0)
            table[slot], table[slot + 1] = code if fits else there, times + fits
            codes[left], slots[left] = code, slot + 2 if slot + 2 < len(table) else 0
            left += not fits
        count = left
        if not count:
            return True
    return False


@helper
def _fill_table(tiles: Tiles, bucket: int, table: U64) -> bool:
    """A slot is a hash and its count. False if the table is too crowded."""
    starts, ends = tiles.bounds[bucket * tiles.most :], tiles.bounds[(bucket + 1) * tiles.most :]
    codes, count, last = local(BATCH), 0, tiles.filled.tiles - 1
    for word in range(len(table)):
        table[word] = 0
    for tile in range(last + 1):
        ahead, start = min(tile + TILES_AHEAD, last), starts[tile]
        for line in range(0, 2 * KEYS_PER_BUCKET, 8):
            prefetch(tiles.hashes, min(starts[ahead] + line, ends[ahead]))
        while True:
            taken = min(ends[tile] - start, BATCH - count)
            for index in range(taken):
                codes[count + index] = tiles.hashes[start + index]
            start, count = start + taken, count + taken
            if count < BATCH:
                break
            if not _insert(table, codes, count, tiles.bucket_bits):
                return False
            count = 0
    return _insert(table, codes, count, tiles.bucket_bits)


@helper
def _read_table(table: U64, least: int, thread: int, found: Found) -> tuple[int, int]:
    """Tally its k-mers, and move those that are kept to its start. Gives the numbers of all and of those."""
    small = found.tallies.small[thread * TALLIED :]
    distinct = kept = 0
    for slot in range(0, len(table), 2):
        table[2 * distinct], table[2 * distinct + 1] = table[slot], table[slot + 1]
        distinct += table[slot + 1] != 0
    lowest, highest = found.extremes[2 * thread], found.extremes[2 * thread + 1]
    for entry in range(distinct):
        key, times = key_of_hash(table[2 * entry]), table[2 * entry + 1]
        lowest, highest = key if below(key, lowest) else lowest, key if below(highest, key) else highest
        if times < TALLIED:
            small[times] += 1
        else:
            list_multiplicity(found.tallies, times)
        table[2 * kept], table[2 * kept + 1] = key, times
        kept += times >= least
    found.extremes[2 * thread], found.extremes[2 * thread + 1] = lowest, highest
    return distinct, kept


@kernel
def _count_buckets(thread: int, tiles: Tiles, least: int, most_words: int, tables: U64, found: Found) -> None:
    """For each thread: claim buckets and count them. The hash gives each about as many k-mers as the last."""
    progress, words = found.progress, most_words
    found.extremes[2 * thread], found.extremes[2 * thread + 1] = -1, 0
    while not progress.gave_up:
        bucket, table = atomic_add(progress.buckets, 1), tables[thread * most_words :][:words]
        if bucket >> tiles.bucket_bits:
            return
        is_whole = _fill_table(tiles, bucket, table)
        distinct, kept = _read_table(table, least, thread, found)
        if not is_whole or kept > len(found.keys) >> tiles.bucket_bits:
            progress.gave_up = 1
            return
        first, words = (
            atomic_add(progress.kept, kept),
            min(2 * (SLOTS_PER_KEY * distinct + SPARE_SLOTS), most_words),
        )
        for entry in range(kept):
            found.keys[first + entry], found.counts[first + entry] = table[2 * entry], table[2 * entry + 1]
