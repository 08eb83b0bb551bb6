"""Seeded properties: wherever a file is cut into chunks, the result is that of a plain reader."""

import random
import subprocess
import sys
from concurrent.futures import Executor, Future

import numpy as np
import pytest
from forms import damage, fastq_reads, ingest_bytes, random_form, random_records, read_plainly

from sortig.errors import SortigError
from sortig.io import chunks, parser


class AtOnce(Executor):
    def submit(self, function, *args):
        future = Future()
        future.set_result(function(*args))
        return future


class CutAt:
    lacks_end_block, lone_reads = False, None

    def __init__(self, data, cut):
        self.pieces = [data[cut:], data[:cut]]

    def claim(self, buffer):
        if not self.pieces:
            return None
        piece = self.pieces.pop()
        buffer[: len(piece)] = np.frombuffer(piece, np.uint8)
        return lambda: len(piece)


@pytest.fixture
def read_cut(tmp_path, monkeypatch):
    """Gives the records of a text that is cut in two, or the reason why it is refused."""
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 2**12)
    (path := tmp_path / "input").touch()

    def read(data, cut):
        monkeypatch.setattr(chunks, "open_text", lambda *_: CutAt(data, cut))
        bases, names, starts = b"", b"", []
        try:
            for chunk in chunks.ChunkReader(path, AtOnce(), 1):
                starts += (chunk.starts + len(bases)).tolist()
                bases, names = bases + chunk.bases.tobytes(), names + chunk.names.tobytes()
        except SortigError as error:
            return str(error)
        bounds = list(zip(starts, [*starts[1:], len(bases)], strict=False))
        assert [at for at, char in enumerate(bases) if char & 0x80] == [a for a, b in bounds if a < b]
        sequences = [bytes(char & 0x7F for char in bases[a:b]) for a, b in bounds]
        return list(zip(names.split(b"\n")[:-1], sequences, strict=True))

    return read


@pytest.mark.parametrize("seed", range(40))
def test_a_valid_file_cut_at_every_byte(read_cut, seed):
    rng = random.Random(seed)
    records = random_records(rng, 6, longest=12)
    data = random_form(rng, records)
    assert read_plainly(data) == records
    for cut in range(len(data) + 1):
        assert read_cut(data, cut) == records, (data, cut)


@pytest.mark.parametrize("seed", range(8))
def test_a_damaged_file_is_read_as_by_a_plain_reader_or_refused_alike(read_cut, seed):
    rng, refused = random.Random(seed), 0
    for _ in range(150):
        data = damage(rng, random_form(rng, random_records(rng, 5)))
        whole, expected = read_cut(data, 0), read_plainly(data)
        assert (None if isinstance(whole, str) else whole) == expected, data
        refused += expected is None
        for cut in rng.choices(range(len(data) + 1), k=4):
            found = read_cut(data, cut)
            # The hint after the cause is drawn from whatever text is at hand.
            assert str(found).split("; ")[0] == str(whole).split("; ")[0], (data, cut)
    assert 30 < refused < 130


@pytest.mark.parametrize("chunk_bytes", [1, 2, 7, 64, 1000, 200_000])
def test_many_chunks_on_threads(tmp_path, monkeypatch, chunk_bytes):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", chunk_bytes)
    rng = random.Random(chunk_bytes)
    for threads in 1, 2, 3, 8:
        records = random_records(rng, min(4 + chunk_bytes // 2, 3000), longest=min(10 * chunk_bytes, 600))
        assert ingest_bytes(random_form(rng, records), tmp_path, threads) == records


def test_a_late_fault_names_its_record(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 100_000)
    _, text = fastq_reads(1, 5000)
    with pytest.raises(SortigError, match=r"record 4,322 \('r4321'\) has '\?'"):
        ingest_bytes(text.replace(b"@r4321\n", b"@r4321\n?").replace(b"@r4900\n", b"@r4900\n!"), tmp_path, 4)


@pytest.mark.parametrize("form", ["FASTQ", "short FASTA", "wrapped FASTA", "one line"])
def test_ordinary_files_are_parsed_in_parallel(tmp_path, monkeypatch, form):
    records, fastq = fastq_reads(2, 8000)
    text = {
        "FASTQ": fastq,
        "short FASTA": b"".join(b">%b some words\n%b\n" % (name, bases[:30]) for name, bases in records),
        "wrapped FASTA": b">a\r\n" + b"\r\n".join(bases for _, bases in records),
        "one line": b">a\n" + b"".join(bases for _, bases in records),
    }[form]
    in_order, call = [], chunks.call

    def spy(kernel, *args):
        if kernel is parser.parse and sys._getframe(2).f_code.co_name == "finish":
            in_order.append(args[2] - args[1])
        call(kernel, *args)

    monkeypatch.setattr(chunks, "CHUNK_BYTES", 10_007)
    monkeypatch.setattr(chunks, "call", spy)
    ingest_bytes(text, tmp_path)
    assert 0 < sum(in_order) < len(text) / 10


INGEST_AND_PRINT_FACTS = """
import pathlib, re, sys
from sortig import Engine
from sortig.io.folders import Folder
from sortig.io.inputs import InputFile
from sortig.io.streams import ingest
stream = ingest(InputFile("files", "-", "/dev/stdin"), Engine(threads=2, tmp_dir=sys.argv[1]))
facts = Folder(stream / "records", "records").facts
peak = re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]
print(facts["count"], facts["longest"], peak)
"""


@pytest.mark.parametrize(
    ("start", "piece", "count", "longest"),
    [(b">a\n", b"ACGT" * 100_000, 1, 400_000_000), (b"", b">r\n%b\n" % (b"ACG" * 10) * 10_000, 10**7, 30)],
    ids=["one long line", "ten million records"],
)
def test_memory_does_not_grow_with_the_file(tmp_path, start, piece, count, longest):
    command = [sys.executable, "-c", INGEST_AND_PRINT_FACTS, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdin.writelines([start, *[piece] * 1000])
        *facts, peak_kb = map(int, job.communicate()[0].split())
    assert facts == [count, longest]
    assert peak_kb < 300_000
