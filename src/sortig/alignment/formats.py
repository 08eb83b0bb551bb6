"""Alignments as PAF, MAF, AXT or LASTZ's segments. An item writes one run of an alignment."""

from itertools import pairwise
from typing import BinaryIO, NamedTuple

import numpy as np

from sortig.alignment.excerpts import Excerpt
from sortig.alignment.genomes import LOWERCASE, Genome, N, Pair, kind_at, letter_at, record_around, record_at
from sortig.alignment.paths import AlignedPaths
from sortig.compute.device.base import Device
from sortig.compute.device.offsets import owner_of
from sortig.compute.kernel.language import I64, U8, helper, kernel
from sortig.io.pages import Page, begin, finish, literal, put, put_field, write_records
from sortig.sequence.dataset import Dataset

HEADERS = {
    "maf": b"##maf version=1 scoring=sortig\n",
    "segments": b"#name1\tstart1\tend1\tname2\tstart2\tend2\tstrand2\tscore\n",
}
TAB, SPACE, NEWLINE, PLUS, MINUS, GAP, EQUAL, UNEQUAL, DELETED, INSERTED, ALIGNED = map(
    literal, "\t \n+--=XDIM"
)
QUALITY, SCORE_TAG, CIGAR_TAG = map(literal, ("\t255", "\tAS:i:", "\tcg:Z:"))
MAF_BLOCK, MAF_SCORE, MAF_ROW, LETTERS = map(literal, ("a ", "score=", "s ", "ACGTN"))
TO_LOWERCASE = 32
BYTES_PER_RUN = 192


class Track(NamedTuple):
    """One genome's row of the alignments."""

    genome: Genome
    names: U8
    name_starts: I64
    """Of each name, which a line end follows; then the text's end."""
    skipped: I64
    sizes: I64
    """For each record: its bases before the part that was read, and all of them."""
    cursors: I64
    """Of each run."""


class Batch(NamedTuple):
    target: Track
    query: Track
    paths: AlignedPaths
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
def _is_match(target: Track, query: Track, run: int, column: int) -> bool:
    ours = letter_at(target.genome, target.cursors[run] + column)
    return letter_at(query.genome, query.cursors[run] + column) == ours != N


@kernel
def count_matches(run: int, target: Track, query: Track, length: I64, matches: I64) -> None:
    """For each run: its columns of two equal bases."""
    count = 0
    for column in range(length[run]):
        count += _is_match(target, query, run, column)
    matches[run] = count


@helper
def _side(track: Track, paths: AlignedPaths, alignment: int) -> Side:
    genome, cursors = track.genome, track.cursors
    first, last = paths.bounds[alignment], paths.bounds[alignment + 1] - 1
    origin, end = record_around(genome, cursors[first])
    start, stop = cursors[first] - origin, cursors[last] + paths.length[last] - origin
    record = record_at(genome, cursors[first])
    size, skipped = track.sizes[record], track.skipped[record]
    skipped = size - skipped - (end - origin) if origin < 0 else skipped
    return Side(record, skipped + start, skipped + stop, size, MINUS if origin < 0 else PLUS)


@helper
def _gap_after(track: Track, paths: AlignedPaths, alignment: int, run: int) -> int:
    """The bases of one genome between a run and the next."""
    is_last = run + 1 == paths.bounds[alignment + 1]
    return 0 if is_last else track.cursors[run + 1] - track.cursors[run] - paths.length[run]


@helper
def _put_name(page: Page, at: int, track: Track, record: int) -> int:
    for character in range(track.name_starts[record], track.name_starts[record + 1] - 1):
        at = put(page, at, track.names[character])
    return at


@helper
def _put_count(page: Page, at: int, count: int, operation: int) -> int:
    return put(page, put_field(page, at, 0, count), operation) if count else at


@helper
def _put_paf_side(page: Page, at: int, track: Track, side: Side) -> int:
    start = side.size - side.end if side.strand == MINUS else side.start
    at = put_field(page, _put_name(page, at, track, side.record), TAB, side.size)
    at = put_field(page, put_field(page, at, TAB, start), TAB, start + side.end - side.start)
    return put(page, at, TAB)


@helper
def _put_paf_fields(page: Page, at: int, batch: Batch, alignment: int, columns: int) -> int:
    paths = batch.paths
    target, query = _side(batch.target, paths, alignment), _side(batch.query, paths, alignment)
    at = put(page, put(page, _put_paf_side(page, at, batch.query, query), query.strand), TAB)
    at = _put_paf_side(page, at, batch.target, target)
    matches = batch.matches[paths.bounds[alignment + 1]] - batch.matches[paths.bounds[alignment]]
    length = target.end - target.start + query.end - query.start - columns
    at = put(page, put_field(page, put_field(page, at, 0, matches), TAB, length), QUALITY)
    return put(page, put_field(page, at, SCORE_TAG, paths.score[alignment]), CIGAR_TAG)


