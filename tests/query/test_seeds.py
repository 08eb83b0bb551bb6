import random
import subprocess
from collections import Counter

import numpy as np
import pytest
from dna import write_fasta
from oracles import TRANSITIONS, awkward_records, first_genomes, needs, seed_pairs, seed_table
from support import build

import sortig
from sortig import Engine
from sortig.index import search, seeds
from sortig.sort.table import NAMED_SEEDS, TableSettings

CPU = Engine("cpu", threads=2)


def seeded(tmp_path, records, engine=CPU, **settings):
    reference = write_fasta(tmp_path / "reference.fa", records)
    return sortig.open_index(build(tmp_path, [reference], TableSettings("index", **settings), engine))


def with_transitions(sequence):
    rng = random.Random(0)
    return "".join(TRANSITIONS.get(base, base) if rng.random() < 0.05 else base for base in sequence)


def pairs(hits):
    return list(zip(hits.query.tolist(), hits.reference.tolist(), strict=True))


@pytest.mark.parametrize("name", NAMED_SEEDS)
@pytest.mark.parametrize(("step", "skip"), [(1, True), (1, False), (3, True), (7, False)])
def test_seed_table_equals_brute_force(tmp_path, engine, name, step, skip):
    records, pattern = awkward_records(step), NAMED_SEEDS[name]
    index = seeded(tmp_path, records, engine, seed=pattern, step=step, skip_lowercase=skip)
    table = seed_table(records, pattern, skip, step)
    assert index.permutation.tolist() == [position for key in sorted(table) for position in table[key]]
    sizes = Counter()
    for key, positions in table.items():
        sizes[int("0" + key[: index.bucket_bases].translate(str.maketrans("ACGT", "0123")), 4)] += len(
            positions
        )
    found = np.diff(index.buckets)
    assert {int(bucket): found[bucket] for bucket in np.flatnonzero(found)} == sizes


@pytest.mark.parametrize("transition", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {"seed": NAMED_SEEDS["12of19"], "skip_lowercase": True},
        {"seed": NAMED_SEEDS["14of22"], "step": 3},
        {"seed": "1101011", "skip_lowercase": True},
        {"k": 40},
    ],
)
def test_seed_hits_equal_brute_force(tmp_path, monkeypatch, settings, transition):
    monkeypatch.setattr(seeds, "CHUNK_LOOKUPS", 1000)
    monkeypatch.setattr(search, "MAX_CANDIDATES", 5000)
    records = awkward_records(4)
    index, skip = seeded(tmp_path, records, **settings), settings.get("skip_lowercase", False)
    query = with_transitions(records["chr1"][2500:3350] + records["chr2"])
    table = seed_table(records, index.pattern, skip, index.step)
    expected = seed_pairs(table, query, index.pattern, skip, transition)
    assert expected
    assert pairs(index.seed_hits(query, transition=transition)) == expected
    assert pairs(index.seed_hits("ACG", transition=transition)) == []


@needs("lastz")
@pytest.mark.parametrize("transition", [False, True])
def test_seed_hits_equal_lastz_on_real_genomes(tmp_path, transition):
    target, query = (next(iter(genome.values()))[:200_000] for genome in first_genomes(2))
    target, query = (text[:900] + "N" + text[900:5000].lower() + text[5000:] for text in (target, query))
    index = seeded(tmp_path, {"target": target}, seed=NAMED_SEEDS["12of19"], skip_lowercase=True)
    write_fasta(tmp_path / "query.fa", {"query": query})
    lastz = (
        "lastz reference.fa query.fa --seed=12of19 --strand=plus --nogfextend --nogapped --ambiguous=iupac"
    )
    options = ["--transition" if transition else "--notransition", "--format=general-:zstart2,zstart1"]
    output = subprocess.check_output([*lastz.split(), *options], cwd=tmp_path, text=True)
    expected = sorted(tuple(map(int, line.split())) for line in output.splitlines())
    assert len(expected) > 1000
    assert pairs(index.seed_hits(query, transition=transition)) == expected
