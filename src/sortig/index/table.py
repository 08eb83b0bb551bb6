"""A dataset's position index, as users see it."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sortig.compute.engine import Backend, Engine
from sortig.index.misses import Misses
from sortig.index.occurrences import Located, batches_of, locate_batches, unpack_hits
from sortig.index.seeds import seed_hits
from sortig.index.stored import StoredIndex
from sortig.io.folders import StrPath
from sortig.io.products import open_product

if TYPE_CHECKING:
    import pandas as pd


class SeedHits(NamedTuple):
    """Where each pair of matching windows starts, as int64, ordered by query and then by reference."""

    query: np.ndarray
    reference: np.ndarray


class Index(StoredIndex):
    """Every window's position in sorted order, mapped from disk by `build_index` or `open_index`."""

    def __repr__(self) -> str:
        key = f"seed={self.seed}" if self.seed else f"k={self.k}"
        return f"<Index {str(self.path)!r}: {key}, {len(self.permutation):,} windows>"

    def sequences(self) -> "pd.DataFrame":
        """Columns `name`, `start` and `length`, with a row for each record."""
        import pandas as pd

        names, bounds = self.records
        texts = pd.Series(names.decode(np.arange(len(bounds) - 1)), dtype=str)
        return pd.DataFrame({"name": texts, "start": bounds[:-1], "length": np.diff(bounds)})

    def locate(
        self,
        queries: Mapping[str, str | bytes] | Iterable[str | bytes],
        *,
        degenerate: bool = False,
        backend: Backend = "auto",
        threads: int | None = None,
        engine: Engine | None = None,
    ) -> "pd.DataFrame":
        """Every exact occurrence on both strands: columns `chrom`, `start`, `end`, `name` and `strand`.

        `queries` maps names to sequences, or lists sequences, which are then their own names. With
        `degenerate`, an IUPAC code in a query matches each base that it stands for.
        """
        import pandas as pd

        if isinstance(queries, str | bytes):
            raise TypeError("locate takes a batch of queries, such as [query]")
        engine = engine or Engine(backend, threads=threads)
        found = [Located(*[np.empty(0, np.int64)] * len(Located._fields))]
        names: list[str] = []
        misses = Misses(degenerate=degenerate)
        for batch, chunks in locate_batches(self, batches_of(queries), engine, degenerate=degenerate):
            for keys in misses.watch(batch, chunks):
                found.append(unpack_hits(self, batch, keys))
                names += [batch.names[query] for query in found[-1].query.tolist()]
        misses.warn_of_unsearched("locate", "degenerate=True")
        hits = Located(*map(np.concatenate, zip(*found, strict=True)))
        records, rows = np.unique(hits.record, return_inverse=True)
        columns = {
            "chrom": pd.array(self.records[0].decode(records), dtype=str).take(rows),
            "start": hits.start,
            "end": hits.end,
            "name": pd.array(names, dtype=str),
            "strand": pd.array(["+", "-"], dtype=str).take(hits.reverse),
        }
        return pd.DataFrame(columns)

    def seed_hits(
        self, query: str | bytes, *, transition: bool = False, threads: int | None = None
    ) -> SeedHits:
        """Every pair of a window of `query` and an indexed window with the same key, on the forward strand.

        With `transition`, the keys may differ in one base, by A for G or C for T.
        """
        return SeedHits(*seed_hits(self, query, transition, Engine("cpu", threads=threads)))


def open_index(path: StrPath) -> Index:
    """Open `RESULTS/DATASET`, or the `index` folder in it. The permutation is not loaded."""
    return Index(open_product(path, "index"))
