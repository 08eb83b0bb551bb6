"""Alignments as PAF, MAF, AXT or LASTZ's segments. An item writes one run of an alignment."""

from itertools import pairwise
from typing import BinaryIO, NamedTuple

import numpy as np

from sortig.alignment.gapped import Paths
from sortig.alignment.genomes import LOWERCASE, Genome, N, Pair, kind_at, letter_at, record_around, record_at
from sortig.compute.device.base import Device
from sortig.compute.device.offsets import owner_of
from sortig.compute.kernel.language import I64, U8, helper, kernel
from sortig.io.pages import Page, begin, finish, literal, put, put_field, write_records
from sortig.sequence.dataset import Dataset

HEADERS = {
    "paf": b"",
    "maf": b"##maf version=1 scoring=sortig\n",
    "axt": b"",
    "segments": b"#name1\tstart1\tend1\tname2\tstart2\tend2\tstrand2\tscore\n",
}
TAB, SPACE, NEWLINE, PLUS, MINUS, GAP, EQUAL, UNEQUAL, DELETED, INSERTED = map(literal, "\t \n+--=XDI")
QUALITY, SCORE_TAG, CIGAR_TAG = map(literal, ("\t255", "\tAS:i:", "\tcg:Z:"))
MAF_BLOCK, MAF_SCORE, MAF_ROW, LETTERS = map(literal, ("a ", "score=", "s ", "ACGTN"))
TO_LOWERCASE = 32
BYTES_PER_RUN = 192


class Names(NamedTuple):
    text: U8
    starts: I64
    """Of each name, which a line end follows; then the text's end."""


class Batch(NamedTuple):
    pair: Pair
    target_names: Names
    query_names: Names
    paths: Paths
    matches: I64
    """The matching columns before each run, and after the last."""
    first: int
    """The number of its first alignment in the file."""


class Side(NamedTuple):
    """An alignment's place in one genome, on the strand that is aligned."""

    record: int
    start: int
    end: int
    size: int
    strand: int


@helper
def _is_match(pair: Pair, target: int, query: int) -> bool:
    return letter_at(pair.query, query) == letter_at(pair.target, target) != N


@kernel
def count_matches(run: int, pair: Pair, paths: Paths, matches: I64) -> None:
    """For each run: its columns of two equal bases."""
    count = 0
    for column in range(paths.length[run]):
        count += _is_match(pair, paths.target[run] + column, paths.query[run] + column)
    matches[run] = count


@helper
def _side(genome: Genome, paths: Paths, cursors: I64, alignment: int) -> Side:
    first, last = paths.bounds[alignment], paths.bounds[alignment + 1] - 1
    origin, end = record_around(genome, cursors[first])
    start, stop = cursors[first] - origin, cursors[last] + paths.length[last] - origin
    return Side(record_at(genome, cursors[first]), start, stop, end - origin, MINUS if origin < 0 else PLUS)


@helper
def _gap_after(paths: Paths, cursors: I64, alignment: int, run: int) -> int:
    """The bases of one genome between a run and the next."""
    return cursors[run + 1] - cursors[run] - paths.length[run] if run + 1 < paths.bounds[alignment + 1] else 0


@helper
def _put_name(page: Page, at: int, names: Names, record: int) -> int:
    for character in range(names.starts[record], names.starts[record + 1] - 1):
        at = put(page, at, names.text[character])
    return at


@helper
def _put_count(page: Page, at: int, count: int, operation: int) -> int:
    return put(page, put_field(page, at, 0, count), operation) if count else at


@helper
def _put_paf_side(page: Page, at: int, names: Names, side: Side) -> int:
    start = side.size - side.end if side.strand == MINUS else side.start
    at = put_field(page, _put_name(page, at, names, side.record), TAB, side.size)
    return put(
        page, put_field(page, put_field(page, at, TAB, start), TAB, start + side.end - side.start), TAB
    )


