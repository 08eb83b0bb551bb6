"""A study's co-assembly and its samples' depths, through the workflow."""

import csv
import gzip

import pytest
from dna import random_bases, read_fasta, write_fasta
from genomes import occurs_in, read_pairs, write_pairs
from runs import configure, fails_plainly, jobs, passes, report, snakemake, statuses

from sortig.config.project import load_config
from sortig.errors import SortigError

GENOMES = [random_bases(seed, 2500) for seed in (1, 2)]
DEPTHS = {"day1": (30, 0), "day.2": (10, 20), "day3": (0, 15)}


@pytest.fixture
def datasets(tmp_path):
    listed = {}
    for seed, (name, depths) in enumerate(DEPTHS.items()):
        (tmp_path / name).mkdir()
        drawn = (read_pairs(*each, errors=0, seed=seed) for each in zip(GENOMES, depths, strict=True))
        files = write_pairs(tmp_path / name, [pair for pairs in drawn for pair in pairs])
        listed[name] = {role: str(paths[0]) for role, paths in files.items()}
    return listed


def table(folder, study, name):
    with open(folder / "results" / study / name, newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def test_depth_on_the_co_assembly_and_on_another_studys(tmp_path, datasets):
    studies = {
        "later": {"datasets": ["day3"], "target": "gut", "products": ["depth"]},
        "gut": {"datasets": ["day1", "day.2"], "products": ["depth"]},
    }
    configure(tmp_path, k_list=[31], datasets=datasets, studies=studies)
    passes(snakemake(tmp_path))
    contigs = read_fasta(tmp_path / "results/gut/contigs.fa")
    rows = table(tmp_path, "gut", "depth.tsv")
    assert [row["contigName"] for row in rows] == [title.split()[0] for title in contigs]
    for row, later, contig in zip(rows, table(tmp_path, "later", "depth.tsv"), contigs.values(), strict=True):
        (genome,) = (n for n in (0, 1) if occurs_in(contig, GENOMES[n]))
        for name, depths in DEPTHS.items():
            assert float((row | later)[name]) == pytest.approx(depths[genome], rel=0.1)
    assert [row["dataset"] for row in table(tmp_path, "gut", "mapping.tsv")] == ["day1", "day.2"]

    started = [
        (row["dataset"], row["rule"], row["member"])
        for row in report(tmp_path, "timings")
        if row["stage"] == "startup"
    ]
    assert sum(rule == "ingest" for _, rule, _ in started) == 6
    assert {("gut", "map", "day.2"), ("later", "map", "day3"), ("gut", "target", "")} <= set(started)
    summary = {row["dataset"]: row for row in report(tmp_path, "datasets")}
    assert (summary["gut"]["contigs"], summary["later"]["contigs"]) == ("2", "")
    assert float(summary["later"]["reads_on_target"]) > 0.99
    assert "Nothing to be done" in passes(snakemake(tmp_path)).stdout
    rerun = jobs(passes(snakemake(tmp_path, "--dry-run", "--forcerun", "assemble")))
    assert {("map", "later"), ("depth", "later")} <= rerun.keys()


def test_new_sample_maps_only_itself_and_a_damaged_one_fails_only_its_study(tmp_path, datasets):
    write_fasta(tmp_path / "target.fa", GENOMES)
    write_fasta(tmp_path / "broken.fa", ["AC!GT"])
    datasets |= {"outside": {"files": "target.fa"}}
    study = {"datasets": ["day1", "day.2"], "target": "outside", "products": ["depth"]}
    configure(
        tmp_path,
        datasets=datasets | {"day3": datasets["day3"] | {"products": ["histogram"]}},
        studies={"s": study},
    )
    passes(snakemake(tmp_path))
    before = table(tmp_path, "s", "depth.tsv")

    studies = {"s": study | {"datasets": list(DEPTHS)}, "bad": study | {"datasets": ["broken"]}}
    configure(tmp_path, datasets=datasets | {"broken": {"files": "broken.fa"}}, studies=studies)
    run = fails_plainly(
        snakemake(tmp_path, "--keep-going"), "study bad failed: dataset broken: ingest: broken.fa"
    )
    assert set(jobs(run)) == {("ingest", "broken"), ("map", "s"), ("depth", "s")}
    assert run.stdout.count("rule map:") == 1
    assert {name for name, status in statuses(tmp_path).items() if status != "ok"} == {"bad", "broken"}
    after = table(tmp_path, "s", "depth.tsv")
    assert [row["day.2"] for row in after] == [row["day.2"] for row in before]
    assert [float(row["day3"]) for row in after] == pytest.approx(DEPTHS["day3"], rel=0.1)


def test_target_must_be_named_in_the_config_and_have_sequences(tmp_path, datasets):
    study = {"datasets": list(DEPTHS), "products": ["depth"]}
    with pytest.raises(
        SortigError, match=r"study s: target 'ref.fa' is no dataset .* list a file under datasets"
    ):
        load_config({"datasets": datasets, "studies": {"s": study | {"target": "ref.fa"}}})
    studies = {"s": study | {"target": "t"}, "t": study | {"products": ["distances"]}}
    configure(tmp_path, datasets=datasets, studies=studies)
    fails_plainly(snakemake(tmp_path), "study s: its target t makes no contigs")


def test_a_blank_gets_zeros_and_a_warning_but_a_cut_file_and_long_reads_fail_at_once(tmp_path, datasets):
    (tmp_path / "blank_1.fq").touch()
    (tmp_path / "blank_2.fq.gz").write_bytes(gzip.compress(b""))
    (tmp_path / "cut.fq.gz").touch()
    write_fasta(tmp_path / "long.fa", GENOMES)
    products = ["counts", "index", "unitigs", "contigs"]
    datasets = {
        "NA": datasets["day1"],
        "NA-var": {"r1": "blank_1.fq", "r2": "blank_2.fq.gz", "products": products},
        "cut": {"files": "cut.fq.gz"},
        "long": {"files": "long.fa"},
    }
    studies = {
        "s": {"datasets": ["NA", "NA-var"], "products": ["depth", "distances"]},
        "bad": {"datasets": ["cut", "long"], "products": ["depth"]},
    }
    configure(tmp_path, k_list=[31], datasets=datasets, studies=studies)
    run = fails_plainly(snakemake(tmp_path, "--keep-going"), "cut.fq.gz: is truncated")
    fails_plainly(run, "compress: long.fa", "`depth` is for short reads")
    rows = {row["dataset"]: row for row in report(tmp_path, "datasets")}
    assert [rows[name]["status"] for name in ("NA", "NA-var", "s")] == ["ok", "empty", "ok"]
    assert "blank_1.fq: holds no records" in rows["NA-var"]["warnings"] and "NA-var" in rows["s"]["warnings"]
    (contig,) = table(tmp_path, "s", "depth.tsv")
    assert list(contig)[3:] == ["NA", "NA-var", "NA-var_", "NA-var_-var"]
    assert [float(contig[name]) for name in ("NA", "NA-var_")] == pytest.approx([30, 0], rel=0.1)
