"""Failures that a user can act on; they are shown as one line, without a traceback."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class SortigError(Exception):
    """The message names the file or setting, the cause and, where there is one, the way out."""


class MachineError(SortigError):
    """The fault is this machine's and not the input's, so a retry on another node may pass."""


class OutOfMemoryError(MachineError):
    """The job ran out of memory, so a retry with more of it or with smaller blocks may pass."""


@contextmanager
def plain_failures() -> Iterator[None]:
    """A file that cannot be read or written is a SortigError too."""
    try:
        yield
    except OSError as error:
        raise SortigError(describe(error)) from error


def describe(error: BaseException) -> str:
    if isinstance(error, SortigError):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "was interrupted"
    if isinstance(error, MemoryError):
        return "ran out of host memory; give the job more, or lower gpu_memory"
    if not isinstance(error, OSError):
        return f"unexpected {type(error).__name__}: {error}"
    cause = (
        f"{_lasting(error.filename)}: {error.strerror}" if error.filename else error.strerror or str(error)
    )
    advice = "; make room on the disk or lift the limit, then run again"
    return cause + advice if error.errno in FULL_DISK else cause


def _lasting(path: object) -> str:
    """A temporary folder is gone when its error is read, so name the folder that held it."""
    found = re.fullmatch(r"(.*?)/(?:\.[^/]+\.partial|sortig-\w{8})/(?:.*/)?(.+)", str(path))
    return f"{found[2]}, as it was made in {found[1]}" if found else str(path)
