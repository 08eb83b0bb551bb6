"""Projects as 0.1.0 (06b6f77) and 0.2.0 (bd72556) left them. Their report pages are cut short."""

import os
import shutil
import tarfile
from pathlib import Path

import pytest
from dna import read_fasta, write_fasta
from runs import fails_plainly, jobs, naive_counts, passes, product_bytes, report, snakemake, sortig, statuses

from sortig import open_counts, open_index

INPUTS = {
    "0.1.0": ["genome.fa", "reads.fa.gz"],
    "0.2.0": ["data/genome.fa", "data/reads_R1.fq.gz", "data/reads_R2.fq.gz"],
}


@pytest.fixture(params=INPUTS)
def release(request, tmp_path):
    with tarfile.open(Path(__file__).with_name(f"release_{request.param}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return request.param


def products(folder):
    """A later release signs its manifests with its own version."""
    found = {name: product_bytes(folder / "results" / name) for name in statuses(folder)}
    return {
        (name, path): data
        for name in found
        for path, data in found[name].items()
        if path.suffix != ".json" and path.name != ".snakemake_timestamp"
    }


def figures(rows, columns):
    return [{key: row[key] for key in columns if key != "warnings"} for row in rows]


def test_it_opens_and_reports_without_a_run(tmp_path, release, caplog):
    (genome,) = read_fasta(tmp_path / INPUTS[release][0]).values()
    table = open_counts(tmp_path / "results/genome")
    assert dict(table.to_dataframe().to_numpy()) == naive_counts(table.k, genome)
    assert open_index(tmp_path / "results/genome").locate([genome[100:130]])["start"].tolist() == [100]
    assert not caplog.text
    before = report(tmp_path, "datasets")
    passes(sortig(tmp_path, "report", "results"))
    assert figures(report(tmp_path, "datasets"), before[0]) == figures(before, before[0])


@pytest.mark.parametrize("lost", [[], ["results/.tmp"]])
def test_products_stand_where_their_inputs_are_gone(tmp_path, release, lost):
    before, rows = products(tmp_path), report(tmp_path, "datasets")
    for path in map(tmp_path.joinpath, INPUTS[release] + lost):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert not jobs(passes(snakemake(tmp_path)))
    assert products(tmp_path) == before
    assert figures(report(tmp_path, "datasets"), rows[0]) == figures(rows, rows[0])
    assert "Nothing to be done" in passes(snakemake(tmp_path)).stdout


@pytest.mark.parametrize("release", ["0.1.0"], indirect=True)
def test_products_are_made_again_once_where_their_inputs_exist(tmp_path, release):
    before = products(tmp_path)
    assert ("ingest", "genome") in jobs(passes(snakemake(tmp_path)))
    assert all(
        path.stem.startswith("contigs") for (_, path), _ in products(tmp_path).items() ^ before.items()
    )
    assert "Nothing to be done" in passes(snakemake(tmp_path)).stdout


@pytest.mark.parametrize("release", ["0.2.0"], indirect=True)
def test_products_have_the_bytes_of_the_last_release(tmp_path, release, test_run):
    now, then = products(test_run), products(tmp_path)
    tables = (own.pop(("both", Path("distances.tsv"))).splitlines() for own in (now, then))
    assert all(row.startswith(old + b"\t") for row, old in zip(*tables, strict=True))
    assert now.pop(("mapped", Path("abundance.tsv"))) and now == then


@pytest.mark.parametrize("release", ["0.1.0"], indirect=True)
def test_a_new_k_starts_from_the_old_reference_when_the_inputs_are_gone(tmp_path, release):
    (genome,) = read_fasta(tmp_path / "genome.fa").values()
    for path in INPUTS[release]:
        (tmp_path / path).unlink()
    config = tmp_path / "config.yaml"
    config.write_text(config.read_text().replace("k: 15", "k: 17"))
    passes(snakemake(tmp_path))
    assert dict(open_counts(tmp_path / "results/genome").to_dataframe().to_numpy()) == naive_counts(
        17, genome
    )


def test_a_file_that_replaced_an_old_product_is_the_users(tmp_path, release):
    path = tmp_path / "results/reads/contigs.fa"
    an_hour_later = path.stat().st_mtime + 3600
    os.utime(write_fasta(path, ["ACGT"]), (an_hour_later, an_hour_later))
    fails_plainly(snakemake(tmp_path), "results/reads/contigs.fa", "not made by sortig")
