"""What jobs ask of one machine and of a cluster. Sparse files stand in for large ones."""

import os
import re
import sys
from pathlib import Path

import pytest
from dna import write_fasta
from runs import (
    CHECKOUT,
    configure,
    execute,
    fails_plainly,
    jobs,
    passes,
    report,
    snakemake,
    sortig,
    stored_counts,
)

from sortig.config.sizing import Cost

MB, GB = 10**6, 10**9
CLUSTER = "--executor", "standin", "--jobs", "9", "--seconds-between-status-checks", "1"
WITH_CLUSTER = {"PYTHONPATH": str(Path(__file__).parent / "cluster")}


def pairs(folder, sizes):
    datasets = {name: {"r1": f"{name}_1.fq", "r2": f"{name}_2.fq"} for name in sizes}
    for name, files in datasets.items():
        for path in files.values():
            with open(folder / path, "wb") as file:
                file.write(b"@")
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


PRETEND_GPUS = """
from sortig.compute.device import probe
probe.usable_gpus = lambda: [probe.Gpu(at, f"GPU-{{at}}", "H100", 2**36, 2**36) for at in range({})]
"""


def test_a_target_is_packed_while_a_gpu_reads_a_large_sample(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(PRETEND_GPUS.format(1))
    with open(tmp_path / "contigs.fa", "wb") as file:
        file.truncate(600 * MB)
    datasets = pairs(tmp_path, {"gut": 10 * GB}) | {"contigs": {"files": "contigs.fa"}}
    study = {"target": "contigs", "datasets": ["gut"], "products": ["depth"]}
    configure(tmp_path, backend="auto", datasets=datasets, studies={"study": study})
    env = {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), str(CHECKOUT / "src")])}
    found = threads(snakemake(tmp_path, "--dry-run", cores=16, env=env))
    assert (found["compress", "gut"], found["ingest", "contigs"], found["compress", "contigs"]) == (12, 4, 4)


def test_auto_takes_the_cpu_when_cupy_is_broken_and_gpu_fails(tmp_path):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/cupy.py").write_text("raise ImportError('libcudart.so.13 is missing')")
    (tmp_path / "broken/sitecustomize.py").write_text(PRETEND_GPUS.format(1))
    write_fasta(tmp_path / "a.fa", ["AACCGT"])
    env = {"PYTHONPATH": str(tmp_path / "broken"), "TMPDIR": str(tmp_path)}
    settings = {"products": ["counts"], "k": 5, "datasets": {"a": {"files": "a.fa"}}}
    configure(tmp_path, backend="gpu", **settings)
    fails_plainly(snakemake(tmp_path, env=env), "libcudart.so.13 is missing", "sortig doctor")
    configure(tmp_path, backend="auto", **settings)
    assert "libcudart" not in passes(snakemake(tmp_path, env=env)).stdout, "so small a job needs no GPU"
    configure(tmp_path, backend="auto", **settings | {"products": ["unitigs"]})
    assert re.search("libcudart.*takes the CPU", passes(snakemake(tmp_path, env=env)).stdout)
    assert stored_counts(tmp_path / "results/a", 5) == {"AACCG": 1, "ACCGT": 1}
    assert {row["backend"] for row in report(tmp_path, "timings")} == {"cpu"}


