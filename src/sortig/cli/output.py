"""Prints a command's result, to a reader that may leave early."""

import os
import signal
import sys
from collections.abc import Iterable


def print_chunks(chunks: Iterable[memoryview]) -> int:
    """Returns the exit status."""
    try:
        for chunk in chunks:
            # Past Python's buffer, which would complain at exit about a reader that has left.
            while chunk:
                chunk = chunk[os.write(sys.stdout.fileno(), chunk) :]
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    return 0
