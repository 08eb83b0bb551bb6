"""Each row of the two tables in docs/inputs.md."""

import os
import re
import threading
from pathlib import Path

import pytest
from Bio.SeqIO.QualityIO import FastqGeneralIterator
from forms import BOM, LETTERS, ingest_bytes, ingest_path, lines

from sortig.errors import SortigError
from sortig.io import chunks, parser

SUITE = Path(__file__).parents[3] / "shared/data/fastq-suite"
TEN = [(b"a", b"AACCGTTAGC")]
TWICE = [(b"a", b"AACCGT"), (b"", b""), (b"c", b"AACCGT")]

SAME_AS_CLEAN = {
    "clean": (lines(">a/AACCG/TTAGC"), TEN),
    "CRLF": (b">a\r\nAACCG\r\nTTAGC\r\n", TEN),
    "CR": (b">a\rAACCG\rTTAGC\r", TEN),
    "BOM": (BOM + lines(">a/AACCG/TTAGC"), TEN),
    "joined files with BOMs": (2 * (BOM + lines(">a/AACCG/TTAGC")), 2 * TEN),
    "blank lines": (lines("//>a//AACCG/ //TTAGC//"), TEN),
    "trailing spaces": (lines(">a /AACCG \t/TTAGC  "), TEN),
    "spaces within FASTA": (lines(">a/ AA CCG/TTA\tGC"), TEN),
    "no last line end": (b">a\nAACCG\nTTAGC", TEN),
    "comments": (lines("# from >here/;old style/>a/AACCGTTAGC"), TEN),
    "description": (lines("> a\tb c >d/AACCGTTAGC"), TEN),
    "untidy FASTQ": (BOM + b"# note\r\n@a x \r\nAACCGTTAGC \r\n\r\n+\r\nIIIIIIIIII\t", TEN),
    "wrapped FASTQ": (lines("@a/AAC/CGT/+/III/@II"), [(b"a", b"AACCGT")]),
    "empty and nameless FASTA": (lines(">a/AACCGT/>//>c/AACCGT"), TWICE),
    "empty and nameless FASTQ": (lines("@a/AACCGT/+/IIIIII/@//+//@c/AACCGT/+/IIIIII"), TWICE),
    "a title last": (b">a\nAC\n>b", [(b"a", b"AC"), (b"b", b"")]),
    "signs in qualities": (lines("@a/A/+/+/@b/AACCGT/+b x/@IIIII"), [(b"a", b"A"), (b"b", b"AACCGT")]),
    "lowercase and U": (lines(">a/aaccgu"), [(b"a", b"aaccgu")]),
    "every code": (b">a\n" + LETTERS, [(b"a", LETTERS)]),
    "one base many times": (b">a\n" + b"G" * 70_004, [(b"a", b"G" * 70_004)]),
    "no records": (lines("# nothing"), []),
    "no bytes": (b"", []),
}

GOOD = "@a/ACGT/+/IIII/"
REFUSED = {
    "cut in a title": (lines(GOOD + "@b"), r"record 2 \('b'\) is truncated"),
    "cut in a sequence": (lines(GOOD + "@b/AC"), r"record 2 \('b'\) is truncated"),
    "cut in qualities": (lines(GOOD + "@b/ACGT/+/II"), r"record 2 \('b'\) is truncated.*4 and 2"),
    "short qualities": (lines("@b/ACGT/+/III/" + GOOD), r"record 1 \('b'\).*unequal length"),
    "long qualities": (lines(GOOD + "@b/ACGT/+/IIIII"), r"record 2 \('b'\).*unequal length"),
    "no + line": (lines("@b/ACGT/" + GOOD), r"record 1 \('b'\).*'\+' line"),
    "space in FASTQ": (lines(GOOD + "@b/AC GT/+/IIIII"), r"record 2 \('b'\) has a space"),
    "digit": (lines(">a/AC/>b x/AC1T"), r"record 2 \('b'\) has '1' in its sequence"),
    "accent": (lines(">a/ACÁT"), r"record 1 \('a'\) has byte 0xC3"),
    "zeroed stretch": (b">a\nAC\n>b\0\0\0\0GT\n", r"record 2 \('b'\).*NUL"),
    "joined without a line end": (lines(">a/ACGT>b/AC"), r"record 1 \('a'\).*line end is missing"),
    "FASTA after FASTQ": (lines(GOOD + ">b/AC"), r"record 1 \('a'\) is followed by .*'>'"),
    "no title": (lines("ACGT/>a/AC"), "not FASTA or FASTQ"),
    "protein": (lines(">p/MKVLAAGIVGLLLAQ"), r"record 1 \('p'\).*protein"),
    "BAM": (b"BAM\x01\x10\0\0\0", "BAM"),
    "SAM": (lines("@HD\tVN:1.6/@SQ\tSN:a\tLN:4"), "looks like SAM"),
    "GenBank": (lines("LOCUS       AB000001  10 bp/ORIGIN"), "looks like GenBank"),
    "UTF-16": (">a\nACGT\n".encode("utf-16"), "looks like UTF-16"),
    "UTF-16 LE, no BOM": (">a\nACGT\n".encode("utf-16-le"), "looks like UTF-16"),
    "UTF-16 BE, no BOM": (">a\nACGT\n".encode("utf-16-be"), "looks like UTF-16"),
}


