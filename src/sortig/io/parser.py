"""The FASTA and FASTQ grammar, as one state machine that can stop and resume at any byte.

    text     @r1 run 2/ACGT/+/IIII/@r2/GG/+/II/      (/ is a line end)
    bases    ACGTGG, with FIRST set in the A and in the first G of r2
    names    r1/r2/
    starts   0 4

Given room for `qualities`, it keeps those too, and whole titles in place of the names.

Fed one byte at a time, the machine is exact. It is first fed whole lines, unchecked, and two vectorised
passes then check the result; a tile that fails them is parsed again by the byte.
"""

# ruff: noqa: SIM109 (kernels have no `in`)

from typing import NamedTuple

from sortig.compute.kernel.language import I64, U8, find_byte, helper, kernel, local
from sortig.compute.kernel.structs import Struct

FIRST = 0x80
ASCII = 0x7F
MAX_TITLE_BYTES = 2**24
LONGEST_GUESSED_LINE = 2**12
VECTOR_BYTES = 16

TAB, LF, CR, SPACE, HASH, PLUS, DASH, DOT, SEMICOLON, FASTA, FASTQ = b"\t\n\r #+-.;>@"
A, C, G, T, U = b"ACGTU"
LETTERS = sum(1 << (letter & 31) for letter in b"ACGTURYSWKMBDHVNX")
BOM_1, BOM_2, BOM_3 = b"\xef\xbb\xbf"
UPPER = 0x5F
EACH_BYTE = 0x0101010101010101

# Phases.
BETWEEN, COMMENT, BEFORE_NAME, NAME, DESCRIPTION, LINE_START, SEQUENCE, PLUS_LINE, QUALITIES = range(9)
# Faults.
NO_TITLE, LONG_TITLE, NUL_BYTE, BAD_CHARACTER, BLANK_IN_SEQUENCE, EXTRA_QUALITIES = range(1, 7)


class Grammar(Struct):
    """Where in the grammar the machine stands."""

    format: int
    """FASTA, FASTQ, or 0 before the first record."""
    phase: int
    length: int
    """The sequence's length so far; at most 1 in FASTA."""
    seen: int
    """Bytes of the title or of the qualities."""
    blanks: int
    """Spaces and tabs since the line's last other character."""


class ParserState(Grammar):
    bases: int
    """This and the next three are the next free place in each output."""
    names: int
    records: int
    qualities: int
    skipped: int
    """The count of non-bases."""
    fault: int
    at: int
    """The byte at which the machine stopped."""


class Parsed(NamedTuple):
    """A byte of text adds at most one element to each."""

    bases: U8
    names: U8
    starts: I64
    qualities: U8


@helper
def is_blank(char: int) -> int:
    return (char == SPACE) | (char == TAB)


@helper
def is_allowed(char: int) -> int:
    return char == DASH or char == DOT or (A <= char <= ASCII and LETTERS >> (char & 31) & 1)


@helper
def _copy(source: U8, start: int, size: int, target: U8, to: int) -> None:
    """In whole vectors, of which the last overlaps the one before: a tail of single bytes costs more."""
    if size < VECTOR_BYTES:
        for i in range(size):
            target[to + i] = source[start + i]
        return
    held = local(VECTOR_BYTES)
    for step in range(0, size, VECTOR_BYTES):
        at = min(step, size - VECTOR_BYTES)
        for i in range(VECTOR_BYTES):
            held[i] = source[start + at + i]
        for i in range(VECTOR_BYTES):
            target[to + at + i] = held[i]


