"""The matrices of many pairs of sequences, with affine gaps (Gotoh). A group is filled a strip at a time.

           candidate
         A  C  G  T  T  A          Each cell has three scores: the best of any alignment that ends there,
query A  *  .  .  .  .  .          of one that ends in a deletion, and of one that ends in an insertion.
      C  .  *  .  .  .  .          A strip's scores stay in registers, and only its last row is stored.
      T  .  .  -  *  .  .          Four bits say where a cell's scores came from, so that a column of a
      T  .  .  .  .  *  .          strip is one word. Here the path is 2=1D2=.
"""

from typing import NamedTuple

from sortig.compute.kernel.language import I32, I64, U64, helper, int32, local, lsr, uint32, unrolled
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
    """Of each group."""
    group: int
    """How many pairs make one."""
    pairs: int
    first: int
    """The number of the first among all."""


class Matrix(NamedTuple):
    """Where a pair's words are."""

    origin: int
    step: int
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
    return Matrix(origin, matrices.group, width, strip_width(pairs, width), shift)


@helper
def sources_word(own: Matrix, strip: int, column: int) -> int:
    """The first of the two of a strip's nth column."""
    return own.origin + (3 * own.width + 2 * (strip * own.strip_width + column)) * own.step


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
def _start_matrix(pairs: Pairs, scoring: Scoring, matrices: Matrices, item: int, best: Best, at: int) -> None:
    own, pair, candidates = (
        matrix_of(pairs, matrices, item),
        matrices.first + item,
        pairs.candidates.sequences,
    )
    length, columns = pairs.queries.sequences.length[pair], candidates.length[pair]
    for column in range(own.width):
        word, letter, cursor = (
            own.origin + column * own.step,
            OUTSIDE,
            candidates.start[pair] + own.shift + column,
        )
        if 0 <= own.shift + column < columns:
            letter = NON_BASE if is_non_base(pairs.candidates, cursor) else read_base(candidates.text, cursor)
        matrices.words[word] = top_score(scoring, column + 1) if column < own.strip_width else 0
        matrices.words[word + own.width * own.step], matrices.words[word + 2 * own.width * own.step] = (
            UNREACHED,
            letter,
        )
    best.rows[at] = 0 if scoring.mode == LOCAL else length
    best.columns[at] = columns if scoring.mode == GLOBAL else -own.shift
    best.scores[at] = gap_score(scoring, best.rows[at] + (columns if scoring.mode == GLOBAL else 0))


@helper
def fill_matrices(
    pairs: Pairs, scoring: Scoring, matrices: Matrices, first: int, count: int, found: Structs[Alignment]
) -> None:
    """Of so many pairs of one group. It finds where their best alignments end."""
    strip = Strip(
        local(STRIP * CPU_GROUP, int32), local(STRIP * CPU_GROUP, int32),
        local(CPU_GROUP, int32), local(CPU_GROUP, int32), local(CPU_GROUP, int32), local(CPU_GROUP, int32),
    )  # fmt: skip
    best, rows = Best(local(CPU_GROUP, int32), local(CPU_GROUP, int32), local(CPU_GROUP, int32)), 0
    for at in range(count):
        _start_matrix(pairs, scoring, matrices, first + at, best, at)
        rows = max(rows, pairs.queries.sequences.length[matrices.first + first + at])
    own, words = matrix_of(pairs, matrices, first), matrices.words
    for top in range(0, rows, STRIP):
        start, has_last_row = strip_start(pairs, top), False
        for at in range(count):
            _start_strip(pairs, scoring, matrices.first + first + at, top, strip, at)
            strip.corners[at] = (
                words[own.origin + (start - 1) * own.step + at] if start else left_score(scoring, top)
            )
            has_last_row |= 0 <= strip.last_rows[at] < STRIP
        for column in range(start, start + own.strip_width):
            edge, out = (
                words[own.origin + column * own.step :],
                words[sources_word(own, top // STRIP, column - start) :],
            )
            letters = edge[2 * own.width * own.step :]
            _fill_column(scoring, strip, count, edge, own.width * own.step, out, own.step)
            if scoring.mode == LOCAL:
                _note_best(strip, count, int32(top), int32(column + 1), best)
            if has_last_row:
                _note_last_row(scoring, strip, count, int32(top), int32(column + 1), letters, best)
    for at in range(count):
        end = best.columns[at] + matrix_of(pairs, matrices, first + at).shift
        found[first + at] = Alignment(score=best.scores[at], query_end=best.rows[at], candidate_end=end)
