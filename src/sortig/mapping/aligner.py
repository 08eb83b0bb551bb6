"""Aligns many pairs of sequences with affine gaps (Gotoh). One item fills one matrix, a strip at a time.

           candidate
         A  C  G  T  T  A          Each cell has three scores: the best of any alignment that ends there,
query A  *  .  .  .  .  .          of one that ends in a deletion, and of one that ends in an insertion.
      C  .  *  .  .  .  .          A strip's scores stay in registers, and only its last row is stored.
      T  .  .  -  *  .  .          Four bits say where a cell's scores came from, so that a column of a
      T  .  .  .  .  *  .          strip is one word. Here the path is 2=1D2=.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I32, I64, U8, U64, helper, int32, kernel, local, lsr, uint32
from sortig.compute.kernel.structs import Struct, Structs
from sortig.io.text import NEWLINE, count_digits, write_digits
from sortig.sequence.bits import bit_at
from sortig.sequence.cursors import LOW_BIT_OF_EACH_BASE, differing, first_position, read_base, read_word
from sortig.sequence.views import Sequences

GLOBAL, LOCAL, INFIX = range(3)
STRIP = 16
UNREACHED = -(1 << 30)
"""Scores are stored in 32 bits."""
START, DIAGONAL, DELETION, INSERTION = range(4)
SOURCE, DELETION_GOES_ON, INSERTION_GOES_ON = 3, 4, 8
EQUAL_LETTER, UNEQUAL_LETTER, DELETION_LETTER, INSERTION_LETTER = b"=XDI"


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


RESULT_WORDS = len(Alignment.FIELDS) + 2
"""Counted with a matrix, for its alignment and its CIGAR's place."""


class Matrices(NamedTuple):
    """For each pair: a row of scores, then the strips. Pairs that run in lockstep interleave their words."""

    words: I64
    offsets: I64
    """Of each group of `lockstep` pairs."""
    lockstep: int
    first: int
    """The pair of item 0."""


class Cigars(NamedTuple):
    """One a line."""

    text: U8
    ends: I64


