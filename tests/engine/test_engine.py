"""The engine's retry policy and timings, and the limits that it plans within."""

import os
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from sortig import Engine, SortigError, count_kmers, read_dataset
from sortig.compute import limits
from sortig.compute.device.cpu import CpuDevice
from sortig.compute.engine import LEAST_WANTED
from sortig.compute.telemetry import MB, Recorder
from sortig.errors import OutOfMemoryError

GIB = 1 << 30


@pytest.fixture
def card(monkeypatch):
    """A stand-in for a GPU with 2 GiB free."""

    def open_gpu(engine, wanted, _):
        engine.recorder.backend = "gpu"
        return CpuDevice(min(wanted, 2 * GIB), 1, engine.recorder)

    monkeypatch.setattr(Engine, "usable_gpus", lambda engine: [] if engine.backend == "cpu" else ["card"])
    monkeypatch.setattr(Engine, "_open_gpu", open_gpu)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """64 cores and 100 GiB, of which 90 are available. Gives a function that puts the process in cgroups."""

    def confine(own, files):
        limits.OWN_CGROUPS.write_text(own)
        for name, text in files.items():
            (path := limits.CGROUP_ROOT / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")

    monkeypatch.setattr(limits, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "CGROUP_ROOT", tmp_path / "cgroup")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(
        psutil, "virtual_memory", lambda: SimpleNamespace(total=100 * GIB, available=90 * GIB)
    )
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(rss=GIB))
    monkeypatch.delenv("SLURM_MEM_PER_NODE", raising=False)
    return confine


