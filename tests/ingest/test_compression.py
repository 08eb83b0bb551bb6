import bz2
import gzip
import io
import lzma
import random
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from forms import bgzf, damage_gzip, fastq_reads, gzip_with, ingest_bytes
from isal import igzip

from sortig.errors import SortigError
from sortig.io import chunks, input_text, parallel_gzip
from sortig.io.compression import CompressionError
from sortig.io.queries import read_queries

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

RECORDS, TEXT = fastq_reads(0, 1500)
PACKERS = {
    "gzip": lambda data: gzip.compress(data, 4),
    "parallel gzip": lambda data: gzip_with(data, 4, memory=4),
    "BGZF": bgzf,
    "parallel BGZF": bgzf,
    "bzip2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zstd": lambda data: zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1}),
}


@pytest.fixture(params=PACKERS)
def pack(request, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 50_000)
    if request.param.startswith("parallel"):
        monkeypatch.setattr(input_text, "PARALLEL_GZIP_BYTES", 1)
        monkeypatch.setattr(input_text, "PARALLEL_GZIP_THREADS", 1)
    return PACKERS[request.param]


def test_one_member_or_several(tmp_path, pack):
    assert ingest_bytes(pack(TEXT), tmp_path) == RECORDS
    assert ingest_bytes(pack(TEXT[:70_001]) + pack(b"") + pack(TEXT[70_001:]), tmp_path) == RECORDS
    assert ingest_bytes(pack(TEXT) + bytes(512), tmp_path) == RECORDS
    assert ingest_bytes(pack(b""), tmp_path) == []