@helper
def _advance(text: U8, at: int, stop: int, by_line: int, state: ParserState, out: Parsed) -> None:
    """Feed the machine, until `stop` or a fault."""
    form, phase, length, seen, blanks = state.format, state.phase, state.length, state.seen, state.blanks
    bases, names, records, fault = state.bases, state.names, state.records, 0
    qualities, keeps_text = state.qualities, len(out.qualities) > 0
    while at < stop and not fault:
        char, end = text[at], at + 1
        if char == LF or char == CR:
            blanks = 0
            if BEFORE_NAME <= phase <= DESCRIPTION:
                out.names[names] = LF
                names, phase, seen = names + 1, LINE_START, 0
            elif phase == SEQUENCE:
                phase = LINE_START
            elif phase >= PLUS_LINE:
                phase = BETWEEN if seen == length else QUALITIES
            elif phase == COMMENT:
                phase = BETWEEN
        elif is_blank(char):
            if BEFORE_NAME <= phase <= DESCRIPTION:
                phase, seen = DESCRIPTION if phase == NAME else phase, seen + 1
                if keeps_text and phase == DESCRIPTION:
                    out.names[names], names = char, names + 1
            elif form == FASTQ:
                blanks += 1
        elif phase == BETWEEN or (phase == LINE_START and form == FASTA and (char == FASTA or char == BOM_1)):
            if char == form or (not form and (char == FASTA or char == FASTQ)):
                out.starts[records] = bases
                form, phase, length, seen, blanks, records = char, BEFORE_NAME, 0, 0, 0, records + 1
            elif char == BOM_1 or char == BOM_2 or char == BOM_3:
                phase = BETWEEN
            elif not form and (char == HASH or char == SEMICOLON):
                phase = COMMENT
            else:
                fault = NO_TITLE
        elif phase == LINE_START and form == FASTQ and char == PLUS:
            phase = PLUS_LINE
        elif char == 0:
            fault = NUL_BYTE
        else:
            if by_line:
                end = find_byte(text, LF, at, stop)
                while is_blank(text[end - 1]) or text[end - 1] == CR:
                    end -= 1
            if phase == LINE_START or phase == SEQUENCE:
                if blanks:
                    fault = BLANK_IN_SEQUENCE
                elif not (by_line or is_allowed(char)):
                    fault = BAD_CHARACTER
                else:
                    _copy(text, at, end - at, out.bases, bases)
                    if not length:
                        out.bases[bases] = char | FIRST
                    phase, bases = SEQUENCE, bases + end - at
                    length = length + end - at if form == FASTQ else 1
            elif phase == QUALITIES:
                seen, blanks = seen + blanks + end - at, 0
                fault = EXTRA_QUALITIES if seen > length else 0
                if keeps_text:
                    _copy(text, at, end - at, out.qualities, qualities)
                    qualities += end - at
            elif BEFORE_NAME <= phase <= DESCRIPTION:
                name_end = at
                if phase != DESCRIPTION:
                    name_end = find_byte(text, TAB, at, find_byte(text, SPACE, at, end))
                    phase = NAME if name_end == end else DESCRIPTION
                _copy(text, at, (end if keeps_text else name_end) - at, out.names, names)
                names += (end if keeps_text else name_end) - at
                seen += end - at
                fault = LONG_TITLE if seen > MAX_TITLE_BYTES else 0
        at = at if fault else end
    state.format, state.phase, state.length, state.seen, state.blanks = form, phase, length, seen, blanks
    state.bases, state.names, state.records, state.fault, state.at = bases, names, records, fault, at
    state.qualities = qualities


# These passes keep to loops that LLVM vectorises as bytes; a sum, or two loops fused, gets 64-bit elements.


@helper
def _has_plain_lines(text: U8, start: int, size: int, flags: U8) -> int:
    """Whether all is ASCII but NUL, and no CR ends a line by itself."""
    for i in range(size - 1):
        char = text[start + i]
        flags[i] = (char == 0) | (char > ASCII) | ((char == CR) & (text[start + i + 1] != LF))
    return find_byte(flags, 1, 0, size - 1) == size - 1 and 0 < text[start + size - 1] <= ASCII


@helper
def _count_skipped(bases: U8, start: int, size: int, flags: U8) -> int:
    """How many of these characters are not bases, or -1 if one is not allowed."""
    for i in range(size):
        flags[i] = bases[start + i] & UPPER
    for i in range(size):
        flags[i] = (flags[i] != A) & (flags[i] != C) & (flags[i] != G) & (flags[i] != T) & (flags[i] != U)
    skipped, at = 0, find_byte(flags, 1, 0, size)
    while at < size:
        if not is_allowed(bases[start + at] & ASCII):
            return -1
        skipped, at = skipped + 1, at + 1
        if at < size and not flags[at]:
            at = find_byte(flags, 1, at, size)
    return skipped


@kernel
def parse(_: int, text: U8, start: int, stop: int, state: ParserState, out: Parsed, flags: U8) -> None:
    """One item: take `state` over `text[start:stop]`, adding to `out`, in tiles as long as `flags`."""
    before = ParserState()
    by_line = 1
    while start < stop and not state.fault:
        end = min(start + len(flags), stop)
        before.copy_from(state)
        by_line = by_line and _has_plain_lines(text, start, end - start, flags)
        _advance(text, start, end, by_line, state, out)
        skipped = _count_skipped(out.bases, before.bases, state.bases - before.bases, flags)
        if by_line and (state.fault or skipped < 0):
            by_line = 0
            state.copy_from(before)
        else:
            state.skipped += skipped
            start, by_line = end, 1


@kernel
def guess(_: int, text: U8, form: int, state: ParserState) -> None:
    """One item: set `state` to what it likely is at some early byte of a chunk from the middle of a file."""
    state.copy_from(ParserState())
    size = len(text)
    at, phase = size, BEFORE_NAME
    if form == FASTA and size:
        near = min(size, LONGEST_GUESSED_LINE)
        line = find_byte(text, LF, 0, near) + 1
        line = line if line < near else 0
        at = line + 1
        if text[line] != FASTA:
            phase, state.length = SEQUENCE, 1
    elif form == FASTQ:
        # Qualities may start with either sign, but in four-line records a sequence then never lies between.
        title, lines = size, 0
        line = find_byte(text, LF, 0, size) + 1
        while line < size and at == size:
            lines += 1
            if text[line] == FASTQ:
                title, lines = line + 1, 0
            elif text[line] == PLUS and lines > 1:
                at = title
            line = find_byte(text, LF, line, size) + 1
    state.format, state.phase = form, phase
    # The text before the guess can fill the outputs no further than this.
    state.at = state.bases = state.names = state.records = state.qualities = at
