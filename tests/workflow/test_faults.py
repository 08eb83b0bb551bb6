"""Whole runs that fail, and what a rerun makes of them."""

import gzip
import shutil
import signal
import sys
from pathlib import Path

import pytest
from dna import random_bases, write_fasta
from runs import (
    configure,
    execute,
    fails_plainly,
    jobs,
    naive_counts,
    passes,
    product_bytes,
    report,
    snakemake,
    statuses,
    stored_counts,
)

# Each fault strikes a run that has to get past the one before. A target keeps other rules out of its way.
TARGETS = {
    **dict.fromkeys(["ingest", "compress", "chunk", "sort", "merge"], "results/a/index"),
    "unitigs": "results/a/unitigs.fa",
    "assemble": "results/a/contigs.fa",
    "report": "all",
}


def small_project(folder):
    genome = random_bases(1, 3000)
    write_fasta(folder / "reads.fa", [genome[at : at + 100] for at in range(0, 2900, 5)])
    settings = {"files": "reads.fa", "products": ["index", "unitigs", "contigs"], "k_list": [21, 41]}
    configure(folder, datasets={"a": settings | {"shards": 2}})


@pytest.fixture(scope="module")
def clean_bytes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    small_project(folder)
    passes(snakemake(folder))
    return product_bytes(folder / "results/a")


def sabotaged(folder, fault, rule):
    env = {"PYTHONPATH": str(Path(__file__).parent / "saboteur"), "FAULT": f"{fault} {rule}"}
    # A forked run prints to a file, which the cap would cut short too.
    return snakemake(folder, TARGETS[rule], cores=1, **{"env" if fault == "cap" else "job_env": env})


def assert_nothing_is_half_written(folder, clean_bytes):
    for path, content in product_bytes(folder / "results/a").items():
        assert any(part.startswith(".") for part in path.parts) or content == clean_bytes[path]


def test_a_rerun_after_sigkill_in_each_rule_gives_the_same_bytes(tmp_path, clean_bytes):
    small_project(tmp_path)
    for rule in TARGETS:
        run = sabotaged(tmp_path, "kill", rule)
        assert run.returncode == -signal.SIGKILL, run.stdout
        assert_nothing_is_half_written(tmp_path, clean_bytes)
        if rule == "merge":
            passes(execute([sys.executable, "-m", "sortig", "report", "results"], tmp_path))
            assert report(tmp_path, "datasets")[0]["error"].startswith("merge: did not finish")
            passes(snakemake(tmp_path, "--unlock"))
        else:
            shutil.rmtree(tmp_path / ".snakemake/locks")  # What --unlock does, seconds sooner.
    passes(snakemake(tmp_path))
    assert product_bytes(tmp_path / "results/a") == clean_bytes
    assert statuses(tmp_path) == {"a": "ok"}
    assert not list(tmp_path.rglob("*.partial"))


def test_a_rerun_after_a_failed_write_gives_the_same_bytes(tmp_path, clean_bytes):
    small_project(tmp_path)
    for rule in "ingest", "sort", "merge", "assemble", "report":
        fails_plainly(sabotaged(tmp_path, "cap", rule), rule, "File too large")
        assert_nothing_is_half_written(tmp_path, clean_bytes)
        if rule != "report":
            assert f"{rule}: " in report(tmp_path, "datasets")[0]["error"]
    passes(snakemake(tmp_path))
    assert product_bytes(tmp_path / "results/a") == clean_bytes


def test_bad_datasets_stop_no_other_and_a_rerun_does_only_the_mended(tmp_path):
    sequence = random_bases(2, 400)
    for name in "good", "r1":
        write_fasta(tmp_path / f"{name}.fa", [sequence, sequence])
    write_fasta(tmp_path / "r2.fa", [sequence])
    write_fasta(tmp_path / "short.fa", ["ACGT"])
    whole = gzip.compress((tmp_path / "good.fa").read_bytes())
    (tmp_path / "cut.fa.gz").write_bytes(whole[:-20])
    rows = ["dataset,files,r1,r2", "good,good.fa", "cut,cut.fa.gz", "typo,godo.fa", "mates,,r1.fa,r2.fa"]
    (tmp_path / "samples.csv").write_text("\n".join([*rows, "short,short.fa"]))
    configure(tmp_path, samples="samples.csv", products=["counts"])

    run = snakemake(tmp_path, "--keep-going")
    errors = {row["dataset"]: row["error"] for row in report(tmp_path, "datasets")}
    for name, path in {"cut": "cut.fa.gz", "typo": "godo.fa", "mates": "r2.fa"}.items():
        assert path in errors[name]
        fails_plainly(run, f"dataset {name} failed", errors[name])
    fine = {"good": "ok", "short": "empty"}
    assert statuses(tmp_path) == fine | dict.fromkeys(["cut", "typo", "mates"], "failed")
    assert (tmp_path / "results/reports/report.html").exists()

    (tmp_path / "cut.fa.gz").write_bytes(whole)
    write_fasta(tmp_path / "r2.fa", [sequence, sequence])
    run = fails_plainly(snakemake(tmp_path), "dataset typo failed")
    assert {dataset for _, dataset in jobs(run)} == {"cut", "mates"}

    shutil.copy(tmp_path / "good.fa", tmp_path / "godo.fa")
    run = passes(snakemake(tmp_path, "results/reports/datasets.tsv"))
    assert {dataset for _, dataset in jobs(run)} == {"typo"}
    assert statuses(tmp_path) == fine | dict.fromkeys(["cut", "typo", "mates"], "ok")
    assert stored_counts(tmp_path / "results/mates", 31) == naive_counts(31, *[sequence] * 4)


def test_old_products_never_pass_for_those_of_a_file_that_broke(tmp_path):
    write_fasta(tmp_path / "a.fa", [random_bases(3, 100)])
    configure(tmp_path, products=["histogram"], datasets={"a": {"files": "a.fa"}})
    passes(snakemake(tmp_path))
    write_fasta(tmp_path / "a.fa", ["AC!GT"])
    for _ in range(2):
        fails_plainly(snakemake(tmp_path), "dataset a failed", "a.fa")
        (row,) = report(tmp_path, "datasets")
        assert (row["status"], row["kmers_total"]) == ("failed", "")
