"""Removes a host from simulated pairs with sortig, deacon and minimap2, and prints what each gets wrong.

    python benchmarks/host.py HOST.fa MICROBES.fa [--deacon PYTHON] [--pairs 500000]

PYTHON is an interpreter with PyPI's deacon, which has no indexer. Its index is made here, of the minimizers
that deacon itself reports in the host.
"""

import argparse
import gzip
import re
import struct
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np

import sortig

sys.path.append(str(Path(__file__).parents[1] / "scripts"))
from study_data import LETTERS, codes_of, mutated, read_genome, read_pairs

K, WINDOW, INDEX_VERSION, PIECE = 31, 15, 3, 100_000
DIVERGENCES, SHARES = (0.001, 0.01), (0.01, 0.5, 0.99)


def deacon_keys(codes: np.ndarray) -> np.ndarray:
    """Of each window. A, C, T and G are 0 to 3, and the first base is lowest."""
    codes, count = (codes ^ codes >> 1).astype(np.uint64), len(codes) - K + 1
    forward, reverse = np.zeros((2, count), np.uint64)
    for at in range(K):
        forward |= codes[at : at + count] << 2 * at
        reverse |= (codes[at : at + count] ^ 2) << 2 * (K - 1 - at)
    return np.minimum(forward, reverse)


def deacon(args: argparse.Namespace, path: Path, **options: object) -> None:
    code = f"import deacon; deacon.Index({str(args.folder / 'index')!r}).filter({str(path)!r}, **{options})"
    subprocess.run([args.deacon, "-c", code], check=True, capture_output=True)


def index_for_deacon(args: argparse.Namespace, host: np.ndarray) -> None:
    def write(keys: np.ndarray) -> None:
        keys = np.unique(keys)
        header = struct.pack("<3BQ", INDEX_VERSION, K, WINDOW, len(keys))
        (args.folder / "index").write_bytes(header + keys.tobytes())

    pieces = [host[at : at + PIECE + K + WINDOW] for at in range(0, len(host) - K, PIECE)]
    write(np.concatenate(list(map(deacon_keys, pieces))))
    (path := args.folder / "pieces.fa").write_bytes(
        b"".join(b">p\n%b\n" % LETTERS[own].data for own in pieces)
    )
    deacon(args, path, debug=str(hits := args.folder / "hits.tsv"), output="/dev/null")
    kmers = b"".join(re.findall(rb"\b[ACGT]{%d}\b" % K, hits.read_bytes()))
    write(deacon_keys(codes_of(kmers))[::K])


def staying(args: argparse.Namespace, tool: str, host: sortig.Dataset, reads: list[Path]) -> set[bytes]:
    out = args.folder / "out"
    if tool == "sortig":
        product = sortig.clean_reads(sortig.read_dataset(r1=reads[0], r2=reads[1], host=host), trim=False)
        text = gzip.decompress(product.files["reads/R1.fastq.gz"].read_bytes())
    elif tool == "deacon":
        deacon(args, reads[0], input2=str(reads[1]), deplete=True, output=str(out))
        text = out.read_bytes()
    else:
        command = ["minimap2", "-x", "sr", "-c", "--secondary=no", args.folder / "host.mmi", *reads]
        mapped = re.findall(rb"(?m)^\S+", subprocess.run(command, check=True, capture_output=True).stdout)
        return set(re.findall(rb"(?m)^@(\S+)", reads[0].read_bytes())) - set(mapped)
    return set(re.findall(rb"(?m)^@(\S+)", text))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in "host", "microbes":
        parser.add_argument(name, type=Path)
    parser.add_argument("--deacon", metavar="PYTHON")
    parser.add_argument("--pairs", type=int, default=500_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--folder", type=Path, default=Path("results/benchmark/host"))
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    rng, host, microbes = np.random.default_rng(args.seed), read_genome(args.host), read_genome(args.microbes)
    packed, reads = sortig.read_dataset(args.host), [args.folder / f"R{mate}.fq" for mate in (1, 2)]
    subprocess.run(["minimap2", "-x", "sr", "-d", args.folder / "host.mmi", args.host], capture_output=True)
    if args.deacon:
        index_for_deacon(args, host)
    print("divergence\thost_pairs\tmicrobial_pairs\ttool\thost_left\tmicrobial_lost")
    for divergence, share in product(DIVERGENCES, SHARES):
        counts = round(share * args.pairs), round((1 - share) * args.pairs)
        genomes = mutated(rng, host, divergence), microbes
        texts = [read_pairs(rng, *own) for own in zip(genomes, counts, "hm", strict=True)]
        for path, parts in zip(reads, zip(*texts, strict=True), strict=True):
            path.write_bytes(b"".join(parts))
        for tool in "sortig", *["deacon"] * bool(args.deacon), "minimap2":
            names = staying(args, tool, packed, reads)
            left = sum(name.startswith(b"h") for name in names)
            print(divergence, *counts, tool, left, counts[1] - len(names) + left, sep="\t", flush=True)


if __name__ == "__main__":
    main()
