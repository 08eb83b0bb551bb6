"""A window's key: as words inside kernels, and as one Python int outside them.

In kernels a key is left-aligned, so that its first word alone nearly always decides:

    k = 33    word 0: bases 0 to 31    word 1: base 32, then zeros
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sortig.compute.kernel.language import U32, U64, below, helper, lsr
from sortig.compute.kernel.structs import Struct, Structs
from sortig.sequence.packed import reverse_complement, top_bases, word_at
from sortig.sort.table import TableSettings


class KeyRange(NamedTuple):
    low: int
    high: int
    """Inclusive."""


class SeedRun(Struct):
    """A run of 1s in a seed."""

    offset: int
    length: int


class KeyShape(NamedTuple):
    bases: int
    words: int
    canonical: int
    seed_runs: Structs[SeedRun]
    """Empty without a seed."""


class KeyTable(NamedTuple):
    """Keys stored by row or, so that a GPU's threads write side by side, by column."""

    data: U64
    words: int
    row_step: int
    word_step: int


def by_row(data: Any, words: int) -> KeyTable:
    return KeyTable(data, words, words, 1)


def by_column(data: Any, words: int) -> KeyTable:
    return KeyTable(data, words, 1, len(data) // words)


def key_shape(table: TableSettings, upload: Callable[[np.ndarray], Any]) -> KeyShape:
    runs = [SeedRun(offset=run.start(), length=len(run[0])) for run in re.finditer("1+", table.seed or "")]
    words = np.array([run.words for run in runs], np.int64).ravel()
    return KeyShape(table.key_bases, table.key_words, table.canonical, upload(words))


def padding_bits(table: TableSettings) -> int:
    return 64 * table.key_words - 2 * table.key_bases


def to_words(key: int, table: TableSettings) -> np.ndarray:
    return np.frombuffer((key << padding_bits(table)).to_bytes(8 * table.key_words), ">u8").astype(np.uint64)


def from_words(words: np.ndarray, table: TableSettings) -> int:
    return int.from_bytes(words.astype(">u8").tobytes()) >> padding_bits(table)


def to_text(key: int, table: TableSettings) -> str:
    return "".join("ACGT"[key >> 2 * place & 3] for place in reversed(range(table.key_bases)))


@helper
def key_word(keys: KeyTable, row: int, word: int) -> int:
    return keys.data[row * keys.row_step + word * keys.word_step]


@helper
def rows_below(rows: KeyTable, order: U32, count: int, keys: U64, at: int) -> int:
    """How many of `count` sorted rows are less than the key at `keys[at]`. An empty `order` is 0, 1, 2..."""
    low, high = 0, count
    while low < high:
        middle = (low + high) >> 1
        row, word = order[middle] if len(order) else middle, 0
        while word < rows.words - 1 and key_word(rows, row, word) == keys[at + word]:
            word += 1
        if below(key_word(rows, row, word), keys[at + word]):
            low = middle + 1
        else:
            high = middle
    return low


@helper
def seed_key(bases: U64, position: int, shape: KeyShape) -> int:
    key = taken = 0
    for run in range(len(shape.seed_runs)):
        offset, length = shape.seed_runs[run].offset, shape.seed_runs[run].length
        key |= lsr(word_at(bases, position + offset) & top_bases(length), 2 * taken)
        taken += length
    return key


@helper
def strand_word(bases: U64, position: int, shape: KeyShape, word: int, reverse: int) -> int:
    count = min(shape.bases - 32 * word, 32)
    if reverse:
        start = position + shape.bases - 32 * word - count
        return reverse_complement(word_at(bases, start)) << (64 - 2 * count)
    return word_at(bases, position + 32 * word) & top_bases(count)


@helper
def write_key(bases: U64, position: int, shape: KeyShape, keys: KeyTable, row: int) -> None:
    if len(shape.seed_runs):
        keys.data[row] = seed_key(bases, position, shape)
    elif shape.words == 1:
        key = strand_word(bases, position, shape, 0, reverse=False)
        other = strand_word(bases, position, shape, 0, reverse=True) if shape.canonical else key
        keys.data[row] = other if below(other, key) else key
    else:
        reverse = False
        for word in range(shape.words if shape.canonical else 0):
            forward = strand_word(bases, position, shape, word, reverse=False)
            backward = strand_word(bases, position, shape, word, reverse=True)
            if forward != backward:
                reverse = below(backward, forward)
                break
        for word in range(shape.words):
            at = row * keys.row_step + word * keys.word_step
            keys.data[at] = strand_word(bases, position, shape, word, reverse)
