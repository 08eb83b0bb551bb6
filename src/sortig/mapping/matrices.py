"""The matrices of many pairs of sequences, with affine gaps (Gotoh). A group is filled a strip at a time.

           candidate
         A  C  G  T  T  A          Each cell has three scores: the best of any alignment that ends there,
query A  *  .  .  .  .  .          of one that ends in a deletion, and of one that ends in an insertion.
      C  .  *  .  .  .  .          A strip's scores stay in registers, and only its last row is stored.
      T  .  .  -  *  .  .          Four bits say where a cell's scores came from, so that a column of a
      T  .  .  .  .  *  .          strip is one word. Here the path is 2=1D2=.

Where too few matrices fit a GPU to keep it busy, several lanes share each. They fill a round of consecutive
strips together, each lane one column behind the lane above it.
"""

from typing import NamedTuple

from sortig.compute.kernel.language import (
    I32,
    I64,
    U64,
    helper,
    int32,
    lane_count,
    local,
    lsr,
    sync_lanes,
    uint32,
    unrolled,
)
from sortig.compute.kernel.structs import Struct, Structs
from sortig.sequence.bits import bit_at
from sortig.sequence.cursors import first_position, read_base, read_word
from sortig.sequence.views import Sequences

GLOBAL, LOCAL, INFIX = range(3)
STRIP = 16
CPU_GROUP = 16
"""The pairs of one item on the CPU, whose loop over them is vectorised. On a GPU each lane has one."""
NON_BASE, OUTSIDE, NEVER_PAIRED = 4, 5, -(1 << 20)
LOW_BITS = 0x55555555
UNREACHED = -(1 << 30)
"""Scores are stored in 32 bits."""
START, DIAGONAL, DELETION, INSERTION = range(4)
SOURCE, DELETION_GOES_ON, INSERTION_GOES_ON = 3, 4, 8


class Scoring(NamedTuple):
    """Costs are positive, and a gap of n bases costs `gap_open` + n * `gap_extend`."""

    mode: int
    match: int
    mismatch: int
    gap_open: int
    gap_extend: int
    end_bonus: int
    """What a local alignment gains for each end of the query that it reaches."""


class Masked(NamedTuple):
    sequences: Sequences
    other: U64
    """The non-bases of their text, which match nothing. Empty if there are none."""


class Pairs(NamedTuple):
    queries: Masked
    candidates: Masked
    diagonals: I32
    """Empty, or for a local alignment: where in the candidate each query is expected to start."""
    band: int
    """How far from that diagonal cells are filled, at least."""


class Alignment(Struct):
    score: int
    query_start: int
    query_end: int
    candidate_start: int
    candidate_end: int
    matches: int
    edits: int
    """Mismatches, and bases in gaps."""


class Matrices(NamedTuple):
    """For each pair: rows of scores, insertions and letters, then the strips. A group's words interleave.

    A band's columns are counted from its own left edge, so that all the pairs of a group have the same.
    """

    words: I32
    offsets: I64
    widths: I64
    rounds: I64
    """Of each group."""
    group: int
    """How many pairs make one."""
    lane_bits: int
    """Two to this power of lanes share a pair. It is 0 for a band."""
    pairs: int
    first: int
    """The number of the first among all."""


class Matrix(NamedTuple):
    """Where a pair's words are."""

    origin: int
    step: int
    lane_bits: int
    width: int
    strip_width: int
    shift: int
    """The candidate's base in column 0."""


@helper
def strip_width(pairs: Pairs, width: int) -> int:
    return STRIP + 2 * pairs.band if len(pairs.diagonals) else width


@helper
def strip_start(pairs: Pairs, top: int) -> int:
    return top if len(pairs.diagonals) else 0


@helper
def matrix_of(pairs: Pairs, matrices: Matrices, item: int) -> Matrix:
    group = item // matrices.group
    origin, width = (
        matrices.offsets[group] - matrices.offsets[0] + item % matrices.group,
        matrices.widths[group],
    )
    shift = pairs.diagonals[matrices.first + item] - pairs.band if len(pairs.diagonals) else 0
    lane_bits = matrices.lane_bits if lane_count() > 1 else 0
    return Matrix(origin, matrices.group, lane_bits, width, strip_width(pairs, width), shift)


@helper
def sources_word(own: Matrix, strip: int, column: int, half: int) -> int:
    """One of the two of a strip's nth column. The words that lanes write at one time lie side by side."""
    last_lane = (1 << own.lane_bits) - 1
    lane = strip & last_lane
    time = (strip >> own.lane_bits) * (own.strip_width + last_lane) + column + lane
    return own.origin + (3 * own.width + (2 * time + half << own.lane_bits) + lane) * own.step


@helper
def is_non_base(side: Masked, cursor: int) -> bool:
    return len(side.other) > 0 and bit_at(side.other, first_position(cursor, 1)) != 0


@helper
def gap_score(scoring: Scoring, bases: int) -> int:
    return -scoring.gap_open - scoring.gap_extend * bases if bases else 0


