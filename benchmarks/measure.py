"""The wall time and peak memory of whole commands."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import pynvml

POLL_SECONDS = 0.25


class Cost(NamedTuple):
    seconds: float
    peak_gb: float
    """Resident memory, mapped files included: the most of any one process, or of all at a poll."""
    gpu_busy: float = 0
    """The share of the time in which a kernel ran on the first GPU, as NVML samples it."""


def _gpu_percent() -> int:
    try:
        return pynvml.nvmlDeviceGetUtilizationRates(pynvml.nvmlDeviceGetHandleByIndex(0)).gpu
    except pynvml.NVMLError:
        return 0


def _resident_bytes() -> int:
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def measure(commands: list[list[object]], log: Path) -> Cost:
    """Run the commands side by side, and exit with their output if one fails."""
    peaks, busy, finished = [0], [0], threading.Event()
    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()

    def poll() -> None:
        while not finished.wait(POLL_SECONDS):
            peaks.append(_resident_bytes())
            busy.append(_gpu_percent())

    threading.Thread(target=poll, daemon=True).start()
    started = time.perf_counter()
    with log.open("w") as out:
        running = [subprocess.Popen(list(map(str, command)), stdout=out, stderr=out) for command in commands]
        ends = [os.wait4(process.pid, 0) for process in running]
    seconds = time.perf_counter() - started
    finished.set()
    if any(status for _, status, _ in ends):
        sys.exit(f"{commands[0][0]} failed; the end of {log}:\n{log.read_text()[-3000:]}")
    peak = max(*peaks, *(usage.ru_maxrss * 1024 for *_, usage in ends))
    return Cost(seconds, peak / 1e9, sum(busy) / len(busy) / 100)
