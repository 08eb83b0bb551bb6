"""`distances` against brute force, and `combine` against brute force and `kmc_tools simple`."""

import csv
import random
import shutil
import subprocess
from collections import Counter
from itertools import combinations

import pytest
from dna import canonical, random_bases, write_fasta
from oracles import command
from support import build

from sortig import Engine, SortigError, open_counts
from sortig.counts import slabs
from sortig.counts.distances import Member, compare_counts
from sortig.counts.set_operations import combine
from sortig.sort.table import TableSettings

CPU = Engine("cpu", threads=2)
GENOME = random_bases(1, 3000)
KMC_NAMES = {"intersect": "intersect", "subtract": "kmers_subtract", "union": "union"}


@pytest.fixture(autouse=True)
def small_slabs(monkeypatch):
    monkeypatch.setattr(slabs, "SLAB_WORDS", 500)


def reads(seed, count):
    rng = random.Random(seed)
    starts = [rng.randrange(len(GENOME) - 100) for _ in range(count)]
    return [GENOME[start : start + 100] for start in starts] + ["A" * (70 + seed)] * bool(count) + ["AC"]


def brute_force(sequences, k, min_count=1):
    counts = Counter(canonical(read[at : at + k]) for read in sequences for at in range(len(read) - k + 1))
    return Counter({kmer: count for kmer, count in counts.items() if count >= min_count})


def counted(folder, name, sequences, k, **settings):
    table = TableSettings("counts", k, **{"canonical": True} | settings)
    return build(folder, [write_fasta(folder / f"{name}.fa", sequences)], table, CPU)


def as_dict(path):
    frame = open_counts(path).to_dataframe()
    assert frame["kmer"].is_monotonic_increasing
    return dict(zip(frame["kmer"], frame["count"], strict=True))


@pytest.mark.parametrize("k", [21, 31, 63])
@pytest.mark.parametrize("min_count", [1, 2])
def test_distances_equal_brute_force(tmp_path, k, min_count):
    members = {"deep": reads(1, 200), "thin": reads(2, 30), "tiny": reads(3, 1), "none": reads(4, 0)}
    members["again"] = members["thin"]
    tables = [
        Member(name, open_counts(counted(tmp_path, name, own, k)), min_count) for name, own in members.items()
    ]
    compare_counts(tables, k, Engine(threads=3)).save(tmp_path)
    with open(tmp_path / "distances.tsv", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert [(row.pop("a"), row.pop("b")) for row in rows] == list(combinations(members, 2))
    for row, pair in zip(rows, combinations(members.values(), 2), strict=True):
        a, b = (brute_force(sequences, k, min_count) for sequences in pair)
        shared = len(a & b)
        containments = [shared / len(side) if side else 0 for side in (a, b)]
        expected = {
            "kmers_a": len(a),
            "kmers_b": len(b),
            "shared": shared,
            "jaccard": shared / len(a | b),
            "containment_a": containments[0],
            "containment_b": containments[1],
            "ani": max(containments) ** (1 / k),
            "bray_curtis": ((a - b) + (b - a)).total() / (a + b).total(),
            "min_count_a": min_count,
            "min_count_b": min_count,
        }
        assert list(row) == list(expected)
        assert {key: float(cell) for key, cell in row.items()} == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("k", [21, 31, 63])
def test_combine_equals_brute_force_and_kmc_tools(tmp_path, capfd, k):
    sequences, least = {"a": reads(1, 100), "b": reads(2, 40)}, {"a": 2, "b": 1}
    tables = [
        open_counts(counted(tmp_path, name, sequences[name], k, min_count=least[name])) for name in "ab"
    ]
    a, b = (brute_force(sequences[name], k, least[name]) for name in "ab")
    expected = {"intersect": a & b, "union": a + b, "subtract": {x: n for x, n in a.items() if x not in b}}
    for operation, counts in expected.items():
        assert combine(operation, *tables, tmp_path / operation, threads=2) == len(counts) > 0
        assert as_dict(tmp_path / operation) == counts
        histogram = open_counts(tmp_path / operation).histogram()
        assert dict(histogram[histogram["kmers"] > 0].values.tolist()) == Counter(counts.values())
    if not shutil.which("kmc_tools"):
        pytest.skip("needs kmc_tools for the rest")

    def run(line):
        subprocess.run(line.split(), cwd=tmp_path, check=True, capture_output=True)

    for name, table in zip("ab", tables, strict=True):
        command("dump", table.path, "--kmc", tmp_path / name)
    for operation, spelling in KMC_NAMES.items():
        run(f"kmc_tools -t1 simple a b {spelling} peer")
        run("kmc_tools -t1 transform peer dump -s peer.txt")
        assert command("dump", tmp_path / operation) == 0
        assert capfd.readouterr().out == (tmp_path / "peer.txt").read_text()


def test_combine_refuses_unlike_tables_and_replaces_only_its_own_result(tmp_path):
    a, b = (counted(tmp_path, "a", reads(1, 5), k) for k in (21, 23))
    forward = counted(tmp_path, "a", reads(1, 5), 21, canonical=False)
    (tmp_path / "mine/counts").mkdir(parents=True)
    (tmp_path / "mine/counts/notes.txt").touch()
    for second, out, message in (
        (b, tmp_path / "out", "has k: 21, but .* has 23"),
        (forward, tmp_path / "out", "has canonical: True"),
        (a, b, "holds a dataset's own counts"),
        (a, b / "counts", "is a stored result"),
        (a, tmp_path / "mine", "notes.txt: was not made by sortig"),
    ):
        with pytest.raises(SortigError, match=message):
            combine("union", open_counts(a), open_counts(second), out, threads=1)
    for first in a, tmp_path:
        assert command("combine", "union", first, a, "-o", tmp_path) == 0
    assert as_dict(tmp_path) == {kmer: 3 * count for kmer, count in as_dict(a).items()}
    assert combine("subtract", open_counts(a), open_counts(a), tmp_path, threads=1) == 0
    assert as_dict(tmp_path) == {}
