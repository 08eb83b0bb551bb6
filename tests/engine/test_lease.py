"""Leases among GPUs that are only described, so these run anywhere."""

import multiprocessing
import tempfile
import threading
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from sortig.device import probe
from sortig.device.lease import CONTEXT_BYTES, lease_gpu
from sortig.device.probe import Gpu
from sortig.errors import OutOfMemoryError
from sortig.telemetry import Recorder

GB = 10**9


@pytest.fixture(autouse=True)
def own_ledger(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def lease(free_gb, wanted_gb):
    gpus = [Gpu(i, f"GPU-{i}", "card", int(free * GB), 80 * GB) for i, free in enumerate(free_gb)]
    return lease_gpu(lambda: gpus, wanted_gb * GB, Recorder())


def test_jobs_take_the_freest_gpu_and_share_it():
    with ExitStack() as held:
        taken = [held.enter_context(lease([30, 80, 50], 20)).gpu.ordinal for _ in range(5)]
    assert taken == [1, 1, 2, 1, 0]
    with lease([30, 80, 50], 20) as after:
        assert (after.gpu.ordinal, after.budget) == (1, 20 * GB)


def test_a_job_makes_do_with_what_other_programs_leave():
    with lease([3], 40) as held:
        assert held.budget == 3 * GB - CONTEXT_BYTES
    with pytest.raises(OutOfMemoryError, match="other programs"), lease([0.2], 40):
        pass


def test_a_job_waits_for_a_lease_that_a_kill_frees():
    def hold(holding):
        with lease([10], 8):
            holding.set()
            time.sleep(600)

    def wait():
        with lease([10], 8):
            granted.set()

    context = multiprocessing.get_context("fork")
    holding, granted = context.Event(), threading.Event()
    (holder := context.Process(target=hold, args=(holding,), daemon=True)).start()
    assert holding.wait(60)
    threading.Thread(target=wait, daemon=True).start()
    assert not granted.wait(0.3)
    holder.kill()
    assert granted.wait(60)


@pytest.mark.parametrize(
    ("listed", "expected"),
    [(None, "abc"), ("", ""), ("2,0", "ca"), ("GPU-b, 0", "ba"), ("1,7,0", "b"), ("-1", ""), ("GPU-", "")],
)
def test_only_visible_gpus_are_offered(monkeypatch, listed, expected):
    answers = {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetCount": lambda: 3,
        "nvmlDeviceGetHandleByIndex": lambda index: "abc"[index],
        "nvmlDeviceGetUUID": lambda handle: f"GPU-{handle}123",
        "nvmlDeviceGetName": lambda handle: handle,
        "nvmlDeviceGetMemoryInfo": lambda handle: SimpleNamespace(free=1, total=2),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(probe.pynvml, name, answer)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if listed is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    assert [(gpu.ordinal, gpu.name) for gpu in probe.visible_gpus()] == list(enumerate(expected))
