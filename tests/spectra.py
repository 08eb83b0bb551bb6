"""Simulated reads, and their k-mer spectra."""

from collections import Counter
from functools import cache

import numpy as np

from sortig.io.folders import Folder

K = 21


def kmer_histogram(rows, canonical=True):
    windows = np.lib.stride_tricks.sliding_window_view(rows, K, axis=1)
    keys = sum(windows[..., i] << 2 * (K - 1 - i) for i in range(K))
    if canonical:
        keys = np.minimum(keys, sum((3 - windows[..., i]) << 2 * i for i in range(K)))
    return dict(sorted(Counter(np.unique(keys, return_counts=True)[1].tolist()).items()))


def genome_with_repeats(size):
    genome = np.random.default_rng(0).integers(0, 4, size)
    genome[-size // 10 :] = np.tile(genome[: size // 50], 5)
    return genome


def reads_of(genome, coverage, error_rate=0.01):
    rng = np.random.default_rng(coverage)
    reads = genome[
        (rng.integers(0, len(genome), (coverage * len(genome) // 100, 1)) + np.arange(100)) % len(genome)
    ]
    reads[::2] = 3 - reads[::2, ::-1]
    return np.where(rng.random(reads.shape) < error_rate, reads ^ rng.integers(1, 4, reads.shape), reads)


def write_counts(dataset, histogram, canonical=True):
    (folder := dataset / "counts").mkdir(parents=True)
    rows = dict.fromkeys(range(1, 10_001), 0) | histogram
    (folder / "histogram.tsv").write_text(
        "".join(f"{times}\t{distinct}\n" for times, distinct in rows.items())
    )
    Folder(folder).seal("counts", k=K, canonical=canonical)


def diploid_histogram(size, coverage, heterozygosity):
    rng = np.random.default_rng(1)
    one = rng.integers(0, 4, size)
    other = np.where(rng.random(size) < heterozygosity, one ^ rng.integers(1, 4, size), one)
    return kmer_histogram(np.vstack([reads_of(one, coverage // 2), reads_of(other, coverage // 2 + 1)]))


@cache
def plasmid_histogram(size=100_000, coverage=30, plasmid=5000, plasmid_coverage=900):
    bases = np.random.default_rng(2).integers(0, 4, size + plasmid)
    return kmer_histogram(
        np.vstack([reads_of(bases[:size], coverage), reads_of(bases[size:], plasmid_coverage)])
    )
