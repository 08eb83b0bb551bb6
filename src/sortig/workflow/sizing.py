"""Threads, memory and time for each job, from the size of its input."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from sortig.store import peek_manifest
from sortig.workflow.declarations import Cost

GBP = 10**9
UNKNOWN_FILE_BASES = GBP
"""Assumed for a file that another rule has yet to make."""
BASES_PER_CORE = 250_000_000
"""However many datasets wait, each gets a core for this much, so few large ones are in memory at once."""
MIN_BASES_PER_THREAD = 250_000
CPU_PACK_BASES_PER_THREAD = 500_000_000
"""What a thread packs in the time that a job takes to open a GPU and to close it."""
CLUSTER_THREADS = 16
CLUSTER_BASES_PER_THREAD = 25_000_000
BASES_PER_SHARD = 500_000_000
"""Below this a further shard costs more in start-up than it saves."""
BLOCK_MB_PER_GBP = 40_000
BASE_MINUTES = 15


@dataclass(frozen=True)
class Waiting:
    """The work that a run has to do."""

    datasets: int
    bases: int


def guess_bases(path: Path) -> int:
    """From the file's size and name, without opening it. A wrong guess costs time, never a result."""
    try:
        size = path.stat().st_size
    except OSError:
        return UNKNOWN_FILE_BASES
    name = path.name.lower()
    text = size * 4 if name.endswith((".gz", ".bgz", ".bz2", ".xz", ".zst", ".2bit")) else size
    return text // 2 if re.search(r"\.f(ast)?q\b", name) else text


def known_bases(path: Path, records: Path) -> int:
    """What ingest counted, once it has; a guess until then."""
    return peek_manifest(records).get("bases") or guess_bases(path)


def auto_shards(bases: int, gpus: int) -> int:
    return max(1, min(gpus, bases // BASES_PER_SHARD))


def dataset_cores(bases: int, waiting: Waiting, cores: int) -> int:
    """A dataset's part of one machine: all of it when alone, else its part of the waiting work."""
    share = cores * bases // max(bases, waiting.bases, 1)
    return min(cores, max(1, share, bases // BASES_PER_CORE))


def local_threads(cores: int, part: float, bases: int) -> int:
    """`part` of the dataset's cores. Rounding is mostly down, so that the parts fit side by side."""
    return max(1, min(int(cores * part + 0.4), 1 + bases // MIN_BASES_PER_THREAD))


def cpu_packs_sooner(bases: int, threads: int) -> bool:
    return bases < threads * CPU_PACK_BASES_PER_THREAD


def cluster_threads(bases: int) -> int:
    return min(CLUSTER_THREADS, 1 + bases // CLUSTER_BASES_PER_THREAD)


def memory_mb(cost: Cost, bases: int, attempt: int, gpu_memory: int | None = None) -> int:
    """The CPU backend's blocks keep within `gpu_memory` too."""
    blocks = min(cost.block_mb, BLOCK_MB_PER_GBP * bases // GBP, (gpu_memory or 2**63) // 10**6)
    return (cost.mb + cost.mb_per_gbp * bases // GBP + blocks) << (attempt - 1)


def minutes(cost: Cost, bases: int, attempt: int) -> int:
    return (BASE_MINUTES + math.ceil(cost.minutes_per_gbp * bases / GBP)) << (attempt - 1)
