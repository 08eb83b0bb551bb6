"""The engine against brute force."""

import json
import random
from collections import Counter

import numpy as np
import pytest
from dna import canonical, random_bases, reverse_complement, write_fasta
from support import build

from sortig import Engine, open_counts, read_dataset
from sortig.counts.output import CountsOutput, merge_counts
from sortig.errors import SortigError
from sortig.index.output import IndexOutput, merge_index
from sortig.sort import partition
from sortig.sort.budget import size_blocks
from sortig.sort.keys import KeyRange
from sortig.sort.kmers import count_kmers
from sortig.sort.plan import plan_blocks
from sortig.sort.shard import sort_shard
from sortig.sort.table import NAMED_SEEDS, TableSettings
from sortig.sort.windows import Windows

DIGITS = str.maketrans("ACGT", "0123")
TIGHT = 150_000


def awkward_records(seed):
    rng = random.Random(seed)

    def bases(count, alphabet="ACGT"):
        return "".join(rng.choices(alphabet, k=count))

    repeat, unit = bases(400), bases(7)
    records = [
        bases(3000),
        "G" * 6000,
        unit * 200,
        bases(1500, "ACGT" * 30 + "NRn.-"),
        bases(500) + bases(300, "acgtu") + bases(500),
        repeat + reverse_complement(repeat),
        *(repeat[: rng.randrange(400)] + bases(rng.randrange(60)) for _ in range(12)),
        *("A" * 40 + bases(rng.randrange(4)) + "A" * 230 for _ in range(12)),
        *(bases(rng.randrange(40)) for _ in range(100)),
    ]
    rng.shuffle(records)
    return records


def as_files(tmp_path, records):
    return [write_fasta(tmp_path / "in.fa", records)]


def windows_of(records, table):
    start = 0
    for record in records:
        text = (record if table.skip_lowercase else record.upper()).replace("U", "T")
        for offset in range(0, len(text) - table.span + 1, table.step):
            key = text[offset : offset + table.span]
            if not key.strip("ACGT"):
                if table.seed:
                    key = "".join(base for base, used in zip(key, table.seed, strict=True) if used == "1")
                yield canonical(key) if table.canonical else key, start + offset
        start += len(record)


def number(key):
    return int(key.translate(DIGITS) or "0", 4)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


INDEXES = [
    *(TableSettings("index", k) for k in (1, 2, 5, 31, 32, 33, 64, 65, 127, 255)),
    TableSettings("index", 21, step=7, skip_lowercase=True),
    TableSettings("index", 70, step=100),
    TableSettings("index", seed=NAMED_SEEDS["14of22"], step=2, skip_lowercase=True),
    TableSettings("index", seed="1" * 20 + "0" * 32 + "1" * 12),
]


@pytest.mark.parametrize("table", INDEXES, ids=lambda table: f"{table.span}-{table.step}")
def test_the_index_is_a_stable_sort_whatever_the_blocks(tmp_path, engine, table):
    records = awkward_records(table.span)
    files = as_files(tmp_path, records)
    index = build(tmp_path, files, table, engine) / "index"
    expected = sorted(windows_of(records, table))
    assert np.load(index / "permutation.npy").tolist() == [position for _, position in expected]

    prefix = json.loads((index / "manifest.json").read_text())["bucket_bases"]
    buckets = np.searchsorted([number(key[:prefix]) for key, _ in expected], np.arange(4**prefix + 1))
    assert np.array_equal(np.load(index / "buckets.npy"), buckets)
    tight = build(tmp_path, files, table, engine.but(gpu_memory=TIGHT), shards=3)
    assert contents(tight / "index") == contents(index)


