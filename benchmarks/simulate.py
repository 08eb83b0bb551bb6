"""Seeded data for the benchmarks: a genome with repeats, and paired reads of it."""

from pathlib import Path

import numpy as np

LETTERS = np.frombuffer(b"ACGT", np.uint8)
READ_LENGTH, INSERT, INSERT_SD, ERROR_RATE = 150, 400, 40, 0.003
PAIRS_AT_A_TIME = 200_000


def mutate(codes: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    codes = codes.copy()
    places = rng.integers(0, codes.size, int(codes.size * rate))
    codes.reshape(-1)[places] ^= rng.integers(1, 4, len(places), dtype=np.uint8)
    return codes


def genome(size: int, rng: np.random.Generator) -> np.ndarray:
    """Random bases, a twentieth of them in diverged copies of a few repeats."""
    codes = rng.integers(0, 4, size, dtype=np.uint8)
    families = rng.integers(0, 4, (8, 1000), dtype=np.uint8)
    slots = codes[: size // 1000 * 1000].reshape(-1, 1000)
    taken = rng.choice(len(slots), len(slots) // 20, replace=False)
    slots[taken] = mutate(families[taken % len(families)], 0.05, rng)
    return codes


def write_genome(folder: Path, bases: int) -> list[Path]:
    path = folder / "genome.fa"
    path.write_bytes(b">simulated\n" + LETTERS[genome(bases, np.random.default_rng(1))].tobytes() + b"\n")
    return [path]


def write_reads(folder: Path, bases: int, depth: int = 40) -> list[Path]:
    rng = np.random.default_rng(1)
    windows = np.lib.stride_tricks.sliding_window_view(genome(bases // depth, rng), READ_LENGTH)
    paths, pairs = [folder / "reads_1.fq", folder / "reads_2.fq"], bases // (2 * READ_LENGTH)
    blank = np.frombuffer(b"@r\n%b\n+\n%b\n" % (b"N" * READ_LENGTH, b"I" * READ_LENGTH), np.uint8)
    with paths[0].open("wb") as first, paths[1].open("wb") as second:
        for done in range(0, pairs, PAIRS_AT_A_TIME):
            count = min(PAIRS_AT_A_TIME, pairs - done)
            gaps = rng.normal(INSERT - READ_LENGTH, INSERT_SD, count).clip(0, INSERT).astype(int)
            starts = rng.integers(0, len(windows) - INSERT, count)
            for file, codes in (first, windows[starts]), (second, 3 - windows[starts + gaps][:, ::-1]):
                text = np.tile(blank, (count, 1))
                text[:, 3 : 3 + READ_LENGTH] = LETTERS[mutate(codes, ERROR_RATE, rng)]
                file.write(text.data)
    return paths
