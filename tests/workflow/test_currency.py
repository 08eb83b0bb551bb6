"""No stale result passes for current, and no current one is made again."""

import os
import shutil

import pytest
from dna import random_bases, write_fasta
from runs import (
    CHECKOUT,
    A,
    B,
    configure,
    fails_plainly,
    jobs,
    naive_counts,
    passes,
    report,
    snakemake,
    sortig,
    statuses,
    stored_counts,
)

from sortig.config.repeated_keys import check_repeats
from sortig.errors import SortigError
from sortig.io.inputs import REMEMBERED_BYTES


def project(folder, sequence=A, *, products=("counts",), **top):
    write_fasta(folder / "b.fa", [B])
    write_fasta(folder / "a.fa", [sequence])
    settle(folder, products=list(products), **top)


def settle(folder, **top):
    configure(folder, **{"k": 15, "files": "a.fa", "products": ["counts"], "datasets": {"x": None}} | top)


def rules_run(folder, *arguments):
    return {rule for rule, _ in jobs(passes(snakemake(folder, *arguments)))}


def assert_counts(dataset, sequence, k=15):
    assert stored_counts(dataset, k) == naive_counts(k, sequence)


def test_two_projects_with_one_tmpdir_each_get_their_own(tmp_path):
    for name, sequence in ("one", A), ("two", B):
        project(tmp_path / name, sequence, tmpdir="../scratch")
    for name, sequence in ("one", A), ("two", B):
        passes(snakemake(tmp_path / name))
        assert_counts(tmp_path / name / "results/x", sequence)
    assert not rules_run(tmp_path / "one")
    settle(tmp_path / "one", k=17, tmpdir="../scratch")
    assert "ingest" in rules_run(tmp_path / "one")
    assert_counts(tmp_path / "one/results/x", A, 17)


@pytest.mark.parametrize("change", ["move", "copy without times", "forget"])
def test_results_know_what_made_them(tmp_path, finished, change):
    outdir, results = "results" if change == "forget" else "moved", tmp_path / "results"
    if change == "forget":
        shutil.rmtree(tmp_path / ".snakemake")
    elif change == "copy without times":
        shutil.copytree(results, tmp_path / outdir, copy_function=shutil.copy)
    else:
        results.rename(tmp_path / outdir)
    settle(tmp_path, outdir=outdir)
    assert not rules_run(tmp_path)

    for sequence, k, files in [(A, 17, "a.fa"), (B, 17, "b.fa")] if change == "forget" else []:
        shutil.rmtree(tmp_path / ".snakemake")
        settle(tmp_path, outdir=outdir, k=k, files=files)
        passes(snakemake(tmp_path))
        assert_counts(tmp_path / outdir / "x", sequence, k)


def test_an_input_replaced_by_an_older_file_or_by_one_of_its_size_and_time_is_read_again(tmp_path, finished):
    shutil.copy2(tmp_path / "b.fa", path := tmp_path / "a.fa")
    passes(snakemake(tmp_path))
    assert_counts(tmp_path / "results/x", B)

    time = path.stat().st_mtime_ns
    os.utime(write_fasta(path, [B[::-1]]), ns=(time, time))
    passes(snakemake(tmp_path))
    assert_counts(tmp_path / "results/x", B[::-1])


def test_a_large_input_is_known_by_its_content_whatever_its_time(tmp_path):
    project(tmp_path, random_bases(3, 2 * REMEMBERED_BYTES), products=["histogram"])
    passes(snakemake(tmp_path))
    (path := tmp_path / "a.fa").touch()
    assert not rules_run(tmp_path)
    status, text = path.stat(), bytearray(path.read_bytes())
    text[100_003] = ord("A" if text[100_003] != ord("A") else "C")
    path.write_bytes(text)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "ingest" in rules_run(tmp_path, "--dry-run")