def test_truncation_is_refused(tmp_path, pack):
    first, second = pack(TEXT[:5000]), pack(TEXT[5000:])
    for kept in 1, 3, 11, 40, len(second) // 2, len(second) - 9, len(second) - 8, len(second) - 1:
        with pytest.raises(SortigError, match=r"input: (is truncated|has corrupt)"):
            ingest_bytes(first + second[:kept], tmp_path)
    with pytest.raises(SortigError, match=r"input: is truncated: its \w+ data ends early"):
        ingest_bytes(first + second[: len(second) // 2], tmp_path)


def test_corruption_is_refused_as_such(tmp_path, pack):
    first, second = pack(TEXT), pack(TEXT)
    for at in len(first) // 2, len(first), len(first) + 100, len(first) + len(second) - 6:
        data = bytearray(first + second)
        data[at] ^= 0x55
        with pytest.raises(SortigError, match="input: has corrupt"):
            ingest_bytes(data, tmp_path)


def test_other_data_after_the_end_is_refused(tmp_path, pack):
    with pytest.raises(SortigError, match="other data follows its end"):
        ingest_bytes(pack(TEXT) + b"@r\nACGT\n+\nIIII\n", tmp_path)


@pytest.mark.parametrize("pack", ["BGZF", "parallel BGZF"], indirect=True)
def test_bgzf_without_its_end_block_is_read_with_a_warning(tmp_path, pack, caplog):
    def without_end(data):
        return pack(data)[: -len(pack(b""))]

    def warnings(data):
        (tmp_path / "queries").write_bytes(data)
        caplog.clear()
        assert sum(len(batch.names) for batch in read_queries(tmp_path / "queries")) % len(RECORDS) == 0
        return caplog.text

    assert ingest_bytes(without_end(TEXT), tmp_path) == RECORDS
    assert "no BGZF end block" in warnings(without_end(TEXT))
    assert not warnings(pack(TEXT)) and not warnings(pack(TEXT) + gzip.compress(TEXT))
    with pytest.raises(SortigError, match=r"record 1,500 .* is truncated"):
        ingest_bytes(without_end(TEXT[:-5]), tmp_path)


def test_faults_in_the_text_are_still_named(tmp_path, pack):
    with pytest.raises(SortigError, match=r"record 701 \('r700'\) has '!'"):
        ingest_bytes(pack(TEXT.replace(b"@r700\n", b"@r700\n!")), tmp_path)
    with pytest.raises(SortigError, match="BAM"):
        ingest_bytes(pack(b"BAM\x01" + bytes(100)), tmp_path)


def test_zstd_that_starts_with_a_skippable_frame(tmp_path):
    assert ingest_bytes(b"\x50\x2a\x4d\x18\x04\0\0\0size" + zstd.compress(TEXT), tmp_path) == RECORDS


def gunzip_in_parallel(folder, data, text_bytes):
    (folder / "input").write_bytes(data)
    buffer, out = np.empty(text_bytes, np.uint8), bytearray()
    with open(folder / "input", "rb") as file, ThreadPoolExecutor(3) as pool:
        source = parallel_gzip.ParallelGzip(file.fileno(), pool, 3, text_bytes)
        while fetch := source.claim(buffer):
            out += buffer[: fetch()].data
    return out


def with_every_header_field(data):
    named = io.BytesIO()
    with gzip.GzipFile("name.fq", "wb", 1, named) as file:
        file.write(data)
    header = b"\x1f\x8b\x08\x1e\0\0\0\0\0\x03\x04\0ab\0\0name\0comment\0"
    return (
        named.getvalue() + header + zlib.crc32(header).to_bytes(4, "little")[:2] + gzip.compress(data, 1)[10:]
    )


ENCODERS = {
    "level 1": lambda data: gzip_with(data, 1),
    "level 9, small blocks": lambda data: gzip_with(data, 9, memory=2),
    "stored": lambda data: gzip_with(data, 0),
    "fixed codes": lambda data: gzip_with(data, 2, strategy=zlib.Z_FIXED),
    "no matches": lambda data: gzip_with(data, strategy=zlib.Z_HUFFMAN_ONLY),
    "runs": lambda data: gzip_with(data, strategy=zlib.Z_RLE),
    "flushed": lambda data: gzip_with(data, 3, flush_every=7000),
    "one block": lambda data: igzip.compress(data, 0),
    "ISA-L": lambda data: igzip.compress(data, 2),
    "tiny members": lambda data: bgzf(data, 40),
    "gzip within stored gzip": lambda data: gzip_with(gzip_with(data, 1, memory=1), 0),
    "header fields": with_every_header_field,
}


@pytest.mark.parametrize("encode", ENCODERS.values(), ids=ENCODERS)
def test_parallel_gzip_equals_zlib(tmp_path, monkeypatch, encode):
    rng = np.random.default_rng(1)
    skewed = np.minimum(rng.geometric(0.3, 60_000), 255).astype(np.uint8).tobytes()
    far = rng.bytes(32_500)
    periods = b"".join(rng.bytes(period) * 50 for period in range(1, 40))
    data = encode(TEXT[:100_000] + skewed + 3 * far + periods + b"G" * 150_000 + TEXT[-50_000:])
    for text_bytes, overlap in (3000, 700), (40_000, 5000), (2**20, 2**17):
        monkeypatch.setattr(parallel_gzip, "OVERLAP_BYTES", overlap)
        assert gunzip_in_parallel(tmp_path, data, text_bytes) == gzip.decompress(data)


def test_parallel_gzip_leaves_little_to_the_claiming_thread(tmp_path, monkeypatch):
    resume, in_order = parallel_gzip._Span.resume, []

    def spy(span, *args):
        resume(span, *args)
        in_order.append(len(span.symbols) - parallel_gzip.WINDOW)

    monkeypatch.setattr(parallel_gzip._Span, "resume", spy)
    for data in gzip_with(10 * TEXT, 1), gzip_with(10 * TEXT, 1, flush_every=30_000), bgzf(10 * TEXT, 20_000):
        assert gunzip_in_parallel(tmp_path, data, 500_000) == 10 * TEXT
    assert sum(in_order) < len(TEXT)


def test_spans_grow_again_after_a_stretch_that_packs_well(tmp_path, monkeypatch):
    guess, guesses = parallel_gzip._Span.guess, []
    monkeypatch.setattr(parallel_gzip._Span, "guess", lambda *args: guesses.append(args) or guess(*args))
    data = b"N" * 5_000_000 + 10 * TEXT
    assert gunzip_in_parallel(tmp_path, gzip_with(data, 1, memory=3), 200_000) == data
    assert len(guesses) < 3 * len(data) / 200_000


def test_parallel_gzip_never_misreads_damaged_data(tmp_path):
    rng, whole = random.Random(2), gzip_with(TEXT[:30_000], memory=2)
    for _ in range(300):
        data = damage_gzip(rng, whole)
        try:
            expected = gzip.decompress(data)
        except (OSError, EOFError, zlib.error):
            with pytest.raises(CompressionError):
                gunzip_in_parallel(tmp_path, data, 8000)
        else:
            assert gunzip_in_parallel(tmp_path, data, 8000) == expected
