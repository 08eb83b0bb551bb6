"""What jobs ask of one machine and of a cluster. Sparse files stand in for large ones."""

import json
import os
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from dna import write_fasta
from runs import (
    CHECKOUT,
    configure,
    execute,
    fails_plainly,
    jobs,
    load_config,
    passes,
    report,
    snakemake,
    sortig,
    stored_counts,
)

from sortig.compute.device import probe
from sortig.errors import SortigError
from sortig.products.contigs import ASSEMBLE
from sortig.products.sorting import SORT
from sortig.config import sizing
from sortig.workflow.hardware import choose_hardware
from sortig.workflow.requests import Requests

MB, GB = 10**6, 10**9
CLUSTER = "--executor", "standin", "--jobs", "9", "--seconds-between-status-checks", "1"
WITH_CLUSTER = {"PYTHONPATH": str(Path(__file__).parent / "cluster")}


def pairs(folder, sizes):
    datasets = {name: {"r1": f"{name}_1.fq", "r2": f"{name}_2.fq"} for name in sizes}
    for name, files in datasets.items():
        for path in files.values():
            with open(folder / path, "wb") as file:
                file.truncate(sizes[name])
    return datasets


def asked(lines, name, default=0):
    found = re.search(rf"\b{name}(?:=|: )(\d+)", lines)
    return int(found[1]) if found else default


def threads(run):
    return {job: asked(lines, "threads", 1) for job, lines in jobs(passes(run)).items()}


def test_a_lone_dataset_takes_every_core_and_its_mates_half_each(tmp_path):
    configure(tmp_path, products=["counts"], datasets=pairs(tmp_path, {"deep": 10 * GB}))
    found = threads(snakemake(tmp_path, "--dry-run", cores=16))
    assert (found["ingest", "deep"], found["compress", "deep"], found["sort", "deep"]) == (8, 16, 16)


def test_sixteen_isolates_take_a_core_each(tmp_path):
    sizes = {f"i{number}": (250 + number) * MB for number in range(16)}
    configure(tmp_path, products=["contigs"], datasets=pairs(tmp_path, sizes))
    found = threads(snakemake(tmp_path, "--dry-run", cores=16))
    assert len(found) == 3 * 16
    assert set(found.values()) == {1}


def test_each_dataset_of_a_batch_is_taken_to_its_end_and_the_larger_first(tmp_path):
    sizes = {"a": 300, "b": 900, "c": 300}
    for name, size in sizes.items():
        (tmp_path / f"{name}.fa").write_text(">r\n" + "ACGTTGCAAC" * size)
    configure(tmp_path, products=["histogram"], datasets={name: {"files": f"{name}.fa"} for name in sizes})
    run = passes(snakemake(tmp_path, cores=1))
    assert "".join(dataset for _, dataset in jobs(run)) == "b" * 5 + "a" * 5 + "c" * 5


PRETEND_A_GPU = """
from sortig.compute.device import probe
probe.usable_gpus = lambda: [probe.Gpu(0, "GPU-0", "H100", 2**36, 2**36)]
"""
SNAKEMAKE_WITH_A_GPU = PRETEND_A_GPU + "from snakemake.cli import main; main()"


@pytest.mark.parametrize(("backend", "small_ones"), [("auto", "cpu"), ("gpu", "gpu")])
def test_auto_packs_small_datasets_on_the_cpu(tmp_path, backend, small_ones):
    datasets = pairs(tmp_path, {"a": MB, "large": 20 * GB})
    configure(tmp_path, backend=backend, products=["counts"], datasets=datasets)
    arguments = ["-s", CHECKOUT / "workflow/Snakefile", "--configfile", "config.yaml", "-c16", "-n", "-p"]
    run = passes(execute([sys.executable, "-c", SNAKEMAKE_WITH_A_GPU, *arguments], tmp_path))
    commands = re.findall(r'(compress|sort)\.py .*?\.tmp/(\w+)/.*"backend": "(\w+)"', run.stdout)
    backends = {(rule, dataset): taken for rule, dataset, taken in commands}
    assert backends["compress", "a"] == small_ones
    assert backends["compress", "large"] == backends["sort", "a"] == backend
    assert not any(asked(lines, "gpu") for lines in jobs(run).values())


def test_auto_takes_the_cpu_when_cupy_is_broken_and_gpu_fails(tmp_path):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/cupy.py").write_text("raise ImportError('libcudart.so.13 is missing')")
    (tmp_path / "broken/sitecustomize.py").write_text(PRETEND_A_GPU)
    write_fasta(tmp_path / "a.fa", ["AACCGT"])
    env = {"PYTHONPATH": str(tmp_path / "broken"), "TMPDIR": str(tmp_path)}
    settings = {"products": ["counts"], "k": 5, "datasets": {"a": {"files": "a.fa"}}}
    configure(tmp_path, backend="gpu", **settings)
    fails_plainly(snakemake(tmp_path, env=env), "libcudart.so.13 is missing", "sortig doctor")
    configure(tmp_path, backend="auto", **settings)
    assert re.search("libcudart.*takes the CPU", passes(snakemake(tmp_path, env=env)).stdout)
    assert stored_counts(tmp_path / "results/a", 5) == {"AACCG": 1, "ACCGT": 1}
    assert {row["backend"] for row in report(tmp_path, "timings")} == {"cpu"}


