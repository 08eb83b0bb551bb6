"""Keeps runs out of each other's results.

Each name has a region of the lock file. Runs that may share the name hold the same byte of it:

    region:  | guard | .. must be free .. | holder | .. must be free .. |

The system frees a dead run's locks.
"""

import fcntl
import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from sortig.compute.telemetry import notices
from sortig.errors import SortigError

LOCK_FILE = ".sortig.lock"
REGION = 1 << 20
REGIONS = 1 << 40
POLL_SECONDS = 0.2


def try_claim(root: Path, name: str, holder: str) -> bool:
    """Hold a name within `root` until the process ends, unless another holder has it."""
    if (descriptor := _open(os.path.realpath(root))) is None:
        return True
    guard = REGION * _number(name, REGIONS)
    own = guard + 2 + _number(holder, REGION - 3)
    with alone(root, name):
        try:
            for start, end in (guard + 1, own), (own + 1, guard + REGION):
                fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, end - start, start)
                fcntl.lockf(descriptor, fcntl.LOCK_UN, end - start, start)
        except (BlockingIOError, PermissionError):
            return False
        fcntl.lockf(descriptor, fcntl.LOCK_SH, 1, own)
    return True


def claim(root: Path, name: str, holder: str, *, wait: bool = False) -> None:
    """The empty name stands for `root` itself."""
    if try_claim(root, name, holder):
        return
    if not wait:
        raise SortigError(
            f"{root / name}: is in use by another run; "
            f"wait for it, or choose another {'tmpdir' if name else 'outdir'}"
        )
    notices.info(f"waiting for another run, which uses {root / name}")
    while not try_claim(root, name, holder):
        time.sleep(POLL_SECONDS)


@contextmanager
def alone(root: Path, name: str) -> Iterator[None]:
    """Wait until no other process is within this for the same name."""
    descriptor, guard = _open(os.path.realpath(root)), REGION * _number(name, REGIONS)
    if descriptor is not None:
        fcntl.lockf(descriptor, fcntl.LOCK_EX, 1, guard)
    try:
        yield
    finally:
        if descriptor is not None:
            fcntl.lockf(descriptor, fcntl.LOCK_UN, 1, guard)


@cache
def _open(root: str) -> int | None:
    """Never closed: closing any descriptor of a file drops all of this process's locks on it."""
    try:
        os.makedirs(root, exist_ok=True)
        descriptor = os.open(Path(root, LOCK_FILE), os.O_RDWR | os.O_CREAT, 0o666)
        fcntl.lockf(descriptor, fcntl.LOCK_SH, 1, REGION * REGIONS)
    except OSError as error:
        notices.warning(f"{root}: cannot be locked ({error.strerror}); start no other run that writes there")
        return None
    with suppress(PermissionError):  # Colleagues who share the folder must be able to lock it too.
        os.fchmod(descriptor, 0o666)
    return descriptor


def _number(text: str, limit: int) -> int:
    return int.from_bytes(hashlib.blake2b(os.fsencode(text), digest_size=8).digest()) % limit
