"""A BAM file, read as the FASTQ that `samtools fastq` makes of it.

Secondary and supplementary records are passed over, and a reverse read is turned back. Of neighbouring
records with one name, the first mate, the second mate and an unpaired read are each taken once.
"""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from sortig.compute.kernel.language import U8, helper, kernel, local, lsr
from sortig.compute.kernel.native import call
from sortig.compute.kernel.structs import Struct
from sortig.io import bam
from sortig.io.bam import number_at
from sortig.io.compression import corrupt, truncated

HEADER, REFERENCES, RECORDS, DAMAGED = range(4)
LOW_LETTERS, HIGH_LETTERS = (int.from_bytes(half, "little") for half in (b"=ACMGRSV", b"TWYHKDBN"))
NO_QUALITY, DEFAULT_QUALITY, MOST_QUALITY = 0xFF, 1, 93
AT, SLASH, PLUS, ZERO, NEWLINE = b"@/+0\n"
NONE = -1


class BamProgress(Struct):
    phase: int
    references: int
    """Those of the header that are yet to come."""
    read: int
    written: int
    lone_reads: int


@helper
def _put_read(data: U8, record: int, mate: int, out: U8, at: int) -> int:
    name_bytes, length = data[record + bam.NAME_LENGTH], number_at(data, record + bam.READ_LENGTH, 4)
    is_reverse, name = number_at(data, record + bam.FLAG, 2) & bam.REVERSE != 0, record + bam.NAME
    bases = name + name_bytes + 4 * number_at(data, record + bam.OPERATIONS, 2)
    qualities, out[at] = bases + (length + 1) // 2, AT
    for offset in range(name_bytes - 1):
        out[at + 1 + offset] = data[name + offset]
    at += name_bytes
    if mate:
        out[at], out[at + 1], at = SLASH, ZERO + mate, at + 2
    out[at] = out[at + length + 1] = out[at + length + 3] = out[at + 2 * length + 4] = NEWLINE
    out[at + length + 2] = PLUS
    for offset in range(length):
        code, quality = data[bases + (offset >> 1)] >> 4 * (~offset & 1) & 15, data[qualities + offset]
        if is_reverse:  # A code has a bit for each of A, C, G and T.
            code = code >> 3 | code >> 1 & 2 | code << 1 & 4 | code << 3 & 8
        place = at + 1 + (length - 1 - offset if is_reverse else offset)
        out[place] = lsr(HIGH_LETTERS if code & 8 else LOW_LETTERS, 8 * (code & 7))
        quality = DEFAULT_QUALITY if quality == NO_QUALITY else min(quality, MOST_QUALITY)
        out[place + length + 3] = bam.PHRED_OFFSET + quality
    return at + 2 * length + 5


@helper
def _end_of(data: U8, field: int, after: int) -> int:
    """Of a length, so many bytes, and `after` more; or NONE if the data end before that."""
    end = field + 4 + number_at(data, field, 4) + after if field + 4 <= len(data) else len(data) + 1
    return end if end <= len(data) else NONE


@helper
def _is_sound(data: U8, record: int, end: int) -> bool:
    if end < record + bam.NAME or not data[record + bam.NAME_LENGTH]:
        return False
    length, operations = (
        number_at(data, record + bam.READ_LENGTH, 4),
        number_at(data, record + bam.OPERATIONS, 2),
    )
    return record + bam.NAME + data[record + bam.NAME_LENGTH] + 4 * operations + (3 * length + 1) // 2 <= end


@helper
def _have_one_name(data: U8, record: int, other: int) -> bool:
    offset, length = 0, data[record + bam.NAME_LENGTH]
    if data[other + bam.NAME_LENGTH] != length:
        return False
    while offset < length and data[record + bam.NAME + offset] == data[other + bam.NAME + offset]:
        offset += 1
    return offset == length


@helper
def _skip_header(data: U8, state: BamProgress) -> None:
    if state.phase == HEADER and _end_of(data, 4, 4) != NONE:
        state.phase, state.read = REFERENCES, _end_of(data, 4, 4)
        state.references = number_at(data, state.read - 4, 4)
    while state.references and _end_of(data, state.read, 4) != NONE:
        state.read, state.references = _end_of(data, state.read, 4), state.references - 1
    if state.phase == REFERENCES and not state.references:
        state.phase = RECORDS


@kernel
def _convert(_: int, data: U8, is_last: bool, state: BamProgress, out: U8) -> None:
    """One item: write the reads of each name whose records are all in the data."""
    state.read = state.written = 0
    _skip_header(data, state)
    taken, first = local(3), NONE
    record = state.read
    while state.phase == RECORDS:
        end = _end_of(data, record, 0)
        if end != NONE and not _is_sound(data, record, end):
            state.phase = DAMAGED
            return
        if end == NONE and not is_last:
            return
        flag = 0 if end == NONE else number_at(data, record + bam.FLAG, 2)
        if not flag & (bam.SECONDARY | bam.SUPPLEMENTARY):
            if first != NONE and (end == NONE or not _have_one_name(data, first, record)):
                for turn in range(3):
                    if taken[turn] != NONE:
                        state.written = _put_read(data, taken[turn], (turn + 1) % 3, out, state.written)
                state.lone_reads += ((taken[0] == NONE) != (taken[1] == NONE)) + (taken[2] != NONE)
                first = NONE
            if first == NONE:
                first = state.read = record
                taken[0] = taken[1] = taken[2] = NONE
            if end == NONE:
                return
            mates = flag & (bam.FIRST_MATE | bam.SECOND_MATE)
            turn = 0 if mates == bam.FIRST_MATE else 1 if mates == bam.SECOND_MATE else 2
            taken[turn] = record if taken[turn] == NONE else taken[turn]
        record = end


def fastq_pieces(pieces: Iterable[np.ndarray], state: BamProgress) -> Iterator[bytes]:
    left = np.empty(0, np.uint8)
    for piece in chain(pieces, [None]):
        data = left if piece is None else np.concatenate([left, piece])
        call(_convert, data, piece is None, state, out := np.empty(2 * len(data), np.uint8))
        if state.phase == DAMAGED:
            raise corrupt("BAM", "a record's fields run past its end")
        if state.written:
            yield out[: state.written].tobytes()
        left = data[state.read :]
    if len(left) or state.phase != RECORDS:
        raise truncated("BAM")