@kernel
def paf_run(item: int, page: Page, batch: Batch, columns_before: I64, shows_matches: bool) -> None:
    """For each run: its part of a CIGAR, after the fields if it is the first."""
    run, at = begin(page, item)
    paths = batch.paths
    alignment = owner_of(paths.bounds, run)
    end = paths.bounds[alignment + 1]
    if run == paths.bounds[alignment]:
        at = _put_paf_fields(page, at, batch, alignment, columns_before[end] - columns_before[run])
    operation, count = EQUAL if shows_matches else ALIGNED, 0 if shows_matches else paths.length[run]
    for column in range(paths.length[run] - count):
        own = EQUAL if _is_match(batch.target, batch.query, run, column) else UNEQUAL
        if own != operation:
            at, operation, count = _put_count(page, at, count, operation), own, 0
        count += 1
    at = _put_count(page, at, count, operation)
    at = _put_count(page, at, _gap_after(batch.target, paths, alignment, run), DELETED)
    at = _put_count(page, at, _gap_after(batch.query, paths, alignment, run), INSERTED)
    finish(page, run, put(page, at, NEWLINE if run == end - 1 else 0))


@helper
def _put_closed_ranges(page: Page, at: int, batch: Batch, alignment: int, separator: int) -> int:
    """The line that AXT and segments share."""
    paths = batch.paths
    target, query = _side(batch.target, paths, alignment), _side(batch.query, paths, alignment)
    at = put_field(page, _put_name(page, at, batch.target, target.record), separator, target.start + 1)
    at = put(page, put_field(page, at, separator, target.end), separator)
    at = put_field(page, _put_name(page, at, batch.query, query.record), separator, query.start + 1)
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
    paths: AlignedPaths,
    own: Track,
    other: Track,
    alignment: int,
    run: int,
    is_maf: bool,
    is_query: bool,
) -> int:
    if is_maf and run == paths.bounds[alignment]:
        side = _side(own, paths, alignment)
        at = put_field(page, _put_name(page, put(page, at, MAF_ROW), own, side.record), SPACE, side.start)
        at = put(page, put(page, put_field(page, at, SPACE, side.end - side.start), SPACE), side.strand)
        at = put(page, put_field(page, at, SPACE, side.size), SPACE)
    first, gaps = own.cursors[run], _gap_after(other, paths, alignment, run)
    letters = paths.length[run] + _gap_after(own, paths, alignment, run)
    before_gaps = paths.length[run] if is_query else letters
    for column in range(letters + gaps):
        letter, cursor = GAP, first + column - gaps * (column >= before_gaps)
        if not before_gaps <= column < before_gaps + gaps:
            letter = LETTERS >> 8 * letter_at(own.genome, cursor) & 0xFF
            letter += TO_LOWERCASE * (kind_at(own.genome, cursor) == LOWERCASE)
        at = put(page, at, letter)
    return put(page, at, NEWLINE if run == paths.bounds[alignment + 1] - 1 else 0)


@kernel
def block_run(item: int, page: Page, batch: Batch, is_maf: bool) -> None:
    """For each run of an alignment's target row, then for each of its query row: the letters."""
    part, at = begin(page, item)
    paths = batch.paths
    alignment = owner_of(paths.bounds, part >> 1)
    first, end = paths.bounds[alignment], paths.bounds[alignment + 1]
    if part == 2 * first and is_maf:
        at = put(page, put_field(page, put(page, at, MAF_BLOCK), MAF_SCORE, paths.score[alignment]), NEWLINE)
    elif part == 2 * first:
        at = put(page, put_field(page, at, 0, batch.first + alignment), SPACE)
        at = _put_closed_ranges(page, at, batch, alignment, SPACE)
    if part < first + end:
        at = _put_row_part(page, at, paths, batch.target, batch.query, alignment, part - first, is_maf, False)
    else:
        at = _put_row_part(page, at, paths, batch.query, batch.target, alignment, part - end, is_maf, True)
    finish(page, part, put(page, at, NEWLINE if part == 2 * end - 1 else 0))


def write_paths(
    device: Device,
    file: BinaryIO,
    form: str,
    pair: Pair,
    target: Dataset,
    query: Dataset,
    paths: AlignedPaths,
) -> int:
    """Returns the number of matching columns. The form `numbered` is AXT with numbers for the names."""
    file.write(HEADERS.get(form, b""))
    target_names, query_names = (_records(device, own, form == "numbered") for own in (target, query))

    def write(first: int, end: int) -> int:
        part = AlignedPaths(*map(device.upload, paths.part(first, end)))
        tracks = Track(pair.target, *target_names, part.target), Track(pair.query, *query_names, part.query)
        runs = len(part.length)
        before, total = device.offsets(device.column(count_matches, runs, np.int64, *tracks, part.length))
        batch = Batch(*tracks, part, before, first)
        if form.startswith("paf"):
            write_records(
                device, file, paf_run, runs, batch, device.offsets(part.length)[0], form != "paf:minimap2"
            )
        elif form == "segments":
            write_records(device, file, segment_line, len(part.score), batch)
        else:
            write_records(device, file, block_run, 2 * runs, batch, form.startswith("maf"))
        return total

    first_runs = [part.start for part in device.slices(len(paths.length), BYTES_PER_RUN)]
    edges = np.unique([*paths.bounds.searchsorted(first_runs), len(paths.score)])
    return sum(write(first, end) for first, end in pairwise(edges.tolist()))


def _records(device: Device, records: Dataset, is_numbered: bool) -> tuple[U8, I64, I64, I64]:
    """A track's names, their starts, and the records' extents."""
    names, skipped, sizes = Excerpt.extents(records)
    text = np.frombuffer(
        b"".join(b"%d\n" % at for at in range(records.count)) if is_numbered else names, np.uint8
    )
    name_starts = np.r_[0, np.flatnonzero(text == NEWLINE) + 1]
    return device.upload(text), device.upload(name_starts), device.upload(skipped), device.upload(sizes)