@helper
def _put_paf_fields(page: Page, at: int, batch: Batch, alignment: int, columns: int) -> int:
    paths = batch.paths
    target, query = (
        _side(batch.pair.target, paths, paths.target, alignment),
        _side(batch.pair.query, paths, paths.query, alignment),
    )
    at = put(page, put(page, _put_paf_side(page, at, batch.query_names, query), query.strand), TAB)
    at = _put_paf_side(page, at, batch.target_names, target)
    at = put_field(
        page, at, 0, batch.matches[paths.bounds[alignment + 1]] - batch.matches[paths.bounds[alignment]]
    )
    at = put(
        page, put_field(page, at, TAB, target.end - target.start + query.end - query.start - columns), QUALITY
    )
    return put(page, put_field(page, at, SCORE_TAG, paths.score[alignment]), CIGAR_TAG)


@kernel
def paf_run(item: int, page: Page, batch: Batch, columns_before: I64) -> None:
    """For each run: its part of a CIGAR, after the fields if it is the first."""
    run, at = begin(page, item)
    paths = batch.paths
    alignment = owner_of(paths.bounds, run)
    end = paths.bounds[alignment + 1]
    if run == paths.bounds[alignment]:
        at = _put_paf_fields(page, at, batch, alignment, columns_before[end] - columns_before[run])
    operation, count = EQUAL, 0
    for column in range(paths.length[run]):
        own = (
            EQUAL if _is_match(batch.pair, paths.target[run] + column, paths.query[run] + column) else UNEQUAL
        )
        if own != operation:
            at, operation, count = _put_count(page, at, count, operation), own, 0
        count += 1
    at = _put_count(page, at, count, operation)
    at = _put_count(page, at, _gap_after(paths, paths.target, alignment, run), DELETED)
    at = _put_count(page, at, _gap_after(paths, paths.query, alignment, run), INSERTED)
    finish(page, run, put(page, at, NEWLINE if run == end - 1 else 0))


@helper
def _put_closed_ranges(page: Page, at: int, batch: Batch, alignment: int, separator: int) -> int:
    """The line that AXT and segments share."""
    paths = batch.paths
    target, query = (
        _side(batch.pair.target, paths, paths.target, alignment),
        _side(batch.pair.query, paths, paths.query, alignment),
    )
    at = put_field(page, _put_name(page, at, batch.target_names, target.record), separator, target.start + 1)
    at = put(page, put_field(page, at, separator, target.end), separator)
    at = put_field(page, _put_name(page, at, batch.query_names, query.record), separator, query.start + 1)
    at = put(page, put(page, put_field(page, at, separator, query.end), separator), query.strand)
    return put(page, put_field(page, at, separator, paths.score[alignment]), NEWLINE)


@kernel
def segment_line(item: int, page: Page, batch: Batch) -> None:
    """For each alignment of one run: its line."""
    alignment, at = begin(page, item)
    finish(page, alignment, _put_closed_ranges(page, at, batch, alignment, TAB))


@helper
def _put_row_part(
    page: Page,
    at: int,
    genome: Genome,
    names: Names,
    paths: Paths,
    cursors: I64,
    others: I64,
    alignment: int,
    run: int,
    is_maf: bool,
) -> int:
    if is_maf and run == paths.bounds[alignment]:
        side = _side(genome, paths, cursors, alignment)
        at = put_field(page, _put_name(page, put(page, at, MAF_ROW), names, side.record), SPACE, side.start)
        at = put(page, put(page, put_field(page, at, SPACE, side.end - side.start), SPACE), side.strand)
        at = put(page, put_field(page, at, SPACE, side.size), SPACE)
    for cursor in range(
        cursors[run], cursors[run] + paths.length[run] + _gap_after(paths, cursors, alignment, run)
    ):
        letter = LETTERS >> 8 * letter_at(genome, cursor) & 0xFF
        at = put(page, at, letter + TO_LOWERCASE * (kind_at(genome, cursor) == LOWERCASE))
    for _ in range(_gap_after(paths, others, alignment, run)):
        at = put(page, at, GAP)
    return put(page, at, NEWLINE if run == paths.bounds[alignment + 1] - 1 else 0)


