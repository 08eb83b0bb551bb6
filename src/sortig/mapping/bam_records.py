"""A batch's BAM records. Each read has two *slots*: its primary record, then a supplementary one or none."""

from typing import NamedTuple

from sortig.compute.kernel.language import I32, I64, U8, U64, atomic_min, helper, kernel
from sortig.io import bam
from sortig.io.bam import bin_of, put_number
from sortig.io.pages import Page, literal, put, put_bytes, put_field
from sortig.io.parser import is_blank
from sortig.io.text import ZERO
from sortig.mapping.cigars import DELETION_LETTER, INSERTION_LETTER
from sortig.mapping.inserts import MAX_INSERT
from sortig.mapping.libraries import RecordBatch
from sortig.mapping.read_alignments import Part, ReadAlignments, primary_of, supplementary_of
from sortig.mapping.rivals import paired_margin, quality_of
from sortig.sequence.bits import bit_at
from sortig.sequence.packed import base_at
from sortig.sequence.prefixes import NONE
from sortig.sequence.read_text import Lines, ReadText, line_start

MOST_NAME_BYTES, NO_QUALITY, ANY_BASE, UNPLACED_BIN = 254, 0xFF, 15, 4680
FIRST_PRINTABLE, LAST_PRINTABLE, AT, SLASH, ONE, TWO, NINE = b"!~@/129"
OPERATION_LETTERS = literal("MIDNS")
EDITS_TAG, SCORE_TAG, GROUP_TAG, PARTS_TAG, COMMA, PLUS, MINUS, SEMICOLON = map(
    literal, ("NMS", "ASs", "RGZ", "SAZ", ",", ",+,", ",-,", ";")
)


class BamBatch(NamedTuple):
    records: RecordBatch
    found: ReadAlignments
    first: ReadText
    second: ReadText
    """Of the file of second mates, or the first again."""
    has_two_files: bool
    fused_at: int
    contig_names: Lines
    contig_bounds: I64
    group: U8


class Placed(NamedTuple):
    """Parts, or NONE."""

    read: int
    mate: int
    own: int
    other: int
    """The read's other record."""
    mates: int
    """The mate's primary one."""
    position: int
    """The one that gives the record its place."""


@helper
def _placed(batch: BamBatch, slot: int) -> Placed:
    """Slots are in the order of the pairs, so that the file does not depend on the batches."""
    number, pairs = slot >> 1, batch.records.pairs
    read = (number >> 1) + (number & 1) * pairs if batch.has_two_files else number
    mate = (read - batch.records.gap if number & 1 else read + batch.records.gap) if pairs else NONE
    first, second = primary_of(batch.found, read), supplementary_of(batch.found, read)
    own, other = (second, first) if slot & 1 else (first, second)
    mates = NONE if mate == NONE else primary_of(batch.found, mate)
    return Placed(read, mate, own, other, mates, mates if own == NONE else own)


@helper
def _face_each_other(one: Part, two: Part) -> bool:
    insert = one.end - two.start if one.is_reverse else two.end - one.start
    return one.contig == two.contig and one.is_reverse != two.is_reverse and 0 < insert < MAX_INSERT


@helper
def _is_proper(batch: BamBatch, placed: Placed) -> bool:
    own, parts = primary_of(batch.found, placed.read), batch.found.parts
    return own != NONE and placed.mates != NONE and _face_each_other(parts[own], parts[placed.mates])


@helper
def _quality(batch: BamBatch, placed: Placed, part: int) -> int:
    hits = batch.found.hits
    is_paired = part == placed.read and placed.mates == placed.mate and _is_proper(batch, placed)
    return quality_of(paired_margin(hits[part], hits[placed.mate]) if is_paired else hits[part].margin)


@helper
def _flag(batch: BamBatch, slot: int, placed: Placed) -> int:
    parts = batch.found.parts
    flag = bam.UNMAPPED if placed.own == NONE else bam.REVERSE * parts[placed.own].is_reverse
    if placed.mate != NONE:
        flag |= (
            bam.PAIRED
            | (bam.SECOND_MATE if slot & 2 else bam.FIRST_MATE)
            | bam.PROPER * _is_proper(batch, placed)
        )
        flag |= (
            bam.MATE_UNMAPPED if placed.mates == NONE else bam.MATE_REVERSE * parts[placed.mates].is_reverse
        )
    return flag | bam.SUPPLEMENTARY * (slot & 1)