def tries(engine, failures):
    """The backend, the budget in MB and the halvings of each try of some work that fails so often."""
    seen = []

    def work(device):
        seen.append((device.recorder.backend, device.budget // MB, device.halvings))
        if len(seen) <= failures:
            raise OutOfMemoryError("out of GPU memory; free the GPU")
        return seen

    return engine.run(work, LEAST_WANTED)


def test_work_that_fits_runs_once(card, caplog):
    assert tries(Engine(), 0) == [("gpu", 256, 0)]
    assert not caplog.messages


def test_a_retry_takes_more_memory_then_smaller_parts_then_the_cpu(card, machine, caplog):
    growing, halving = [("gpu", 256, 0), ("gpu", 1024, 0)], [("gpu", 2048, times) for times in range(3)]
    assert tries(engine := Engine(), 5) == [*growing, *halving, ("cpu", 4096, 0)]
    remedies = [*2 * ["with more memory"], *2 * ["in smaller parts"], "on the CPU"]
    assert [line.partition(",")[0] for line in caplog.messages] == [
        f"out of GPU memory; going on {remedy}" for remedy in remedies
    ]
    assert tries(engine, 0) == [("gpu", 256, 0)]


def test_no_retry_on_the_gpu_passes_gpu_memory(card, machine):
    assert tries(Engine(gpu_memory="100MiB"), 3) == [*(("gpu", 100, n) for n in range(3)), ("cpu", 256, 0)]


def test_retries_end(card, machine):
    with pytest.raises(OutOfMemoryError):
        tries(Engine(), 6)


def test_other_failures_are_not_retried(card, caplog):
    with pytest.raises(ZeroDivisionError):
        Engine().run(lambda _: 1 // 0, 0)
    assert not caplog.messages


@pytest.mark.parametrize(
    "options", [{"backend": "tpu"}, {"gpus": 0}, {"threads": 1.5}, {"gpu_memory": 8}, {"gpu_memory": "0GB"}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(SortigError):
        Engine(**options)


def test_timings_have_a_row_for_each_stage_of_each_job(engine):
    assert engine.timings.empty and tuple(engine.timings.columns) == Recorder.TIMING_COLUMNS
    count_kmers(read_dataset(sequences={"a": "ACGTTGCA" * 50}, engine=engine), k=5, shards=2, engine=engine)
    timings = engine.timings
    assert tuple(timings.columns) == Recorder.TIMING_COLUMNS
    assert list(dict.fromkeys(timings["rule"])) == ["ingest", "compress", "chunk", "sort", "merge"]
    sorts = timings[timings["stage"] == "sort"]
    assert sorted(sorts["shard"]) == [0, 1] and sorts["items"].sum() == 396
    assert set(zip(sorts["table"], sorts["backend"], strict=True)) == {("counts", engine.backend)}
    assert (timings["seconds"] > 0).all()


def test_without_cgroups_the_machine_is_the_limit(machine):
    assert (limits.usable_cores(), limits.host_memory()) == (64, (100 * GIB, 90 * GIB))


VERSION_2 = {
    "job/cpu.max": "250000 100000",
    "job/memory.max": 8 * GIB,
    "job/memory.stat": f"anon {GIB}\nfile {5 * GIB}\nshmem {GIB}",
    "job/step/cpu.max": "max 100000",
    "job/step/memory.max": "max",
    "job/step/memory.stat": "anon 0",
    "other/cpu.max": "100000 100000",
}
VERSION_1 = {
    "cpu/job/cpu.cfs_quota_us": 250000,
    "cpu/job/cpu.cfs_period_us": 100000,
    "cpu/job/step/cpu.cfs_quota_us": -1,
    "cpu/job/step/cpu.cfs_period_us": 100000,
    "memory/job/memory.limit_in_bytes": 8 * GIB,
    "memory/job/memory.stat": f"rss 0\ntotal_rss {GIB}\ntotal_cache {5 * GIB}\ntotal_shmem {GIB}",
    "memory/job/step/memory.limit_in_bytes": 9223372036854771712,
    "memory/job/step/memory.stat": "total_rss 0",
}


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/job/step\n", VERSION_2),
        ("4:memory:/job/step\n3:cpu,cpuacct:/job/step\n1:name=systemd:/other\n0::/\n", VERSION_1),
        ("0::/\n", {name.removeprefix("job/"): text for name, text in VERSION_2.items()}),
        ("4:memory:/docker/a\n3:cpu:/docker/a\n", {n.replace("job/", ""): t for n, t in VERSION_1.items()}),
    ],
    ids=["version 2", "version 1", "version 2 in a container", "version 1 in a container"],
)
def test_the_tightest_cgroup_above_the_process_limits_the_engine(machine, own, files):
    machine(own, files)
    assert (limits.usable_cores(), limits.host_memory()) == (3, (8 * GIB, 6 * GIB))
    with Engine("cpu").device(50 * GIB) as device:
        assert (device.threads, device.budget) == (3, 4 * GIB)


def test_a_grant_or_slurm_s_variable_limits_memory_without_a_cgroup(machine, monkeypatch):
    assert limits.host_memory(granted=10 * GIB) == (10 * GIB, 9 * GIB)
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "4096")
    assert limits.host_memory() == limits.host_memory(granted=10 * GIB) == (4 * GIB, 3 * GIB)
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "0")  # `--mem=0` asks for the whole node.
    assert limits.host_memory() == (100 * GIB, 90 * GIB)


def test_jobs_side_by_side_share_the_host_memory(machine):
    def budget(job):
        with job.device(100 * GIB) as device:
            return device.budget // GIB

    assert Engine("cpu", threads=4).side_by_side("sort.{}", [(budget, 3), (budget, 1)]) == [45, 15]


def test_memory_is_pinned_only_while_half_of_the_cgroup_s_limit_stays_free(machine, monkeypatch):
    gpu = pytest.importorskip("sortig.compute.device.gpu")
    for call in "hostRegister", "hostUnregister":
        monkeypatch.setattr(gpu.cupy.cuda.runtime, call, lambda *_: None)
    machine("0::/\n", {"memory.max": 8 * MB, "memory.stat": f"anon {2 * MB}"})
    with CpuDevice(0, 1) as host:
        pinned = [gpu.GpuDevice.pin(host, np.ones(size, np.uint8)) for size in (2 * MB, 2 * MB + 1)]
    assert [isinstance(values, gpu.Pinned) for values in pinned] == [True, False]
