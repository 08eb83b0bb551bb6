"""The device's reader gives the result of zlib and of the CPU's reader, or leaves the file to that."""

import gzip
import random
import zlib

import numpy as np
import pytest
from forms import bgzf, damage, damage_gzip, fastq_reads, gzip_with
from isal import igzip

from sortig import Engine, SortigError, pipelines
from sortig.config.input_paths import list_files
from sortig.io import device_gzip
from sortig.io.device_crc import stretch_crcs
from sortig.io.device_text import Unusual
from sortig.sequence import device_packer

TEXT = fastq_reads(0, 1500)[1]
ENCODERS = {
    "level 1": lambda data: gzip_with(data, 1, memory=3),
    "level 9": lambda data: gzip_with(data, 9, memory=2),
    "no matches": lambda data: gzip_with(data, memory=4, strategy=zlib.Z_HUFFMAN_ONLY),
    "flushed": lambda data: gzip_with(data, 3, flush_every=7000),
    "BGZF": lambda data: bgzf(data, 3000),
    "members and padding": lambda data: b"".join(
        gzip_with(part, memory=3) + bytes(5) for part in (data[:70_001], b"", data[70_001:])
    ),
}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(device_gzip, "SPAN_BYTES", 1024)
    monkeypatch.setattr(device_gzip, "LONGEST_BLOCK", 8192)
    monkeypatch.setattr(device_packer, "LEAST_TEXT_BYTES", 300_000)
    monkeypatch.setattr(device_packer, "MOST_TEXT_BYTES", 300_000)


def inflate(device, folder, data, text_bytes=600_000):
    (folder / "input").write_bytes(data)
    text = device.empty(text_bytes, np.uint8)
    with open(folder / "input", "rb") as file:
        source = device_gzip.DeviceGzip(device, file.fileno(), text)
        found = b"".join(device.download(text[:size]).tobytes() for size in source)
    assert source.file.crc == zlib.crc32(data)
    return found


def test_crcs_of_stretches(device):
    data, ends = np.random.default_rng(0).bytes(30_000), [0, 5, 4096, 4096, 20_001, 30_000]
    found = stretch_crcs(device, device.upload(np.frombuffer(bytearray(data), np.uint8)), np.array(ends))
    assert found.tolist() == [zlib.crc32(data[a:b]) for a, b in zip([0, *ends], ends, strict=False)]


@pytest.mark.parametrize("encode", ENCODERS.values(), ids=ENCODERS)
def test_it_inflates_as_zlib_does(device, tmp_path, encode):
    periods = b"".join(np.random.default_rng(period).bytes(period) * 50 for period in range(1, 40))
    text = TEXT + periods + b"G" * 30_000 + TEXT
    assert inflate(device, tmp_path, encode(text)) == text


@pytest.mark.parametrize(
    "text",
    [3 * TEXT, random.Random(1).randbytes(300_000).translate(bytes(range(63)) * 4 + bytes(4))],
    ids=["reads", "codes of one length, which a wrong start is slow to fall in with"],
)
@pytest.mark.parametrize("strategy", [zlib.Z_DEFAULT_STRATEGY, zlib.Z_HUFFMAN_ONLY, zlib.Z_RLE])
def test_blocks_of_many_stretches(device, tmp_path, monkeypatch, text, strategy):
    monkeypatch.setattr(device_gzip, "LONGEST_BLOCK", 1 << 17)
    assert inflate(device, tmp_path, gzip_with(text, memory=9, strategy=strategy), 4 << 20) == text


def test_markers_are_followed_through_hundreds_of_spans(device, tmp_path):
    text = b"".join(b"@instrument:7:flowcell:" + line for line in 6 * TEXT.splitlines(True))
    assert inflate(device, tmp_path, gzip_with(text, 4, memory=2), 8 << 20) == text


def test_a_span_that_starts_at_no_block_is_inflated_again(device, tmp_path):
    """Stored gzip holds what look like blocks."""
    inner = gzip_with(TEXT[:9000], memory=1)
    data = gzip_with(TEXT[:50_000], memory=2) + gzip_with(inner, 0) + gzip_with(TEXT, memory=2)
    assert inflate(device, tmp_path, data) == gzip.decompress(data)


