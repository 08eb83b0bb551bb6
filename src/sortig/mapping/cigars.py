"""Traces each filled matrix back from its best cell, for the start of its alignment and its CIGAR."""

from sortig.compute.kernel.language import I32, I64, U8, helper, kernel, lane_count
from sortig.compute.kernel.structs import Structs
from sortig.io.text import NEWLINE, count_digits, write_digits
from sortig.mapping.matrices import (
    CPU_GROUP,
    DELETION,
    DELETION_GOES_ON,
    DIAGONAL,
    GLOBAL,
    INSERTION,
    INSERTION_GOES_ON,
    LOCAL,
    SOURCE,
    START,
    STRIP,
    Alignment,
    Matrices,
    Matrix,
    Pairs,
    Scoring,
    fill_matrices,
    is_non_base,
    matrix_of,
    sources_word,
    strip_start,
)
from sortig.sequence.cursors import read_base

EQUAL_LETTER, UNEQUAL_LETTER, DELETION_LETTER, INSERTION_LETTER = b"=XDI"


@helper
def sources_at(pairs: Pairs, scoring: Scoring, words: I32, own: Matrix, rows: int, columns: int) -> int:
    """The four bits of the cell after so many bases of each."""
    if rows == 0:
        return DELETION if columns and scoring.mode == GLOBAL else START
    if columns == 0:
        return START if scoring.mode == LOCAL else INSERTION
    strip, row = (rows - 1) // STRIP, (rows - 1) % STRIP
    column = columns - 1 - own.shift - strip_start(pairs, strip * STRIP)
    if not 0 <= column < own.strip_width:
        return START
    return words[sources_word(own, strip, column, row >> 3)] >> 4 * (~row & 7) & 15


@helper
def are_equal(pairs: Pairs, pair: int, row: int, column: int) -> bool:
    queries, candidates = pairs.queries.sequences, pairs.candidates.sequences
    one, two = queries.start[pair] + row, candidates.start[pair] + column
    if is_non_base(pairs.queries, one) or is_non_base(pairs.candidates, two):
        return False
    return read_base(queries.text, one) == read_base(candidates.text, two)


@helper
def trace_back(pairs: Pairs, scoring: Scoring, matrices: Matrices, item: int, best: Alignment) -> int:
    """Complete an alignment from its end, and return the size of its CIGAR's line.

    Its operations, the last first, take the place of the matrix's three rows, which have room for them all.
    """
    rows, columns, own = best.query_end, best.candidate_end, matrix_of(pairs, matrices, item)
    matches, edits, run, run_letter, gap, word, size = 0, 0, 0, 0, START, own.origin, 1
    while True:
        bits = sources_at(pairs, scoring, matrices.words, own, rows, columns)
        source, letter = gap or bits & SOURCE, 0
        if source == DIAGONAL:
            is_equal = are_equal(pairs, matrices.first + item, rows - 1, columns - 1)
            letter = EQUAL_LETTER if is_equal else UNEQUAL_LETTER
        elif source == DELETION:
            letter, gap = DELETION_LETTER, DELETION if bits & DELETION_GOES_ON else START
        elif source == INSERTION:
            letter, gap = INSERTION_LETTER, INSERTION if bits & INSERTION_GOES_ON else START
        if run and letter != run_letter:
            matrices.words[word] = run << 8 | run_letter
            word, size, run = word + own.step, size + count_digits(run) + 1, 0
        if source == START:
            break
        rows, columns = rows - (source != DELETION), columns - (source != INSERTION)
        matches, edits = matches + (letter == EQUAL_LETTER), edits + (letter != EQUAL_LETTER)
        run, run_letter = run + 1, letter
    best.query_start, best.candidate_start, best.matches, best.edits = rows, columns, matches, edits
    return size


@kernel
def align_group(
    item: int, pairs: Pairs, scoring: Scoring, matrices: Matrices, found: Structs[Alignment], sizes: I64
) -> None:
    """For each lane of each group: fill its pairs' matrices, and trace them while they are in the cache."""
    first, lane = item * matrices.group, 0
    count = min(CPU_GROUP, matrices.pairs - first)
    if lane_count() > 1:
        first, lane, count = item >> matrices.lane_bits, item & (1 << matrices.lane_bits) - 1, 1
    fill_matrices(pairs, scoring, matrices, first, count, lane, found)
    for own in range(first, first + count * (lane == 0)):
        sizes[own] = trace_back(pairs, scoring, matrices, own, found[own])


@kernel
def write_cigar(item: int, pairs: Pairs, matrices: Matrices, bounds: I64, text: U8) -> None:
    """For each pair: write its CIGAR's line, from the end."""
    own, at = matrix_of(pairs, matrices, item), bounds[item + 1] - 1
    text[at], word = NEWLINE, own.origin
    while at > bounds[item]:
        run, text[at - 1] = matrices.words[word] >> 8, matrices.words[word]
        digits = count_digits(run)
        at, word = at - digits - 1, word + own.step
        write_digits(text, at, run, digits)
