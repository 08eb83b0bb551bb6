"""Lists the GPUs through NVML, which is quick and makes no CUDA context."""

import os
from importlib.util import find_spec
from typing import Any, NamedTuple

import pynvml


class Gpu(NamedTuple):
    ordinal: int
    """CUDA's number for it in this process."""
    uuid: str
    name: str
    free: int
    total: int


def _driver_is_loaded() -> bool:
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return False
    return True


def _visible_handles() -> list[Any]:
    handles = [pynvml.nvmlDeviceGetHandleByIndex(index) for index in range(pynvml.nvmlDeviceGetCount())]
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return handles
    visible = []
    for entry in map(str.strip, listed.split(",")):
        if entry.isdecimal():
            named = handles[int(entry) : int(entry) + 1]
        elif entry.startswith("MIG-"):
            named = [pynvml.nvmlDeviceGetHandleByUUID(entry)]
        else:
            named = [h for h in handles if entry and pynvml.nvmlDeviceGetUUID(h).startswith(entry)]
        # CUDA ignores the list from its first bad entry on.
        if len(named) != 1:
            break
        visible += named
    return visible


def visible_gpus() -> list[Gpu]:
    if not _driver_is_loaded():
        return []
    gpus = []
    try:
        for ordinal, handle in enumerate(_visible_handles()):
            memory = pynvml.nvmlDeviceGetMemoryInfo(handle)
            uuid, name = pynvml.nvmlDeviceGetUUID(handle), pynvml.nvmlDeviceGetName(handle)
            gpus.append(Gpu(ordinal, uuid, name, memory.free, memory.total))
    except pynvml.NVMLError:
        # A card that cannot be asked cannot be leased either.
        pass
    return gpus


def usable_gpus() -> list[Gpu]:
    return visible_gpus() if find_spec("cupy") else []


def driver_cuda_version() -> tuple[int, int] | None:
    if not _driver_is_loaded():
        return None
    version = pynvml.nvmlSystemGetCudaDriverVersion()
    return version // 1000, version % 1000 // 10
