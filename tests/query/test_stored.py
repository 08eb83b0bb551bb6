"""A stored folder that is damaged, too new or not the one meant is refused with the cause."""

import json
import shutil

import numpy as np
import pytest
from dna import write_fasta
from oracles import awkward_records, command
from support import build

from sortig import Engine, SortigError
from sortig.sort.table import TableSettings


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folders = {}
    for kind in "index", "counts":
        tmp = tmp_path_factory.mktemp(kind)
        reference = write_fasta(tmp / "reference.fa", awkward_records(7))
        folders[kind] = build(tmp, [reference], TableSettings(kind, 31), Engine("cpu")) / kind
    return folders


def read(kind, dataset, tmp_path):
    if kind == "counts":
        return command("dump", dataset)
    return command("locate", dataset, write_fasta(tmp_path / "q.fa", {"a": "A", "c": "C" * 40}))


def truncate(path):
    path.write_bytes(path.read_bytes()[:-8])


def overwrite_start(path):
    path.write_bytes(b"\xff" * 16 + path.read_bytes()[16:])


def overwrite_values(path):
    np.load(path, mmap_mode="r+")[1:-1] = 2**31


def shift_a_start(path):
    path.write_bytes(path.read_bytes().replace(b"chr1\t0", b"chr1\t1"))


def claim(**facts):
    return lambda path: path.write_text(json.dumps(json.loads(path.read_text()) | facts))


@pytest.mark.parametrize(
    ("file", "harm", "cause"),
    [
        ("counts/manifest.json", claim(format_version=99), "format version 99.*upgrade sortig"),
        ("index/manifest.json", claim(format_version=99), "format version 99.*upgrade sortig"),
        ("counts/manifest.json", truncate, "manifest.json cannot be read"),
        ("counts/manifest.json", claim(k="31"), "has '31' for `k`"),
        ("counts/manifest.json", claim(k=63), "kmers.npy holds .* contradicts"),
        ("index/manifest.json", claim(bases=10**9), "bases.npy is too short"),
        ("index/manifest.json", claim(records=3), "does not list 3 records"),
        ("index/manifest.json", lambda path: path.unlink(), "manifest.json is missing"),
        ("counts/counts.npy", lambda path: path.unlink(), "counts.npy is missing"),
        ("counts/kmers.npy", truncate, r"kmers.npy has \d+ bytes"),
        ("index/permutation.npy", overwrite_start, "header of permutation.npy"),
        ("index/permutation.npy", overwrite_values, "out of range"),
        ("index/buckets.npy", overwrite_values, "out of range"),
        ("index/runs.npy", overwrite_values, "runs.npy is out of order"),
        ("index/sequences.tsv", shift_a_start, "sequences.tsv does not list"),
    ],
)
def test_damage_is_refused(sound, tmp_path, capfd, file, harm, cause):
    kind = file.partition("/")[0]
    shutil.copytree(sound[kind], tmp_path / "dataset" / kind)
    harm(tmp_path / "dataset" / file)
    with pytest.raises(SortigError, match=cause):
        read(kind, tmp_path / "dataset", tmp_path)
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("kind", "given", "cause"),
    [
        ("index", "results", "name one, such as .*results/ecoli"),
        ("index", "results/typo", "is not a folder"),
        ("counts", "results/ecoli", "add `counts` to the dataset's products"),
        ("counts", "results/ecoli/index", "holds index, not counts"),
    ],
)
def test_the_wrong_folder_is_explained(sound, tmp_path, kind, given, cause):
    shutil.copytree(sound["index"], tmp_path / "results" / "ecoli" / "index")
    with pytest.raises(SortigError, match=cause):
        read(kind, tmp_path / given, tmp_path)
