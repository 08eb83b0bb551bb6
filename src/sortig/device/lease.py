"""Shares a node's GPUs among jobs. A lease is a locked file, so that of a dead job frees itself."""

import fcntl
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from sortig.device.probe import Gpu
from sortig.errors import OutOfMemoryError
from sortig.telemetry import MB, Recorder

CONTEXT_BYTES = 768 * MB
"""What CUDA takes for each process, beside its pool."""
LEAST_BUDGET = 64 * MB
POLL_SECONDS = 0.05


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
    folder = Path(tempfile.gettempdir(), f"sortig-leases-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    with ExitStack() as held:
        while (lease := _try_lease(folder, list_gpus, wanted, held)) is None:
            recorder.progress("waiting for other jobs to free GPU memory")
            time.sleep(POLL_SECONDS)
        yield lease


def _try_lease(
    folder: Path, list_gpus: Callable[[], list[Gpu]], wanted: int, held: ExitStack
) -> Lease | None:
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        ledgers = {gpu: _read_ledger(folder, gpu) for gpu in list_gpus()}

        def room(gpu: Gpu) -> int:
            return min(ledgers[gpu].capacity - ledgers[gpu].promised, gpu.free) - CONTEXT_BYTES

        gpu = max(ledgers, key=room)
        if room(gpu) < wanted and ledgers[gpu].promised:
            return None
        if room(gpu) < min(wanted, LEAST_BUDGET):
            if any(ledger.promised for ledger in ledgers.values()):
                return None
            raise OutOfMemoryError(
                f"other programs leave only {gpu.free / MB:,.0f} MB free on {gpu.name} ({gpu.uuid}); "
                "free the GPU, or set backend: cpu"
            )
        budget = min(wanted, room(gpu))
        descriptor, _ = tempfile.mkstemp(prefix=f"{gpu.uuid}.", dir=folder)
        file = held.enter_context(open(descriptor, "w"))  # noqa: SIM115
        fcntl.flock(file, fcntl.LOCK_EX)
        json.dump(_Ledger(ledgers[gpu].capacity, budget + CONTEXT_BYTES), file)
        file.flush()
        return Lease(gpu, budget)


def _read_ledger(folder: Path, gpu: Gpu) -> _Ledger:
    live = []
    for path in folder.glob(f"{gpu.uuid}.*"):
        with path.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                live.append(_Ledger(*json.load(file)))
            else:
                path.unlink()
    capacity = max([gpu.free, *(entry.capacity for entry in live)])
    return _Ledger(capacity, sum(entry.promised for entry in live))
