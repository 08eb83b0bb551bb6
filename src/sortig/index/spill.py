"""Sorts more hits than memory holds."""

import os
import tempfile
from collections.abc import Iterable, Iterator

import numpy as np

KEY_BYTES = 8


def sorted_chunks(chunks: Iterable[np.ndarray], capacity: int) -> Iterator[np.ndarray]:
    """The int64 keys of `chunks` in rising order, about `capacity` at a time.

    What does not fit goes to a temporary file in sorted runs, which are then merged.
    """
    held, size, bounds = [np.empty(0, np.int64)], 0, [0]
    # The file is made by its first write.
    with tempfile.SpooledTemporaryFile(max_size=1) as file:
        for chunk in chunks:
            held.append(chunk)
            if (size := size + len(chunk)) >= capacity:
                file.write(np.sort(np.concatenate(held)).data)
                held, size, bounds = held[:1], 0, [*bounds, bounds[-1] + size]
        last = np.sort(np.concatenate(held))
        if bounds[-1]:
            file.write(last.data)
            file.flush()
            yield from _merge(file.fileno(), [*bounds, bounds[-1] + size], capacity)
        elif size:
            yield last


def _merge(file: int, bounds: list[int], capacity: int) -> Iterator[np.ndarray]:
    unread, ends = bounds[:-1], bounds[1:]
    share = max(1, capacity // len(ends))
    heads = [np.empty(0, np.int64) for _ in ends]
    while True:
        for run, head in enumerate(heads):
            if not len(head) and (count := min(share, ends[run] - unread[run])):
                data = os.pread(file, count * KEY_BYTES, unread[run] * KEY_BYTES)
                heads[run] = np.frombuffer(data, np.int64)
                unread[run] += count
        if not any(map(len, heads)):
            return
        # No key that is still on disk is below this one.
        safe = min(head[-1] for head in heads if len(head))
        cuts = [head.searchsorted(safe, "right") for head in heads]
        ready = np.concatenate([head[:cut] for head, cut in zip(heads, cuts, strict=True)])
        yield np.sort(ready, kind="stable")  # This kind merges the runs that it finds.
        heads = [head[cut:] for head, cut in zip(heads, cuts, strict=True)]
