"""Joins the query's windows with the target's, and keeps the few hits that may lead to an HSP.

Hits grow with the product of the genomes' sizes, and nearly all fail. So each passes four ever dearer tests:

1. A bound on its score, from the bit counts of the flanks in the table. It drops no hit that would pass.
2. No hit before it on its diagonal overlaps it, since that one's scan would reach it.
3. A finer bound, from the genomes, as far as the scans may go.
4. Its extension scores enough, or is too long to finish here.
"""

from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from sortig.alignment import seeds
from sortig.alignment.genomes import NON_BASES, Genome, Pair, kinds_at
from sortig.alignment.scores_file import MAX_SCORE
from sortig.alignment.seeds import FLANK_WORDS, LEFT_WORDS, KeyedWindows, Seeding, TargetTable
from sortig.alignment.settings import AlignmentSettings
from sortig.alignment.ungapped import extend_hit
from sortig.compute.device.base import Device
from sortig.compute.device.offsets import owner_of
from sortig.compute.device.rows import Rows, appended_rows, downloaded_rows, new_row, set_cell
from sortig.compute.kernel.language import (
    I32,
    I64,
    helper,
    int32,
    kernel,
    leading_zeros,
    local,
    popcount,
    trailing_zeros,
    uint32,
)
from sortig.compute.team import Team
from sortig.sequence.cursors import LOW_BIT_OF_EACH_BASE, differing, read_word
from sortig.sequence.packed import joined, top_bases

HITS_PER_ITEM, ROWS_PER_ITEM = 512, 128
QUEUE = 32
"""Hits wait for their next test in a queue, so that items in lockstep take each test together."""
FIRST_SCAN = 256
"""Scanning further for every hit would take the square of a long HSP's length."""
ITEMS_PER_LANE = 1 << 16
"""Of one launch, so that progress is logged."""
TARGET_BYTES_PER_WINDOW, QUERY_BYTES_PER_WINDOW = 128, 160
"""The target's take half of the room, and the query's, on both strands, half of the rest."""
JOINS_PER_DEVICE = 4
"""At least, so that several GPUs finish at about the same time."""
LOW_BITS, HIGH_BITS = 0x55555555, 0xAAAAAAAA


class Optimism(NamedTuple):
    """The most that a match gains, and the least that a transition and a transversion cost."""

    match: int
    transition: int
    transversion: int


class Bound(NamedTuple):
    """Of a scan, after whole blocks of columns."""

    total: int
    peak: int
    best: int
    """No prefix scores more."""


class Join(NamedTuple):
    table: TargetTable
    windows: KeyedWindows
    items: I64
    """Those before each window. The items of one window take turns through its buckets."""
    variants: int


@helper
def _variant(key: int, number: int) -> int:
    """The key itself, then each with one transition."""
    return key ^ (1 << 2 * number) >> 1


@helper
def _add_counts(bound: Bound, optimism: Optimism, columns: int, unequal: int, transversions: int) -> Bound:
    match, transition = int32(optimism.match), int32(optimism.transition)
    top = bound.total + match * int32(columns) - match * unequal
    total = top - transition * unequal - (int32(optimism.transversion) - transition) * transversions
    return Bound(total, max(bound.peak, total), max(bound.best, top))


@helper
def _add_block(bound: Bound, optimism: Optimism, columns: int, difference: int) -> Bound:
    unequal = popcount((difference | difference >> 1) & LOW_BITS)
    return _add_counts(bound, optimism, columns, unequal, popcount(difference & LOW_BITS))


@helper
def _add_halves(bound: Bound, optimism: Optimism, difference: int) -> Bound:
    high, low = uint32(difference >> 32), uint32(difference)
    return _add_block(_add_block(bound, optimism, 16, high), optimism, 16, low)


