"""An index as kernels see it, and the kernels of `locate`.

A probe is an oriented query (see `sequence/strands.py`): the query as given, or its reverse complement. A hit
is one integer, so that hits in numerical order are in the order of the output:

    | query (23 bits) | position (39 bits) | 1 if reverse |
"""

from typing import NamedTuple

from sortig.compute.device.offsets import count_below, owner_of
from sortig.compute.kernel.language import I64, U8, U32, U64, UInt, helper, kernel, lsr
from sortig.sequence.cursors import compare_bases, read_word
from sortig.sequence.letters import NOT_A_BASE
from sortig.sequence.packed import top_bases
from sortig.sequence.strands import REVERSE, number_of, oriented, strand_of

POSITION_BITS = 39
QUERY_SHIFT = POSITION_BITS + 1
ANCHOR_TRIES = 32
# A bucket this much above the mean suggests a repeat.
CROWDED_FACTOR = 4


class Resident(NamedTuple):
    """The reference, the bucket table, and the permutation's rows from `first_row` on."""

    bases: U64
    size: int
    runs: I64
    """The start and the end of each."""
    buckets: UInt
    bucket_bases: int
    span: int
    windows: int
    rows: UInt
    first_row: int
    damage: I64
    """Set by a kernel that meets a value out of range. A full check would read the whole index."""


class Ranges(NamedTuple):
    """Part of a list of ranges that are laid end to end. Parts are cut evenly, however long a range is."""

    lows: I64
    """Where each range starts."""
    offsets: I64
    first: int


class Probes(NamedTuple):
    bases: U64
    """The queries end to end."""
    starts: I64
    """Cursors."""
    lengths: I64
    """0 for a query with a non-base, which occurs nowhere."""
    first_query: int


class Pattern(NamedTuple):
    """The bases to compare with a window's first."""

    bases: U64
    at: int
    length: int


class Hits(NamedTuple):
    keys: I64
    found: U8


@helper
def window_start(index: Resident, row: int) -> int:
    position = index.rows[row - index.first_row]
    if 0 <= position <= index.size - index.span:
        return position
    index.damage[0] = 1
    return 0


@helper
def bucket_rows(index: Resident, first_bucket: int, end_bucket: int) -> tuple[int, int]:
    low, high = index.buckets[first_bucket], index.buckets[end_bucket]
    if 0 <= low <= high <= index.windows:
        return low, high
    index.damage[0] = 1
    return 0, 0


@helper
def candidate_at(candidates: Ranges, item: int) -> tuple[int, int]:
    """The number of the range that holds the item, and the item's value there."""
    owner = owner_of(candidates.offsets, candidates.first + item)
    return owner, candidates.lows[owner] + candidates.first + item - candidates.offsets[owner]


@kernel
def place_probes(query: int, text: U8, codes: U8, bounds: I64, probes: Probes) -> None:
    """For each query: the start and the length of its two probes."""
    start, end, seen = bounds[query], bounds[query + 1], 0
    for at in range(start, end):
        seen |= codes[text[at]]
    length = 0 if seen & NOT_A_BASE else end - start
    probes.starts[oriented(query)], probes.starts[oriented(query, REVERSE)] = start, -end
    probes.lengths[oriented(query)] = probes.lengths[oriented(query, REVERSE)] = length


@helper
def prefix_rows(index: Resident, bases: U64, at: int, length: int) -> tuple[int, int]:
    """The rows of every bucket in which a window could start with these bases."""
    known = min(length, index.bucket_bases)
    prefix = lsr(read_word(bases, at), 64 - 2 * known) if known else 0
    free_bits = 2 * (index.bucket_bases - known)
    return bucket_rows(index, prefix << free_bits, (prefix + 1) << free_bits)


