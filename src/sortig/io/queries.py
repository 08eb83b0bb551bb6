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


class QueryBatch(NamedTuple):
    names: list[str]
    """Bytes that are not UTF-8 are kept as surrogate escapes."""
    text: NDArray[np.uint8]
    """The sequences in ASCII, one after another."""
    ends: NDArray[np.int64]


def read_queries(path: Path | str) -> Iterator[QueryBatch]:
    text, names = bytearray(), bytearray()
    is_open = False
    with ThreadPoolExecutor(1) as pool:
        for chunk in (reader := ChunkReader(path, pool, 1)):
            # A record is whole once the next has started.
            ends = (chunk.starts if is_open else chunk.starts[1:]) + len(text)
            is_open = is_open or len(chunk.starts) > 0
            text += chunk.bases.data
            names += chunk.names.data
            if len(ends):
                yield _take_batch(text, names, ends)
    for warning in reader.warnings:
        notices.warning(warning)
    if is_open:
        yield _take_batch(text, names, np.array([len(text)], np.int64))


def _take_batch(text: bytearray, names: bytearray, ends: NDArray[np.int64]) -> QueryBatch:
    """Remove the records that end at `ends` from the front of both buffers."""
    *whole, rest = names.decode(errors="surrogateescape").split("\n", len(ends))
    batch = QueryBatch(whole, np.frombuffer(text, np.uint8, ends[-1]) & np.uint8(ASCII), ends)
    names[:] = rest.encode(errors="surrogateescape")
    del text[: ends[-1]]
    return batch