def test_a_glob_that_has_only_lost_files_reruns_nothing_until_asked(tmp_path):
    write_fasta(tmp_path / "s_L1.fa", [A])
    lane = write_fasta(tmp_path / "s_L2.fa", [B])
    settle(tmp_path, files="s_L*.fa")
    passes(snakemake(tmp_path))
    lane.unlink()
    run = passes(snakemake(tmp_path))
    assert not jobs(run) and "s_L2.fa: No such file" in run.stdout
    assert "--forcerun ingest" in report(tmp_path, "datasets")[0]["warnings"]
    assert stored_counts(tmp_path / "results/x", 15) == naive_counts(15, A, B)
    passes(snakemake(tmp_path, "--forcerun", "ingest"))
    assert_counts(tmp_path / "results/x", A)
    assert not rules_run(tmp_path) and not report(tmp_path, "datasets")[0]["warnings"]
    write_fasta(lane, [B])
    assert "ingest" in rules_run(tmp_path, "--dry-run")


def test_temporaries_of_another_k_are_not_taken_up(tmp_path):
    project(tmp_path)
    passes(snakemake(tmp_path, "--until", "sort", "--notemp"))
    shutil.rmtree(tmp_path / ".snakemake")
    project(tmp_path, B, k=17)
    passes(snakemake(tmp_path))
    assert_counts(tmp_path / "results/x", B, 17)


@pytest.mark.parametrize("change", ["in place", "in the config"])
def test_dump_warns_of_a_dropped_product_whose_input_changed(tmp_path, finished, change):
    assert not rules_run(tmp_path)
    assert "out of date" not in passes(sortig(tmp_path, "dump", "results/x")).stdout
    if change == "in place":
        shutil.copy(tmp_path / "b.fa", tmp_path / "a.fa")
        assert "out of date: a.fa has changed" in passes(sortig(tmp_path, "dump", "results/x")).stdout
    settle(tmp_path, products=["index"], files="a.fa" if change == "in place" else "b.fa")
    passes(snakemake(tmp_path))
    assert "results/x/counts: is out of date" in passes(sortig(tmp_path, "dump", "results/x")).stdout
    (row,) = report(tmp_path, "datasets")
    assert row["kmers_total"] == "" and "counts/kmers.npy is left from an earlier run" in row["warnings"]
    assert "out of date" not in passes(sortig(tmp_path, "locate", "results/x", "b.fa")).stdout


def test_products_and_numbers_stand_when_the_raw_reads_are_gone(tmp_path, finished):
    (before,) = report(tmp_path, "datasets")
    (tmp_path / "a.fa").unlink()
    run = passes(snakemake(tmp_path))
    assert "sortig: warning: dataset x: a.fa: No such file" in run.stdout
    (after,) = report(tmp_path, "datasets")
    assert "a.fa" in after["warnings"]
    assert after | {"warnings": ""} == before

    settle(tmp_path, k=17)
    assert rules_run(tmp_path) == {"chunk", "sort", "merge"}
    shutil.rmtree(tmp_path / "results/.tmp")
    assert not rules_run(tmp_path)
    assert statuses(tmp_path) == {"x": "ok"}

    settle(tmp_path, k=19)
    fails_plainly(snakemake(tmp_path), "dataset x failed", "a.fa: No such file")
    assert "is out of date" in passes(sortig(tmp_path, "dump", "results/x")).stdout
    settle(tmp_path, k=17)
    assert not rules_run(tmp_path)
    assert statuses(tmp_path) == {"x": "ok"}
    assert_counts(tmp_path / "results/x", A, 17)


def test_a_product_of_a_file_that_changed_and_then_went_is_made_again(tmp_path, finished):
    shutil.copy(tmp_path / "b.fa", tmp_path / "a.fa")
    passes(snakemake(tmp_path, "results/.tmp/x/reference"))
    (tmp_path / "a.fa").unlink()
    passes(snakemake(tmp_path))
    assert_counts(tmp_path / "results/x", B)


def test_a_new_product_leaves_the_others_alone_and_a_damaged_one_is_made_again(tmp_path, finished):
    for folder in ".tmp", "x/logs":
        shutil.rmtree(tmp_path / "results" / folder)
    settle(tmp_path, products=["counts", "unitigs"])
    assert rules_run(tmp_path) == {"ingest", "compress", "unitigs"}
    assert report(tmp_path, "datasets")[0]["kmers_total"] == str(len(A) - 14)
    os.truncate(tmp_path / "results/x/counts/kmers.npy", 200)
    assert rules_run(tmp_path) == {"chunk", "sort", "merge"}
    assert_counts(tmp_path / "results/x", A)


