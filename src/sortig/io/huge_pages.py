"""Writes to a file through a mapping of huge pages, which many threads can do at once.

`pwrite` holds the file's lock, so one file takes some 5 GB/s however many threads write. A mapping needs no
such lock, but in small pages its faults cost more than the lock does.
"""

import mmap
import os
import resource
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

HUGE_PAGE = 2 << 20
MOST_FAULTS = 32
"""A huge page takes one or two, and the same bytes in small pages take 512."""


def map_for_writing(descriptor: int, offset: int, size: int) -> np.ndarray:
    """These bytes of a file, mapped while the array lives. The file may grow to the end of a huge page."""
    skipped = offset % HUGE_PAGE
    whole = -(-(skipped + size) // HUGE_PAGE) * HUGE_PAGE
    # Without this, a full disk would kill the process with SIGBUS.
    os.posix_fallocate(descriptor, offset - skipped, whole)
    pages = mmap.mmap(descriptor, whole, offset=offset - skipped)
    pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, np.uint8, size, skipped)


@cache
def maps_huge_pages(folder: Path) -> bool:
    """Whether the folder's file system does, as XFS and ext4 do in recent kernels."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            before = _faults()
            map_for_writing(file.fileno(), 0, HUGE_PAGE).fill(1)
            return 0 < _faults() - before <= MOST_FAULTS
    except OSError:
        return False


def _faults() -> int:
    usage = resource.getrusage(resource.RUSAGE_THREAD)
    return usage.ru_minflt + usage.ru_majflt
