"""Threads, memory and time for each job, from the size of its input."""

import json
import math
import os
import re
from dataclasses import dataclass
from pathlib import Path

from sortig.store import MANIFEST

GBP = 10**9
UNKNOWN_FILE_BASES = GBP
"""Assumed for a file that another rule has yet to make."""
BASES_PER_CORE = 250_000_000
"""However many datasets wait, each gets a core for this much, so few large ones are in memory at once."""
MIN_BASES_PER_THREAD = 250_000
BUSY_BATCH = 4
CPU_PACK_BASES_PER_THREAD = 500_000_000
CLUSTER_THREADS = 16
CLUSTER_BASES_PER_THREAD = 25_000_000


@dataclass(frozen=True)
class Waiting:
    """The work that a run has to do."""

    datasets: int
    bases: int


@dataclass(frozen=True)
class Need:
    """A first request, with room to spare. Each retry doubles it."""

    mb: int
    mb_per_gbp: int
    minutes_per_gbp: float
    block_mb: int = 0
    """The most that the CPU backend takes for its blocks; a smaller input needs less."""


BLOCK_MB_PER_GBP = 40_000
BASE_MINUTES = 15
NEEDS = {
    "ingest": Need(1500, 0, 2),
    "compress": Need(1000, 700, 1),
    "chunk": Need(1000, 700, 1),
    "sort": Need(1000, 700, 20, block_mb=8000),
    "merge": Need(1000, 100, 3),
    "unitigs": Need(1000, 16_000, 30, block_mb=8000),
    "assemble": Need(2000, 8000, 240, block_mb=8000),
}
GPU_NEEDS = {
    "compress": Need(3000, 700, 1),
    "sort": Need(4000, 700, 2),
    "unitigs": Need(4000, 2000, 3),
    "assemble": Need(6000, 2000, 10),
}


def guess_bases(path: str) -> int:
    """From the file's size and name, without opening it. A wrong guess costs time, never a result."""
    try:
        size = os.stat(path).st_size
    except OSError:
        return UNKNOWN_FILE_BASES
    name = os.path.basename(path).lower()
    text = size * 4 if name.endswith((".gz", ".bgz", ".bz2", ".xz", ".zst")) else size
    return text // 2 if re.search(r"\.f(ast)?q\b", name) else text


def known_bases(path: str, records: str) -> int:
    """What ingest counted, once it has; a guess until then."""
    try:
        return int(json.loads((Path(records) / MANIFEST).read_bytes())["bases"])
    except (OSError, ValueError, KeyError):
        return guess_bases(path)


def dataset_cores(bases: int, waiting: Waiting, cores: int) -> int:
    """A dataset's part of one machine: all of it when alone, else its part of the waiting work."""
    share = cores * bases // max(bases, waiting.bases, 1)
    return min(cores, max(1, share, bases // BASES_PER_CORE))


def local_threads(cores: int, part: float, bases: int) -> int:
    """`part` of the dataset's cores. Rounding is mostly down, so that the parts fit side by side."""
    return max(1, min(int(cores * part + 0.4), 1 + bases // MIN_BASES_PER_THREAD))


def cpu_packs_sooner(bases: int, threads: int, waiting: Waiting) -> bool:
    """The driver makes CUDA contexts one at a time, so in a batch a small job waits longer than it works."""
    return waiting.datasets >= BUSY_BATCH and bases < threads * CPU_PACK_BASES_PER_THREAD


def cluster_threads(bases: int) -> int:
    return min(CLUSTER_THREADS, 1 + bases // CLUSTER_BASES_PER_THREAD)


def memory_mb(rule: str, bases: int, attempt: int, *, gpu: bool) -> int:
    need = _need(rule, gpu)
    blocks = min(need.block_mb, BLOCK_MB_PER_GBP * bases // GBP)
    return (need.mb + need.mb_per_gbp * bases // GBP + blocks) << (attempt - 1)


def minutes(rule: str, bases: int, attempt: int, *, gpu: bool) -> int:
    return (BASE_MINUTES + math.ceil(_need(rule, gpu).minutes_per_gbp * bases / GBP)) << (attempt - 1)


def _need(rule: str, gpu: bool) -> Need:
    return GPU_NEEDS[rule] if gpu and rule in GPU_NEEDS else NEEDS[rule]