@helper
def _add_word(bound: Bound, optimism: Optimism, difference: int) -> Bound:
    """As one block, whose halves share each bit count. That is close enough once the total has fallen."""
    high, low = uint32(difference >> 32), uint32(difference)
    transversions = high & LOW_BITS | low << 1 & HIGH_BITS
    unequal = transversions | high >> 1 & LOW_BITS | low & HIGH_BITS
    return _add_counts(bound, optimism, 32, popcount(unequal), popcount(transversions))


@helper
def _may_pass(pair: Pair, optimism: Optimism, table: TargetTable, entry: int, flanks: I64) -> bool:
    theirs, start = table.flanks[FLANK_WORDS * int(entry) :], Bound(int32(0), int32(0), int32(0))
    near = _add_halves(start, optimism, theirs[0] ^ flanks[0])
    middle = _add_word(near, optimism, theirs[1] ^ flanks[1])
    left = _add_word(middle, optimism, (theirs[2] ^ flanks[2]) & ~seeds.FLAGS)
    first = _add_halves(start, optimism, theirs[LEFT_WORDS] ^ flanks[LEFT_WORDS])
    right = _add_word(first, optimism, theirs[LEFT_WORDS + 1] ^ flanks[LEFT_WORDS + 1])
    may_go_on = min(left.peak - left.total, right.peak - right.total) <= int32(pair.scores.xdrop)
    is_unbounded = int32(theirs[2] | flanks[2]) & seeds.NEAR_NON_BASE != 0
    return may_go_on | is_unbounded | (left.best + right.best >= int32(pair.scores.hspthresh))


@helper
def _follows_hit(seeding: Seeding, table: TargetTable, entry: int, flanks: I64) -> bool:
    """A quick part of the second test, which most hits between two microsatellites fail."""
    theirs = table.flanks[FLANK_WORDS * int(entry) :]
    are_windows = int32(theirs[2] & flanks[2]) & seeds.FOLLOWS_WINDOW != 0
    return are_windows & seeds.seed_matches(seeding, (theirs[0] ^ flanks[0]) << 2)


@helper
def _changes(difference: int) -> int:
    """For each base: the low bit if it differs, and the high bit too if by a transversion."""
    return differing(difference, 0) | (difference & LOW_BIT_OF_EACH_BASE) << 1


@helper
def _is_first_hit(seeding: Seeding, table: TargetTable, entry: int, query: int, flanks: I64) -> bool:
    """It tests the window, and all those that overlap it from the left, at once: a base's bits for each."""
    near, far = (
        table.flanks[FLANK_WORDS * entry] ^ flanks[0],
        table.flanks[FLANK_WORDS * entry + 1] ^ flanks[1],
    )
    near, far, care, once, twice = _changes(near), _changes(far), seeding.care, 0, 0
    while care:
        changes = joined(near, far, 31 - (trailing_zeros(care) >> 1))
        once, twice, care = once | changes, twice | once & changes, care & care - 1
    matching = ~(once >> 1 | (twice if seeding.transitions else once)) & LOW_BIT_OF_EACH_BASE
    is_first, earlier = matching >> 62, matching & top_bases(seeding.span) & (1 << 62) - 1
    while is_first and earlier:
        back = leading_zeros(earlier) >> 1
        # A window lies on one strand.
        is_whole = query <= 0 or query - back >= seeding.span
        is_first = not (is_whole and seeds.are_windows(seeding, table.ends[entry] - back, query - back))
        earlier ^= 1 << 62 - 2 * back
    return is_first != 0


@kernel
def count_items(window: int, join: Join, counts: I32) -> None:
    """For each of the query's windows: how many items its hits make."""
    hits = 0
    for number in range(join.variants):
        key = _variant(join.windows.keys[window], number)
        hits += join.table.buckets[key + 1] - join.table.buckets[key]
    counts[window] = (hits + HITS_PER_ITEM - 1) // HITS_PER_ITEM


