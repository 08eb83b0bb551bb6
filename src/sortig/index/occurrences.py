"""Locates a stream of queries: picks the device and puts the hits in order."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from sortig.compute.engine import Engine
from sortig.compute.kernel.language import I64
from sortig.compute.telemetry import MB, Recorder, log
from sortig.errors import SortigError
from sortig.index.degenerate import degenerate_hits
from sortig.index.matches import POSITION_BITS, QUERY_SHIFT
from sortig.index.search import Search, ample_search_bytes, least_bytes
from sortig.index.spill import sorted_chunks
from sortig.index.stored import StoredIndex
from sortig.io.queries import BATCH_BASES, BATCH_QUERIES, QueryBatch
from sortig.sequence.letters import as_bytes

HELD_HITS = 1 << 23
# A GPU must first start and receive the index; the CPU answers about this many queries meanwhile.
GPU_START_QUERIES = 1 << 20
INDEX_BYTES_PER_QUERY = 4096


class Located(NamedTuple):
    """Hits as arrays. `query` counts within the batch, and `start` and `end` within the record."""

    query: I64
    record: I64
    start: I64
    end: I64
    reverse: I64


def unpack_hits(index: StoredIndex, batch: QueryBatch, keys: np.ndarray) -> Located:
    query = keys >> QUERY_SHIFT
    record, start = index.resolve(keys >> 1 & (1 << POSITION_BITS) - 1)
    length = batch.ends[query] - np.where(query > 0, batch.ends[query - 1], 0)
    return Located(query, record, start, start + length, keys & 1)


def locate_batches(
    index: StoredIndex, batches: Iterable[QueryBatch], engine: Engine, *, degenerate: bool = False
) -> Iterator[tuple[QueryBatch, Iterator[np.ndarray]]]:
    """Each batch with its hit keys in order. Use the keys up before asking for the next batch."""
    _refuse_partial(index)
    worth_a_gpu = GPU_START_QUERIES + index.permutation.nbytes // INDEX_BYTES_PER_QUERY
    with ExitStack() as devices:
        search = _open_search(devices, index, engine.but(backend="cpu"))
        undecided, seen = engine.backend != "cpu", 0
        for batch in batches:
            seen += len(batch.ends)
            if undecided and (engine.backend == "gpu" or seen >= worth_a_gpu):
                search, undecided = _open_search(devices, index, engine), False
            hits = search.hits(batch.text, np.concatenate([[0], batch.ends]))
            if degenerate:
                hits = chain(hits, degenerate_hits(search.hits, batch))
            yield batch, sorted_chunks(hits, HELD_HITS)


def _refuse_partial(index: StoredIndex) -> None:
    settings = {
        f"seed: {index.seed}": index.seed is not None,
        f"step: {index.step}": index.step != 1,
        "softmask: skip": index.softmask == "skip",
    }
    if omitting := [f"`{setting}`" for setting, omits in settings.items() if omits]:
        raise SortigError(
            f"{index.path}: was built with {' and '.join(omitting)}, so it could miss occurrences; "
            "locate needs an index with `k`, `step: 1` and `softmask: keep`"
        )


def _open_search(devices: ExitStack, index: StoredIndex, engine: Engine) -> Search:
    device = devices.enter_context(engine.but(recorder=Recorder()).device(ample_search_bytes(index)))
    if device.recorder.backend == "cpu":
        # The CPU reads the mapped files in place.
        return Search(device, index, ample_search_bytes(index))
    if device.available() < least_bytes(index):
        log.warning(
            f"{index.path}: searching on the CPU: the packed reference needs "
            f"{-(-least_bytes(index) // MB)} MB of GPU memory, and {device.available() // MB} MB can be used"
        )
        return _open_search(devices, index, engine.but(backend="cpu"))
    return Search(device, index, device.available())


def batches_of(queries: Mapping[str, str | bytes] | Iterable[str | bytes]) -> Iterator[QueryBatch]:
    """A query without a name is named by its sequence."""
    named = iter(queries.items()) if isinstance(queries, Mapping) else ((None, query) for query in queries)
    while True:
        names, text, ends = [], bytearray(), []
        for name, query in islice(named, BATCH_QUERIES):
            text += (bases := as_bytes(query))
            names.append(bases.decode("ascii", "replace") if name is None else name)
            ends.append(len(text))
            if len(text) >= BATCH_BASES:
                break
        if not names:
            return
        yield QueryBatch(names, np.frombuffer(text, np.uint8), np.array(ends, np.int64))
