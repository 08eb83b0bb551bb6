"""Shares a node's GPUs among jobs. A lease is a locked file, so it ends when its job dies."""

import fcntl
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from sortig.compute.device.probe import Gpu
from sortig.compute.telemetry import MB, Recorder, log
from sortig.errors import MachineError, OutOfMemoryError

CONTEXT_BYTES = 768 * MB
"""What CUDA takes for each process, beside its pool."""
LEAST_BUDGET = 64 * MB
POLL_SECONDS = 0.05
EXIT_SECONDS = 3.0
"""How long a job's context may outlast its locks."""
NODE_FOLDER = Path("/dev/shm")
"""Not TMPDIR: that may differ from job to job, or lie on a network file system without locks."""

_claims: dict[str, IO[str]] = {}
"""The locks on exclusive cards, by UUID. They last as long as this process, since its context does."""


class Lease(NamedTuple):
    gpu: Gpu
    budget: int


class _Ledger(NamedTuple):
    """A GPU's free memory before its first live lease, and what those leases may take of it."""

    capacity: int
    promised: int


@contextmanager
def lease_gpu(list_gpus: Callable[[], list[Gpu]], wanted: int, recorder: Recorder) -> Iterator[Lease]:
    """Lease `wanted` bytes on the freest GPU, or all it could offer; wait while other jobs hold them."""
    folder = NODE_FOLDER / f"sortig-leases-{os.getuid()}"
    with ExitStack() as held:
        try:
            lease = _wait_for_lease(folder, list_gpus, wanted, held, recorder)
        except OSError as error:
            log.warning(f"{folder}: cannot hold GPU leases ({error.strerror}), so jobs may crowd one card")
            gpu = max(list_gpus(), key=lambda gpu: (not gpu.occupied, gpu.free))
            lease = _grant(gpu, gpu.free - CONTEXT_BYTES, wanted)
        yield lease


def _wait_for_lease(
    folder: Path, list_gpus: Callable[[], list[Gpu]], wanted: int, held: ExitStack, recorder: Recorder
) -> Lease:
    folder.mkdir(mode=0o700, exist_ok=True)
    last_claimed = time.monotonic()
    while True:
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (gpus := list_gpus()):
                raise MachineError("the GPU no longer answers; `sortig doctor` says why")
            unclaimed = [gpu for gpu in gpus if not _is_claimed(folder, gpu)]
            if len(unclaimed) < len(gpus):
                last_claimed = time.monotonic()
            # A second exclusive card would keep the first from the other jobs, unused.
            offered = [gpu for gpu in gpus if gpu.uuid in _claims]
            offered = offered or [gpu for gpu in unclaimed if not gpu.occupied]
            if not offered and time.monotonic() - last_claimed > EXIT_SECONDS:
                # Another program has the context. If that is an MPS server it shares; else CUDA refuses.
                offered = unclaimed
            if offered and (lease := _try_lease(folder, offered, wanted, held)):
                return lease
        recorder.progress("waiting for other jobs to free a GPU")
        time.sleep(POLL_SECONDS)


def _try_lease(folder: Path, gpus: list[Gpu], wanted: int, held: ExitStack) -> Lease | None:
    ledgers = {gpu: _read_ledger(folder, gpu) for gpu in gpus}

    def room(gpu: Gpu) -> int:
        return min(ledgers[gpu].capacity - ledgers[gpu].promised, gpu.free) - CONTEXT_BYTES

    gpu = max(ledgers, key=room)
    if room(gpu) < wanted and ledgers[gpu].promised:
        return None
    if room(gpu) < min(wanted, LEAST_BUDGET) and any(ledger.promised for ledger in ledgers.values()):
        return None
    lease = _grant(gpu, room(gpu), wanted)
    descriptor, _ = tempfile.mkstemp(prefix=f"{gpu.uuid}.", dir=folder)
    file = held.enter_context(open(descriptor, "w"))  # noqa: SIM115
    os.write(descriptor, json.dumps(_Ledger(ledgers[gpu].capacity, lease.budget + CONTEXT_BYTES)).encode())
    fcntl.flock(file, fcntl.LOCK_EX)
    if gpu.exclusive and gpu.uuid not in _claims:
        _claims[gpu.uuid] = _claim_path(folder, gpu).open("w")
        fcntl.flock(_claims[gpu.uuid], fcntl.LOCK_EX)
    return lease


def _grant(gpu: Gpu, room: int, wanted: int) -> Lease:
    if room < min(wanted, LEAST_BUDGET):
        raise OutOfMemoryError(
            f"other programs leave only {gpu.free / MB:,.0f} MB free on {gpu.name} ({gpu.uuid}); "
            "free the GPU, or set backend: cpu"
        )
    return Lease(gpu, min(wanted, room))


def _claim_path(folder: Path, gpu: Gpu) -> Path:
    return folder / f"exclusive-{gpu.uuid}"


def _is_claimed(folder: Path, gpu: Gpu) -> bool:
    """Whether another job has this card to itself."""
    if not gpu.exclusive or gpu.uuid in _claims:
        return False
    with _claim_path(folder, gpu).open("w") as file:
        return _is_locked(file)


def _is_locked(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def _read_ledger(folder: Path, gpu: Gpu) -> _Ledger:
    live = []
    for path in folder.glob(f"{gpu.uuid}.*"):
        with path.open() as file:
            if _is_locked(file):
                live.append(_Ledger(*json.load(file)))
            else:
                path.unlink()
    capacity = max([gpu.free, *(entry.capacity for entry in live)])
    return _Ledger(capacity, sum(entry.promised for entry in live))