@helper
def word_index(matrices: Matrices, item: int, word: int) -> int:
    start = matrices.offsets[item // matrices.lockstep] - matrices.offsets[0]
    return start + item % matrices.lockstep + word * matrices.lockstep


@helper
def strip_width(pairs: Pairs, pair: int) -> int:
    length = pairs.candidates.sequences.length[pair]
    return min(length, STRIP + 2 * pairs.band) if len(pairs.diagonals) else length


@helper
def strip_columns(pairs: Pairs, pair: int, top: int) -> tuple[int, int]:
    length = pairs.candidates.sequences.length[pair]
    if not len(pairs.diagonals):
        return 0, length
    first = top + pairs.diagonals[pair] - pairs.band
    return min(max(first, 0), length), min(max(first + STRIP + 2 * pairs.band, 0), length)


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


@helper
def stored(score: int, insertion: int) -> int:
    return int(score) << 32 | uint32(insertion)


@helper
def raise_best(best: Alignment, score: int, query_end: int, candidate_end: int) -> None:
    if score > best.score:
        best.score, best.query_end, best.candidate_end = score, query_end, candidate_end


@helper
def fill_strip(
    pairs: Pairs, scoring: Scoring, matrices: Matrices, item: int, top: int, best: Alignment
) -> None:
    pair, step = matrices.first + item, matrices.lockstep
    queries, candidates = pairs.queries.sequences, pairs.candidates.sequences
    length, columns = queries.length[pair], candidates.length[pair]
    first, end = strip_columns(pairs, pair, top)
    query, usable = read_word(queries.text, queries.start[pair] + top), 0
    for row in range(min(STRIP, length - top)):
        usable |= (not is_non_base(pairs.queries, queries.start[pair] + top + row)) << 62 - 2 * row
    scores, deletions = local(STRIP, int32), local(STRIP, int32)
    for row in range(STRIP):
        scores[row], deletions[row] = left_score(scoring, top + row + 1), UNREACHED
    opening, extension = int32(scoring.gap_open + scoring.gap_extend), int32(scoring.gap_extend)
    match, mismatch = int32(scoring.match), int32(-scoring.mismatch)
    floor = int32(0 if scoring.mode == LOCAL else UNREACHED)
    edge = word_index(matrices, item, first)
    out = word_index(matrices, item, columns + top // STRIP * strip_width(pairs, pair))
    corner = int32(matrices.words[edge - step] >> 32 if first else left_score(scoring, top))
    for column in range(first, end):
        cursor = candidates.start[pair] + column
        equal = ~differing(query, read_base(candidates.text, cursor) * LOW_BIT_OF_EACH_BASE) & usable
        equal = 0 if is_non_base(pairs.candidates, cursor) else equal
        score, insertion = int32(matrices.words[edge] >> 32), int32(matrices.words[edge])
        diagonal, corner = corner, score
        sources = 0
        for row in range(STRIP):
            deletion, opened = int32(deletions[row]) - extension, int32(scores[row]) - opening
            bits = DELETION_GOES_ON * (deletion > opened)
            deletion = deletions[row] = max(deletion, opened)
            insertion, opened = insertion - extension, score - opening
            bits |= INSERTION_GOES_ON * (insertion > opened)
            insertion = max(insertion, opened)
            paired = diagonal + (match if equal >> 62 - 2 * row & 1 else mismatch)
            score = max(paired, deletion, floor, insertion)
            source = DIAGONAL + (score != paired) * (1 + (score != deletion))
            sources |= int(bits | (score != floor) * source) << 4 * row
            diagonal, scores[row] = int32(scores[row]), score
        matrices.words[edge], matrices.words[out] = stored(score, insertion), sources
        edge, out = edge + step, out + step
        if scoring.mode == LOCAL:
            # Rows past the query's end match nothing, so none holds the first peak.
            peak = int32(0)
            for row in range(STRIP):
                peak = max(peak, int32(scores[row]) * STRIP + int32(STRIP - 1 - row))
            raise_best(best, peak // STRIP, top + STRIP - peak % STRIP, column + 1)
        if top + STRIP >= length and (scoring.mode != GLOBAL or column + 1 == columns):
            last = floor
            for row in range(STRIP):
                last = int32(scores[row]) if top + row + 1 == length else last
            if last > floor:
                raise_best(best, last + scoring.end_bonus, length, column + 1)


@helper
def sources_at(pairs: Pairs, scoring: Scoring, matrices: Matrices, item: int, rows: int, columns: int) -> int:
    """The four bits of the cell after so many bases of each."""
    if rows == 0:
        return DELETION if columns and scoring.mode == GLOBAL else START
    if columns == 0:
        return START if scoring.mode == LOCAL else INSERTION
    pair, strip = matrices.first + item, (rows - 1) // STRIP
    first, end = strip_columns(pairs, pair, strip * STRIP)
    if not first < columns <= end:
        return START
    word = pairs.candidates.sequences.length[pair] + strip * strip_width(pairs, pair) + columns - 1 - first
    return lsr(matrices.words[word_index(matrices, item, word)], 4 * ((rows - 1) % STRIP)) & 15


@helper
def put_run(text: U8, at: int, bases: int, letter: int) -> int:
    """Write a CIGAR operation that ends at `at`, unless the text is empty, and return where it starts."""
    if bases == 0:
        return at
    digits = count_digits(bases)
    if len(text):
        write_digits(text, at - digits - 1, bases, digits)
        text[at - 1] = letter
    return at - digits - 1


@helper
def are_equal(pairs: Pairs, pair: int, row: int, column: int) -> bool:
    queries, candidates = pairs.queries.sequences, pairs.candidates.sequences
    one, two = queries.start[pair] + row, candidates.start[pair] + column
    if is_non_base(pairs.queries, one) or is_non_base(pairs.candidates, two):
        return False
    return read_base(queries.text, one) == read_base(candidates.text, two)


@helper
def trace_back(
    pairs: Pairs, scoring: Scoring, matrices: Matrices, item: int, best: Alignment, cigars: Cigars
) -> int:
    """Complete an alignment from its end. Returns its CIGAR's size, and writes that if there is a text."""
    end = cigars.ends[item] - 1 if len(cigars.text) else 0
    rows, columns, at = best.query_end, best.candidate_end, end
    matches, edits, run, run_letter, gap = 0, 0, 0, 0, START
    while True:
        bits = sources_at(pairs, scoring, matrices, item, rows, columns)
        source = gap or bits & SOURCE
        if source == START:
            break
        rows -= source != DELETION
        columns -= source != INSERTION
        if source == DIAGONAL:
            is_equal = are_equal(pairs, matrices.first + item, rows, columns)
            letter = EQUAL_LETTER if is_equal else UNEQUAL_LETTER
        elif source == DELETION:
            letter, gap = DELETION_LETTER, DELETION if bits & DELETION_GOES_ON else START
        else:
            letter, gap = INSERTION_LETTER, INSERTION if bits & INSERTION_GOES_ON else START
        matches, edits = matches + (letter == EQUAL_LETTER), edits + (letter != EQUAL_LETTER)
        if letter != run_letter:
            at, run, run_letter = put_run(cigars.text, at, run, run_letter), 0, letter
        run += 1
    best.query_start, best.candidate_start, best.matches, best.edits = rows, columns, matches, edits
    return end - put_run(cigars.text, at, run, run_letter)


@kernel
def align_pair(
    item: int, pairs: Pairs, scoring: Scoring, matrices: Matrices, found: Structs[Alignment], sizes: Cigars
) -> None:
    """For each pair: fill its matrix, and find its best alignment and the size of its CIGAR's line."""
    pair = matrices.first + item
    length, columns = pairs.queries.sequences.length[pair], pairs.candidates.sequences.length[pair]
    _, first_end = strip_columns(pairs, pair, 0)
    for column in range(columns):
        score = top_score(scoring, column + 1) if column < first_end else 0
        matrices.words[word_index(matrices, item, column)] = stored(score, UNREACHED)
    own = local(1, Alignment)
    own[0] = Alignment()
    best = own[0]
    if scoring.mode == GLOBAL:
        score = UNREACHED if length and columns else gap_score(scoring, length + columns)
        best.score, best.query_end, best.candidate_end = score, length, columns
    elif scoring.mode == INFIX:
        best.score, best.query_end = gap_score(scoring, length), length
    for top in range(0, length, STRIP):
        fill_strip(pairs, scoring, matrices, item, top, best)
    sizes.ends[item] = trace_back(pairs, scoring, matrices, item, best, sizes) + 1
    found[item].copy_from(best)


@kernel
def write_cigar(
    item: int, pairs: Pairs, scoring: Scoring, matrices: Matrices, found: Structs[Alignment], cigars: Cigars
) -> None:
    """For each pair: write its CIGAR's line."""
    cigars.text[cigars.ends[item] - 1] = NEWLINE
    trace_back(pairs, scoring, matrices, item, found[item], cigars)


@kernel
def measure_group(group: int, pairs: Pairs, lockstep: int, words: I64) -> None:
    """For each group of pairs in lockstep: the words of their matrices, each as large as the largest."""
    queries, most = pairs.queries.sequences, 1
    for pair in range(group * lockstep, min((group + 1) * lockstep, len(queries.length))):
        strips = (queries.length[pair] + STRIP - 1) // STRIP
        most = max(most, pairs.candidates.sequences.length[pair] + strips * strip_width(pairs, pair))
    words[group] = lockstep * (most + RESULT_WORDS)


class Aligned(NamedTuple):
    pairs: slice
    alignments: Structs[Alignment]
    cigars: U8
    """One a line, if they were asked for."""


def align(device: Device, pairs: Pairs, scoring: Scoring, *, with_cigars: bool = False) -> Iterator[Aligned]:
    """As many pairs at a time as there is room for."""
    count, lockstep = len(pairs.queries.sequences.length), device.lockstep
    words = device.column(measure_group, -(-count // lockstep), np.int64, pairs, lockstep)
    offsets, _ = device.offsets(words)
    for groups, size in device.slices_by(offsets, 10):
        part = slice(groups.start * lockstep, min(groups.stop * lockstep, count))
        items = part.stop - part.start
        matrices = Matrices(device.empty(size, np.int64), offsets[groups], lockstep, part.start)
        found = device.empty(items * len(Alignment.FIELDS), np.int64)
        cigars = Cigars(device.empty(0, np.uint8), device.empty(items, np.int64))
        device.run(align_pair, items, pairs, scoring, matrices, found, cigars)
        if with_cigars:
            ends, size = device.offsets(cigars.ends)
            cigars = Cigars(device.empty(size, np.uint8), ends[1:])
            device.run(write_cigar, items, pairs, scoring, matrices, found, cigars)
        del matrices
        yield Aligned(part, found, cigars.text)
