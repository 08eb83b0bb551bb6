"""A crash may leave a file its size and times, but zeros for its data."""

import os

import pytest
from dna import random_bases, write_fasta
from runs import CHECKOUT, A, jobs, naive_counts, passes, product_bytes, snakemake, sortig, stored_counts

from sortig import SortigError, open_counts
from sortig.io import receipts
from sortig.io.receipts import OutputStamp


def lose_data(path, start=0, end=None):
    status, data = path.stat(), bytearray(path.read_bytes())
    data[start:end] = bytes(len(data[start:end]))
    path.write_bytes(data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_a_reader_refuses_it_and_a_run_makes_it_again_from_the_input(finished):
    lose_data(finished / "results/x/counts/kmers.npy", 512, 1024)
    lose_data(max((finished / "results/.tmp/x/reference").glob("*.npy"), key=os.path.getsize), 128)
    lose_data(finished / "results/.tmp/x/records/0/manifest.json")
    lose_data(finished / "results/reports/datasets.tsv")
    with pytest.raises(SortigError, match=r"is damaged: kmers\.npy is not as it was written"):
        open_counts(finished / "results/x")
    assert ("ingest", "x") in jobs(passes(snakemake(finished)))
    assert stored_counts(finished / "results/x", 15) == naive_counts(15, A)
    lose_data(finished / "results/.sortig/x/merge.counts.json")
    with pytest.raises(SortigError, match=r"its receipt .* is lost"):
        open_counts(finished / "results/x")


def test_a_command_makes_a_text_product_again(tmp_path):
    line = (
        "assemble",
        "-r",
        CHECKOUT / ".test/data/reads_R1.fq.gz",
        "--k-list",
        "25",
        "--name",
        "a",
        "-o",
        "out",
    )
    passes(sortig(tmp_path, *line))
    whole = product_bytes(tmp_path / "out/a")
    lose_data(tmp_path / "out/a/contigs.fa", 1024, 1536)
    (tmp_path / "out/a/contigs.tsv").write_text("")
    passes(sortig(tmp_path, *line))
    assert product_bytes(tmp_path / "out/a") == whole


def test_a_large_file_is_read_whole_after_another_boot_unless_it_was_synced(tmp_path, monkeypatch):
    monkeypatch.setattr(receipts, "ALWAYS_READ_BYTES", 1000)
    path = write_fasta(tmp_path / "large.fa", [random_bases(1, 2 << 20)])
    stamp, synced = OutputStamp.of(path), OutputStamp.of(path, will_sync=True)
    monkeypatch.setattr(receipts, "_boot", lambda: "later")
    assert stamp.matches(path)
    lose_data(path, 40_000, 44_096)
    assert synced.matches(path) and not stamp.matches(path)
