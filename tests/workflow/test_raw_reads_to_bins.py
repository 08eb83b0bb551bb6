"""Hosts, cleaned reads, BAM files and groups, through the workflow and the commands."""

import gzip
import re
import shutil
import sys

import pandas as pd
import pytest
from dna import random_bases, read_fasta, write_fasta
from genomes import occurs_in, read_pairs
from runs import (
    CHECKOUT,
    configure,
    execute,
    fails_plainly,
    jobs,
    passes,
    product_bytes,
    report,
    snakemake,
    sortig,
)

from sortig import clean_reads, map_reads, read_dataset

HOST, MICROBE = random_bases(1, 3000), random_bases(2, 3000)
SHELL = 'sortig() { "$0" -m sortig "$@"; }; python() { "$0" "$@"; }\n'


def shell(folder, script):
    return execute(["bash", "-ec", SHELL + script, sys.executable], folder)


@pytest.fixture(autouse=True)
def samples(tmp_path):
    write_fasta(tmp_path / "host.fa", {"h": HOST})
    write_fasta(tmp_path / "microbe.fa", {"m": MICROBE})
    for name, depth in ("a", 20), ("b", 10), ("blank", 0):
        pairs = read_pairs(HOST, 20) + read_pairs(MICROBE, depth, seed=depth)
        for mate in 0, 1:
            text = "".join(f"@r{n}\n{own[mate]}\n+\n{'I' * 100}\n" for n, own in enumerate(pairs))
            (tmp_path / f"{name}_R{mate + 1}.fq").write_text(text)
    rows = (f"{name},g,{name}_R1.fq,{name}_R2.fq\n" for name in ("a", "b", "blank"))
    (tmp_path / "samples.csv").write_text("sample,group,short_reads_1,short_reads_2\n" + "".join(rows))


def study(folder, **keys):
    given = {"samples": "samples.csv", "host": "h", "datasets": {"h": {"files": "host.fa"}}}
    configure(folder, **given | keys)


@pytest.mark.skipif(not shutil.which("metabat2"), reason="needs MetaBAT")
def test_the_tutorial_ends_with_a_whole_pure_bin_of_each_microbe(tmp_path):
    page = (CHECKOUT / "docs/tutorial.md").read_text()
    data, run = re.findall("```sh\n(.*?)```", page, re.DOTALL)
    (tmp_path / "scripts").symlink_to(CHECKOUT / "scripts")
    (tmp_path / "given").write_text(re.findall("```yaml\n(.*?)```", page, re.DOTALL)[0])
    passes(shell(tmp_path, f"{data}cp ../given config.yaml\n{run}"))
    truth, found = read_fasta(tmp_path / "study/truth.fa"), []
    for path in (tmp_path / "study/bins").glob("bin.*.fa"):
        contigs = read_fasta(path).values()
        (name,) = {name for name in truth for own in contigs if occurs_in(own[700:760], truth[name])}
        assert sum(map(len, contigs)) == pytest.approx(len(truth[name]), rel=0.01)
        found.append(name)
    assert sorted(found) == ["microbe1", "microbe2", "microbe3"]
    raw, clean, mapped = (
        set(
            re.findall(rb"(?:host|microbe\d)\.\d+", gzip.decompress((tmp_path / "study" / path).read_bytes()))
        )
        for path in ("day1_R1.fq.gz", "results/day1/reads/R1.fastq.gz", "results/group-gut/bam/day1.bam")
    )
    hosts = {name for name in raw if name.startswith(b"host")}
    assert clean == mapped >= raw - hosts and len(clean & hosts) < len(hosts) / 1000


