"""Nested stage timers, and everything else that one job tells the reports."""

import logging
import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from typing import Any, NamedTuple, Protocol

log = logging.getLogger("sortig.jobs")
"""Silent unless the program sets up logging."""
log.addHandler(logging.NullHandler())
notices = logging.getLogger("sortig")
"""For a warning that no result carries. Python prints it even if no logging is set up."""
IMPORTED_AT = time.perf_counter()

MB = 2**20
PROGRESS_SECONDS = 5.0


def log_to_terminal(prefix: str, least: int = logging.INFO) -> None:
    """For sortig's own processes."""

    def name_level(record: logging.LogRecord) -> bool:
        record.kind = "" if record.levelno == logging.INFO else f"{record.levelname.lower()}: "
        return record.levelno >= least

    terminal = logging.StreamHandler()
    terminal.addFilter(name_level)
    terminal.setFormatter(logging.Formatter(f"{prefix}%(kind)s%(message)s"))
    notices.handlers = [terminal]
    notices.setLevel(logging.INFO)


class JobName(NamedTuple):
    rule: str
    table: str | None = None
    shard: int | None = None
    """For ingest, the number of the file."""
    member: str | None = None

    @classmethod
    def parse(cls, name: str) -> "JobName":
        """Such as `sort.index.0` or `map@day1`."""
        name, _, member = name.partition("@")
        rule, *parts = name.split(".")
        shard = int(parts.pop()) if parts and parts[-1].isdigit() else None
        return cls(rule, parts[0] if parts else None, shard, member or None)


@dataclass
class GpuReading:
    peak_mb: float
    used_mb: float
    free_mb: float
    total_mb: float


class Monitor(Protocol):
    """What the timers ask of a GPU."""

    def synchronize(self) -> None: ...

    def take_peak(self) -> int:
        """The pool's high-water mark in bytes since the last call."""

    def free_and_total(self) -> tuple[int, int]: ...


@dataclass
class Stage:
    """One row of the reports. A stage that is entered again adds to its row."""

    stage: str
    seconds: float = 0.0
    items: int = 0
    bytes: int = 0
    host_peak_mb: float = 0.0
    gpu: GpuReading | None = None


class Recorder:
    """Collects one job's stages, blocks and summary. Enter stages from one thread only."""

    TIMING_COLUMNS = (
        *("rule", "shard", "stage", "backend", "device", "seconds"),
        *("items", "bytes", "host_peak_mb", "table", "member"),
    )

    def __init__(self) -> None:
        self.backend = "cpu"
        self.device = ""
        self.monitor: Monitor | None = None
        self.stages: dict[str, Stage] = {}
        self.blocks: list[dict[str, Any]] = []
        self.summary: dict[str, Any] = {}
        self._open: list[Stage] = []
        self._started: list[float] = []
        self._last_progress = time.monotonic()

    @contextmanager
    def stage(self, name: str, items: int = 0, bytes: int = 0) -> Iterator[Stage]:
        """Time the body as `parent/name`. It may add to the `items` and `bytes` of what is yielded."""
        path = f"{self._open[-1].stage}/{name}" if self._open else name
        row = self.stages.setdefault(path, Stage(path))
        row.items += items
        row.bytes += bytes
        self._read_gpu()
        self._open.append(row)
        self._started.append(time.perf_counter())
        try:
            yield row
            self._read_gpu()
        finally:
            self._open.pop()
            row.seconds += time.perf_counter() - self._started.pop()
            row.host_peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    def add_stages(self, other: "Recorder", parent: str) -> None:
        self.stages |= {
            f"{parent}/{path}": replace(row, stage=f"{parent}/{path}") for path, row in other.stages.items()
        }

    def warn(self, message: str) -> None:
        """Log a warning about the result, and keep it with the result for `datasets.tsv`."""
        if message not in (warnings := self.summary.setdefault("warnings", [])):
            warnings.append(message)
            log.warning(message)

    def keep_warnings(self, earlier: dict[str, Any]) -> None:
        """Make those of an earlier job's summary this job's own. That job has logged them."""
        both = self.summary.get("warnings", []) + earlier.get("warnings", [])
        self.summary["warnings"] = list(dict.fromkeys(both))

    def progress(self, message: str) -> None:
        """Log a line, unless one was logged moments ago."""
        if time.monotonic() - self._last_progress >= PROGRESS_SECONDS:
            self._last_progress = time.monotonic()
            log.info(message)

    def advance(self, done: float, total: int, depth: int = -1) -> None:
        """Say how far through it the stage at that depth is, and how long the rest may take."""
        if self._open and 0 < done < total:
            left = (time.perf_counter() - self._started[depth]) * (total - done) / done
            self.progress(
                f"{self._open[depth].stage}: {done / total:.0%}, about {timedelta(seconds=round(left))} left"
            )

    def as_dict(self) -> dict[str, Any]:
        stages = [asdict(row) for row in self.stages.values()]
        where = {"backend": self.backend, "device": self.device}
        return where | {"stages": stages, "blocks": self.blocks, "summary": self.summary}

    def _read_gpu(self) -> None:
        """Wait for queued work, then charge the pool's peak to every open stage."""
        if self.monitor is None:
            return
        self.monitor.synchronize()
        peak = self.monitor.take_peak() / MB
        for row in self._open:
            if row.gpu is None or peak > row.gpu.peak_mb:
                free, total = self.monitor.free_and_total()
                row.gpu = GpuReading(peak, (total - free) / MB, free / MB, total / MB)
