"""Queries with IUPAC codes, searched as the plain sequences that they stand for."""

from collections.abc import Callable, Iterable, Iterator
from math import prod

import numpy as np

from sortig.errors import SortigError
from sortig.index.matches import QUERY_SHIFT
from sortig.io.queries import QueryBatch
from sortig.sequence.letters import NOT_A_BASE, encode

IUPAC = {
    **{base: base for base in "ACGT"},
    **{"U": "T", "R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"},
    **{"B": "CGT", "D": "AGT", "H": "ACT", "V": "ACG", "N": "ACGT"},
}
MOST_VARIANTS = 4**10
MOST_VARIANT_BASES = 1 << 30
PART_BASES = 1 << 22

Finder = Callable[[np.ndarray, np.ndarray], Iterator[np.ndarray]]
"""From queries' text and bounds to their hit keys."""

_CHOICES = {
    ord(letter): np.frombuffer(bases.encode(), np.uint8)
    for code, bases in IUPAC.items()
    for letter in (code, code.lower())
}
_DEGENERACY = np.array([len(_CHOICES.get(letter, ())) for letter in range(256)], np.uint8)


def classify(batch: QueryBatch) -> tuple[np.ndarray, np.ndarray]:
    """For each query: whether it is degenerate, and whether it can match nothing at all."""
    places = np.flatnonzero(encode(batch.text) == NOT_A_BASE)
    owners = batch.ends.searchsorted(places, "right")
    degenerate, invalid = np.zeros(len(batch.ends), bool), np.diff(batch.ends, prepend=0) == 0
    degenerate[owners] = True
    invalid[owners[_DEGENERACY[batch.text[places]] == 0]] = True
    return degenerate & ~invalid, invalid


def degenerate_hits(find: Finder, batch: QueryBatch) -> Iterator[np.ndarray]:
    """The hit keys of the batch's degenerate queries. One that is too vague is refused at once."""
    bounds = np.concatenate([[0], batch.ends])
    texts = {
        query: batch.text[bounds[query] : bounds[query + 1]]
        for query in np.flatnonzero(classify(batch)[0]).tolist()
    }
    for query, text in texts.items():
        _refuse_vague(batch.names[query], text)
    return (keys for part in _parts(texts) for keys in _hits_of(find, part))


def _refuse_vague(name: str, text: np.ndarray) -> None:
    tally = np.bincount(_DEGENERACY[text]).tolist()
    variants = prod(choices**letters for choices, letters in enumerate(tally))
    if variants > (most := min(MOST_VARIANTS, MOST_VARIANT_BASES // len(text))):
        cause = f"stands for more than {most:,} sequences; search a part of it with fewer Ns"
    elif 4 * variants > 4 ** len(text):
        cause = "would match at more than one position in four"
    else:
        return
    raise SortigError(f"query {name!r} is too vague to search: it {cause}")


def _variants(text: np.ndarray) -> Iterator[np.ndarray]:
    """Every plain sequence that `text` stands for, as the rows of some matrices."""
    columns = np.flatnonzero(_DEGENERACY[text] > 1)
    total, most = prod(_DEGENERACY[text[columns]].tolist()), max(1, PART_BASES // len(text))
    for first in range(0, total, most):
        numbers = np.arange(first, min(first + most, total))
        rows = np.tile(text, (len(numbers), 1))
        for column in columns:
            choices = _CHOICES[text[column]]
            numbers, digit = np.divmod(numbers, len(choices))
            rows[:, column] = choices[digit]
        yield rows


def _parts(texts: dict[int, np.ndarray]) -> Iterator[list[tuple[int, np.ndarray]]]:
    """Each search costs a pass over the ends of the runs, so queries share one."""
    part: list[tuple[int, np.ndarray]] = []
    bases = 0
    for query, text in texts.items():
        for rows in _variants(text):
            part.append((query, rows))
            bases += rows.size
            if bases >= PART_BASES:
                yield part
                part, bases = [], 0
    if part:
        yield part


def _hits_of(find: Finder, part: list[tuple[int, np.ndarray]]) -> Iterable[np.ndarray]:
    counts, lengths = zip(*(rows.shape for _, rows in part), strict=True)
    owners = np.repeat([query for query, _ in part], counts)
    bounds = np.concatenate([[0], np.repeat(lengths, counts).cumsum()])
    for keys in find(np.concatenate([rows.ravel() for _, rows in part]), bounds):
        yield owners[keys >> QUERY_SHIFT] << QUERY_SHIFT | keys & (1 << QUERY_SHIFT) - 1
