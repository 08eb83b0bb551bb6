"""The user's files, and how to tell later whether one has changed."""

import os
import stat
from enum import IntEnum
from functools import cache
from typing import Any, Literal, NamedTuple

from sortig.compute.cache import cached
from sortig.compute.limits import usable_cores
from sortig.io.checksums import file_crc
from sortig.io.compression import READ_BYTES, first_text

QUALITIES_FILE = "qualities.txt"
Role = Literal["files", "r1", "r2", "interleaved"]

COMPRESSED = (".gz", ".bgz", ".bz2", ".xz", ".zst", ".2bit")
REMEMBERED_BYTES = 1 << 20
"""A smaller file is quick to read again, and may be rewritten within one tick of the clock."""


class Keeps(IntEnum):
    """The least that is kept of each record."""

    BASES = 0
    NAMES = 1
    TEXT = 2


class InputFile(NamedTuple):
    """The nth `r1` of a dataset is the mate of its nth `r2`."""

    role: Role
    path: str
    """As the user spells it."""
    location: str
    """Where it is opened."""

    def is_named_as(self, other: "InputFile") -> bool:
        return self.path == other.path or os.path.abspath(self.location) == os.path.abspath(other.location)


class FileStatus(NamedTuple):
    size: int
    inode: int
    mtime_ns: int
    ctime_ns: int
    """Any write moves it, and no program can set it back."""


class InputStamp(NamedTuple):
    """A file as it was read."""

    file: InputFile
    status: FileStatus | None
    """None for a pipe."""
    crc: int | None
    """Of all its bytes."""

    @classmethod
    def parse(cls, stored: Any) -> "InputStamp":
        return cls(InputFile(*stored[0]), stored[1] and FileStatus(*stored[1]), stored[2])

    def matches(self, location: str) -> bool:
        """Whether a file holds what was read. Its content is read again only if its status has changed."""
        now = file_status(location)
        if not now or not self.status or now.size != self.status.size:
            return False
        is_untouched = now == self.status and now.size >= REMEMBERED_BYTES
        return is_untouched or remembered_crc(location, now) == self.crc


def file_status(location: str) -> FileStatus | None:
    """None unless it is a plain file that can be read."""
    if not os.access(location, os.R_OK) or not stat.S_ISREG((found := os.stat(location)).st_mode):
        return None
    return FileStatus(found.st_size, found.st_ino, found.st_mtime_ns, found.st_ctime_ns)


def is_fastq(file: InputFile) -> bool:
    """Whether it starts as FASTQ does, plain or gzipped. An empty file is no obstacle."""
    if not file_status(file.location):
        return False
    with open(file.location, "rb") as opened:
        return first_text(opened.read(READ_BYTES), 1) in (b"@", b"")


def is_pipe(location: str) -> bool:
    """Whether it is a stream that can be read only once."""
    return os.path.exists(location) and (
        stat.S_ISFIFO(mode := os.stat(location).st_mode) or stat.S_ISSOCK(mode)
    )


def remembered_crc(location: str, status: FileStatus, *keys: str) -> int:
    """So a copied or touched file is read once, and not by every later run."""
    return file_crc(location, 1) if status.size < REMEMBERED_BYTES else _cached_crc(location, status, *keys)


@cache
def _cached_crc(location: str, status: FileStatus, *keys: str) -> int:
    name = "-".join(map(str, ["crc", *status, *keys]))
    return int(cached(name, lambda: str(file_crc(location, usable_cores())).encode()))