@kernel
def sift_hits(
    item: int, found: Rows, first: int, pair: Pair, seeding: Seeding, optimism: Optimism, join: Join
) -> None:
    """For a share of one query window's hits: append the ends of those that pass the first two tests."""
    table, window = join.table, owner_of(join.items, first + item)
    turn, turns = first + item - join.items[window], int32(join.items[window + 1] - join.items[window])
    key, query, variants = join.windows.keys[window], join.windows.ends[window], int32(join.variants)
    flanks, queue = local(FLANK_WORDS), local(QUEUE, int32)
    for number in range(FLANK_WORDS):
        flanks[number] = seeds.stored_flank(
            seeding.query, seeding.span, pair.scores.is_ambiguous, query, number
        )
    variant = entry = stop = int32(0)
    while entry < stop or variant < variants:
        queued = kept = int32(0)
        while queued < QUEUE:
            while entry >= stop and variant < variants:
                bucket = _variant(key, variant)
                entry, stop = int32(table.buckets[bucket] + turn), int32(table.buckets[bucket + 1])
                variant += 1
            if entry >= stop:
                break
            if _may_pass(pair, optimism, table, entry, flanks) and not _follows_hit(
                seeding, table, entry, flanks
            ):
                queue[queued] = entry
                queued += 1
            entry += turns
        for at in range(queued):
            queue[kept] = queue[at]
            kept += int32(_is_first_hit(seeding, table, queue[at], query, flanks))
        row = new_row(found, kept) if kept else 0
        for at in range(kept):
            set_cell(found, row + at, 0, table.ends[queue[at]])
            set_cell(found, row + at, 1, query)


@helper
def _cursor_within(genome: Genome, cursor: int) -> int:
    """No scan passes the genome's end, so any bases will do there."""
    return min(cursor, 32 * (min(len(genome.bases), len(genome.kinds)) - 2))


@helper
def _most_of_scan(pair: Pair, optimism: Optimism, target: int, query: int) -> int:
    """No scan from these cursors scores more. It is `hspthresh` if the scan may be unfinished."""
    total = peak = best = int32(0)
    for done in range(0, FIRST_SCAN - 32, 32):
        ours, theirs = _cursor_within(pair.target, target + done), _cursor_within(pair.query, query + done)
        if (
            pair.scores.is_ambiguous
            and (kinds_at(pair.target, ours) | kinds_at(pair.query, theirs)) & NON_BASES
        ):
            break
        difference = read_word(pair.target.bases, ours) ^ read_word(pair.query.bases, theirs)
        for shift in range(48, -16, -16):
            block = uint32(difference >> shift) & 0xFFFF
            total, peak, best = _add_block(Bound(total, peak, best), optimism, 8, block)
        if peak - total > pair.scores.xdrop:
            return int(best)
    return pair.scores.hspthresh


@kernel
def bound_hits(
    item: int, found: Rows, first: int, pair: Pair, optimism: Optimism, targets: I64, queries: I64
) -> None:
    """For each hit: append its ends if it passes the third test."""
    target, query = targets[first + item], queries[first + item]
    most = _most_of_scan(pair, optimism, -target, -query) + _most_of_scan(pair, optimism, target, query)
    if most >= pair.scores.hspthresh:
        row = new_row(found)
        set_cell(found, row, 0, target)
        set_cell(found, row, 1, query)


@kernel
def extend_hits(item: int, found: Rows, first: int, pair: Pair, targets: I64, queries: I64) -> None:
    """For each hit: append its ends if it passes the last test."""
    target, query = targets[first + item], queries[first + item]
    extension = extend_hit(pair, target, query, FIRST_SCAN, FIRST_SCAN)
    is_unfinished = max(extension.scanned_left, extension.scanned_right) == FIRST_SCAN
    if extension.score >= pair.scores.hspthresh or is_unfinished:
        row = new_row(found)
        set_cell(found, row, 0, target)
        set_cell(found, row, 1, query)