@helper
def _template_length(own: Part, mate: Part, is_second: int) -> int:
    if own.contig != mate.contig:
        return 0
    is_left = own.start < mate.start
    if own.start == mate.start:
        is_left = bool(mate.is_reverse) if own.is_reverse != mate.is_reverse else not is_second
    return (max(own.end, mate.end) - min(own.start, mate.start)) * (1 if is_left else -1)


@helper
def _put_operation(page: Page, at: int, count: int, operation: int, as_text: bool) -> int:
    if not count:
        return at
    if as_text:
        return put(page, put_field(page, at, 0, count), OPERATION_LETTERS >> 8 * operation & 0xFF)
    return put_number(page.text, at, count << 4 | operation, 4)


@helper
def _put_cigar(page: Page, at: int, cigars: Lines, part: Part, as_text: bool) -> int:
    at = _put_operation(page, at, part.before, bam.CLIPPED, as_text)
    aligned, count = part.end - part.start if part.line == NONE else 0, 0
    first, end = (0, 0) if part.line == NONE else (line_start(cigars, part.line), cigars.ends[part.line])
    for place in range(first, end):
        char = cigars.text[place]
        if char <= NINE:
            count = 10 * count + char - ZERO
        elif char == INSERTION_LETTER or char == DELETION_LETTER:  # noqa: SIM109 (kernels have no `in`)
            at = _put_operation(page, at, aligned, bam.ALIGNED, as_text)
            at = _put_operation(
                page, at, count, bam.INSERTED if char == INSERTION_LETTER else bam.DELETED, as_text
            )
            aligned = count = 0
        else:
            aligned, count = aligned + count, 0
    return _put_operation(
        page, _put_operation(page, at, aligned, bam.ALIGNED, as_text), part.after, bam.CLIPPED, as_text
    )


@helper
def name_record(batch: BamBatch, slot: int) -> int:
    """The first file's record that names a read. Mates take the first one's name."""
    return (
        slot >> 2
        if batch.has_two_files or batch.fused_at
        else slot >> 2 << 1
        if batch.records.pairs
        else slot >> 1
    )


@helper
def _name(batch: BamBatch, slot: int) -> tuple[int, int]:
    """Where the title's first word starts and ends, without a mate's /1 or /2."""
    titles, record = batch.first.titles, name_record(batch, slot)
    first = end = line_start(titles, record)
    while end < titles.ends[record] and not is_blank(titles.text[end]):
        end += 1
    if (
        batch.records.pairs
        and end - first > 2
        and titles.text[end - 2] == SLASH
        and ONE <= titles.text[end - 1] <= TWO
    ):
        end -= 2
    return first, end


@helper
def _put_read(
    out: U8, at: int, text: ReadText, record: int, fused_at: int, slot: int, is_reverse: int
) -> tuple[int, int]:
    """Its bases and its qualities. Returns their end, and its length."""
    reads = text.reads
    start, end = reads.bounds[record], reads.bounds[record + 1]
    if fused_at:
        joint = min(start + fused_at, end)
        start, end = (joint, end) if slot & 2 else (start, joint)
    length, codes = end - start, 0
    qualities = at + (length + 1) // 2
    for offset in range(length if len(out) else 0):
        place = end - 1 - offset if is_reverse else start + offset
        base = base_at(reads.bases, place + reads.shift) ^ 3 * is_reverse
        code = ANY_BASE if bit_at(reads.other, place + reads.shift) else 1 << base
        codes = out[at + (offset >> 1)] = codes | code if offset & 1 else code << 4
        out[qualities + offset] = (
            text.qualities[place - reads.bounds[0]] - bam.PHRED_OFFSET if len(text.qualities) else NO_QUALITY
        )
    return qualities + length, length