@pytest.mark.parametrize(("data", "records"), SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_same_as_a_clean_file(tmp_path, data, records):
    assert ingest_bytes(data, tmp_path) == records


@pytest.mark.parametrize(("data", "cause"), REFUSED.values(), ids=REFUSED)
def test_refused_with_file_cause_and_record(tmp_path, data, cause):
    with pytest.raises(SortigError, match=f"^{re.escape(str(tmp_path))}/input: .*{cause}.*$"):
        ingest_bytes(data, tmp_path)
    assert os.listdir(tmp_path) == ["input"]


def test_every_other_byte_in_a_sequence_is_refused(tmp_path):
    for byte in set(range(256)) - set(LETTERS + b" \t\r\n"):
        with pytest.raises(SortigError, match="record 1"):
            ingest_bytes(b">a\n" + b"A" * byte + b"C" + bytes([byte]) + b"G" * 70, tmp_path)


def test_a_folder_and_a_missing_file(tmp_path):
    with pytest.raises(SortigError, match="is a folder"):
        ingest_path(tmp_path, tmp_path)
    with pytest.raises(SortigError, match=r"gone\.fa: no such file"):
        ingest_path(tmp_path / "gone.fa", tmp_path)


def test_an_odd_path(tmp_path):
    path = tmp_path / "my run (2) {x} [y] 'é' \"$HOME\";.fq.gz"
    path.write_bytes(lines(">a/AACCGTTAGC"))
    assert ingest_path(path, tmp_path) == TEN


def test_a_pipe(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    threading.Thread(target=path.write_bytes, args=[20_000 * lines(">a/AACCGTTAGC")], daemon=True).start()
    assert ingest_path(path, tmp_path) == 20_000 * TEN


def test_the_title_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 2**20)
    title = b">a " + b"x" * (parser.MAX_TITLE_BYTES - 2)
    assert ingest_bytes(title + b"\nAACCGTTAGC", tmp_path) == TEN
    with pytest.raises(SortigError, match=r"record 1 \('a'\) has a title of over 16,777,216 bytes"):
        ingest_bytes(title + b"x\nAACCGTTAGC", tmp_path)


@pytest.mark.skipif(not SUITE.is_dir(), reason="needs Biopython's FASTQ test files")
def test_the_fastq_suite(tmp_path):
    harmless = re.compile("error_(diff_ids|qual_)")
    paths = [path for path in sorted(SUITE.glob("*.fastq*")) if not harmless.match(path.name)]
    assert len(paths) > 50
    for path in paths:
        if path.name.startswith("error_"):
            cause = "truncated|unequal length|within its sequence|'\\+' line|title .* is due"
            with pytest.raises(SortigError, match=rf"{path.name}: record \d .*({cause})"):
                ingest_path(path, tmp_path)
        else:
            with open(SUITE / f"{path.name.split('.')[0]}.fastq") as file:
                expected = [(t.split()[0].encode(), s.encode()) for t, s, _ in FastqGeneralIterator(file)]
            assert ingest_path(path, tmp_path) == expected, path.name
