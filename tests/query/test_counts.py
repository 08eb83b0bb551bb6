"""The count table: its API, its dump and its KMC database."""

import random
import subprocess
import sys
from collections import Counter
from functools import cache

import numpy as np
import pytest
from dna import random_bases, reverse_complement, write_fasta
from oracles import awkward_records, command, kmer_counts, needs
from support import build, reseal

import sortig
from sortig import Engine
from sortig.counts import table
from sortig.sort.table import TableSettings

CPU = Engine("cpu", threads=2)
RECORDS = awkward_records(5)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(table, "CHUNK_BASES", 1 << 14)


def counted(tmp_path, records=RECORDS, k=31, **settings):
    return build(
        tmp_path, [write_fasta(tmp_path / "input.fa", records)], TableSettings("counts", k, **settings), CPU
    )


def run(tmp_path, line):
    subprocess.run(line.split(), cwd=tmp_path, check=True, capture_output=True)


@pytest.fixture(scope="module")
def kmc_database(tmp_path_factory):
    """KMC takes seconds to start, so tests share its databases."""
    write_fasta((folder := tmp_path_factory.mktemp("kmc")) / "input.fa", RECORDS)

    @cache
    def count(k, canonical):
        name, strands = f"{k}{canonical}", "" if canonical else "-b"
        run(folder, f"kmc -k{k} -ci1 -cs4294967295 -fm -t1 -m2 -r -n64 {strands} input.fa {name} .")
        return folder / name

    return count


def transformed(tmp_path, database, operation):
    run(tmp_path, f"kmc_tools -t1 transform {database} {operation} out.txt")
    return (tmp_path / "out.txt").read_text()


def lines(found, low=1, high=2**63):
    return "".join(f"{kmer}\t{count}\n" for kmer, count in sorted(found.items()) if low <= count <= high)


@needs("kmc")
@pytest.mark.parametrize(
    ("k", "canonical"), [*((k, True) for k in (15, 31, 32, 33, 64, 127)), (31, False), (64, False)]
)
def test_dump_is_byte_equal_to_kmc(tmp_path, capfd, kmc_database, k, canonical):
    assert command("dump", counted(tmp_path, k=k, canonical=canonical)) == 0
    assert capfd.readouterr().out == transformed(tmp_path, kmc_database(k, canonical), "dump -s")


@needs("kmc")
@pytest.mark.parametrize("k", [15, 31, 33, 64])
def test_kmc_tools_treats_an_export_as_its_own(tmp_path, kmc_database, k):
    command("dump", counted(tmp_path, k=k, canonical=True), "--kmc", tmp_path / "ours")
    theirs, results = kmc_database(k, True), {}
    for database in "ours", theirs:
        run(tmp_path, f"kmc_tools -t1 simple {database} {theirs} -ci2 intersect both -ocsum")
        jobs = (database, "dump -s"), (database, "histogram"), ("both", "dump -s")
        results[database] = [transformed(tmp_path, *job) for job in jobs]
    assert all(results[theirs])
    assert results["ours"] == results[theirs]


@needs("kmc_tools")
@pytest.mark.parametrize("k", [1, 4, 6, 32, 255])
def test_filters_apply_to_text_and_database_alike(tmp_path, capfd, k):
    found = kmer_counts(RECORDS, k, canonical=False)
    levels = sorted(set(found.values()))
    low, high = levels[1], levels[-2]
    dump = "dump", counted(tmp_path, k=k), "--min-count", low, "--max-count", high
    command(*dump)
    command(*dump, "--kmc", tmp_path / "new" / "ours")
    assert capfd.readouterr().out == transformed(tmp_path, "new/ours", "dump -s") == lines(found, low, high)


def test_dump_is_quiet_when_its_reader_leaves(tmp_path):
    dataset = counted(tmp_path, {"a": random_bases(random.Random(0), 50_000)})
    dump = [sys.executable, "-m", "sortig", "dump", dataset]
    with subprocess.Popen(dump, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().endswith(b"\t1\n")
        process.stdout.close()
        assert process.stderr.read() == b""


def test_counts_past_32_bits_are_dumped_whole_but_not_exported(tmp_path, capfd):
    folder = counted(tmp_path, {"a": "AAAC"}, k=3) / "counts"
    np.save(folder / "counts.npy", np.array([2**40, 1], np.uint64))
    reseal(folder, "counts", max_count=2**40)
    command("dump", folder)
    assert capfd.readouterr().out == f"AAA\t{2**40}\nAAC\t1\n"
    with pytest.raises(sortig.SortigError, match="--max-count 4294967295"):
        command("dump", folder, "--kmc", tmp_path / "ours")


def test_a_table_without_kmers_is_empty_not_an_error(tmp_path, capfd):
    table = sortig.open_counts(counted(tmp_path, {"a": "ACGT"}))
    assert command("dump", table.path) == command("dump", table.path, "--kmc", tmp_path / "ours") == 0
    assert capfd.readouterr().out == ""
    assert table.lookup(["A" * 31]).tolist() == [0]
    assert table.to_dataframe().shape == (0, 2)


@pytest.mark.parametrize(("k", "canonical"), [(4, True), (31, True), (32, False), (70, True)])
def test_lookup_and_frames_equal_brute_force(tmp_path, k, canonical):
    table = sortig.open_counts(counted(tmp_path, k=k, canonical=canonical, min_count=2))
    found = kmer_counts(RECORDS, k, canonical)
    kept = {kmer: count for kmer, count in sorted(found.items()) if count >= 2}
    asked = [*found, *map(reverse_complement, found), "N" + "A" * (k - 1), "T" * k]
    expected = [kept.get(min(kmer, reverse_complement(kmer)) if canonical else kmer, 0) for kmer in asked]
    assert table.lookup(kmer.lower() for kmer in asked).tolist() == expected
    assert table.to_dataframe().to_numpy().tolist() == [list(row) for row in kept.items()]
    assert dict(table.histogram().query("kmers > 0").to_numpy().tolist()) == Counter(found.values())
    with pytest.raises(sortig.SortigError, match=f"has k = {k}, but 'ACG' has 3 bases"):
        table.lookup(["ACG"])


def test_a_histogram_alone_cannot_be_dumped(tmp_path):
    dataset = counted(tmp_path, keep_kmers=False)
    assert len(sortig.open_counts(dataset).histogram()) == 10_000
    with pytest.raises(sortig.SortigError, match="add `counts` to the dataset's products"):
        command("dump", dataset)


@pytest.mark.parametrize("k", [5, 32, 45])
def test_lookup_takes_another_table_s_packed_rows(tmp_path, k):
    ours = sortig.open_counts(counted(tmp_path, k=k, canonical=True))
    stranded = sortig.open_counts(counted(tmp_path, RECORDS | {"more": random_bases(9, 300)}, k=k))
    known = kmer_counts(RECORDS, k, True)
    expected = [known[min(kmer, reverse_complement(kmer))] for kmer in stranded.decode(stranded.kmers)]
    assert ours.lookup(stranded.kmers).tolist() == expected
    assert ours.lookup(list(stranded.kmers[::-7])).tolist() == expected[::-7]
    assert ours.lookup(stranded.kmers[:5].tolist()).tolist() == expected[:5]
    assert ours.lookup(stranded.kmers[:0]).tolist() == []
    longer = sortig.open_counts(counted(tmp_path, k=k + 3))
    with pytest.raises(sortig.SortigError, match=f"has k = {k}, .*packed k-mers"):
        ours.lookup(longer.kmers[-5:])