def optimism_of(settings: AlignmentSettings) -> Optimism:
    best = [max(settings.matrix[4 * base + (base ^ change)] for base in range(4)) for change in range(4)]
    if max(*best[1:], settings.bad_score) > 0 or settings.bad_score > min(settings.matrix):
        return Optimism(MAX_SCORE, 0, 0)  # No scan is then known to end, so every hit goes on.
    return Optimism(best[0], -best[2], -max(best[1], best[3]))


def find_hits(
    device: Device,
    pair: Pair,
    seeding: Seeding,
    settings: AlignmentSettings,
    team: Team,
    shard: int = 0,
    shards: int = 1,
) -> np.ndarray:
    """The hits of a shard of the query that pass: a row of their ends in each genome."""
    recorder, words = device.recorder, len(seeding.query.windows)
    parts = JOINS_PER_DEVICE * team.size if team.size > 1 else 1
    edges = [words * part // (shards * parts) for part in range(shard * parts, (shard + 1) * parts + 1)]

    def parts_of(side: seeds.Seeded, edges: list[int], size: int) -> list[tuple[slice, int]]:
        ranges = starmap(slice, pairwise(edges))
        return [part for own in ranges for part in seeds.window_parts(device, side.windows, own, size)]

    target_parts, query_parts = team.once(
        "parts",
        lambda: (
            parts_of(seeding.target, [0, len(seeding.target.windows)], TARGET_BYTES_PER_WINDOW),
            parts_of(seeding.query, edges, 2 * QUERY_BYTES_PER_WINDOW),
        ),
    )
    found, optimism = [np.empty((2, 0), np.int64)], optimism_of(settings)
    joins, at_once = len(target_parts) * len(query_parts), ITEMS_PER_LANE * device.lockstep

    def sift(table: TargetTable, words: slice, count: int, number: int) -> None:
        with recorder.stage("query", items=2 * count):
            join = _join(device, seeding, table, words)

        def launch(part: range, rows: Rows) -> None:
            device.run(sift_hits, len(part), rows, part.start, pair, seeding, optimism, join)

        with recorder.stage("extend"):
            items = range(device.item(join.items, -1))
            for first in items[::at_once]:
                part = items[first : first + at_once]
                for _, sifted in appended_rows(device, launch, part, 2, ROWS_PER_ITEM * len(part)):
                    with recorder.stage("scan", items=len(sifted[0])):
                        found.extend(_extended(device, pair, optimism, *sifted))
                    del sifted
                recorder.advance(number + part.stop / len(items), joins, depth=0)

    tables: dict[int, TargetTable] = {}
    for number in team.claims(joins):
        part, query_part = divmod(number, len(query_parts))
        if part not in tables:
            tables.clear()
            with recorder.stage("table", items=target_parts[part][1]):
                tables[part] = seeds.target_table(device, pair, seeding, *target_parts[part])
        sift(tables[part], *query_parts[query_part], number)
    return np.hstack(found)


def _extended(device: Device, pair: Pair, optimism: Optimism, targets: I64, queries: I64) -> list[np.ndarray]:
    """The hits that pass the last two tests."""

    def launch(part: range, rows: Rows) -> None:
        device.run(bound_hits, len(part), rows, part.start, pair, optimism, targets, queries)

    return [
        downloaded_rows(device, extend_hits, range(len(left[0])), 2, pair, *left)
        for _, left in appended_rows(device, launch, range(len(targets)), 2, len(targets) // 2)
    ]


def _join(device: Device, seeding: Seeding, table: TargetTable, words: slice) -> Join:
    windows = seeds.sorted_windows(device, seeding, seeding.query, table.key_bases, words)
    join = Join(table, windows, device.empty(0, np.int64), 1 + seeding.transitions * table.key_bases)
    counts = device.column(count_items, len(windows.keys), np.int32, join)
    return join._replace(items=device.offsets(counts)[0])
