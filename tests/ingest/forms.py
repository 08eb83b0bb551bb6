"""Sequence files in every form, a reader that shares no code with sortig, and what ingest stored."""

import gzip
import re
import struct
import zlib

import numpy as np

from sortig import Engine
from sortig.io.folders import Folder
from sortig.io.inputs import InputFile
from sortig.io.records import NAMES_FILE, Records
from sortig.io.streams import ingest, joined_bases

LETTERS = b"ACGTUacgtuNXRYSWKMBDHVnxryswkmbdhv.-"
BOM = b"\xef\xbb\xbf"
BLANKS = b" \t"


def lines(example):
    """The docs' notation, in which / is a line end."""
    return example.replace("/", "\n").encode() + b"\n"


def read_bases(bases, offset, size):
    bases.read(offset, out := np.empty(size, np.uint8))
    return out


def ingest_stream(path, folder, threads=2):
    return ingest(InputFile("files", str(path), str(path)), Engine(threads=threads, tmp_dir=folder))


def ingest_path(path, folder, threads=2):
    """The (name, sequence) pairs in what ingest stored, once its parts are seen to agree."""
    stored = ingest_stream(path, folder, threads)
    bases, records = joined_bases([stored]), Records(Folder(stored / "records", "records"))
    stream = read_bases(bases, 0, bases.size)
    text = (stream & 0x7F).tobytes()
    lengths = np.diff(records.bounds(0, records.count))
    starts = np.cumsum(lengths) - lengths
    assert np.flatnonzero(stream & 0x80).tolist() == starts[lengths > 0].tolist()
    assert (records.count, records.bases, records.longest) == (
        len(lengths),
        len(text),
        lengths.max(initial=0),
    )
    assert records.skipped_bases == len(text.translate(None, b"ACGTUacgtu"))
    names = (records.folder / NAMES_FILE).read_bytes().split(b"\n")[:-1]
    return [(name, text[at : at + size]) for name, at, size in zip(names, starts, lengths, strict=True)]


def ingest_bytes(data, folder, threads=2):
    (folder / "input").write_bytes(data)
    return ingest_path(folder / "input", folder, threads)


def read_plainly(data):
    """The records of a text, line by line; None if it is damaged."""
    if b"\0" in data:
        return None
    todo = [line.rstrip(BLANKS) for line in re.split(rb"[\r\n]", data)[::-1] if line.strip(BLANKS)]
    records, sign = [], None
    while todo:
        title = todo.pop().lstrip(BLANKS + BOM)
        if not title or (not sign and title[:1] in b"#;"):
            continue
        sign = sign or title[:1]
        if title[:1] != sign or sign not in b">@":
            return None
        sequence = b""
        while todo and not todo[-1].lstrip(BLANKS).startswith((b">", BOM[:1]) if sign == b">" else b"+"):
            sequence += todo.pop().translate(None, BLANKS if sign == b">" else b"")
        if sequence.translate(None, LETTERS):
            return None
        if sign == b"@":
            if not todo:
                return None
            todo.pop()
            qualities = b""
            while todo and len(qualities) < len(sequence):
                qualities += todo.pop()
            if len(qualities) != len(sequence):
                return None
        records.append((re.match(rb"[ \t]*([^ \t]*)", title[1:])[1], sequence))
    return records


def random_records(rng, count, longest=40):
    def draw(letters, size):
        return bytes(rng.choices(letters, k=size))

    letters = rng.choice([b"ACGT", LETTERS])
    sizes = [rng.choice([0, 1, rng.randint(0, longest), longest]) for _ in range(count)]
    return [(draw(b'ab@>+|"\xc3\xa9', rng.randint(0, 6)), draw(letters, size)) for size in sizes]


def random_form(rng, records):
    """The records as FASTA or FASTQ, with a random choice of the liberties that real files take."""
    is_fastq, is_untidy = rng.random() < 0.5, rng.random() < 0.6

    def sometimes(text):
        return text if is_untidy and rng.random() < 0.3 else b""

    def wrap(text):
        width = rng.choice([1, 3, 10, 60]) if is_untidy and rng.random() < 0.6 else max(len(text), 1)
        return [text[at : at + width] for at in range(0, max(len(text), 1), width)]

    out = [sometimes(b"# made by >me"), sometimes(b";@old style")] if is_untidy else []
    for name, sequence in records:
        title = name + rng.choice([b"", b" a @b >c", b"\tx"]) if name else b""
        out.append((b"@" if is_fastq else b">") + sometimes(b" ") + title)
        if is_fastq:
            qualities = bytes(rng.choices(b"@+>I!~A", k=len(sequence)))
            out += [*wrap(sequence), b"+" + rng.choice([b"", title, b"@x y"]), *wrap(qualities)]
        else:
            out += [sometimes(b" ") + line[:2] + sometimes(b" \t") + line[2:] for line in wrap(sequence)]
    end = rng.choice([b"\n", b"\n", b"\r\n", b"\r"])
    text = sometimes(BOM) + b"".join(line + sometimes(b" \t") + end + sometimes(end) for line in out)
    return text.rstrip() if rng.random() < 0.3 else text


def damage(rng, data):
    at = rng.randrange(len(data))
    byte = bytes([rng.choice(b"\n\r @>+AE*!1\x80\xc1")])
    return rng.choice(
        [
            data[:at],
            data[at:],
            data[:at] + byte + data[at:],
            data[:at] + byte + data[at + 1 :],
            data[:at] + data[at + rng.randint(1, 30) :],
            data[:at] + data[max(at - 30, 0) :],
        ]
    )


def damage_gzip(rng, whole):
    """A flipped bit, a cut, a random end or a few lost bytes, past the header."""
    at = rng.randrange(10, len(whole))
    flipped = whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :]
    return rng.choice([flipped, whole[:at], whole[:at] + rng.randbytes(2000), whole[:at] + whole[at + 9 :]])


def fastq_reads(seed, count, length=100):
    rng = np.random.default_rng(seed)
    bases = rng.choice(np.frombuffer(b"ACGT", np.uint8), (count, length))
    qualities = rng.choice(np.frombuffer(b"FFFFFFFF:,@+", np.uint8), (count, length))
    records = [(b"r%d" % i, row.tobytes()) for i, row in enumerate(bases)]
    text = b"".join(
        b"@%b\n%b\n+\n%b\n" % (*record, row.tobytes()) for record, row in zip(records, qualities, strict=True)
    )
    return records, text


def bgzf(data, block=60_000):
    members = []
    for text in [data[at : at + block] for at in range(0, len(data), block)] + [b""]:
        body = gzip.compress(text, 6)[10:]
        members.append(
            b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0" + struct.pack("<H", len(body) + 17) + body
        )
    return b"".join(members)


def gzip_with(data, level=6, memory=8, strategy=zlib.Z_DEFAULT_STRATEGY, flush_every=None):
    packer = zlib.compressobj(level, zlib.DEFLATED, 31, memory, strategy)
    step = flush_every or max(len(data), 1)
    parts = [
        packer.compress(data[at : at + step]) + packer.flush(zlib.Z_SYNC_FLUSH)
        for at in range(0, len(data), step)
    ]
    return b"".join(parts) + packer.flush()