MODULE = """
rule all:
    input: "sub/results/reports/datasets.tsv"
    default_target: True

rule clean:
    input: "a.fa"
    output: temp("sub/clean.fa")
    shell: "cp {input} {output}"

module kmers:
    snakefile: config["sortig"]
    prefix: "sub"
    config: {"products": "counts", "k": config["length"], "datasets": {"x": {"files": "clean.fa"}}}

use rule * from kmers as sortig_*
"""


def test_a_module_follows_the_rules_before_it(tmp_path):
    def run(k):
        settings = f"sortig={CHECKOUT}/workflow/Snakefile", f"length={k}"
        return snakemake(tmp_path, "--config", *settings, snakefile="Snakefile")

    (tmp_path / "Snakefile").write_text(MODULE)
    for sequence, k in (A, 15), (B, 15):
        write_fasta(tmp_path / "a.fa", [sequence])
        passes(run(k))
        assert_counts(tmp_path / "sub/results/x", sequence, k)
    shutil.rmtree(tmp_path / ".snakemake")
    assert {rule for rule, _ in jobs(passes(run(17)))} == {"sortig_chunk", "sortig_sort", "sortig_merge"}
    assert_counts(tmp_path / "sub/results/x", B, 17)
    (tmp_path / "a.fa").unlink()
    shutil.rmtree(tmp_path / "sub/results/.tmp")
    fails_plainly(run(19), "x: is out of date, and cannot be made again")


def test_two_datasets_of_one_name_are_refused_and_other_repeats_warned_of(tmp_path):
    project(tmp_path)
    text = "products: [counts]\nk: 15\nk: 17\ndatasets:\n  x: {files: a.fa}\n"
    (tmp_path / "config.yaml").write_text(text)
    warning = "sortig: warning: dataset x: config.yaml, lines 2 and 3: the key 'k' stands twice"
    assert warning in passes(snakemake(tmp_path, "--dry-run")).stdout
    (tmp_path / "config.yaml").write_text(text + '  "x": {files: b.fa}\n')
    fails_plainly(snakemake(tmp_path), "config.yaml, lines 5 and 6", "two entries named x")
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize("text", ["studies: {x: 1, x: 2}", '{\n\t"datasets": {"x": {},\n\t\t"x": {}}}'])
def test_a_repeated_name_is_found_in_studies_and_in_json(text):
    with pytest.raises(SortigError, match="two entries named x"):
        list(check_repeats(text, "config", {"x"}))


def test_merged_and_shared_mappings_are_no_repeats():
    text = "a: &a {k: 1}\nb: &b {k: 2, c: *b}\nd: {<<: *a, <<: *b, k: 3}"
    assert not list(check_repeats(text, "config", {"k"}))


@pytest.mark.skipif(not shutil.which("rsync"), reason="needs rsync")
def test_reports_are_whole_with_a_storage_provider(tmp_path, prefix="store"):
    pytest.importorskip("snakemake_storage_plugin_fs")
    root = tmp_path / prefix
    project(root)
    study = {"s": {"datasets": ["x", "y"], "products": ["distances"]}}
    datasets = {"x": {"products": ["index", "counts", "unitigs"], "shards": 2}, "y": {"files": "b.fa"}}
    settle(tmp_path, products=None, datasets=datasets, studies=study)
    options = ["--default-storage-provider", "fs", "--default-storage-prefix", prefix]
    passes(snakemake(tmp_path, *options))
    assert_counts(root / "results/x", A)
    assert statuses(root) == dict.fromkeys("xys", "ok")
    assert report(root, "datasets")[0]["kmers_total"] == str(len(A) - 14)
    rules = {"ingest", "compress", "chunk", "sort", "merge", "unitigs", "distances", "report"}
    assert {row["rule"] for row in report(root, "timings")} == rules
    assert not rules_run(tmp_path, *options)

    write_fasta(root / "b.fa", ["AC!GT"])
    fails_plainly(snakemake(tmp_path, *options), "dataset y failed", "b.fa")
    assert statuses(root) == {"x": "ok", "y": "failed", "s": "failed"}
