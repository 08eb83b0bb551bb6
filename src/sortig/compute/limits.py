"""The cores and the host memory that this process may use: a container or a scheduler may allow it less."""

import ctypes
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


class HostMemory(NamedTuple):
    total: int
    available: int


def _read_cgroups(controller: str, *names: str) -> Iterator[list[str]]:
    """The words of these files, in each cgroup from this process's up to the root that has them all."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, own = line.split(":", 2)
        # Version 2 has one tree and lists no controllers; version 1 has a tree for each.
        if not controllers or controller in controllers.split(","):
            root = CGROUP_ROOT / controller if controllers else CGROUP_ROOT
            for folder in (path := Path(own.lstrip("/")), *path.parents):
                with suppress(OSError):
                    yield [word for name in names for word in (root / folder / name).read_text().split()]


def usable_cores() -> int:
    files = ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
    quotas = [words for names in files for words in _read_cgroups("cpu", *names)]
    shares = (math.ceil(int(quota) / int(period)) for quota, period in quotas if quota.isdecimal())
    return min([len(os.sched_getaffinity(0)), *shares])


def host_memory(granted: int | None = None) -> HostMemory:
    """In bytes, within what was `granted` to the job. Cached files count as available."""
    import psutil

    machine = psutil.virtual_memory()
    limits = [HostMemory(machine.total, machine.available)]
    for name, kinds in (
        ("memory.max", ("anon", "shmem")),
        ("memory.limit_in_bytes", ("total_rss", "total_shmem")),
    ):
        for limit, *words in _read_cgroups("memory", name, "memory.stat"):
            if limit.isdecimal():
                used = sum(int(size) for kind, size in pairwise(words) if kind in kinds)
                limits.append(HostMemory(int(limit), int(limit) - used))
    # Some Slurm sites enforce --mem by polling, with no cgroup.
    for size in filter(None, [granted, int(os.environ.get("SLURM_MEM_PER_NODE", 0)) << 20]):
        limits.append(HostMemory(size, size - psutil.Process().memory_info().rss))
    return HostMemory(*map(min, zip(*limits, strict=True)))


def reuse_freed_memory() -> None:
    """Stop glibc from unmapping large arrays, as new pages are slow. Only sortig's own processes call it."""
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_MAX, 0)
    libc.mallopt(M_TRIM_THRESHOLD, -1)
