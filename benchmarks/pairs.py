"""Times `sortig.align_pairs` beside parasail on all cores, from lists of strings to scores and CIGARs.

    python benchmarks/pairs.py [--pairs 1000000] [--length 150] [--backend gpu]

Each query has 3% substitutions and often a gap, and lies within a candidate of twice its length.
parasail gets the quicker of its scan and striped functions. It needs `pip install parasail`.
sortig's first call opens the GPU, so it stands apart from the median of the next three.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import time

import numpy as np
import parasail
import simulate

import sortig

SUBSTITUTIONS, LONGEST_GAP = 0.03, 3
MATCH, MISMATCH, GAP_OPEN, GAP_EXTEND = 2, 4, 4, 2
PARASAIL_MODES = {"global": "nw", "local": "sw", "infix": "sg_dx"}
PAIRS_PER_TASK, TASKS_PER_CORE = 2000, 4
REPEATS = 3
pairs: list[list[str]] = []
"""The queries and the candidates. Forked workers inherit them."""


def simulated_pairs(count: int, length: int) -> list[list[str]]:
    rng = np.random.default_rng(1)
    candidates, columns = rng.integers(0, 4, (count, 2 * length), np.uint8), np.arange(length, dtype=np.int16)
    start, gap_at = rng.integers(LONGEST_GAP, length - LONGEST_GAP, (2, count, 1), np.int16)
    gap = rng.integers(-LONGEST_GAP, LONGEST_GAP + 1, (count, 1), np.int16)
    queries = np.take_along_axis(candidates, start + columns + gap * (columns >= gap_at), axis=1)
    sides = simulate.mutate(queries, SUBSTITUTIONS, rng), candidates
    return [[row.tobytes().decode() for row in simulate.LETTERS[side]] for side in sides]


def align_with_parasail(function: str, some: slice) -> list[tuple[int, bytes]]:
    align, matrix = getattr(parasail, function), parasail.matrix_create("ACGT", MATCH, -MISMATCH)
    queries, candidates = (side[some] for side in pairs)
    results = (
        align(*pair, GAP_OPEN + GAP_EXTEND, GAP_EXTEND, matrix)
        for pair in zip(queries, candidates, strict=True)
    )
    return [(result.score, result.cigar.decode) for result in results]


def time_parasail(mode: str, cores: int) -> tuple[float, list[int]]:
    timings, count = [], len(pairs[0])
    step = max(1, min(PAIRS_PER_TASK, count // (TASKS_PER_CORE * cores)))
    with multiprocessing.get_context("fork").Pool(cores) as pool:
        for method in "scan", "striped":
            function = f"{PARASAIL_MODES[mode]}_trace_{method}_16"
            tasks = [(function, slice(first, first + step)) for first in range(0, count, step)]
            started = time.perf_counter()
            parts = pool.starmap(align_with_parasail, tasks)
            timings.append((time.perf_counter() - started, [score for part in parts for score, _ in part]))
            del parts
    return min(timings)


def time_sortig(mode: str, backend: str, cores: int) -> tuple[float, np.ndarray]:
    scoring = {"match": MATCH, "mismatch": MISMATCH, "gap_open": GAP_OPEN, "gap_extend": GAP_EXTEND}
    started = time.perf_counter()
    table = sortig.align_pairs(*pairs, mode, backend=backend, threads=cores, **scoring)
    return time.perf_counter() - started, table["score"].to_numpy(copy=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pairs", type=int, default=1_000_000)
    parser.add_argument("--length", type=int, default=150, help="of a query")
    parser.add_argument("--modes", nargs="+", choices=PARASAIL_MODES, default=list(PARASAIL_MODES))
    parser.add_argument("--backend", choices=["auto", "gpu", "cpu"], default="auto")
    parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)))
    args = parser.parse_args()
    pairs.extend(simulated_pairs(args.pairs, args.length))
    # A process that has opened a GPU must not fork.
    peer = {mode: time_parasail(mode, args.cores) for mode in args.modes}
    print("mode", "first_seconds", "seconds", "parasail_seconds", "speedup", "scores_differing", sep="\t")
    agree = True
    for mode, (peer_seconds, scores) in peer.items():
        runs = [time_sortig(mode, args.backend, args.cores) for _ in range(1 + REPEATS)]
        differing = max(int((own != scores).sum()) for _, own in runs)
        seconds = statistics.median(own for own, _ in runs[1:])
        figures = runs[0][0], seconds, peer_seconds, peer_seconds / seconds
        print(mode, *(f"{figure:.3f}" for figure in figures), differing, sep="\t")
        agree &= not differing
    return int(not agree)


if __name__ == "__main__":
    sys.exit(main())
