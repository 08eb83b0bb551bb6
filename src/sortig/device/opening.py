"""Chooses a job's device and its budget."""

import ctypes
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np

from sortig.device.base import Device
from sortig.device.lease import lease_gpu
from sortig.device.probe import hide_faulty_gpus, no_gpu_error, usable_gpus
from sortig.errors import MachineError, SortigError
from sortig.settings import Compute
from sortig.store import partial_path, remove
from sortig.telemetry import MB, Recorder, log

LEAST_WANTED = 256 * MB


@contextmanager
def open_device(
    compute: Compute, recorder: Recorder, wanted_bytes: int, scratch: Path | None = None
) -> Iterator[Device]:
    """The budget is `wanted_bytes`, or as much of that as `gpu_memory` and the free memory allow.

    What does not fit goes to a hidden folder named after `scratch`, which lasts as long as the device.
    """
    wanted = max(int(wanted_bytes), LEAST_WANTED)
    wanted = min(wanted, compute.gpu_memory or wanted)
    with ExitStack() as stack:
        with recorder.stage("startup"), recorder.stage("device"):
            device = _try_gpu(compute, recorder, wanted, stack) or _open_cpu(compute, recorder, wanted)
        if scratch:
            device.scratch = partial_path(scratch)
            remove(device.scratch)
            stack.callback(remove, device.scratch)
        stack.callback(device.close)
        device.halvings = compute.attempt - 1
        log.info(f"on {recorder.device or 'the CPU'}, with a budget of {device.budget / MB:,.0f} MB")
        yield device


def _try_gpu(compute: Compute, recorder: Recorder, wanted: int, stack: ExitStack) -> Device | None:
    if compute.backend == "cpu":
        return None
    if not usable_gpus():
        if compute.backend == "gpu":
            raise no_gpu_error()
        return None
    try:
        with ExitStack() as lease:
            device = _open_gpu(compute, recorder, wanted, lease)
            stack.push(lease.pop_all())
            return device
    except SortigError as error:
        if compute.backend == "gpu":
            raise
        log.warning(f"{error}; this job takes the CPU")
        return None


def _open_cpu(compute: Compute, recorder: Recorder, wanted: int) -> Device:
    import psutil

    from sortig.device.cpu import CpuDevice

    recorder.backend, recorder.device, recorder.monitor = "cpu", "", None
    room = min(compute.host_memory or 2**63, psutil.virtual_memory().available) * 2 // 3
    return CpuDevice(min(wanted, max(room, LEAST_WANTED)), compute.threads, recorder)


def _open_gpu(compute: Compute, recorder: Recorder, wanted: int, stack: ExitStack) -> Device:
    hide_faulty_gpus()
    # The driver sets up a context's work queues one at a time, for all processes. A job needs only one.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "1")
    lease = stack.enter_context(lease_gpu(lambda: usable_gpus()[: compute.gpus], wanted, recorder))
    threading.Thread(target=_warm_context, args=(lease.gpu.ordinal,)).start()
    try:
        from sortig.device.gpu import GpuDevice

        device = GpuDevice(lease.gpu.ordinal, lease.budget, compute.threads, recorder)
        # A first kernel, since a missing NVRTC or too old a card shows no sooner.
        device.item(device.zeros(1, np.int64), 0)
    except (ImportError, OSError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:300]
        raise MachineError(
            f"CuPy cannot use {lease.gpu.name}: {cause}; run `sortig doctor`, or set backend: cpu"
        ) from None
    recorder.backend, recorder.device = "gpu", f"{lease.gpu.ordinal}: {lease.gpu.name}"
    recorder.monitor = device.memory
    return device


def _warm_context(ordinal: int) -> None:
    """Make the CUDA context while CuPy is imported: each takes most of a second. CuPy reports any fault."""
    with suppress(OSError):
        driver = ctypes.CDLL("libcuda.so.1")
        driver.cuInit(0)
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), ordinal)