@helper
def choose_anchor(index: Resident, bases: U64, start: int, length: int) -> int:
    """The offset of the window to look up. One from a repeat would leave many candidates to verify."""
    last = length - index.span
    if last <= 0:
        return 0
    ordinary = CROWDED_FACTOR * (1 + (index.windows >> 2 * index.bucket_bases))
    best, fewest = 0, index.windows + 1
    for offset in range(0, last + 1, 1 + last // ANCHOR_TRIES):
        low, high = prefix_rows(index, bases, start + offset, index.span)
        if high - low < fewest:
            best, fewest = offset, high - low
        if fewest <= ordinary:
            break
    return best


@helper
def compare_row(index: Resident, row: int, pattern: Pattern) -> int:
    return compare_bases(index.bases, window_start(index, row), pattern.bases, pattern.at, pattern.length)


@helper
def first_row_above(index: Resident, low: int, high: int, pattern: Pattern, order: int) -> int:
    """The first row whose window compares above `order` with the pattern."""
    while low < high:
        middle = (low + high) >> 1
        if compare_row(index, middle, pattern) <= order:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def find_windows(probe: int, index: Resident, probes: Probes, anchors: I64, lows: I64, sizes: I64) -> None:
    """For each probe: the resident rows that start with it or, if it is over k long, equal its anchor."""
    start = probes.starts[probe]
    length = min(probes.lengths[probe], index.span)
    anchor = choose_anchor(index, probes.bases, start, probes.lengths[probe])
    low, high = prefix_rows(index, probes.bases, start + anchor, length)
    low = max(low, index.first_row)
    high = max(low, min(high, index.first_row + len(index.rows))) if length else low
    pattern = Pattern(probes.bases, start + anchor, length)
    low = first_row_above(index, low, high, pattern, order=-1)
    # Most probes occur once or never, so gallop to the end of the range.
    reach = 1
    while low + reach <= high:
        if compare_row(index, low + reach - 1, pattern):
            high = low + reach - 1
        reach *= 2
    high = first_row_above(index, low + reach // 4, high, pattern, order=0)
    anchors[probe], lows[probe], sizes[probe] = anchor, low, high - low


@helper
def within_one_run(edges: I64, start: int, end: int) -> bool:
    """Runs start at the even edges and end at the odd ones."""
    edge = owner_of(edges, start)
    return edge & 1 == 0 and edges[edge] <= start and end <= edges[edge + 1]


@helper
def occurs_at(index: Resident, probes: Probes, probe: int, position: int) -> bool:
    return not compare_bases(index.bases, position, probes.bases, probes.starts[probe], probes.lengths[probe])


@helper
def hit_key(probes: Probes, probe: int, position: int) -> int:
    return (probes.first_query + number_of(probe)) << QUERY_SHIFT | position << 1 | strand_of(probe)


@kernel
def verify_windows(
    item: int, index: Resident, probes: Probes, anchors: I64, candidates: Ranges, hits: Hits
) -> None:
    """For each candidate row: its hit, and whether the whole probe matches there."""
    probe, row = candidate_at(candidates, item)
    position = window_start(index, row) - anchors[probe]
    length = probes.lengths[probe]
    hits.keys[item] = hit_key(probes, probe, position)
    hits.found[item] = length <= index.span or (
        within_one_run(index.runs, position, position + length) and occurs_at(index, probes, probe, position)
    )


class Heads(NamedTuple):
    """The probes that are shorter than k, sorted by their first `length` bases: all of them, or 32."""

    keys: U64
    probes: U32
    length: int
    first_tail: int = 0
    """The tail of a kernel's item 0."""


@helper
def head_key(bases: U64, cursor: int, length: int) -> int:
    """It is never negative, so `owner_of` can bisect. Verification makes up for the bit that may be lost."""
    return lsr(read_word(bases, cursor) & top_bases(length), 1)


@kernel
def read_heads(item: int, probes: Probes, heads: Heads) -> None:
    """For each short probe: its first bases, as a sort key."""
    heads.keys[item] = head_key(probes.bases, probes.starts[heads.probes[item]], heads.length)


@helper
def tail_at(index: Resident, heads: Heads, item: int) -> tuple[int, int]:
    """A tail is a position too near its run's end to start a window. Gives it and the bases left, or 0."""
    tail, per_run = heads.first_tail + item, index.span - heads.length
    run = tail // per_run
    room = heads.length + tail % per_run
    position = index.runs[2 * run + 1] - room
    return position, room if position >= index.runs[2 * run] else 0


@kernel
def find_heads(item: int, index: Resident, _: Probes, heads: Heads, lows: I64, sizes: I64) -> None:
    """For each position in the last k - 1 bases of a run: the range of short probes that may start there."""
    position, room = tail_at(index, heads, item)
    lows[item] = sizes[item] = 0
    if room:
        key = head_key(index.bases, position, heads.length)
        last = owner_of(heads.keys, key)
        if heads.keys[last] == key:
            lows[item] = count_below(heads.keys, key)
            sizes[item] = last + 1 - lows[item]


@kernel
def verify_tails(
    item: int, index: Resident, probes: Probes, heads: Heads, candidates: Ranges, hits: Hits
) -> None:
    """For each candidate pair of such a position and a short probe: its hit, and whether it matches."""
    tail, head = candidate_at(candidates, item)
    probe = heads.probes[head]
    position, room = tail_at(index, heads, tail)
    hits.keys[item] = hit_key(probes, probe, position)
    hits.found[item] = 0 < probes.lengths[probe] <= room and occurs_at(index, probes, probe, position)
