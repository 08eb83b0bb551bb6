"""Runs the pipelines' command lines with `sortig-lastz` and with `lastz`, and compares the aligned pairs.

    python benchmarks/agreement.py TARGET.fa:QUERY.fa ... [--sets default chains]

Where the two agree by under 99%, LASTZ runs again with target and query swapped, to show how well it agrees
with itself. The exit status is 1 if sortig falls short of both.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from alignment import LEAST_PAIRS, Genome, paf_runs

CACTUS = "--ambiguous=iupac,100,100 --queryhspbest=100000"
SETS = {
    "lastz": "",
    "one": f"{CACTUS} --step=2 --ydrop=3000 --notransition",
    "two": f"{CACTUS} --step=5 --ydrop=3000",
    "three": f"{CACTUS} --step=4 --ydrop=3500 --hspthresh=2800",
    "four": f"{CACTUS} --step=3 --ydrop=3500 --hspthresh=2600 --gappedthresh=2800",
    "five": f"{CACTUS} --step=2 --ydrop=4000 --hspthresh=2400 --gappedthresh=2600",
    "default": f"{CACTUS} --step=1 --ydrop=4000 --hspthresh=2200 --gappedthresh=2400",
    "chains": "K=2400 H=2000 L=3000 Y=9400 --traceback=800.0M",
}


def pairs(program: str, files: list[str], name: str, swaps: bool = False) -> tuple[np.ndarray, float]:
    """A number for each aligned pair, and the command's seconds."""
    target, query = files[::-1] if swaps else files
    actions = "[multiple]" if name == "chains" else ""
    command = [program, f"{target}[multiple][nameparse=darkspace]", f"{query}[nameparse=darkspace]{actions}"]
    with tempfile.NamedTemporaryFile() as paf:
        started = time.perf_counter()
        subprocess.run([*command, *SETS[name].split(), "--format=paf:wfmash"], stdout=paf, check=True)
        seconds, found = time.perf_counter() - started, [np.empty(0, np.int64)]
        for one, two, strand, _ in paf_runs(Path(paf.name), Genome(Path(target)), Genome(Path(query))):
            found.append(2 * (two << 31 | one if swaps else one << 31 | two) + strand)
    return np.unique(np.concatenate(found)), seconds


def shares(theirs: np.ndarray, ours: np.ndarray) -> list[float]:
    shared = len(np.intersect1d(ours, theirs, assume_unique=True))
    return [shared / max(len(own), 1) for own in (theirs, ours)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pairs", nargs="+", metavar="TARGET:QUERY")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    args, is_short = parser.parse_args(), False
    print("pair\tset\tpairs\tlastz_s\tsortig_s\tfound\tprecision\tlastz_found\tlastz_precision")
    for pair in args.pairs:
        for name in args.sets:
            files = pair.split(":")
            (theirs, slow), (ours, fast) = (pairs(own, files, name) for own in ("lastz", "sortig-lastz"))
            if not len(theirs):
                sys.exit(f"{pair}: LASTZ aligns nothing, so there is nothing to compare")
            if min(found := shares(theirs, ours)) < LEAST_PAIRS:
                found += shares(theirs, pairs("lastz", files, name, swaps=True)[0])
                is_short |= min(found[:2]) < min(found[2:])
            figures = f"{slow:.2f}", f"{fast:.2f}", *(f"{own:.4f}" for own in found)
            print(pair, name, len(theirs), *figures, sep="\t", flush=True)
    return int(is_short)


if __name__ == "__main__":
    sys.exit(main())
