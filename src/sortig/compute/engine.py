"""The `Engine`: what a stage may use, and what is measured of it. None of that changes a result."""

import copy
import ctypes
import gc
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.device.cpu import CpuDevice
from sortig.compute.device.lease import lease_gpu
from sortig.compute.device.probe import Gpu, hide_faulty_gpus, no_gpu_error, usable_gpus
from sortig.compute.limits import host_memory, usable_cores
from sortig.compute.sizes import parse_size
from sortig.compute.team import Abandoned, Team
from sortig.compute.telemetry import MB, JobName, Recorder, log
from sortig.errors import MachineError, OutOfMemoryError, SortigError

if TYPE_CHECKING:
    import pandas as pd

Backend = Literal["auto", "gpu", "cpu"]
Result = TypeVar("Result")

LEAST_WANTED = 256 * MB
MOST_HALVINGS = 2
BASES_PER_GPU = 500_000_000
"""Below this a further GPU costs more in start-up than it saves."""
CPU_BASES_PER_THREAD = {
    "compress": 500_000_000,
    "sort": 15_000_000,
    "assemble": 2_000_000,
    "map": 10_000_000,
    "host": 20_000_000,
    "reads": 50_000_000,
    "align": 400_000,
}
"""What one thread does in the time that it takes to open a GPU and to close it."""