@helper
def top_score(scoring: Scoring, columns: int) -> int:
    """Before the query's first base."""
    return gap_score(scoring, columns) if scoring.mode == GLOBAL else scoring.end_bonus


@helper
def left_score(scoring: Scoring, rows: int) -> int:
    """Before the candidate's first base."""
    return scoring.end_bonus if rows == 0 else 0 if scoring.mode == LOCAL else gap_score(scoring, rows)


class Strip(NamedTuple):
    """An item's pairs, side by side."""

    scores: I32
    deletions: I32
    """For each row."""
    corners: I32
    letters: I32
    usable: I32
    """The query's, and the low bit of each that is a base."""
    last_rows: I32
    """The query's last, or one outside the strip."""


class Best(NamedTuple):
    scores: I32
    rows: I32
    columns: I32


@helper
def _start_strip(pairs: Pairs, scoring: Scoring, pair: int, top: int, strip: Strip, at: int) -> None:
    queries, usable, word = pairs.queries.sequences, 0, 0
    start, left = queries.start[pair] + top, queries.length[pair] - top
    for row in range(min(STRIP, left)):
        usable |= (not is_non_base(pairs.queries, start + row)) << 30 - 2 * row
    if left > 0:
        word = lsr(read_word(queries.text, start), 32)
    strip.letters[at], strip.usable[at], strip.last_rows[at] = word, usable, left - 1
    for row in range(STRIP):
        strip.scores[row * CPU_GROUP + at] = left_score(scoring, top + row + 1)
        strip.deletions[row * CPU_GROUP + at] = UNREACHED


@helper
def _fill_column(
    scoring: Scoring, strip: Strip, count: int, edge: I32, apart: int, out: I32, step: int
) -> None:
    """`edge` has the scores above, with the insertions and the letters so far `apart`."""
    opening, extension = int32(scoring.gap_open + scoring.gap_extend), int32(scoring.gap_extend)
    match, floor = int32(scoring.match), int32(0 if scoring.mode == LOCAL else UNREACHED)
    # Stores to the matrices, whose places are not constants, would keep the loop from vectorising.
    made = local(4 * CPU_GROUP, int32)
    for at in range(count):
        score, insertion, letter = int32(edge[at]), int32(edge[apart + at]), int32(edge[2 * apart + at])
        unequal = uint32(strip.letters[at]) ^ uint32(letter & 3) * LOW_BITS
        equal = int32(~(unequal | unequal >> 1)) & int32(strip.usable[at]) & -(letter < NON_BASE)
        mismatch = int32(NEVER_PAIRED if letter == OUTSIDE else -scoring.mismatch)
        diagonal, strip.corners[at], sources = int32(strip.corners[at]), score, uint32(0)
        for row in unrolled(STRIP):
            left = int32(strip.scores[row * CPU_GROUP + at])
            deletion, opened = int32(strip.deletions[row * CPU_GROUP + at]) - extension, left - opening
            bits, deletion = DELETION_GOES_ON * (deletion > opened), max(deletion, opened)
            insertion, opened = insertion - extension, score - opening
            bits, insertion = bits | INSERTION_GOES_ON * (insertion > opened), max(insertion, opened)
            paired = diagonal + (match if equal & int32(1 << 30 - 2 * row) else mismatch)
            score, diagonal = max(paired, deletion, floor, insertion), left
            strip.scores[row * CPU_GROUP + at], strip.deletions[row * CPU_GROUP + at] = score, deletion
            source = int32(DIAGONAL if score == paired else DELETION if score == deletion else INSERTION)
            sources = sources << 4 | uint32(bits | source * (score != floor))
            if row & 7 == 7:
                made[(row >> 3) * CPU_GROUP + at] = sources
        made[2 * CPU_GROUP + at], made[3 * CPU_GROUP + at] = score, insertion
    for half in unrolled(2):
        for at in range(count):
            out[half * step + at] = made[half * CPU_GROUP + at]
        for at in range(count):
            edge[half * apart + at] = made[(2 + half) * CPU_GROUP + at]


@helper
def _raise_best(best: Best, at: int, score: int, rows: int, column: int) -> None:
    is_better = score > int32(best.scores[at])
    best.rows[at] = rows if is_better else int32(best.rows[at])
    best.columns[at] = column if is_better else int32(best.columns[at])
    best.scores[at] = max(score, int32(best.scores[at]))


@helper
def _note_best(strip: Strip, count: int, top: int, column: int, best: Best) -> None:
    """Rows past the query's end match nothing, and nor do columns outside, so none holds the first peak."""
    for at in range(count):
        peak = int32(0)
        for row in range(STRIP):
            peak = max(peak, int32(strip.scores[row * CPU_GROUP + at]) * STRIP + int32(STRIP - 1 - row))
        _raise_best(best, at, peak >> 4, top + STRIP - (peak & STRIP - 1), column)


