"""Leases among GPUs that are only described, so these run anywhere."""

import errno
import multiprocessing
import queue
import tempfile
import threading
import time
from contextlib import ExitStack

import pytest

from sortig.compute.device import lease as leases
from sortig.compute.device.lease import CONTEXT_BYTES, lease_gpu
from sortig.compute.device.probe import Gpu
from sortig.compute.telemetry import Recorder
from sortig.errors import OutOfMemoryError

GB = 10**9


@pytest.fixture(autouse=True)
def own_ledger(tmp_path, monkeypatch):
    monkeypatch.setattr(leases, "NODE_FOLDER", tmp_path)
    monkeypatch.setattr(leases, "_claims", {})


def lease(free_gb, wanted_gb, **mode):
    gpus = [Gpu(i, f"GPU-{i}", "card", int(free * GB), 80 * GB, **mode) for i, free in enumerate(free_gb)]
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


def test_an_exclusive_card_is_one_process_s_until_that_ends():
    def job(taken):
        for _ in range(2):  # As an assembly does that needs more memory.
            with lease([80, 70], 1, exclusive=True) as held:
                pass
        taken.put(held.gpu.ordinal)
        time.sleep(600)

    context = multiprocessing.get_context("fork")
    taken = context.Queue()
    jobs = [context.Process(target=job, args=(taken,), daemon=True) for _ in range(3)]
    try:
        for ordinal in 0, 1:
            jobs[ordinal].start()
            assert taken.get(timeout=60) == ordinal
        jobs[2].start()
        with pytest.raises(queue.Empty):
            taken.get(timeout=0.4)
        jobs[1].kill()
        assert taken.get(timeout=60) == 1
    finally:
        for process in filter(context.Process.is_alive, jobs):
            process.kill()


def test_an_exclusive_card_that_another_program_holds_is_the_last_choice(monkeypatch):
    monkeypatch.setattr(leases, "EXIT_SECONDS", 0.1)
    held = Gpu(0, "GPU-0", "card", 80 * GB, 80 * GB, exclusive=True, occupied=True)
    for gpus, ordinal in ([held, Gpu(1, "GPU-1", "card", 9 * GB, 9 * GB)], 1), ([held], 0):
        with lease_gpu(gpus.copy, GB, Recorder()) as taken:
            assert taken.gpu.ordinal == ordinal


def test_leases_do_not_rest_on_tmpdir(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with lease([50, 40], 30) as first, lease([50, 40], 30) as second:
        assert (first.gpu.ordinal, second.gpu.ordinal) == (0, 1)


def test_a_node_without_locks_still_runs_its_jobs(monkeypatch, caplog):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(leases.fcntl, "flock", flock)
    with lease([30, 80], 20) as held:
        assert (held.gpu.ordinal, held.budget) == (1, 20 * GB)
    assert "cannot hold GPU leases (Function not implemented)" in caplog.text
