"""Whole runs that pass."""

import re
import shutil
import sys
import zipfile

import numpy as np
import yaml
from dna import random_bases, write_fasta
from runs import (
    CHECKOUT,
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


def test_the_demo_makes_every_product_and_every_rule_reports(tmp_path):
    passes(execute([sys.executable, "-P", CHECKOUT / "scripts/demo_data.py", "demo"], tmp_path))
    run = passes(snakemake(tmp_path, "--configfile", CHECKOUT / "config/config.yaml"))
    assert "sortig: backend: " in run.stdout

    genome, reads, relative, synteny = report(tmp_path, "datasets")
    assert (genome["status"], genome["records"], genome["bases"]) == ("ok", "2", "66600")
    assert int(genome["windows"]) == int(genome["kmers_total"]) == 66600 - 2 * 30
    assert reads["status"] == "ok"
    assert 60_000 < int(reads["contig_bases"]) < 70_000
    assert 0.8 < int(synteny["aligned_bases"]) / int(relative["bases"]) < 1.2

    rules = {"ingest", "compress", "chunk", "sort", "merge", "unitigs", "assemble", "report"}
    rules |= {"align", "alignments"}
    for name in "timings", "gpu_memory":
        assert {row["rule"] for row in report(tmp_path, name)} == rules
    blocks = [row for row in report(tmp_path, "blocks") if row["table"] == "index"]
    assert sum(int(row["items"]) for row in blocks) == int(genome["windows"])
    kept = {path.name for path in (tmp_path / "results/.tmp").glob("*/*")}
    assert kept == {"records", "reference"}

    for runs_no_job in "--report=report.zip", "--summary", "--dag":
        passes(snakemake(tmp_path, runs_no_job, "--configfile", CHECKOUT / "config/config.yaml", cores=None))
    included = {name.rpartition("/")[2] for name in zipfile.ZipFile(tmp_path / "report.zip").namelist()}
    assert {"datasets.tsv", "timings.tsv", "gpu_memory.tsv", "blocks.tsv"} <= included


def test_a_changed_setting_reruns_only_what_it_shapes(tmp_path):
    sequence = random_bases(1, 3000)
    write_fasta(tmp_path / "a.fa", [sequence])
    shared = {"products": ["counts"], "files": "a.fa"}
    configure(tmp_path, **shared, datasets={"a": {"k": 11}, "b": {"k": 11, "shards": 3}})
    passes(snakemake(tmp_path))
    assert product_bytes(tmp_path / "results/a") == product_bytes(tmp_path / "results/b")

    configure(tmp_path, **shared, gpu_memory="1GB", datasets={"a": {"k": 13}, "b": {"k": 11, "shards": 3}})
    assert set(jobs(passes(snakemake(tmp_path, cores=1)))) == {("chunk", "a"), ("sort", "a"), ("merge", "a")}
    assert stored_counts(tmp_path / "results/a", 13) == naive_counts(13, sequence)

    shutil.rmtree(tmp_path / "results/.tmp")
    assert "Nothing to be done" in passes(snakemake(tmp_path)).stdout


def test_odd_paths_work_and_nothing_is_executed(tmp_path):
    folder = tmp_path / "wörk {dir} $(touch executed)"
    paths = [
        "my run (2)/a [1].fq",
        '-it\'s "é" $HOME; touch executed; `touch executed`.fa',
        "{dataset} {x} <logs> $(touch executed).fa",
    ]
    sequences = [random_bases(seed, 200) for seed in range(3)]
    for path, sequence in zip(paths, sequences, strict=True):
        write_fasta(folder / path, [sequence])
    outdir = "out 'é' $(touch executed); [a]"
    configure(folder, outdir=outdir, products=["index"], k=9, datasets={"007": {"files": paths}})
    passes(snakemake(tmp_path, "--directory", folder))

    joined = "".join(sequences)
    starts = [start for start in range(600) if start % 200 <= 200 - 9]
    expected = sorted(starts, key=lambda start: joined[start : start + 9])
    assert np.load(folder / outdir / "007/index/permutation.npy").tolist() == expected
    assert not list(tmp_path.rglob("executed"))

    assert not jobs(passes(snakemake(folder, "--dry-run")))
    write_fasta(folder / paths[2], ["ACGT"])
    assert ("ingest", "007") in jobs(passes(snakemake(folder, "--dry-run")))


def test_a_bad_config_stops_before_any_job_and_never_inherits_the_example(tmp_path):
    shutil.copytree(CHECKOUT / "config", tmp_path / "config")
    (tmp_path / "my.yaml").write_text(yaml.safe_dump({"products": ["counts"]}))
    fails_plainly(snakemake(tmp_path, "--configfile", "my.yaml"), "has no dataset")
    configure(tmp_path, outdir="a{b}", products=["counts"], datasets={"a": {"files": "a.fa"}})
    fails_plainly(snakemake(tmp_path), "outdir holds '{'")
    assert not (tmp_path / "results").exists()


def test_the_module_in_the_docs_takes_temporary_inputs(tmp_path):
    docs = (CHECKOUT / "docs/clusters.md").read_text()
    (tmp_path / "Snakefile").write_text(re.search(r"```python\n(.*?)```", docs, re.DOTALL)[1])
    sequence = random_bases(2, 500)
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw/gut.fq").write_text(f"@a\n{sequence}\n+\n{'I' * 500}\n")

    passes(snakemake(tmp_path, snakefile="Snakefile"))
    assert stored_counts(tmp_path / "results/gut", 21) == naive_counts(21, sequence[:100])
    assert statuses(tmp_path) == {"gut": "ok"}
    assert not (tmp_path / "trimmed/gut.fq").exists()
    assert "Nothing to be done" in passes(snakemake(tmp_path, snakefile="Snakefile")).stdout


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    passes(execute([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], CHECKOUT))
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")

    def sortig(*arguments, folder=tmp_path):
        return execute(
            [sys.executable, "-m", "sortig", *arguments], folder, {"PYTHONPATH": str(tmp_path / "site")}
        )

    project = tmp_path / "project"
    passes(sortig("init", "project"))
    fails_plainly(sortig("init", "project"), "exists already")
    sequence = random_bases(3, 300)
    write_fasta(project / "mine.fa", [sequence])
    with open(project / "samples.tsv", "a") as sheet:
        sheet.write("mine\tmine.fa\n")
    run = passes(sortig("run", "--cores", "2", folder=project))
    assert str(tmp_path / "site/sortig/_workflow") in run.stdout
    assert stored_counts(project / "results/mine", 31) == naive_counts(31, sequence)

    (project / "results/reports/datasets.tsv").unlink()
    passes(sortig("report", "project/results"))
    assert statuses(project) == {"mine": "ok"}
    fails_plainly(sortig("report", "project"), "give a run's outdir")