@helper
def _note_last_row(
    scoring: Scoring, strip: Strip, count: int, top: int, column: int, letters: I32, best: Best
) -> None:
    floor = int32(0 if scoring.mode == LOCAL else UNREACHED)
    for at in range(count):
        last, last_row = floor, int32(strip.last_rows[at])
        for row in range(STRIP):
            score = int32(strip.scores[row * CPU_GROUP + at])
            last = score if last_row == int32(row) else last
        score = last + int32(scoring.end_bonus) if (last > floor) & (letters[at] != OUTSIDE) else UNREACHED
        if scoring.mode == GLOBAL:
            best.scores[at] = score if score > UNREACHED else int32(best.scores[at])
        else:
            _raise_best(best, at, score, top + last_row + 1, column)


@helper
def _start_matrix(pairs: Pairs, scoring: Scoring, own: Matrix, pair: int, lane: int, words: I32) -> None:
    candidates, apart = pairs.candidates.sequences, own.width * own.step
    for column in range(lane, own.width, 1 << own.lane_bits):
        word, letter = own.origin + column * own.step, OUTSIDE
        if 0 <= own.shift + column < candidates.length[pair]:
            cursor = candidates.start[pair] + own.shift + column
            letter = NON_BASE if is_non_base(pairs.candidates, cursor) else read_base(candidates.text, cursor)
        words[word] = top_score(scoring, column + 1) if column < own.strip_width else 0
        words[word + apart], words[word + 2 * apart] = UNREACHED, letter


@helper
def _start_best(
    pairs: Pairs, scoring: Scoring, own: Matrix, pair: int, lane: int, best: Best, at: int
) -> None:
    """The alignment that pairs no bases. The lane of the query's last row holds it."""
    length = pairs.queries.sequences.length[pair]
    rows = 0 if scoring.mode == LOCAL else length
    columns = pairs.candidates.sequences.length[pair] if scoring.mode == GLOBAL else 0
    has_last_row = max(length - 1, 0) // STRIP & (1 << own.lane_bits) - 1 == lane
    best.scores[at] = gap_score(scoring, rows + columns) if has_last_row else UNREACHED
    best.rows[at], best.columns[at] = rows, columns - own.shift


@helper
def _fill_strip(
    pairs: Pairs, scoring: Scoring, own: Matrix, words: I32, first: int, count: int, top: int, best: Best
) -> None:
    strip = Strip(
        local(STRIP * CPU_GROUP, int32), local(STRIP * CPU_GROUP, int32),
        local(CPU_GROUP, int32), local(CPU_GROUP, int32), local(CPU_GROUP, int32), local(CPU_GROUP, int32),
    )  # fmt: skip
    start, has_last_row = strip_start(pairs, top), False
    for at in range(count):
        _start_strip(pairs, scoring, first + at, top, strip, at)
        strip.corners[at] = (
            words[own.origin + (start - 1) * own.step + at] if start else left_score(scoring, top)
        )
        has_last_row |= 0 <= strip.last_rows[at] < STRIP
    last_lane, apart, half = (1 << own.lane_bits) - 1, own.width * own.step, own.step << own.lane_bits
    lane, out = top // STRIP & last_lane, sources_word(own, top // STRIP, 0, 0)
    for done in range(-lane, own.strip_width + last_lane - lane):
        if 0 <= done < own.strip_width:
            edge, column = words[own.origin + (start + done) * own.step :], int32(start + done + 1)
            _fill_column(scoring, strip, count, edge, apart, words[out + 2 * half * done :], half)
            if scoring.mode == LOCAL:
                _note_best(strip, count, int32(top), column, best)
            if has_last_row:
                _note_last_row(scoring, strip, count, int32(top), column, edge[2 * apart :], best)
        sync_lanes()


@helper
def fill_matrices(
    pairs: Pairs,
    scoring: Scoring,
    matrices: Matrices,
    first: int,
    count: int,
    lane: int,
    found: Structs[Alignment],
) -> None:
    """One lane's strips, of so many pairs of one group. It finds where their best alignments end."""
    best = Best(local(CPU_GROUP, int32), local(CPU_GROUP, int32), local(CPU_GROUP, int32))
    for at in range(count):
        own, pair = matrix_of(pairs, matrices, first + at), matrices.first + first + at
        _start_matrix(pairs, scoring, own, pair, lane, matrices.words)
        _start_best(pairs, scoring, own, pair, lane, best, at)
    sync_lanes()
    own = matrix_of(pairs, matrices, first)
    for done in range(matrices.rounds[first // matrices.group]):
        top = STRIP * ((done << own.lane_bits) + lane)
        _fill_strip(pairs, scoring, own, matrices.words, matrices.first + first, count, top, best)
    # Of equal scores the upper strip's stands, as it would with one lane.
    for turn in range(1 << own.lane_bits):
        for at in range(count if turn == lane else 0):
            kept, score, rows = found[first + at], best.scores[at], best.rows[at]
            if turn == 0 or score > kept.score or (score == kept.score and rows < kept.query_end):
                end = best.columns[at] + matrix_of(pairs, matrices, first + at).shift
                found[first + at] = Alignment(score=score, query_end=rows, candidate_end=end)
        sync_lanes()
