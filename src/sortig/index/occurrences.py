"""Locates a stream of queries: batches them, picks the device and puts the hits in order."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sortig.compute.engine import Engine
from sortig.compute.kernel.language import I64
from sortig.compute.telemetry import MB, Recorder, log
from sortig.errors import SortigError
from sortig.index.degenerate import degenerate_hits
from sortig.index.matches import QUERY_SHIFT
from sortig.index.misses import Misses
from sortig.index.resident import POSITION_BITS
from sortig.index.search import Search, ample_search_bytes, least_bytes
from sortig.index.spill import sorted_chunks
from sortig.index.stored import StoredIndex
from sortig.io.queries import QueryBatch
from sortig.sequence.letters import as_bytes

if TYPE_CHECKING:
    import pandas as pd

BATCH_QUERIES = 1 << 20
BATCH_BASES = 1 << 26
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
        for batch in _regroup(batches):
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


def _regroup(batches: Iterable[QueryBatch]) -> Iterator[QueryBatch]:
    """Each batch costs a pass over the ends of the runs, so small ones are joined."""
    held: list[QueryBatch] = []
    queries = bases = 0
    for batch in batches:
        held.append(batch._replace(ends=batch.ends + bases))
        queries += len(batch.ends)
        bases += len(batch.text)
        if queries >= BATCH_QUERIES or bases >= BATCH_BASES:
            yield _join(held)
            held, queries, bases = [], 0, 0
    if held:
        yield _join(held)


def _join(batches: list[QueryBatch]) -> QueryBatch:
    names, texts, ends = zip(*batches, strict=True)
    return QueryBatch([name for some in names for name in some], np.concatenate(texts), np.concatenate(ends))


def _caller_batches(queries: Mapping[str, str | bytes] | Iterable[str | bytes]) -> Iterator[QueryBatch]:
    named = iter(queries.items()) if isinstance(queries, Mapping) else ((None, query) for query in queries)
    while pairs := [(name, as_bytes(query)) for name, query in islice(named, BATCH_QUERIES // 16)]:
        names = [text.decode("ascii", "replace") if name is None else name for name, text in pairs]
        joined = np.frombuffer(b"".join(text for _, text in pairs), np.uint8)
        yield QueryBatch(names, joined, np.cumsum([len(text) for _, text in pairs]))


def locate_frame(
    index: StoredIndex,
    queries: Mapping[str, str | bytes] | Iterable[str | bytes],
    engine: Engine,
    *,
    degenerate: bool = False,
) -> "pd.DataFrame":
    import pandas as pd

    found = [Located(*[np.empty(0, np.int64)] * len(Located._fields))]
    names: list[str] = []
    misses = Misses(degenerate=degenerate)
    for batch, chunks in locate_batches(index, _caller_batches(queries), engine, degenerate=degenerate):
        for keys in misses.watch(batch, chunks):
            found.append(unpack_hits(index, batch, keys))
            names += [batch.names[query] for query in found[-1].query.tolist()]
    misses.warn_of_unsearched("locate", "degenerate=True")
    hits = Located(*map(np.concatenate, zip(*found, strict=True)))
    records, rows = np.unique(hits.record, return_inverse=True)
    columns = {
        "chrom": pd.array(index.records[0].decode(records), dtype=str).take(rows),
        "start": hits.start,
        "end": hits.end,
        "name": pd.array(names, dtype=str),
        "strand": pd.array(["+", "-"], dtype=str).take(hits.reverse),
    }
    return pd.DataFrame(columns)
