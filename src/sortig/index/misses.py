"""Says which queries had no hit, and why: a primer that silently had none would pass for absent."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sortig.compute.telemetry import notices
from sortig.index.degenerate import classify
from sortig.index.matches import QUERY_SHIFT
from sortig.io.queries import QueryBatch


@dataclass
class _Tally:
    count: int = 0
    first: str = ""

    def add(self, batch: QueryBatch, chosen: np.ndarray) -> None:
        if not self.count and chosen.any():
            self.first = batch.names[chosen.argmax()]
        self.count += int(chosen.sum())

    def __str__(self) -> str:
        many = f"{self.count:,} queries, from {self.first!r} on,"
        return f"query {self.first!r}" if self.count == 1 else many


class Misses:
    def __init__(self, *, degenerate: bool) -> None:
        self._expands_codes = degenerate
        self._queries = 0
        self._coded, self._invalid, self._absent = _Tally(), _Tally(), _Tally()

    def watch(self, batch: QueryBatch, chunks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        """Pass the batch's hit keys on."""
        found = np.zeros(len(batch.ends), bool)
        for keys in chunks:
            found[keys >> QUERY_SHIFT] = True
            yield keys
        coded, invalid = classify(batch)
        coded &= not self._expands_codes
        self._queries += len(found)
        self._coded.add(batch, coded)
        self._invalid.add(batch, invalid)
        self._absent.add(batch, ~(found | coded | invalid))

    def warn_of_unsearched(self, where: object, option: str) -> None:
        if self._coded.count:
            notices.warning(f"{where}: {self._coded} cannot match without {option}, which reads IUPAC codes")
        if self._invalid.count:
            notices.warning(
                f"{where}: {self._invalid} cannot match: empty, or with a letter that is no IUPAC code"
            )

    def warn_of_absent(self, where: object) -> None:
        if not self._queries:
            notices.warning(f"{where}: holds no queries")
        elif self._coded.count + self._invalid.count + self._absent.count == self._queries:
            notices.warning(f"{where}: nothing was found")
        elif self._absent.count:
            notices.warning(f"{where}: {self._absent} had no hit")
