"""Reads and writes at an offset, so that threads can share a file."""

import os


def read_at(descriptor: int, offset: int, out: memoryview) -> int:
    """Fill `out` from a file, or as much as the file has; one system call may return less."""
    done = 0
    while done < len(out) and (size := os.preadv(descriptor, [out[done:]], offset + done)):
        done += size
    return done


def write_at(descriptor: int, offset: int, data: memoryview) -> None:
    done = 0
    while done < len(data):
        done += os.pwrite(descriptor, data[done:], offset + done)