@pytest.mark.parametrize("canonical", [True, False])
@pytest.mark.parametrize(("k", "min_count"), [(1, 1), (4, 1), (31, 2), (32, 1), (33, 3), (64, 1), (255, 2)])
def test_counts_are_exact_whatever_the_blocks(tmp_path, engine, k, min_count, canonical):
    table, records = TableSettings("counts", k, canonical, min_count=min_count), awkward_records(k)
    files = as_files(tmp_path, records)
    counts = build(tmp_path, files, table, engine) / "counts"
    expected = Counter(key for key, _ in windows_of(records, table))
    kmers = [int.from_bytes(row.astype(">u8").tobytes()) for row in np.load(counts / "kmers.npy")]
    assert list(zip(kmers, np.load(counts / "counts.npy").tolist(), strict=True)) == sorted(
        (number(key), count) for key, count in expected.items() if count >= min_count
    )
    histogram = np.loadtxt(counts / "histogram.tsv", int)
    assert histogram[:10_000, 0].tolist() == list(range(1, 10_001))
    assert dict(histogram[histogram[:, 1] > 0].tolist()) == Counter(expected.values())
    tight = build(tmp_path, files, table, engine.but(gpu_memory=TIGHT), shards=2)
    assert contents(tight / "counts") == contents(counts)


STREAMED_TABLES = [
    TableSettings("index", 31, step=3),
    TableSettings("index", 70, step=7),
    TableSettings("counts", 21, canonical=True),
    TableSettings("counts", 45, canonical=True),
]


def sort_in_little_memory(files, table, engine, shards=1):
    """With blocks that were planned for ample memory. Returns the product, its blocks and its stages."""
    dataset = read_dataset(files, engine=engine.but(gpu_memory=TIGHT))
    assert dataset.bases * 3 // 8 > 2 * TIGHT
    plan, parts, blocks, stages = plan_blocks(dataset, table, shards, engine), [], [], set()
    output, merge = (IndexOutput, merge_index) if table.name == "index" else (CountsOutput, merge_counts)
    for shard in range(shards):
        with engine.job(f"sort.{table.name}.{shard}", gpu_memory=2 * TIGHT) as job:
            parts.append(sort_shard(dataset, plan, shard, output, job))
        blocks += job.recorder.blocks
        stages |= job.recorder.stages.keys()
    product = merge(dataset, table, parts, engine)
    assert not list(engine.tmp_dir.glob("*/bucket.*"))
    return product, blocks, stages


@pytest.mark.parametrize("table", STREAMED_TABLES)
def test_a_streamed_reference_and_overflowing_blocks_change_nothing(tmp_path, engine, monkeypatch, table):
    files = as_files(tmp_path, [record for seed in range(40) for record in awkward_records(seed)])
    expected = contents(build(tmp_path, files, table, engine) / table.name)
    for most_passes, stage in (10**6, "sort/split"), (8, "sort/deal/spill"):
        monkeypatch.setattr(partition, "MAX_PASSES", most_passes)
        product, blocks, stages = sort_in_little_memory(files, table, engine, shards=2)
        assert len(blocks) > 15
        assert stage in stages
        assert contents(product.path) == expected


@pytest.mark.parametrize("table", STREAMED_TABLES[2:])
def test_counts_that_are_written_late_stay_within_the_budget(tmp_path, table, request):
    files = as_files(tmp_path, [record for seed in range(40) for record in awkward_records(seed)])
    engine = Engine("cpu", tmp_dir=tmp_path)
    expected = contents(build(tmp_path, files, table, engine) / table.name)
    request.getfixturevalue("bounded_cpu")
    assert contents(sort_in_little_memory(files, table, engine)[0].path) == expected


def test_passes_over_a_streamed_reference_do_not_grow_with_it(tmp_path, monkeypatch):
    passes, choices = [], Windows.choices
    monkeypatch.setattr(Windows, "choices", lambda *args: passes.append(1) or choices(*args))
    for size in 1_000_000, 3_000_000:
        files = [write_fasta(tmp_path / "in.fa", [random_bases(size, size)])]
        passes.clear()
        _, blocks, _ = sort_in_little_memory(files, STREAMED_TABLES[2], Engine("cpu", tmp_dir=tmp_path))
        assert len(blocks) > size // 10_000
        assert len(passes) == partition.ROUNDS


