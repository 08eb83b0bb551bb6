"""Reads a file of queries as batches of whole records."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sortig.compute.telemetry import notices
from sortig.io.chunks import ChunkReader
from sortig.io.parser import ASCII

BATCH_QUERIES, BATCH_BASES = 1 << 20, 1 << 26
"""A batch ends once it has either. Each costs a search a pass over the ends of the runs."""


class QueryBatch(NamedTuple):
    names: list[str]
    """Bytes that are not UTF-8 are kept as surrogate escapes."""
    text: NDArray[np.uint8]
    """The sequences in ASCII, one after another."""
    ends: NDArray[np.int64]


def read_queries(path: Path | str) -> Iterator[QueryBatch]:
    text, names = bytearray(), bytearray()
    starts = np.empty(0, np.int64)
    with ThreadPoolExecutor(1) as pool:
        for chunk in (reader := ChunkReader(path, pool, 1)):
            starts = np.append(starts, chunk.starts + len(text))
            text += chunk.bases.data
            names += chunk.names.data
            # A record is whole once the next has started.
            if len(starts) > BATCH_QUERIES or (starts[-1:] >= BATCH_BASES).any():
                yield _take_batch(text, names, starts[1:])
                starts = starts[:1]
    for warning in reader.warnings:
        notices.warning(warning)
    if len(starts):
        yield _take_batch(text, names, np.append(starts[1:], len(text)))


def _take_batch(text: bytearray, names: bytearray, ends: NDArray[np.int64]) -> QueryBatch:
    """Remove the records that end at `ends` from the front of both buffers."""
    *whole, rest = names.decode(errors="surrogateescape").split("\n", len(ends))
    batch = QueryBatch(whole, np.frombuffer(text, np.uint8, ends[-1]) & np.uint8(ASCII), ends)
    names[:] = rest.encode(errors="surrogateescape")
    del text[: ends[-1]]
    return batch