class Engine:
    """Owns devices, memory and timings. It opens a device only while a stage needs one."""

    def __init__(
        self,
        backend: Backend = "auto",
        gpus: int | str | None = None,
        gpu_memory: str | None = None,
        threads: int | None = None,
        tmp_dir: str | os.PathLike[str] | None = None,
    ) -> None:
        if backend not in ("auto", "gpu", "cpu"):
            raise SortigError(f"backend must be auto, gpu or cpu, not {backend!r}")
        self.backend = backend
        self.gpus = None if gpus in (None, "all") else _positive("gpus", gpus)
        """How many of the visible GPUs it may lease; None is all."""
        self.gpu_memory = None if gpu_memory in (None, "auto") else parse_size(str(gpu_memory))
        self.threads = usable_cores() if threads is None else _positive("threads", threads)
        self.tmp_dir = None if tmp_dir is None else Path(tmp_dir).absolute()
        self.granted_memory: int | None = None
        """Bytes of host memory, if a scheduler has said."""
        self.memory_share = 1.0
        """Its share of the host memory, while other jobs of this process run beside it."""
        self.halvings = 0
        """How often blocks, and the parts that a graph is worked on in, are halved to save memory."""
        self.gpu_numbers: Sequence[int] | None = None
        """Which of the usable GPUs it leases. One that stands twice serves as two logical devices."""
        self.recorder = Recorder()
        self.observer: Callable[[str, Self], AbstractContextManager[Any]] = lambda *_: nullcontext()
        """Makes a context that is entered around each job, from the job's name and engine."""
        self._jobs: list[tuple[str, Recorder]] = []
        self.background = ThreadPoolExecutor(1)
        """Runs work that no stage waits for."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.background.submit(lambda: None).result()

    def but(self, **changes: Any) -> Self:
        """A copy with some other attributes. It shares the timings."""
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    @contextmanager
    def job(self, name: str, **changes: Any) -> Iterator[Self]:
        """An engine whose stages are timed as those of one job, such as `sort.counts.0`."""
        own = self.but(recorder=Recorder(), **changes)
        self._jobs.append((name, own.recorder))
        with self.observer(name, own):
            yield own

    def side_by_side(self, name: str, jobs: Sequence[tuple[Callable[[Self], Result], int]]) -> list[Result]:
        """Run jobs at once, each with threads by its size. A job's number fills the `{}` of the name."""

        def run(number: int) -> Result:
            work, size = jobs[number]
            threads = max(1, round(self.threads * size / sum(size for _, size in jobs)))
            with self.job(name.format(number), threads=threads, memory_share=threads / self.threads) as own:
                return work(own)

        if len(jobs) == 1 or self.threads == 1:
            return list(map(run, range(len(jobs))))
        pool = ThreadPoolExecutor(self.threads)
        results = [pool.submit(run, number) for number in range(len(jobs))]
        # Ctrl-C does not wait for the others.
        pool.shutdown()
        return [result.result() for result in results]

    @property
    def timings(self) -> "pd.DataFrame":
        """A row for each stage that has run, with the columns of `timings.tsv` but `dataset`."""
        import pandas as pd

        jobs = (JobName.parse(name)._asdict() | recorder.as_dict() for name, recorder in self._jobs)
        rows = (job | stage for job in jobs for stage in job["stages"])
        return pd.DataFrame(rows, columns=Recorder.TIMING_COLUMNS)

    def usable_gpus(self) -> list[Gpu]:
        found = [] if self.backend == "cpu" else usable_gpus()[: self.gpus]
        return [found[number] for number in self.gpu_numbers] if found and self.gpu_numbers else found

    def team_numbers(self, bases: int) -> Sequence[int]:
        """The GPUs that share a job of this size. Two jobs could wait for each other's exclusive ones."""
        shared = [number for number, gpu in enumerate(self.usable_gpus()) if not gpu.exclusive]
        return self.gpu_numbers or shared[: bases // BASES_PER_GPU]

    def run_as_team(self, work: Callable[[Device, Team], Result], wanted: int, bases: int) -> list[Result]:
        """Run `work` on each GPU, with a thread for each. If memory runs out, one device does it all."""
        if len(numbers := self.team_numbers(bases)) > 1:
            team, threads = Team(len(numbers)), max(self.threads // len(numbers), 1)
            engines = [
                self.but(gpu_numbers=[number], threads=threads, recorder=Recorder()) for number in numbers
            ]
            engines[0].recorder = self.recorder

            def serve(engine: Self) -> Result:
                try:
                    with engine.device(wanted) as device:
                        return work(device, team)
                except BaseException:
                    team.fail()
                    raise

            try:
                with ThreadPoolExecutor(team.size) as pool:
                    others = [pool.submit(serve, engine) for engine in engines[1:]]
                    try:
                        return [serve(engines[0]), *(other.result() for other in others)]
                    except Abandoned:
                        failures = filter(None, (other.exception() for other in others))
                        raise min(failures, key=lambda own: isinstance(own, Abandoned)) from None
            except OutOfMemoryError as error:
                log.warning(f"{str(error).partition(';')[0]}; going on with one GPU")
            finally:
                for number, engine in enumerate(engines[1:], 1):
                    self.recorder.add_stages(engine.recorder, f"gpu{number}")
        return [self.run(lambda device: work(device, Team()), wanted)]

    def for_job(self, rule: str, bases: int) -> Self:
        """With `auto`, a job too small to repay a GPU's context takes the CPU, unless there is a context."""
        has_context = "sortig.compute.device.gpu" in sys.modules and rule != "compress"
        is_small = bases < self.threads * CPU_BASES_PER_THREAD[rule] and not has_context
        return self.but(backend="cpu") if is_small and self.backend == "auto" else self

    def spare_memory(self) -> int:
        """The bytes of host memory that a job may plan with."""
        return int(host_memory(self.granted_memory).available * self.memory_share)

    def warm_up(self) -> None:
        """Import CuPy and make a lone GPU's context beside the CPU's stages. Each takes most of a second."""
        if gpus := self.usable_gpus():
            if len(gpus) == 1 and not gpus[0].exclusive:
                _start_context(gpus[0].ordinal)
            self.background.submit(import_module, "sortig.compute.device.gpu")

    def run(self, work: Callable[[Device], Result], wanted: int) -> Result:
        """Run `work` on a device. If memory runs out, retry with more, in smaller parts, then on the CPU."""
        engine, is_last_try = self, False
        while True:
            with engine.device(wanted) as device:
                try:
                    return work(device)
                except OutOfMemoryError as error:
                    if is_last_try:
                        raise
                    cause, budget = str(error).partition(";")[0], device.budget
                gc.collect()
            if budget >= wanted:
                wanted, remedy = 4 * budget, "with more memory"
            elif engine.halvings < self.halvings + MOST_HALVINGS:
                engine, remedy = engine.but(halvings=engine.halvings + 1), "in smaller parts"
            else:
                engine, is_last_try = engine.but(backend="cpu", gpu_memory=None, halvings=0), True
                remedy = "on the CPU, which is many times slower: the job needs a larger GPU or gpu_memory"
            log.warning(f"{cause}; going on {remedy}")

    @contextmanager
    def device(self, wanted: int) -> Iterator[Device]:
        """A device with a budget of `wanted` bytes, as far as `gpu_memory` and the free memory allow."""
        wanted = max(int(wanted), LEAST_WANTED)
        wanted = min(wanted, self.gpu_memory or wanted)
        with ExitStack() as stack:
            with self.recorder.stage("startup"), self.recorder.stage("device"):
                device = self._try_gpu(wanted, stack) or self._open_cpu(wanted)
            stack.push(device)
            device.scratch, device.halvings = self.tmp_dir, self.halvings
            device.granted_memory = self.granted_memory
            log.debug(f"on {self.recorder.device or 'the CPU'}, with {device.budget / MB:,.0f} MB")
            stack.callback(setattr, self.recorder, "monitor", None)
            yield device

    def _try_gpu(self, wanted: int, stack: ExitStack) -> Device | None:
        if not self.usable_gpus():
            if self.backend == "gpu":
                raise no_gpu_error()
            return None
        try:
            with ExitStack() as lease:
                device = self._open_gpu(wanted, lease)
                stack.push(lease.pop_all())
                return device
        except SortigError as error:
            if self.backend == "gpu":
                raise
            log.warning(f"{error}; this job takes the CPU")
            return None

    def _open_cpu(self, wanted: int) -> Device:
        self.recorder.backend, self.recorder.device, self.recorder.monitor = "cpu", "", None
        room = self.spare_memory() * 2 // 3
        return CpuDevice(min(wanted, max(room, LEAST_WANTED // 4)), self.threads, self.recorder)

    def _open_gpu(self, wanted: int, stack: ExitStack) -> Device:
        gpu, budget = stack.enter_context(lease_gpu(self.usable_gpus, wanted, self.recorder))
        _start_context(gpu.ordinal)
        try:
            from sortig.compute.device.gpu import GpuDevice

            device = GpuDevice(gpu.ordinal, budget, self.threads, self.recorder)
            # A first kernel, since a missing NVRTC or too old a card shows no sooner.
            device.item(device.zeros(1, np.int64), 0)
        except (ImportError, OSError, RuntimeError) as error:
            cause = " ".join(str(error).split())[:300]
            raise MachineError(
                f"CuPy cannot use {gpu.name}: {cause}; run `sortig doctor`, or set backend: cpu"
            ) from None
        self.recorder.backend, self.recorder.device = "gpu", f"{gpu.ordinal}: {gpu.name}"
        self.recorder.monitor = device.memory
        return device


def _positive(name: str, value: Any) -> int:
    if not isinstance(value, int | np.integer) or value < 1:
        raise SortigError(f"{name} must be a whole number from 1 up, not {value!r}")
    return int(value)


def _start_context(ordinal: int) -> None:
    """Make the GPU's one context on a thread, while CuPy is imported. CuPy reports any fault."""

    def retain() -> None:
        with suppress(OSError):
            driver = ctypes.CDLL("libcuda.so.1")
            driver.cuInit(0)
            driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), ordinal)

    hide_faulty_gpus()
    # The driver sets up a context's work queues one at a time, for all processes. A job needs only one.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "1")
    threading.Thread(target=retain).start()