def test_the_workflow_the_commands_and_the_library_write_the_same(tmp_path, monkeypatch):
    datasets = {"h": {"files": "host.fa"}, "m": {"files": "microbe.fa", "products": []}}
    studies = {"s": {"datasets": ["a", "blank"], "target": "m", "products": ["bam"]}}
    study(tmp_path, products=["reads"], datasets=datasets, studies=studies)
    assert [rule for rule, _ in jobs(passes(snakemake(tmp_path)))].count("host") == 1
    rows = {row["dataset"]: row for row in report(tmp_path, "datasets")}
    assert [float(rows[name]["reads_removed"]) for name in ("a", "b", "blank")] == [0.5, 0.6667, 1]
    assert "every read is the host's" in rows["blank"]["warnings"]
    expected = product_bytes(tmp_path / "results/a") | product_bytes(tmp_path / "results/s")
    expected = {path: data for path, data in expected.items() if re.match("reads/|bam/a", str(path))}
    assert len(expected) == 4

    reads = "-1 <(gzip < a_R1.fq) -2 <(cat a_R2.fq) --name a --host host.fa -o out"
    printed = passes(shell(tmp_path, f"sortig reads {reads}; sortig map microbe.fa {reads}")).stdout
    assert printed.endswith("out/a_on_microbe/bam/a.bam\n")
    made = product_bytes(tmp_path / "out/a") | product_bytes(tmp_path / "out/a_on_microbe")
    assert {path: made[path] for path in expected} == expected

    monkeypatch.chdir(tmp_path)
    dataset = read_dataset(r1="a_R1.fq", r2="a_R2.fq", host="host.fa")
    clean_reads(dataset).save("library")
    map_reads("microbe.fa", dataset).save_bam("library/bam/a.bam")
    assert product_bytes(tmp_path / "library") == expected

    assert not jobs(passes(snakemake(tmp_path)))
    (tmp_path / "results/s/bam/a.bam.bai").unlink()
    assert ("map_bam", "s") in jobs(passes(snakemake(tmp_path, "--dry-run")))
    write_fasta(tmp_path / "host.fa", {"h": HOST[:1500]})
    assert {("host", "h"), ("reads", "b")} <= set(jobs(passes(snakemake(tmp_path, "--dry-run"))))


def test_each_member_is_assembled_alone_and_all_are_mapped_to_it(tmp_path):
    study(tmp_path, group_products=["contigs", "bam"], coassemble=False)
    passes(snakemake(tmp_path))
    for name in "ab":
        contigs, folder = (
            read_fasta(tmp_path / f"results/{name}/contigs.fa"),
            tmp_path / "results/group-g" / name,
        )
        assert all(occurs_in(own[50:-50], MICROBE) for own in contigs.values())
        depth, abundance = (pd.read_table(folder / own) for own in ("depth.tsv", "abundance.tsv"))
        assert abundance.columns.tolist() == ["contigname", "a", "b", "blank"]
        assert abundance["contigname"].tolist() == [title.split()[0] for title in contigs] != []
        assert abundance.iloc[:, 1:].equals(depth[["a", "b", "blank"]])
        assert len(list(folder.glob("bam/*.bam.bai"))) == 3
    assert not jobs(passes(snakemake(tmp_path)))


def test_a_pipe_is_never_taken_for_an_earlier_one(tmp_path):
    for name, bases in ("host", HOST), ("microbe", MICROBE[:2000]):
        passes(shell(tmp_path, f"tr -d '\\n' < {name}.fa | cut -c3-{len(bases) + 2} | sed '1i>x' > in.fa"))
        passes(shell(tmp_path, "cat in.fa | sortig count - --name x -o out"))
        assert report(tmp_path, "datasets", "out")[0]["bases"] == str(len(bases))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"host": "a", "products": ["reads"]}, "its host a holds reads"),
        ({"host": "human", "products": ["reads"]}, "host 'human' is no dataset"),
    ],
)
def test_a_host_must_be_a_genome_of_the_config(tmp_path, keys, message):
    study(tmp_path, **keys | {"datasets": {}})
    fails_plainly(snakemake(tmp_path), message)


def test_a_command_refuses_reads_as_a_host(tmp_path):
    fails_plainly(
        sortig(tmp_path, "count", "a_R1.fq", "--host", "b_R1.fq", "-o", "out"), "b_R1.fq: holds reads"
    )