def test_one_long_block_is_left_to_the_cpu(device, tmp_path):
    with pytest.raises(Unusual, match="too long"):
        inflate(device, tmp_path, igzip.compress(TEXT, 0))


@pytest.mark.parametrize(
    "whole", [gzip_with(TEXT[:30_000], memory=2), bgzf(TEXT[:30_000], 2000)], ids=["gzip", "BGZF"]
)
def test_damaged_gzip_is_never_misread(device, tmp_path, whole):
    rng = random.Random(2)
    for _ in range(100):
        data = damage_gzip(rng, whole)
        try:
            expected = gzip.decompress(data)
        except (OSError, EOFError, zlib.error):
            with pytest.raises(Unusual):
                inflate(device, tmp_path, data)
        else:
            assert inflate(device, tmp_path, data) == expected


def contents(dataset):
    arrays = [getattr(dataset.packed, name).tobytes() for name in ("bases", "other", "lower", "first")]
    facts = [dataset.reference.facts[key] for key in ("fingerprint", "empty_masks")]
    files = [(own.longest, own.skipped_bases, b"".join(own.names())) for own in dataset.files]
    return arrays, facts, files, dataset.bounds.tolist(), dataset.summary, dataset.stamps


def read_both_ways(folder, engine, *texts, held_bytes=0):
    """The device's dataset, which may be None, and the CPU's, which is None if that refuses the files."""
    paths = [folder / f"{number}.fq" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text)
    files = list_files({"files": list(map(str, paths))})
    with engine.job("compress") as job:
        ours = device_packer.pack_on_device("x", files, job, held_bytes)
    try:
        return ours, pipelines.pack(
            "x", files, Engine("cpu", threads=1), pipelines.Packing(may_be_blank=True)
        )
    except SortigError:
        return ours, None


@pytest.mark.parametrize("tail", [b"", b"no record\n"])
def test_no_array_outlives_the_device(tmp_path, bounded_cpu, tail):
    text = gzip_with(varied_fastq(random.Random(1), 50) + tail, memory=3)
    ours, _ = read_both_ways(tmp_path, Engine("cpu", threads=1), text)
    assert (ours is None) == bool(tail)


def varied_fastq(rng, count):
    records = []
    for number in range(count):
        bases = bytes(rng.choices(b"ACGTACGTACGTacgtuNnR.-", k=rng.choice([0, 1, 31, 64, 150, 700])))
        title = rng.choice([b"", b"r%d" % number, b"r%d 1:N:0" % number, b"\xc3\xa9\tx"])
        qualities = bytes(rng.choices(b"@+FI!~", k=len(bases)))
        records.append(b"@%b\n%b\n+%b\n%b\n" % (title, bases, rng.choice([b"", title]), qualities))
    return b"".join(records)


@pytest.mark.parametrize("held_bytes", [0, 1 << 20])
def test_it_packs_as_the_cpu_does(tmp_path, engine, held_bytes):
    rng = random.Random(1)
    texts = [
        gzip_with(varied_fastq(rng, 2000), memory=3),
        TEXT.rstrip(),
        bgzf(varied_fastq(rng, 500), 5000)[:-28],
        varied_fastq(rng, 20) + b"\n\n",
    ]
    ours, theirs = read_both_ways(tmp_path, engine, *texts, held_bytes=held_bytes)
    assert contents(ours) == contents(theirs)
    if not held_bytes:
        for name, path in theirs.reference.files().items():
            assert (ours.reference / name).read_bytes() == path.read_bytes()


def test_damaged_fastq_is_read_as_the_cpu_reads_it_or_not_at_all(tmp_path, engine):
    rng, accepted = random.Random(3), 0
    for _ in range(150):
        ours, theirs = read_both_ways(tmp_path, engine, damage(rng, varied_fastq(rng, 4)))
        if ours and ours.count:
            assert contents(ours) == contents(theirs)
            accepted += 1
    assert accepted > 10


def test_what_outgrows_its_memory_is_left_to_the_cpu(tmp_path, engine):
    assert read_both_ways(tmp_path, engine, TEXT, held_bytes=10_000)[0] is None
