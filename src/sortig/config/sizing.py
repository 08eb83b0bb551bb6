"""Shards, threads, memory and time for each job, from the size of its input."""

import math
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from sortig.compute.device.probe import Gpu
from sortig.compute.engine import BASES_PER_GPU
from sortig.io.inputs import COMPRESSED, InputFile, is_fastq

GBP = 10**9
UNKNOWN_FILE_BASES = GBP
"""Assumed for a file that another rule has yet to make."""
BASES_PER_CORE = 250_000_000
"""However many datasets wait, each gets a core for this much, so few large ones are in memory at once."""
MIN_BASES_PER_THREAD = 250_000
CLUSTER_THREADS = 16
CLUSTER_BASES_PER_THREAD = 25_000_000
BASES_PER_BUDGET_BYTE = 1.5
BLOCK_MB, BLOCK_MB_PER_GBP = 8000, 40_000
"""What the CPU backend takes for its blocks: at most, and for a small input."""
BASE_MINUTES = 15
CPU_READ_BYTES_PER_THREAD, INFLATING_COST = 400_000_000, 8
"""The plain bytes that a thread reads while a GPU opens, and how many of them a compressed one is worth."""


class Cost(NamedTuple):
    """A job's first request to a scheduler, with room to spare. Each retry doubles it."""

    mb: int
    mb_per_gbp: int = 0
    minutes_per_gbp: float = 0

    def memory_mb(self, bases: int, attempt: int, most_block_mb: int = 0) -> int:
        blocks = min(most_block_mb, BLOCK_MB_PER_GBP * bases // GBP)
        return (self.mb + self.mb_per_gbp * bases // GBP + blocks) << (attempt - 1)

    def minutes(self, bases: int, attempt: int) -> int:
        return (BASE_MINUTES + math.ceil(self.minutes_per_gbp * bases / GBP)) << (attempt - 1)


HOST_COST = Cost(4000, 2500, 3)


def guess_bases(path: str) -> int:
    """From the file's size and name, without opening it. A wrong guess costs time, never a result."""
    if not os.path.exists(path):
        return UNKNOWN_FILE_BASES
    size, name = os.path.getsize(path), os.path.basename(path).lower()
    text = size * 4 if name.endswith((*COMPRESSED, ".bam")) else size
    return text // 2 if re.search(r"\.(f(ast)?q|bam)\b", name) else text


def repays_gpu_reading(files: Sequence[InputFile], threads: int) -> bool:
    """Whether these are FASTQ files that the CPU would still be reading well after a GPU has opened."""
    paths = (file.location for file in files)
    sizes = ((path, os.path.getsize(path)) for path in paths if os.path.isfile(path))
    work = sum(size * (INFLATING_COST if path.lower().endswith(COMPRESSED) else 1) for path, size in sizes)
    return work >= threads * CPU_READ_BYTES_PER_THREAD and all(map(is_fastq, files))


def auto_shards(bases: int, gpus: int) -> int:
    return max(1, min(gpus, bases // BASES_PER_GPU))


def local_shards(bases: int, gpus: Sequence[Gpu], limit: int | None) -> int:
    """One job drives a machine's GPUs together, if each can hold the reference and none is exclusive."""
    budgets = (0 if gpu.exclusive else min(gpu.total, limit or gpu.total) for gpu in gpus)
    return (
        1
        if all(bases <= BASES_PER_BUDGET_BYTE * budget for budget in budgets)
        else auto_shards(bases, len(gpus))
    )


def dataset_cores(bases: int, waiting_bases: int, cores: int) -> int:
    """A dataset's part of one machine: all of it when alone, else its part of the waiting work."""
    share = cores * bases // max(bases, waiting_bases, 1)
    return min(cores, max(1, share, bases // BASES_PER_CORE))


def local_threads(cores: int, part: float, bases: int) -> int:
    """`part` of the dataset's cores. Rounding is mostly down, so that the parts fit side by side."""
    return max(1, min(int(cores * part + 0.4), 1 + bases // MIN_BASES_PER_THREAD))


def cluster_threads(bases: int) -> int:
    return min(CLUSTER_THREADS, 1 + bases // CLUSTER_BASES_PER_THREAD)