@kernel
def block_run(item: int, page: Page, batch: Batch, is_maf: bool) -> None:
    """For each run of an alignment's target row, then for each of its query row: the letters."""
    part, at = begin(page, item)
    pair, paths = batch.pair, batch.paths
    alignment = owner_of(paths.bounds, part >> 1)
    first, end = paths.bounds[alignment], paths.bounds[alignment + 1]
    if part == 2 * first and is_maf:
        at = put(page, put_field(page, put(page, at, MAF_BLOCK), MAF_SCORE, paths.score[alignment]), NEWLINE)
    elif part == 2 * first:
        at = _put_closed_ranges(
            page, put(page, put_field(page, at, 0, batch.first + alignment), SPACE), batch, alignment, SPACE
        )
    if part < first + end:
        at = _put_row_part(
            page,
            at,
            pair.target,
            batch.target_names,
            paths,
            paths.target,
            paths.query,
            alignment,
            part - first,
            is_maf,
        )
    else:
        at = _put_row_part(
            page,
            at,
            pair.query,
            batch.query_names,
            paths,
            paths.query,
            paths.target,
            alignment,
            part - end,
            is_maf,
        )
    finish(page, part, put(page, at, NEWLINE if part == 2 * end - 1 else 0))


def in_output_order(paths: Paths, query: Dataset) -> Paths:
    """By query record, strand, and place in the target, as LASTZ's are."""
    first = paths.bounds[:-1]
    cursors = paths.query[first]
    records = query.bounds.searchsorted(np.where(cursors < 0, ~cursors, cursors), "right")
    order = np.lexsort((cursors, paths.target[first], cursors < 0, records))
    counts = np.diff(paths.bounds)[order]
    bounds = np.r_[0, counts.cumsum()]
    runs = np.arange(bounds[-1]) + np.repeat(first[order] - bounds[:-1], counts)
    return Paths(paths.score[order], bounds, *(column[runs] for column in paths[2:]))


def write_paths(
    device: Device, file: BinaryIO, form: str, pair: Pair, target: Dataset, query: Dataset, paths: Paths
) -> int:
    """Returns the number of matching columns."""
    file.write(HEADERS[form])
    names, total = [_names(device, records) for records in (target, query)], 0
    starts = paths.bounds.searchsorted(
        [part.start for part in device.slices(len(paths.length), BYTES_PER_RUN)]
    )
    for first, end in pairwise(np.unique([*starts, len(paths.score)]).tolist()):
        bounds = paths.bounds[first : end + 1]
        columns = (
            paths.score[first:end],
            bounds - bounds[0],
            *(column[bounds[0] : bounds[-1]] for column in paths[2:]),
        )
        part = Paths(*map(device.upload, columns))
        matches = device.empty(len(part.length), np.int64)
        device.run(count_matches, len(matches), pair, part, matches)
        matches, count = device.offsets(matches)
        batch, total = Batch(pair, names[0], names[1], part, matches, first), total + count
        if form == "paf":
            write_records(device, file, paf_run, len(part.length), batch, device.offsets(part.length)[0])
        elif form == "segments":
            write_records(device, file, segment_line, len(part.score), batch)
        else:
            write_records(device, file, block_run, 2 * len(part.length), batch, form == "maf")
        del part, matches, batch
    return total


def _names(device: Device, records: Dataset) -> Names:
    text = np.frombuffer(b"".join(map(b"".join, records.name_lines(max(records.count, 1)))), np.uint8)
    return Names(device.upload(text), device.upload(np.r_[0, np.flatnonzero(text == NEWLINE) + 1]))
