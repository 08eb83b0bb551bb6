"""Puts the parser's faults into words, and says what a file looks like that is not FASTA or FASTQ."""

import re

import numpy as np
from numpy.typing import NDArray

from sortig.io import parser

HEAD_BYTES = 512
CONTEXT_BYTES = 30

_OTHER_FORMATS = (
    (rb"BAM\x01", "BAM in a second compression; decompress it once"),
    (rb"CRAM[\x01-\x04]", "CRAM; convert it with `samtools fastq`"),
    (rb"@(HD|SQ|RG|PG)\t[A-Z]{2}:", "SAM; convert it with `samtools fastq`"),
    (rb"NCBI\.sra", "an SRA archive; convert it with `fasterq-dump`"),
    (rb"\x43\x27\x41\x1a|\x1a\x41\x27\x43", "2bit, compressed or in a pipe; give it as a plain file"),
    (rb"\s*LOCUS\s", "GenBank; export it as FASTA"),
    (rb"ID   ", "EMBL; export it as FASTA"),
    (rb"##gff", "GFF; give the sequences as FASTA"),
    (rb"##fileformat=VCF", "VCF; give the sequences as FASTA"),
    (rb"\xff\xfe|\xfe\xff|(.\x00){2}[^\x00]|(\x00[^\x00]){2}", "UTF-16; save it as UTF-8 or ASCII"),
    (rb"PK\x03\x04", "a zip archive or an office document; unpack it, or save it as plain text"),
    (rb".{257}ustar", "a tar archive; unpack it"),
    (rb"\x1f\x8b", "gzip inside another compression; decompress it once"),
    (rb"(?i:\s*<(!doctype|html|\?xml))", "a web page; download the file again"),
)


def other_format(head: bytes) -> str | None:
    """The format of a text with this start, and how to convert it."""
    return next((name for start, name in _OTHER_FORMATS if re.match(start, head, re.DOTALL)), None)


def describe_fault(state: parser.ParserState, text: NDArray[np.uint8]) -> str:
    """What is wrong with the record at which the parser stopped."""
    at = state.at
    char, length = int(text[at]), state.length
    match state.fault:
        case parser.NO_TITLE:
            title = chr(state.format)
            return f"is followed by a line that starts with {_show(char)}, where a title ('{title}') is due"
        case parser.LONG_TITLE:
            return f"has a title of over {parser.MAX_TITLE_BYTES:,} bytes, which is the limit; shorten it"
        case parser.NUL_BYTE:
            return "holds a NUL byte; the file is damaged"
        case parser.BLANK_IN_SEQUENCE:
            return "has a space or a tab within its sequence"
        case parser.EXTRA_QUALITIES:
            return f"has a sequence and qualities of unequal length ({length:,} bases)"
    if char == parser.FASTQ == state.format:
        return "has '@' in its sequence; its '+' line and qualities seem to be missing"
    around = text[max(at - CONTEXT_BYTES, 0) : at + CONTEXT_BYTES].tobytes()
    return f"has {_show(char)} in its sequence; {_hint(char, around)}"


def describe_end(state: parser.ParserState) -> str | None:
    """What the last record lacks, once the parser has seen the last line end."""
    if state.phase == parser.QUALITIES:
        bases, qualities = state.length, state.seen
        return f"is truncated: sequence and qualities are of unequal length ({bases:,} and {qualities:,})"
    if state.format == parser.FASTQ and state.phase != parser.BETWEEN:
        return "is truncated: the file ends before its '+' line"
    return None


def _show(char: int) -> str:
    return repr(chr(char)) if parser.SPACE < char < parser.ASCII else f"byte 0x{char:02X}"


def _hint(char: int, around: bytes) -> str:
    if char == parser.FASTA:
        return "a line end is missing before a title, or FASTA and FASTQ are mixed"
    if chr(char).upper() in "EFILPQ*" and len(set(around.upper()) & set(b"DEFHIKLMPQRSVWY")) > 3:
        return "it looks like protein, and sortig reads DNA and RNA"
    return "only IUPAC nucleotide codes, X, '.' and '-' are allowed"