def test_on_a_cluster_only_gpu_rules_ask_for_one_and_requests_follow_the_input(tmp_path):
    datasets = pairs(tmp_path, {"small": MB, "large": 20 * GB})
    configure(tmp_path, backend="auto", products=["index", "unitigs", "contigs"], datasets=datasets)
    found = jobs(passes(snakemake(tmp_path, "--dry-run", *CLUSTER, env=WITH_CLUSTER, cores=16)))
    assert {rule for (rule, _), lines in found.items() if asked(lines, "gpu")} == {
        "compress",
        "sort",
        "unitigs",
        "assemble",
    }
    for resource in "threads", "mem_mb", "runtime":
        assert asked(found["sort", "large"], resource) > asked(found["sort", "small"], resource)


def test_a_local_dry_run_with_jobs_shows_the_local_plan(tmp_path):
    configure(tmp_path, backend="auto", products=["counts"], datasets=pairs(tmp_path, {"a": GB}))
    found = jobs(passes(sortig(tmp_path, "run", "-n", "-j", "3")))
    assert not any(asked(lines, "gpu") for lines in found.values())
    assert asked(found["sort", "a"], "threads") == 3
    found = jobs(passes(sortig(tmp_path, "run", "-n")))
    assert asked(found["sort", "a"], "threads", 1) == len(os.sched_getaffinity(0))


def test_a_job_with_two_gpus_asks_for_one_node(tmp_path):
    write_fasta(tmp_path / "a.fa", ["AACCGT"])
    configure(
        tmp_path, backend="gpu", gpus=2, shards=2, products=["counts"], datasets={"a": {"files": "a.fa"}}
    )
    passes(snakemake(tmp_path, "--until", "ingest", "--notemp", "--config", "backend=cpu", "gpus=all"))
    run = snakemake(tmp_path, *CLUSTER, env=WITH_CLUSTER, cores=16)
    (request,) = map(json.loads, re.findall("^submitted (.*)", run.stdout, re.MULTILINE))
    assert (request["gpu"], request["nodes"]) == (2, 1)
    assert "gpu=2" in request["limits"] and "nodes" not in request["limits"]


def test_asking_for_a_gpu_that_is_not_there_stops_before_any_job(tmp_path):
    configure(tmp_path, backend="gpu", products=["counts"], datasets=pairs(tmp_path, {"a": 0}))
    fails_plainly(snakemake(tmp_path, env={"CUDA_VISIBLE_DEVICES": ""}), "no GPU is usable")
    assert not (tmp_path / "results").exists()


def test_a_retry_asks_for_more():
    for estimate in sizing.memory_mb, sizing.minutes:
        assert estimate(SORT.gpu_cost, GB, 2) == 2 * estimate(SORT.gpu_cost, GB, 1)


def test_a_metagenome_asks_for_what_it_needs_on_the_cpu_too():
    assert 12_000 < sizing.memory_mb(ASSEMBLE.gpu_cost, 20 * GB, 1) < 32_000
    assert sizing.memory_mb(ASSEMBLE.cost, 20 * GB, 1) < 48_000
    assert sizing.memory_mb(ASSEMBLE.cost, GB // 2, 1, gpu_memory=800 * MB) < 4000


@pytest.fixture
def four_gpus(monkeypatch, tmp_path):
    gpus = [probe.Gpu(index, f"GPU-{index}", "H100", 80 * GB, 80 * GB) for index in range(4)]
    monkeypatch.setattr(probe, "usable_gpus", lambda: gpus)
    monkeypatch.chdir(tmp_path)
    datasets = pairs(tmp_path, {"small": 100 * MB, "middle": 1200 * MB, "large": 20 * GB})

    def shards(cluster=False, inputs_exist=True, **settings):
        config = load_config({"products": "counts", "datasets": datasets} | settings)
        hardware = choose_hardware(config, cluster=cluster, own_environments=False)
        requests = Requests(SimpleNamespace(standalone=inputs_exist, locate=Path), config, hardware)
        return list(map(requests.shards, config.entries.values()))

    return shards


def test_auto_is_a_shard_per_gpu_and_fewer_for_small_input(four_gpus):
    assert four_gpus() == [1, 2, 4]
    assert four_gpus(gpus=3) == [1, 2, 3]
    assert four_gpus(backend="cpu") == [1, 1, 1]
    assert four_gpus(shards=5) == [5, 5, 5]
    assert four_gpus(inputs_exist=False) == [4, 4, 4]
    with pytest.raises(SortigError, match="gpus is 5, but 4 are usable"):
        four_gpus(gpus=5)


def test_the_submitting_host_is_not_probed(four_gpus):
    assert four_gpus(cluster=True) == [1, 1, 1]
    assert four_gpus(cluster=True, gpus=8) == [1, 2, 8]
