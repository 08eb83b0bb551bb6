"""Letters as base codes, and packed bases as letters on a page of text."""

from collections.abc import Callable
from typing import SupportsBytes

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.device.offsets import owner_of
from sortig.compute.kernel.language import I64, helper, kernel, lsr
from sortig.io.pages import Page, literal
from sortig.sequence.cursors import read_word
from sortig.sequence.views import Sequences, chunk_offsets

NOT_A_BASE = 4
ALPHABET = literal("ACGT")
LETTERS = np.frombuffer(b"ACGT", np.uint8)


def _code_table(*alphabets: bytes) -> np.ndarray:
    table = np.full(256, NOT_A_BASE, np.uint8)
    for alphabet in alphabets:
        table[list(alphabet)] = 0, 1, 2, 3, 3
    return table


ANY_CASE = _code_table(b"ACGTU", b"acgtu")
UPPERCASE = _code_table(b"ACGTU")


def as_bytes(sequence: str | SupportsBytes) -> bytes:
    """One byte for each character, so that positions keep their meaning."""
    return sequence.encode("ascii", "replace") if isinstance(sequence, str) else bytes(sequence)


def encode(text: bytes | np.ndarray, *, skip_lowercase: bool = False) -> np.ndarray:
    """A, C, G and T (or U) as 0 to 3, and all else as NOT_A_BASE."""
    return (UPPERCASE if skip_lowercase else ANY_CASE)[np.frombuffer(text, np.uint8)]


def pack_codes(codes: np.ndarray) -> np.ndarray:
    """32 codes a word, the first in the top bits, with non-bases as A: the packed reference's layout."""
    padded = np.zeros(32 * -(-len(codes) // 32), np.uint8)
    np.bitwise_and(codes, 3, out=padded[: len(codes)])
    octets = padded[0::4] << 6 | padded[1::4] << 4 | padded[2::4] << 2 | padded[3::4]
    return octets.view(">u8").astype(np.uint64)


@helper
def reserve_letters(page: Page, at: int, sequences: Sequences, record: int) -> int:
    page.letters_at[record] = at
    return at + sequences.length[record]


@kernel
def fill_letters(item: int, page: Page, sequences: Sequences, chunks: I64) -> None:
    """For each 32 bases of a sequence on the page: write their letters."""
    index = owner_of(chunks, item)
    record = page.first + index
    done = 32 * (item - chunks[index])
    word = read_word(sequences.text, sequences.start[record] + done)
    at = page.letters_at[record] + done
    for i in range(min(32, sequences.length[record] - done)):
        page.text[at + i] = ALPHABET >> 8 * (lsr(word, 62 - 2 * i) & 3)


def letters_of(device: Device, sequences: Sequences) -> Callable[[Page, slice], None]:
    """The `letters` of a `write_records` whose kernel calls `reserve_letters`."""

    def fill(page: Page, records: slice) -> None:
        chunks, total = chunk_offsets(device, sequences.length[records], 32)
        device.run(fill_letters, total, page, sequences, chunks)

    return fill
