"""Commands and rules that leave FASTQ to a device. Where there is no GPU, a broken one stands in."""

import gzip
import os
import sys

import pytest
from dna import random_bases
from runs import (
    A,
    configure,
    execute,
    fails_plainly,
    jobs,
    naive_counts,
    passes,
    report,
    snakemake,
    stored_counts,
)

from sortig import open_index

ANY_SIZE = "from sortig.config import sizing\nsizing.CPU_READ_BYTES_PER_THREAD = 1\n"
PRETEND_GPU = """
from sortig.compute.device import probe
probe.usable_gpus = lambda: [probe.Gpu(0, "GPU-0", "H100", 2**36, 2**36)]
"""
READS = [A, random_bases(7, 90)]
FASTQ = "".join(f"@r{at}\n{read}\n+\n{'I' * len(read)}\n" for at, read in enumerate(READS))


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def env(request, tmp_path):
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text(PRETEND_GPU * (request.param == "cpu") + ANY_SIZE)
    if request.param == "cpu":
        (site / "cupy.py").write_text("raise ImportError('no driver')")
    (tmp_path / "a.fq.gz").write_bytes(gzip.compress(FASTQ.encode()))
    return {"PYTHONPATH": os.pathsep.join([str(site), *sys.path])}


def stages(folder, name, outdir="results"):
    return {row["stage"] for row in report(folder, "timings", outdir) if row["dataset"] == name}


def test_compress_reads_the_file_and_the_cpu_reads_what_the_device_does_not(tmp_path, env):
    (tmp_path / "crlf.fq").write_text(FASTQ, newline="\r\n")
    (tmp_path / "cut.fq.gz").write_bytes((tmp_path / "a.fq.gz").read_bytes()[:-20])
    datasets = {name.partition(".")[0]: {"files": name} for name in ("a.fq.gz", "crlf.fq", "cut.fq.gz")}
    configure(tmp_path, backend="auto", k=15, products=["counts"], datasets=datasets)
    fails_plainly(snakemake(tmp_path, "--keep-going", env=env), "cut.fq.gz: is truncated")
    assert "compress/inflate" in stages(tmp_path, "a") and "parse" not in stages(tmp_path, "a")
    for name in "a", "crlf":
        assert stored_counts(tmp_path / "results" / name, 15) == naive_counts(15, *READS)


def test_ingest_runs_only_if_it_is_named_and_other_hardware_reruns_nothing(tmp_path, env):
    def rules(*arguments, env=env):
        run = snakemake(tmp_path, "--workflow-profile", "none", "--scheduler", "greedy", *arguments, env=env)
        return {rule for rule, _ in jobs(passes(run))} & {"ingest", "compress"}

    no_gpu = {"CUDA_VISIBLE_DEVICES": ""}
    configure(tmp_path, backend="auto", k=15, products=["counts"], datasets={"a": {"files": "a.fq.gz"}})
    assert rules("--until", "ingest") == {"ingest"}
    assert rules("-n") == {"compress"}
    assert rules() == {"compress"} and "parse" in stages(tmp_path, "a")
    assert not rules("-n")
    (tmp_path / "a.fq.gz").write_bytes(gzip.compress(2 * FASTQ.encode()))
    assert rules() == {"compress"} and "parse" not in stages(tmp_path, "a")
    assert not rules("-n", env=no_gpu)
    assert rules("-n", "--forcerun", "ingest") == {"ingest", "compress"}
    (tmp_path / "a.fq.gz").unlink()
    configure(tmp_path, backend="auto", k=17, products=["counts"], datasets={"a": {"files": "a.fq.gz"}})
    assert not rules()
    assert stored_counts(tmp_path / "results/a", 17) == naive_counts(17, *READS, *READS)


@pytest.mark.parametrize("backend", ["auto", "cpu"])
def test_a_command_writes_only_its_product_and_leaves_no_older_reference(tmp_path, env, backend):
    def sortig(line, env=env):
        words = [*line.split(), "-o", "out", "--backend", backend]
        return passes(execute([sys.executable, "-m", "sortig", *words], tmp_path, env))

    (tmp_path / "other.fa").write_text(">x\nACGTTGCATTTGACCA\n")
    sortig("count other.fa -k 15 --name a", env=None)
    sortig("count a.fq.gz -k 15 --name a")
    assert stored_counts(tmp_path / "out/a", 15) == naive_counts(15, *READS)
    assert not list((tmp_path / "out/.tmp/a").iterdir())
    assert report(tmp_path, "datasets", "out")[0]["bases"] == "390"
    assert ("parse" in stages(tmp_path, "a", "out")) == (backend == "cpu")
    assert "up to date" in sortig("count a.fq.gz -k 15 --name a").stdout
    sortig("index a.fq.gz -k 15 --name a")
    assert open_index(tmp_path / "out/a").locate([READS[1]])["chrom"].tolist() == ["r1"]


@pytest.mark.parametrize("backend", ["auto", "cpu"])
def test_depth_writes_no_bam_and_no_packed_reads_and_map_adds_the_bam(tmp_path, env, backend):
    def sortig(command):
        words = [command, "target.fq", "-r", "a.fq.gz", "-o", "out", "--backend", backend]
        return passes(execute([sys.executable, "-m", "sortig", *words], tmp_path, env)).stdout

    (tmp_path / "target.fq").write_text(FASTQ)
    assert "out/a_on_target/depth.tsv" in sortig("depth")
    study = tmp_path / "out/a_on_target"
    depths = (study / "depth.tsv").read_text()
    assert [line.split("\t")[:2] for line in depths.splitlines()[1:]] == [["r0", "300"], ["r1", "90"]]
    assert (study / "mapping.tsv").read_text().splitlines()[1] == "a\t2\t2"
    assert not (study / "bam").exists() and not list((tmp_path / "out/.tmp/a").glob("*"))
    assert "up to date" in sortig("depth")
    sortig("map")
    assert (study / "bam/a.bam").exists() and (study / "depth.tsv").read_text() == depths
