"""A dataset's k-mer counts."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from sortig.compute.kernel.language import I64, U32, U64, UInt, kernel
from sortig.compute.kernel.native import call
from sortig.errors import SortigError
from sortig.io.folders import UNSIGNED, Folder, Product, StrPath
from sortig.io.products import open_product
from sortig.sequence.letters import LETTERS, NOT_A_BASE, as_bytes, encode, pack_codes
from sortig.sequence.packed import compare_words
from sortig.sort.keys import KeyTable, by_row, rows_below
from sortig.sort.table import MAX_K

if TYPE_CHECKING:
    import pandas as pd

CHUNK_BASES = 1 << 22
NO_ORDER = np.empty(0, np.uint32)


class CountTable(Product):
    """Sorted distinct k-mers and their counts, mapped from disk by `count_kmers` or `open_counts`."""

    def __init__(self, folder: Folder, summary: dict[str, Any] | None = None) -> None:
        super().__init__({"counts/": folder}, summary or {})
        self.folder, self.path = folder, folder.path
        self.k = folder.number("k", range(1, MAX_K + 1))
        self.canonical: bool = folder.fact("canonical", bool)
        self.min_count = folder.number("min_count")
        """Rarer k-mers were not stored."""
        self.max_count = folder.number("max_count")
        self.total = folder.number("total")
        """Windows counted, whatever `min_count`."""
        self.distinct = folder.number("distinct")
        """Distinct k-mers, whatever `min_count`."""
        self._words = -(-self.k // 32)
        self._chunk_rows = CHUNK_BASES // (32 * self._words)
        self._arrays = None
        if folder.fact("has_kmers", bool):
            kept = folder.number("kept")
            kmers = folder.array("kmers.npy", ("uint64",), kept, self._words)
            self._arrays = kmers, folder.array("counts.npy", UNSIGNED, kept)

    def __repr__(self) -> str:
        return f"<CountTable {str(self.path)!r}: k={self.k}, {self.distinct:,} distinct k-mers>"

    @property
    def kmers(self) -> np.ndarray:
        """uint64 of shape (n, ceil(k / 32)): right-aligned, most significant word first."""
        return self._stored()[0]

    @property
    def counts(self) -> np.ndarray:
        """The count of each row of `kmers`."""
        return self._stored()[1]

    def _stored(self) -> tuple[np.ndarray, np.ndarray]:
        if self._arrays is None:
            raise SortigError(
                f"{self.path}: holds only a histogram; add `counts` to the dataset's products and run again"
            )
        return self._arrays

    def lookup(self, kmers: Iterable[str | bytes] | np.ndarray) -> np.ndarray:
        """The count of each k-mer, as int64: 0 if it is not stored or holds a non-base.

        It takes text, or the rows of `kmers` of a table with the same k. Case does not matter, nor does the
        strand in a canonical table.
        """
        if isinstance(kmers, str | bytes):
            raise TypeError("lookup takes a batch of k-mers, such as [kmer]")
        found = [np.empty(0, np.int64)]
        for chunk in self._in_chunks(kmers):
            codes = self._codes_of_rows(chunk) if _is_packed(chunk[0]) else self._codes_of_texts(chunk)
            found.append(self._lookup_codes(codes))
        return np.concatenate(found)

    def _in_chunks(self, kmers: Iterable[Any]) -> Iterator[Any]:
        if isinstance(kmers, np.ndarray):
            return (kmers[at : at + self._chunk_rows] for at in range(0, len(kmers), self._chunk_rows))
        remaining = iter(kmers)
        return iter(lambda: list(islice(remaining, self._chunk_rows)), [])

    def _codes_of_texts(self, kmers: Iterable[str | bytes]) -> np.ndarray:
        texts = list(map(as_bytes, kmers))
        if misfits := [text for text in texts if len(text) != self.k]:
            shown = misfits[0][:MAX_K].decode("ascii", "replace")
            raise SortigError(f"{self.path}: has k = {self.k}, but {shown!r} has {len(misfits[0])} bases")
        return encode(b"".join(texts)).reshape(-1, self.k)

    def _codes_of_rows(self, kmers: Any) -> np.ndarray:
        rows = np.asarray(kmers, np.uint64).reshape(len(kmers), -1)
        if rows.shape[1] != self._words:
            raise SortigError(
                f"{self.path}: has k = {self.k}, so packed k-mers have the shape (n, {self._words}), "
                f"not {np.shape(kmers)}"
            )
        codes = self._unpack(rows)
        if codes[:, : -self.k].any():
            raise SortigError(f"{self.path}: has k = {self.k}, but these packed k-mers are longer")
        return codes[:, -self.k :]

    def _unpack(self, kmers: np.ndarray) -> np.ndarray:
        """32 codes for each word, so with those before the k-mer's first."""
        octets = np.ascontiguousarray(kmers, ">u8").reshape(-1, self._words).view(np.uint8)
        return (octets[:, :, None] >> np.array([6, 4, 2, 0], np.uint8) & 3).reshape(-1, 32 * self._words)

    def _lookup_codes(self, codes: np.ndarray) -> np.ndarray:
        valid = (codes != NOT_A_BASE).all(axis=1)
        codes = codes & 3
        if self.canonical:
            reverse = 3 - codes[:, ::-1]
            deciding = np.arange(len(codes)), (codes != reverse).argmax(axis=1)
            codes = np.where((reverse[deciding] < codes[deciding])[:, None], reverse, codes)
        keys = pack_codes(np.pad(codes, ((0, 0), (32 * self._words - self.k, 0))).ravel())
        found = np.empty(len(codes), np.int64)
        call(_find_counts, by_row(self.kmers.ravel(), self._words), self.counts, NO_ORDER, keys, found)
        return found * valid

    def chunks(
        self, min_count: int = 1, max_count: int | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The rows of `kmers` and `counts` that pass the filter, in order, a few megabytes at a time."""
        for first in range(0, len(self.counts), self._chunk_rows):
            kmers, counts = (array[first : first + self._chunk_rows] for array in self._stored())
            keep = counts >= min_count
            if max_count is not None:
                keep &= counts <= max_count
            if keep.all():
                yield kmers, counts
            elif keep.any():
                yield kmers[keep], counts[keep]

    def decode(self, kmers: np.ndarray) -> list[str]:
        """Rows of `kmers` as text."""
        text = LETTERS[self._unpack(kmers)[:, -self.k :]].tobytes().decode()
        return [text[start : start + self.k] for start in range(0, len(text), self.k)]

    def to_dataframe(self, min_count: int = 1, max_count: int | None = None) -> "pd.DataFrame":
        """Columns `kmer` and `count`. All rows that pass the filter are loaded."""
        import pandas as pd

        texts, numbers = [], [np.empty(0, np.int64)]
        for kmers, counts in self.chunks(min_count, max_count):
            texts += self.decode(kmers)
            numbers.append(counts.astype(np.int64))
        return pd.DataFrame({"kmer": pd.Series(texts, dtype=str), "count": np.concatenate(numbers)})

    def histogram(self) -> "pd.DataFrame":
        """Columns `multiplicity` and `kmers`: how many distinct k-mers occur that often."""
        import pandas as pd

        return pd.DataFrame(list(self.spectrum.items()), columns=["multiplicity", "kmers"], dtype="int64")

    @property
    def spectrum(self) -> dict[int, int]:
        try:
            rows = (line.split("\t") for line in self.folder.file("histogram.tsv").read_text().splitlines())
            return {int(seen): int(kmers) for seen, kmers in rows}
        except ValueError as error:
            raise self.folder.damaged(f"histogram.tsv cannot be read ({error})") from None


def _is_packed(kmer: object) -> bool:
    """An array of bytes is text."""
    if isinstance(kmer, np.ndarray):
        return kmer.dtype.kind in "iu" and kmer.itemsize > 1
    return isinstance(kmer, int | np.integer | list | tuple)


def open_counts(path: StrPath) -> CountTable:
    """Open `RESULTS/DATASET`, or the `counts` folder in it. Nothing is loaded."""
    return CountTable(open_product(path, "counts"))


@kernel
def _find_counts(_: int, kmers: KeyTable, counts: UInt, order: U32, keys: U64, found: I64) -> None:
    """One item: find each key's count, or 0."""
    words = kmers.words
    for key in range(len(found)):
        row = rows_below(kmers, order, len(counts), keys, key * words)
        is_stored = row < len(counts) and not compare_words(kmers.data, row * words, keys, key * words, words)
        found[key] = counts[row] if is_stored else 0
