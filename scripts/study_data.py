"""Makes the tutorial's seeded study: six samples of a few genomes, with a host's reads and with adapters."""

import argparse
from pathlib import Path

import numpy as np
from isal import igzip

LETTERS = np.frombuffer(b"ACGT", np.uint8)
ADAPTERS = b"AGATCGGAAGAGCACACGTCTGAACTCCAGTCAC", b"AGATCGGAAGAGCGTCGTGTAGGGAAAGAGTGT"
SAMPLES, READ_LENGTH, INSERT, INSERT_SPREAD, LEAST_INSERT = 6, 150, 300, 90, 60
ERROR_RATE, HOST_DIVERGENCE, DEPTH = 0.003, 0.001, 5
MICROBES, GENOME_BASES = 3, 260_000


def codes_of(text: bytes) -> np.ndarray:
    letters = np.frombuffer(text.upper(), np.uint8)
    return LETTERS.searchsorted(letters[np.isin(letters, LETTERS)]).astype(np.uint8)


def read_genome(path: Path) -> np.ndarray:
    """Its records end to end."""
    return codes_of(b"".join(line for line in path.read_bytes().splitlines() if not line.startswith(b">")))


def mutated(rng: np.random.Generator, codes: np.ndarray, rate: float) -> np.ndarray:
    places, codes = rng.integers(0, codes.size, int(codes.size * rate)), codes.copy()
    codes.reshape(-1)[places] ^= rng.integers(1, 4, len(places), dtype=np.uint8)
    return codes


def read_pairs(rng: np.random.Generator, genome: np.ndarray, count: int, name: str) -> list[bytes]:
    """Each mate's FASTQ. A read runs on into the adapter, and then into the G of a dark cycle."""
    sizes = rng.normal(INSERT, INSERT_SPREAD, (count, 1)).clip(LEAST_INSERT).astype(np.int32)
    starts, along = rng.integers(0, len(genome) - sizes), np.arange(READ_LENGTH)
    forward = genome.take(starts + along, mode="clip")
    reverse = 3 - genome.take(starts + sizes - 1 - along, mode="clip")
    is_turned, texts = rng.random((count, 1)) < 0.5, []
    for adapter, own, other in zip(ADAPTERS, (forward, reverse), (reverse, forward), strict=True):
        tail = codes_of(adapter + b"G").take(along - sizes, mode="clip")
        reads = mutated(rng, np.where(along < sizes, np.where(is_turned, other, own), tail), ERROR_RATE)
        form = b"@%b.%%d\n%%b\n+\n%b\n" % (name.encode(), b"F" * READ_LENGTH)
        texts.append(b"".join(map(form.__mod__, enumerate(LETTERS[reads].view(f"S{READ_LENGTH}")[:, 0]))))
    return texts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--genomes", type=Path, nargs="+", help="FASTA, the host's first (default: random)")
    args, rng = parser.parse_args(), np.random.default_rng(1)
    shares = ([1 - gc, gc, gc, 1 - gc] for gc in np.linspace(0.35, 0.65, MICROBES + 1))
    made = (rng.choice(4, GENOME_BASES, p=np.divide(own, 2)).astype(np.uint8) for own in shares)
    host, *microbes = map(read_genome, args.genomes) if args.genomes else made
    genomes = {"host": host} | {f"microbe{number}": own for number, own in enumerate(microbes, 1)}
    args.folder.mkdir(parents=True, exist_ok=True)
    for file, names in ("host.fa", ["host"]), ("truth.fa", list(genomes)):
        records = (b">%b\n%b\n" % (name.encode(), LETTERS[genomes[name]].tobytes()) for name in names)
        (args.folder / file).write_bytes(b"".join(records))
    genomes["host"], sheet = mutated(rng, host, HOST_DIVERGENCE), "sample,group,short_reads_1,short_reads_2\n"
    for day in range(1, SAMPLES + 1):
        texts = [
            read_pairs(rng, own, int(DEPTH * rng.lognormal(0, 0.7) * len(own) / 2 / READ_LENGTH), name)
            for name, own in genomes.items()
        ]
        files = f"day{day}_R1.fq.gz", f"day{day}_R2.fq.gz"
        for file, parts in zip(files, zip(*texts, strict=True), strict=True):
            (args.folder / file).write_bytes(igzip.compress(b"".join(parts), 1, mtime=0))
        sheet += f"day{day},gut,{','.join(files)}\n"
    (args.folder / "samples.csv").write_text(sheet)


if __name__ == "__main__":
    main()
