"""Traces each filled matrix back from its best cell, for the start of its alignment and its CIGAR."""

from typing import NamedTuple

from sortig.compute.kernel.language import I32, I64, U8, helper, kernel
from sortig.compute.kernel.structs import Structs
from sortig.io.text import NEWLINE, count_digits, write_digits
from sortig.mapping.matrices import (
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
    is_non_base,
    matrix_of,
    sources_word,
    strip_start,
)
from sortig.sequence.cursors import read_base

EQUAL_LETTER, UNEQUAL_LETTER, DELETION_LETTER, INSERTION_LETTER = b"=XDI"


class Cigars(NamedTuple):
    """One a line."""

    text: U8
    ends: I64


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
    return words[sources_word(own, strip, column) + (row >> 3) * own.step] >> 4 * (row & 7) & 15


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
    matches, edits, run, run_letter, gap, own = 0, 0, 0, 0, START, matrix_of(pairs, matrices, item)
    while True:
        bits = sources_at(pairs, scoring, matrices.words, own, rows, columns)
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
def measure_cigar(
    item: int, pairs: Pairs, scoring: Scoring, matrices: Matrices, found: Structs[Alignment], sizes: Cigars
) -> None:
    """For each pair: complete its alignment, and find the size of its CIGAR's line."""
    sizes.ends[item] = trace_back(pairs, scoring, matrices, item, found[item], sizes) + 1


@kernel
def write_cigar(
    item: int, pairs: Pairs, scoring: Scoring, matrices: Matrices, found: Structs[Alignment], cigars: Cigars
) -> None:
    """For each pair: write its CIGAR's line."""
    cigars.text[cigars.ends[item] - 1] = NEWLINE
    trace_back(pairs, scoring, matrices, item, found[item], cigars)
