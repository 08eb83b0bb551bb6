"""Products of several datasets."""

import csv

from dna import random_bases, write_fasta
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
