"""Lists the GPUs through NVML, which is quick and makes no CUDA context."""

import os
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, NamedTuple

import pynvml

from sortig.errors import MachineError


class Gpu(NamedTuple):
    ordinal: int
    """CUDA's number for it in this process, after `hide_faulty_gpus`."""
    uuid: str
    name: str
    free: int
    total: int
    capability: tuple[int, int] | None = None
    exclusive: bool = False
    """In exclusive-process mode: one process at a time may have a context."""
    occupied: bool = False
    """Exclusive, and some process has that context."""


class Inventory(NamedTuple):
    gpus: list[Gpu]
    faults: list[str]
    """Why each of the other cards cannot be used."""


def _optional(query: Callable[..., Any], *arguments: Any) -> Any:
    """None for what this card or driver does not tell."""
    try:
        return query(*arguments)
    except pynvml.NVMLError:
        return None


def _permitted_handles(faults: list[str]) -> list[Any]:
    """NVML counts the cards that a scheduler or a container forbids. CUDA does not."""
    handles = []
    for index in range(pynvml.nvmlDeviceGetCount()):
        try:
            handles.append(pynvml.nvmlDeviceGetHandleByIndex(index))
        except pynvml.NVMLError as error:
            faults.append(f"card {index} cannot be opened: {error}")
    return handles


def _visible_handles(handles: list[Any], faults: list[str]) -> list[Any]:
    if not (listed := os.environ.get("CUDA_VISIBLE_DEVICES")):
        return handles if listed is None else []
    visible = []
    for entry in map(str.strip, listed.split(",")):
        if entry.isdecimal():
            named = handles[int(entry) : int(entry) + 1]
        elif entry.startswith("MIG-"):
            instance = _optional(pynvml.nvmlDeviceGetHandleByUUID, entry)
            named = [] if instance is None else [instance]
        else:
            uuids = ((handle, _optional(pynvml.nvmlDeviceGetUUID, handle) or "") for handle in handles)
            named = [handle for handle, uuid in uuids if entry and uuid.startswith(entry)]
        # CUDA ignores the list from its first bad entry on; -1 is the usual way to end it.
        if len(named) != 1:
            faults += [] if entry == "-1" else [f"{entry!r} in CUDA_VISIBLE_DEVICES names no one card"]
            break
        visible += named
    return visible


def _mig_instances(handle: Any) -> list[Any] | None:
    """None unless the card is split."""
    current, _ = _optional(pynvml.nvmlDeviceGetMigMode, handle) or (None, None)
    if current != pynvml.NVML_DEVICE_MIG_ENABLE:
        return None
    slots = range(_optional(pynvml.nvmlDeviceGetMaxMigDeviceCount, handle) or 0)
    found = (_optional(pynvml.nvmlDeviceGetMigDeviceHandleByIndex, handle, slot) for slot in slots)
    return [instance for instance in found if instance is not None]


def _name(handle: Any) -> str:
    return _optional(pynvml.nvmlDeviceGetName, handle) or "a card"


def _add(handle: Any, found: Inventory) -> None:
    mode = _optional(pynvml.nvmlDeviceGetComputeMode, handle)
    if mode == pynvml.NVML_COMPUTEMODE_PROHIBITED:
        return found.faults.append(f"{_name(handle)} is in the compute mode Prohibited")
    try:
        uuid, memory = pynvml.nvmlDeviceGetUUID(handle), pynvml.nvmlDeviceGetMemoryInfo(handle)
    except pynvml.NVMLError as error:
        return found.faults.append(f"{_name(handle)} does not report its memory: {error}")
    exclusive = mode == pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS
    occupied = exclusive and bool(_optional(pynvml.nvmlDeviceGetComputeRunningProcesses, handle))
    capability = _optional(pynvml.nvmlDeviceGetCudaComputeCapability, handle)
    ordinal, name = len(found.gpus), _name(handle)
    found.gpus.append(Gpu(ordinal, uuid, name, memory.free, memory.total, capability, exclusive, occupied))


def inventory() -> Inventory:
    found = Inventory([], [])
    try:
        pynvml.nvmlInit()
        handles = _visible_handles(_permitted_handles(found.faults), found.faults)
    except (pynvml.NVMLError_LibraryNotFound, pynvml.NVMLError_DriverNotLoaded):
        return found
    except pynvml.NVMLError as error:
        return Inventory([], [f"the driver does not answer: {error}"])
    instances = []
    for handle in handles:
        if _optional(pynvml.nvmlDeviceIsMigDeviceHandle, handle):
            instances.append(handle)
        elif (own := _mig_instances(handle)) is None:
            _add(handle, found)
        else:
            instances += own
            found.faults.append(f"{_name(handle)} is split by MIG, so only an instance of it can be used")
    # A process can use one instance, and no whole card beside it.
    if instances and not found.gpus:
        _add(instances[0], found)
    if len(handles) > 1 and instances and not found.faults:
        found.faults.append(
            "CUDA_VISIBLE_DEVICES lists a MIG instance beside others, but a process sees only one"
        )
    return found


def visible_gpus() -> list[Gpu]:
    return inventory().gpus


def usable_gpus() -> list[Gpu]:
    return visible_gpus() if find_spec("cupy") else []


def hide_faulty_gpus() -> None:
    """Make CUDA number the cards as `visible_gpus` does. Call it before the first use of CUDA."""
    os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
    gpus, faults = inventory()
    if gpus and faults:
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.uuid for gpu in gpus)


def no_gpu_error() -> MachineError:
    causes = "".join(f"; {fault}" for fault in inventory().faults)
    return MachineError(
        f"backend is gpu, but no GPU is usable on {os.uname().nodename}{causes}; `sortig doctor` says more"
    )


def driver_cuda_version() -> tuple[int, int] | None:
    _optional(pynvml.nvmlInit)
    version = _optional(pynvml.nvmlSystemGetCudaDriverVersion)
    return version and (version // 1000, version % 1000 // 10)