def test_on_a_cluster_only_gpu_rules_ask_for_one_and_requests_follow_the_input(tmp_path):
    datasets = pairs(tmp_path, {"small": MB, "large": 20 * GB})
    configure(tmp_path, backend="auto", products=["index", "unitigs", "contigs"], datasets=datasets)
    found = jobs(passes(snakemake(tmp_path, "--dry-run", *CLUSTER, env=WITH_CLUSTER, cores=16)))
    assert {rule for (rule, _), lines in found.items() if asked(lines, "gpu")} == {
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


def test_the_slurm_profile_sends_each_gpu_rule_to_the_gpu_partition_with_one_request(tmp_path):
    datasets = {name: own | {"shards": 2} for name, own in pairs(tmp_path, {"a": MB}).items()}
    study = {"datasets": ["a"], "products": ["depth", "alignment", "distances"]}
    configure(
        tmp_path, backend="auto", products=["index", "unitigs"], datasets=datasets, studies={"s": study}
    )
    profile = (
        (CHECKOUT / "profiles/slurm/config.yaml").read_text().replace("executor: slurm", "executor: standin")
    )
    profile = re.sub(r"(?m)^# (?=\S+:$|  )", "", profile)

    def plan(card):
        (tmp_path / "site").mkdir(exist_ok=True)
        (tmp_path / "site/config.yaml").write_text(profile.replace("gpu_model: a100", card))
        return snakemake(tmp_path, "--dry-run", "--profile", "site", env=WITH_CLUSTER)

    found = jobs(passes(plan("gpu_model: a100")))
    on_gpus = {job for job, lines in found.items() if asked(lines, "gpu")}
    assert {rule for rule, _ in on_gpus} == {"sort", "unitigs", "assemble", "map", "seed", "align"}
    assert on_gpus == {job for job, lines in found.items() if "slurm_partition=gpu" in lines}
    found = jobs(passes(plan('gres: "gpu:a100:1"')))
    assert all("gres=gpu:a100:1" in found[job] and not asked(found[job], "gpu") for job in on_gpus)
    fails_plainly(plan("gpu_model: a100-80gb"), "takes no gpu_model 'a100-80gb'")


def test_asking_for_a_gpu_that_is_not_there_stops_before_any_job(tmp_path):
    configure(tmp_path, backend="gpu", products=["counts"], datasets=pairs(tmp_path, {"a": 0}))
    fails_plainly(snakemake(tmp_path, env={"CUDA_VISIBLE_DEVICES": ""}), "no GPU is usable")
    assert not (tmp_path / "results").exists()


def test_a_retry_asks_for_more():
    cost = Cost(4000, 700, 2)
    assert (cost.memory_mb(GB, 2), cost.minutes(GB, 2)) == (
        2 * cost.memory_mb(GB, 1),
        2 * cost.minutes(GB, 1),
    )


def test_a_retry_does_not_read_bad_input_again(tmp_path):
    write_fasta(tmp_path / "a.fa", ["AC!GT"])
    configure(tmp_path, products=["counts"], datasets={"a": {"files": "a.fa"}})
    run = fails_plainly(snakemake(tmp_path, "--retries", "1"), "dataset a failed", "has '!'")
    assert run.stdout.count("ingest.0: error: ") == 2
    assert [row["stage"] for row in report(tmp_path, "timings") if row["rule"] == "ingest"] == ["startup"]


@pytest.mark.parametrize(
    ("settings", "cluster", "shards"),
    [
        ({}, (), [1, 1, 1]),
        ({"gpus": 3, "gpu_memory": "2GB"}, (), [1, 1, 3]),
        ({}, CLUSTER, [1, 1, 1]),
        ({"gpus": 8}, CLUSTER, [1, 2, 8]),
    ],
)
def test_auto_is_a_shard_per_gpu_where_one_job_cannot_drive_them(tmp_path, settings, cluster, shards):
    datasets = pairs(tmp_path, {"small": 100 * MB, "middle": 1200 * MB, "large": 20 * GB})
    configure(tmp_path, backend="auto", products=["counts"], datasets=datasets, **settings)
    code = PRETEND_GPUS.format(4) + "from snakemake.cli import main; main()"
    command = [sys.executable, "-c", code, "-s", CHECKOUT / "Snakefile", "-c16", "-n", *cluster]
    run = passes(execute(command, tmp_path, WITH_CLUSTER))
    assert [
        len(re.findall(f"output: results/.tmp/{name}/counts.shard", run.stdout)) for name in datasets
    ] == shards
