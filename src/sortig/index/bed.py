"""The hits of a file of queries as BED6."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sortig.compute.engine import Engine
from sortig.compute.kernel.language import I64, U8, helper, kernel
from sortig.index.misses import Misses
from sortig.index.names import NameList, join_names
from sortig.index.occurrences import Located, locate_batches, unpack_hits
from sortig.index.stored import StoredIndex
from sortig.io.queries import QueryBatch, read_queries
from sortig.io.text import MAX_DIGITS, NEWLINE, TAB, put_number, render, render_in_order

DOT, PLUS, MINUS = b".+-"
CHUNK_BYTES = 1 << 22
BYTES_BESIDE_NAMES = 2 * MAX_DIGITS + 10


def locate_bed(
    index: StoredIndex, queries: Path, engine: Engine, *, degenerate: bool = False
) -> Iterator[memoryview]:
    def lines(batch: QueryBatch, chunks: Iterator[np.ndarray]) -> Iterator[memoryview]:
        records, names = index.records[0], join_names(batch.names)
        longest_line = longest_record + int(np.diff(names.bounds).max(initial=0)) + BYTES_BESIDE_NAMES

        def bed(keys: np.ndarray) -> memoryview:
            hits = unpack_hits(index, batch, keys)
            return render(write_bed, len(keys) * longest_line, hits, records, names)

        rows = 1 + CHUNK_BYTES // longest_line
        parts = (keys[first : first + rows] for keys in chunks for first in range(0, len(keys), rows))
        return render_in_order(bed, parts, engine.threads)

    longest_record = int(np.diff(index.records[0].bounds).max(initial=0))
    misses = Misses(degenerate=degenerate)
    for batch, chunks in locate_batches(index, read_queries(queries), engine, degenerate=degenerate):
        yield from lines(batch, misses.watch(batch, chunks))
    misses.warn_of_unsearched(queries, "--degenerate")
    misses.warn_of_absent(queries)


@helper
def put_bed_name(out: U8, at: int, names: NameList, row: int) -> int:
    """Write a name and a tab; returns where the text now ends. BED has no empty fields."""
    start = names.bounds[row]
    length = names.bounds[row + 1] - start
    out[at] = DOT
    for letter in range(length):
        out[at + letter] = names.text[start + letter]
    at += max(length, 1)
    out[at] = TAB
    return at + 1


@kernel
def write_bed(_: int, hits: Located, records: NameList, queries: NameList, out: U8, size: I64) -> None:
    """One item: write a line for each hit."""
    at = 0
    for hit in range(len(hits.query)):
        at = put_bed_name(out, at, records, hits.record[hit])
        at = put_number(out, at, hits.start[hit], TAB)
        at = put_number(out, at, hits.end[hit], TAB)
        at = put_bed_name(out, at, queries, hits.query[hit])
        at = put_number(out, at, 0, TAB)
        out[at] = MINUS if hits.reverse[hit] else PLUS
        out[at + 1] = NEWLINE
        at += 2
    size[0] = at
