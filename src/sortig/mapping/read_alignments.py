"""A batch's hits as the alignments of whole reads, on the target's forward strand.

The mapper places a read's runs of bases one by one. Here the longest is aligned again with the whole read, so
that an N does not split it, and its gaps lie leftmost. One other run may stay as a supplementary alignment.
"""

from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.device.offsets import owner_of
from sortig.compute.kernel.language import I64, U8, atomic_max, helper, kernel
from sortig.compute.kernel.structs import Struct, Structs
from sortig.mapping.aligner import align
from sortig.mapping.candidates import END_BONUS, SCORING
from sortig.mapping.libraries import RecordBatch
from sortig.mapping.matrices import Alignment, Masked, Pairs
from sortig.mapping.rivals import Hit
from sortig.sequence.bits import bit_at
from sortig.sequence.cursors import first_position, reverse_cursor
from sortig.sequence.prefixes import NONE
from sortig.sequence.read_text import Lines, find_lines
from sortig.sequence.strands import number_of, strand_of
from sortig.sequence.views import Sequences, views

BAND = 32
LOW_HALF = 0xFFFFFFFF


class Part(Struct):
    """A hit's alignment."""

    read: int
    contig: int
    """Or NONE."""
    is_reverse: int
    start: int
    end: int
    before: int
    after: int
    """The read's clipped bases, to the left and to the right on the target."""
    score: int
    edits: int
    line: int
    """That of its CIGAR, or NONE if it has no gap."""


class ReadAlignments(NamedTuple):
    hits: Structs[Hit]
    parts: Structs[Part]
    """The nth is of the nth read's longest run."""
    others: I64
    """For each read: the score of its best other part, and that part in the low half; or 0."""
    cigars: Lines


@helper
def primary_of(found: ReadAlignments, read: int) -> int:
    """A part, or NONE."""
    if found.parts[read].contig != NONE:
        return read
    return found.others[read] & LOW_HALF if found.others[read] else NONE


@helper
def supplementary_of(found: ReadAlignments, read: int) -> int:
    return found.others[read] & LOW_HALF if found.others[read] and found.parts[read].contig != NONE else NONE


@kernel
def lay_part(item: int, batch: RecordBatch, contigs: Sequences, found: ReadAlignments, flags: U8) -> None:
    """For each hit: lay its bases along its diagonal, and flag it if it must be aligned."""
    hit, records, flags[item] = found.hits[item], batch.records, 0
    found.parts[item] = Part(contig=NONE, line=NONE)
    if hit.contig == NONE:
        return
    part, piece = found.parts[item], first_position(hit.cursor, hit.length)
    part.read = item if item < len(records.start) else owner_of(records.start, piece)
    start, stop = records.start[part.read], records.start[part.read] + records.length[part.read]
    first, end = (start, stop) if item == part.read else (piece, piece + hit.length)
    while bit_at(batch.other, first):
        first += 1
    while bit_at(batch.other, end - 1):
        end -= 1
    part.contig, part.is_reverse = number_of(hit.contig), (hit.cursor < 0) != strand_of(hit.contig)
    offset = contigs.length[part.contig] - hit.offset - hit.length if strand_of(hit.contig) else hit.offset
    part.start = offset - (end - piece - hit.length if part.is_reverse else piece - first)
    part.end, part.score, part.edits = part.start + end - first, hit.score - 2 * END_BONUS, hit.edits
    part.before, part.after = (stop - end, first - start) if part.is_reverse else (first - start, stop - end)
    flags[item] = not hit.is_plain or end - first > hit.length


@kernel
def view_part(
    item: int, chosen: I64, reads: Sequences, contigs: Sequences, parts: Structs[Part], out: Pairs
) -> None:
    """For each part to align: its bases, and those of the target within the band."""
    part, queries, windows = parts[chosen[item]], out.queries.sequences, out.candidates.sequences
    start = reads.start[part.read]
    start = reverse_cursor(start, reads.length[part.read]) if part.is_reverse else start
    queries.start[item], queries.length[item] = start + part.before, part.end - part.start
    first, end = max(part.start - BAND, 0), min(part.end + BAND, contigs.length[part.contig])
    windows.start[item], windows.length[item] = contigs.start[part.contig] + first, end - first
    out.diagonals[item] = part.start - first


@kernel
def take_part(
    item: int, chosen: I64, first: int, alignments: Structs[Alignment], parts: Structs[Part]
) -> None:
    """For each part that was aligned: take its alignment."""
    part, aligned = parts[chosen[first + item]], alignments[item]
    origin, left = max(part.start - BAND, 0), part.end - part.start - aligned.query_end
    part.start, part.end = origin + aligned.candidate_start, origin + aligned.candidate_end
    part.before, part.after = part.before + aligned.query_start, part.after + left
    part.score = aligned.score - END_BONUS * ((aligned.query_start == 0) + (left == 0))
    part.edits, part.line = aligned.edits, first + item


@helper
def _in_read(part: Part, length: int) -> tuple[int, int]:
    return (part.after, length - part.before) if part.is_reverse else (part.before, length - part.after)


@kernel
def offer_part(item: int, reads: Sequences, found: ReadAlignments) -> None:
    """For each later part: offer it to its read, unless the first part covers half of it."""
    number = len(reads.start) + item
    part = found.parts[number]
    if part.contig != NONE:
        first, end = _in_read(part, reads.length[part.read])
        main_first, main_end = _in_read(found.parts[part.read], reads.length[part.read])
        shared = min(end, main_end) - max(first, main_first)
        if found.parts[part.read].contig == NONE or 2 * shared < end - first:
            atomic_max(found.others, part.read, part.score << 32 | number)


def align_reads(device: Device, batch: RecordBatch, target: Masked, hits: I64) -> ReadAlignments:
    count, reads, contigs = len(hits) // len(Hit.FIELDS), batch.records, target.sequences
    parts, texts = device.empty(count * len(Part.FIELDS), np.int64), [device.empty(0, np.uint8)]
    others = device.zeros(len(reads.start), np.int64)
    found = ReadAlignments(hits, parts, others, Lines(texts[0], device.empty(0, np.int64)))
    chosen = device.flagged(lay_part, count, batch, contigs, found)
    pairs = Pairs(
        Masked(views(device, reads.text, len(chosen)), batch.other),
        Masked(views(device, contigs.text, len(chosen)), target.other),
        device.empty(len(chosen), np.int32),
        BAND,
    )
    device.run(view_part, len(chosen), chosen, reads, contigs, parts, pairs)
    for aligned in align(device, pairs, SCORING, with_cigars=True):
        first, end = aligned.pairs.start, aligned.pairs.stop
        device.run(take_part, end - first, chosen, first, aligned.alignments, parts)
        texts.append(aligned.cigars)
        del aligned
    device.run(offer_part, count - len(others), reads, found)
    return found._replace(cigars=find_lines(device, device.concatenate(texts)))
