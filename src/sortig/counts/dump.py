"""Counts as lines of KMER<TAB>count."""

from collections.abc import Iterator

import numpy as np

from sortig.compute.kernel.language import I64, U8, U64, kernel
from sortig.compute.limits import usable_cores
from sortig.counts.table import CountTable
from sortig.io.text import MAX_DIGITS, NEWLINE, TAB, put_number, render, render_in_order
from sortig.sequence.letters import LETTERS

# The four letters that each packed byte stands for.
QUARTETS = LETTERS[np.arange(256)[:, None] >> np.array([6, 4, 2, 0]) & 3].ravel()


def dump_text(
    table: CountTable, min_count: int = 1, max_count: int | None = None, threads: int | None = None
) -> Iterator[memoryview]:
    def lines(chunk: tuple[np.ndarray, np.ndarray]) -> memoryview:
        kmers, counts = chunk
        most = len(counts) * (table.k + MAX_DIGITS + 2)
        return render(write_counts, most, kmers.ravel(), counts.astype(np.int64), table.k, QUARTETS)

    return render_in_order(lines, table.chunks(min_count, max_count), threads or usable_cores())


@kernel
def write_counts(_: int, kmers: U64, counts: I64, k: int, quartets: U8, out: U8, size: I64) -> None:
    """One item: write a line for each k-mer."""
    words = (k + 31) // 32
    at = 0
    for row in range(len(counts)):
        bases = k - 32 * (words - 1)
        for column in range(words):
            word = kmers[row * words + column] << (64 - 2 * bases)
            # The last four may run past the word's bases; what follows overwrites them.
            for quartet in range((bases + 3) // 4):
                octet = (word >> (56 - 8 * quartet)) & 255
                for letter in range(4):
                    out[at + 4 * quartet + letter] = quartets[4 * octet + letter]
            at += bases
            bases = 32
        out[at] = TAB
        at = put_number(out, at + 1, counts[row], NEWLINE)
    size[0] = at
