"""Writes counts as a KMC database, in the sorted layout that `kmc_tools` calls KMC1.x.

    PREFIX.kmc_pre   KMCP | for each prefix of p bases, its first record (uint64) | header | 64 | KMCP
    PREFIX.kmc_suf   KMCS | for each k-mer, its other k - p bases, four a byte, and its count | KMCS

Numbers are little-endian. Suffixes are whole bytes, so p and k are equal modulo 4.
"""

import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

from sortig.counts.table import CountTable
from sortig.errors import SortigError
from sortig.io.files import staged

# k, mode (0: plain counts), bytes a count, p, least count, greatest count, k-mers, one strand only.
HEADER = struct.Struct("<6IQ?31x")
# Narrower counts would make `kmc_tools` cap sums and cut histograms short.
COUNT = np.dtype("<u4")
MAX_COUNT = 2**32 - 1
MAX_PREFIX_BASES = 12


def write_kmc(table: CountTable, prefix: Path, min_count: int = 1, max_count: int | None = None) -> None:
    ceiling = MAX_COUNT if max_count is None else max_count
    if table.max_count > MAX_COUNT and (max_count is None or max_count > MAX_COUNT):
        raise SortigError(
            f"{table.path}: has a count of {table.max_count}, but a KMC database holds up to {MAX_COUNT}; "
            f"leave such k-mers out with --max-count {MAX_COUNT}"
        )
    prefix_bases = _prefix_bases(table.k, len(table.counts))
    with staged(Path(f"{prefix}.kmc_pre")) as prefixes, staged(Path(f"{prefix}.kmc_suf")) as suffixes:
        with suffixes.open("wb") as out:
            sizes = _write_suffixes(table, prefix_bases, min_count, max_count, out)
        cutoffs = min(max(min_count, table.min_count), MAX_COUNT), min(ceiling, MAX_COUNT)
        kmers, one_strand = int(sizes.sum()), not table.canonical
        header = HEADER.pack(table.k, 0, COUNT.itemsize, prefix_bases, *cutoffs, kmers, one_strand)
        with prefixes.open("wb") as out:
            out.writelines([b"KMCP", (sizes.cumsum() - sizes).astype("<u8").data])
            out.writelines([header, struct.pack("<I", HEADER.size), b"KMCP"])


def _prefix_bases(k: int, kmers: int) -> int:
    """The prefix length that makes the smallest database."""
    lengths = range(k % 4 or 4, min(k, MAX_PREFIX_BASES) + 1, 4)
    return min(lengths, key=lambda bases: 8 * 4**bases + kmers * (k - bases) // 4)


def _write_suffixes(
    table: CountTable, prefix_bases: int, min_count: int, max_count: int | None, out: BinaryIO
) -> np.ndarray:
    """Returns how many k-mers have each prefix."""
    prefix_bytes, suffix_bytes = -(-prefix_bases // 4), (table.k - prefix_bases) // 4
    suffix_start = 8 * table.kmers.shape[1] - suffix_bytes
    sizes = np.zeros(4**prefix_bases, np.int64)
    out.write(b"KMCS")
    for kmers, counts in table.chunks(min_count, max_count):
        octets = kmers.astype(">u8").view(np.uint8)
        prefixes = np.zeros(len(kmers), np.int64)
        for column in range(suffix_start - prefix_bytes, suffix_start):
            prefixes = prefixes << 8 | octets[:, column]
        sizes[prefixes[0] : prefixes[-1] + 1] += np.bincount(prefixes - prefixes[0])
        count_octets = counts.astype(COUNT).view(np.uint8).reshape(-1, COUNT.itemsize)
        out.write(np.hstack([octets[:, suffix_start:], count_octets]).data)
    out.write(b"KMCS")
    return sizes