@pytest.mark.parametrize("is_canonical", [True, False])
@pytest.mark.parametrize("k", [1, 3, 7, 8, 9, 17, 32, 33, 41])
def test_a_range_takes_the_windows_between_any_two_keys(tmp_path, device, k, is_canonical):
    table, records = TableSettings("counts", k, is_canonical), awkward_records(k)
    reference = read_dataset(as_files(tmp_path, records), engine=Engine("cpu")).packed
    windows = Windows(device, reference, table, size_blocks(table, reference.size, device.budget))
    keys, positions = zip(*((number(key), at) for key, at in windows_of(records, table)), strict=True)
    rng, rows = (
        random.Random(k),
        windows.empty_rows(len(keys))._replace(positions=device.empty(len(keys), np.uint32)),
    )
    for _ in range(20):
        low, high = sorted(min(max(rng.choice(keys) + rng.randint(-1, 1), 0), 4**k - 1) for _ in range(2))
        found = device.download(rows.positions[: windows.gather(KeyRange(low, high), rows)])
        assert found.tolist() == [at for key, at in zip(keys, positions, strict=True) if low <= key <= high]


def test_count_kmers_yields_left_aligned_keys(tmp_path, device):
    table, records = TableSettings("counts", 41, canonical=True, min_count=2), awkward_records(0)
    reference = read_dataset(as_files(tmp_path, records), engine=Engine("cpu")).packed
    found, windows = {}, Windows(device, reference, table, size_blocks(table, reference.size, device.budget))
    for keys, counts in count_kmers(windows, Counter()):
        for row, count in zip(device.download(keys).reshape(-1, 2), device.download(counts), strict=True):
            found[int.from_bytes(row.astype(">u8").tobytes())] = count
    expected = Counter(key for key, _ in windows_of(records, table))
    assert found == {number(key) << 46: count for key, count in expected.items() if count > 1}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (">a\r\nAACCG\r\nTTAGC", {"AACCG": 1, "AACGG": 1, "ACCGT": 1, "CGTTA": 1, "CTAAC": 1, "GCTAA": 1}),
        ("@a\nAAC\nCGT\n+\nIII\n@II\n", {"AACCG": 1, "ACCGT": 1}),
        (">a\nAACCGT\n>\n\n>c\nAACCGT\n", {"AACCG": 2, "ACCGT": 2}),
        (">a\naaccgu\n", {"AACCG": 1, "ACCGT": 1}),
        (">a\nAACCGNTTAGCA\n", {"AACCG": 1, "GCTAA": 1, "TAGCA": 1}),
        (">a\n" + "G" * 70_004, {"CCCCC": 70_000}),
    ],
    ids=["crlf", "wrapped fastq", "empty record", "lowercase and U", "N", "one base"],
)
def test_input_forms_give_the_expected_counts(tmp_path, engine, text, expected):
    (path := tmp_path / "in").write_bytes(text.encode())
    table = open_counts(build(tmp_path, [path], TableSettings("counts", 5, canonical=True), engine))
    assert dict(zip(table.decode(table.kmers), table.counts.tolist(), strict=True)) == expected


def test_runs_are_the_unbroken_bases(tmp_path, engine):
    dataset = read_dataset(as_files(tmp_path, ["ACnnG", "", "t" * 59, "N", "A" * 63]), engine=engine)
    assert dataset.packed.runs().tolist() == [[0, 2], [4, 5], [5, 64], [65, 128]]


@pytest.mark.parametrize("records", [[""], ["ACG", "NNNNNNNN"]])
@pytest.mark.parametrize(("name", "array"), [("index", "permutation.npy"), ("counts", "kmers.npy")])
def test_no_window_gives_empty_products(tmp_path, engine, records, name, array, caplog):
    dataset = build(tmp_path, as_files(tmp_path, records), TableSettings(name, 5), engine, shards=2)
    assert len(np.load(dataset / name / array, mmap_mode="r")) == 0
    assert "is empty" in caplog.text


@pytest.mark.parametrize(("taken", "cause"), [([1, 0, 2], "out of order"), ([0, 2], "shards hold")])
def test_merge_refuses_bad_seams(tmp_path, taken, cause):
    engine, table = Engine("cpu"), TableSettings("index", 9)
    dataset = read_dataset(as_files(tmp_path, awkward_records(1)), engine=engine)
    plan = plan_blocks(dataset, table, 3, engine)
    parts = [sort_shard(dataset, plan, shard, IndexOutput, engine) for shard in taken]
    with pytest.raises(SortigError, match=cause):
        merge_index(dataset, table, parts, engine)