@helper
def _put_tags(page: Page, at: int, batch: BamBatch, placed: Placed) -> int:
    out, parts, names = page.text, batch.found.parts, batch.contig_names
    if placed.own != NONE:
        at = put_number(out, put(page, at, EDITS_TAG), parts[placed.own].edits, 2)
        at = put_number(out, put(page, at, SCORE_TAG), parts[placed.own].score, 2)
    at = put_number(out, put_bytes(page, put(page, at, GROUP_TAG), batch.group), 0, 1)
    if placed.other == NONE:
        return at
    other = parts[placed.other]
    at = put_bytes(
        page, put(page, at, PARTS_TAG), names.text[line_start(names, other.contig) : names.ends[other.contig]]
    )
    at = put(page, put_field(page, at, COMMA, other.start + 1), MINUS if other.is_reverse else PLUS)
    at = put_field(
        page,
        _put_cigar(page, at, batch.found.cigars, other, True),
        COMMA,
        _quality(batch, placed, placed.other),
    )
    return put_number(out, put(page, put_field(page, at, COMMA, other.edits), SEMICOLON), 0, 1)


@helper
def _put_place(out: U8, at: int, found: ReadAlignments, part: int) -> int:
    contig, start = (-1, -1) if part == NONE else (found.parts[part].contig, found.parts[part].start)
    return put_number(out, put_number(out, at, contig, 4), start, 4)


@helper
def _put_record(page: Page, start: int, batch: BamBatch, slot: int) -> int:
    out, found, placed = page.text, batch.found, _placed(batch, slot)
    first, end = _name(batch, slot)
    cigar = at = put_number(out, put_bytes(page, start + bam.NAME, batch.first.titles.text[first:end]), 0, 1)
    quality = insert = is_reverse = span = 0
    if placed.own != NONE:
        own = found.parts[placed.own]
        at, quality = _put_cigar(page, at, found.cigars, own, False), _quality(batch, placed, placed.own)
        insert = 0 if placed.mates == NONE else _template_length(own, found.parts[placed.mates], slot & 2)
        is_reverse, span = own.is_reverse, own.end - own.start
    operations, record = at - cigar >> 2, slot >> 2 if batch.has_two_files or batch.fused_at else slot >> 1
    if batch.has_two_files and slot & 2:
        at, length = _put_read(out, at, batch.second, record, 0, slot, is_reverse)
    else:
        at, length = _put_read(out, at, batch.first, record, batch.fused_at, slot, is_reverse)
    stop, own_bin = _put_tags(page, at, batch, placed), UNPLACED_BIN
    if placed.position != NONE:
        position = found.parts[placed.position].start
        own_bin = bin_of(position, position + max(span, 1) - 1, bam.BAI_DEPTH)
    at = _put_place(out, put_number(out, start, stop - start - 4, 4), found, placed.position)
    at = put_number(out, put_number(out, put_number(out, at, end - first + 1, 1), quality, 1), own_bin, 2)
    at = put_number(out, put_number(out, at, operations, 2), _flag(batch, slot, placed), 2)
    mates = primary_of(found, placed.read) if placed.mate != NONE and placed.mates == NONE else placed.mates
    put_number(out, _put_place(out, put_number(out, at, length, 4), found, mates), insert, 4)
    return stop


@kernel
def measure_record(slot: int, batch: BamBatch, page: Page, keys: U64, bad_name: I64, sizes: I32) -> None:
    """For each slot: its record's key and size, or 0. `bad_name` gets the first that SAM does not allow."""
    placed, sizes[slot] = _placed(batch, slot), 0
    if slot & 1 and placed.own == NONE:
        return
    sizes[slot], keys[slot] = (
        _put_record(page, 0, batch, slot),
        2 * batch.contig_bounds[len(batch.contig_bounds) - 1],
    )
    if placed.position != NONE:
        part = batch.found.parts[placed.position]
        keys[slot] = 2 * (batch.contig_bounds[part.contig] + part.start) + (
            placed.own != NONE and part.is_reverse
        )
    first, end = _name(batch, slot)
    is_allowed = 0 < end - first <= MOST_NAME_BYTES
    for at in range(first, end):
        char = batch.first.titles.text[at]
        is_allowed &= FIRST_PRINTABLE <= char <= LAST_PRINTABLE and char != AT
    if not is_allowed:
        atomic_min(bad_name, 0, name_record(batch, slot))


@kernel
def write_record(item: int, batch: BamBatch, slots: U64, page: Page) -> None:
    """For each record in sorted order: write it."""
    _put_record(page, page.places[item], batch, slots[item])
