"""Products of several datasets."""

import csv
import random

import pytest
from dna import random_bases, write_fasta
from genomes import read_pairs, with_errors
from runs import configure, fails_plainly, jobs, naive_counts, passes, report, snakemake, statuses

GENOME = random_bases(1, 900)
SEQUENCES = {"a": GENOME[:600], "b": GENOME[300:], "c": GENOME[200:500]}


def project(folder, studies, **own):
    for name, sequence in SEQUENCES.items():
        if not (folder / f"{name}.fa").exists():
            write_fasta(folder / f"{name}.fa", [sequence])
    datasets = {name: {"files": f"{name}.fa"} | own.get(name, {}) for name in [*SEQUENCES, *own]}
    studies = {
        name: {"datasets": list(members), "products": ["distances"]} for name, members in studies.items()
    }
    configure(folder, k=15, datasets=datasets, studies=studies)


def shared(folder, study):
    with open(folder / "results" / study / "distances.tsv", newline="") as file:
        return {row["a"] + row["b"]: int(row["shared"]) for row in csv.DictReader(file, delimiter="\t")}


def truth(*pairs):
    kmers = {name: naive_counts(15, sequence).keys() for name, sequence in SEQUENCES.items()}
    return {a + b: len(kmers[a] & kmers[b]) for a, b in pairs}


def test_members_are_ingested_and_counted_once_and_lend_their_own_counts(tmp_path):
    own = {"a": {"products": ["counts"]}, "b": {"products": ["counts"], "k": 21}}
    project(tmp_path, {"all": "abc", "two": "cb"}, **own)
    passes(snakemake(tmp_path))
    assert (shared(tmp_path, "all"), shared(tmp_path, "two")) == (truth("ab", "ac", "bc"), truth("cb"))
    started = [
        (row["dataset"], row["rule"]) for row in report(tmp_path, "timings") if row["stage"] == "startup"
    ]
    assert [started.count((name, "ingest")) for name in "abc"] == [1, 1, 1]
    assert [started.count((name, "sort")) for name in "abc"] == [1, 2, 1]
    assert ("all", "distances") in {(row["dataset"], row["rule"]) for row in report(tmp_path, "gpu_memory")}
    rows = {
        row["dataset"]: (row["status"], row["bases"], row["kmers_total"])
        for row in report(tmp_path, "datasets")
    }
    assert (rows["b"], rows["c"], rows["all"]) == (("ok", "600", "580"), ("ok", "300", ""), ("ok", "", ""))
    assert {path.name for path in (tmp_path / "results/.tmp").glob("*/*")} == {"records", "reference"}
    assert "Nothing to be done" in passes(snakemake(tmp_path)).stdout

    write_fasta(tmp_path / "a.fa", [SEQUENCES["c"]])
    assert "two" not in {name for _, name in jobs(passes(snakemake(tmp_path)))}
    assert shared(tmp_path, "all")["ac"] == truth("cc")["cc"]


def test_a_member_that_fails_takes_its_studies_by_name_and_nothing_else(tmp_path):
    write_fasta(tmp_path / "broken.fa", ["AC!GT"])
    studies = {"fine": "ab", "damaged": ["a", "broken"], "lacking": ["c", "absent"]}
    project(tmp_path, studies, broken={}, absent={})
    run = snakemake(tmp_path, "--keep-going")
    fails_plainly(run, "study damaged failed: dataset broken: ingest: broken.fa")
    fails_plainly(run, "study lacking failed: dataset absent: ingest: absent.fa: No such file")
    failed = dict.fromkeys(["broken", "absent", "damaged", "lacking"], "failed")
    assert statuses(tmp_path) == dict.fromkeys([*"ab", "fine"], "ok") | {"c": "not_run"} | failed

    for name in "broken", "absent":
        write_fasta(tmp_path / f"{name}.fa", [GENOME])
    run = passes(snakemake(tmp_path))
    assert {name for rule, name in jobs(run) if rule in ("ingest", "distances")} == {"c", *failed}
    assert set(statuses(tmp_path).values()) == {"ok"}


def test_jobs_grow_with_the_members_and_not_with_their_pairs(tmp_path):
    write_fasta(tmp_path / "a.fa", [GENOME])
    names = [f"g{number}" for number in range(200)]
    study = {"s": {"datasets": names, "products": ["distances"]}}
    configure(tmp_path, files="a.fa", datasets=dict.fromkeys(names), studies=study)
    run = passes(snakemake(tmp_path, "--dry-run"))
    assert run.stdout.count("\nrule ") <= 5 * len(names) + 3
    assert run.stdout.count("\nrule distances:") == 1


def test_reads_and_genomes_get_thresholds_of_their_own_and_warnings_reach_the_report(tmp_path):
    genome = random_bases(5, 20_000)
    write_fasta(tmp_path / "ref.fa", [genome])
    write_fasta(tmp_path / "relative.fa", [relative := with_errors(random.Random(1), genome, 0.03)])
    for seed, name in enumerate(["one", "two"]):
        pairs = read_pairs(genome, 30, errors=0.005, circular=True, seed=seed)
        write_fasta(tmp_path / f"{name}.fa", [read for pair in pairs for read in pair])
    rows = "".join(f"{name},0,{name}.fa,\n" for name in ("ref", "relative", "one", "two"))
    (tmp_path / "s.csv").write_text(f"sample,group,files,min_count\n{rows}own,0,ref.fa,5\nlost,1,one.fa\n")
    configure(tmp_path, k=21, samples="s.csv", studies={0: {"products": ["distances"]}})
    assert "study 0 has ref, relative, one, two, own" in passes(snakemake(tmp_path)).stdout
    with open(tmp_path / "results/0/distances.tsv", newline="") as file:
        pairs = {(row["a"], row["b"]): row for row in csv.DictReader(file, delimiter="\t")}
    identity = sum(map(str.__eq__, genome, relative)) / len(genome)
    assert float(pairs["ref", "relative"]["ani"]) == pytest.approx(identity, abs=0.003)
    assert min(float(pairs[name, "two"]["ani"]) for name in ("ref", "one")) > 0.999
    assert (pairs["ref", "own"]["min_count_a"], pairs["ref", "own"]["min_count_b"]) == ("1", "5")
    warnings = report(tmp_path, "datasets")[-1]["warnings"]
    assert "sample lost is skipped" in warnings and "no 21-mer occurs 5 or more times in own" in warnings
