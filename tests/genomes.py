"""Seeded genomes and reads, and plain readers of what the assembler writes."""

import random
import re
from dataclasses import dataclass
from pathlib import Path

from dna import random_bases, read_fasta, reverse_complement, write_fasta

from sortig import Dataset, read_dataset
from sortig.assembly.assembler import assemble
from sortig.compute.telemetry import Recorder
from sortig.config.schema import check_options
from sortig.config.settings import stage_settings

PRODUCTS = ("contigs.fa", "contigs.gfa", "contigs.tsv", "contigs.depth.tsv")

GENOME = random_bases(0, 12_000)
REPEAT = random_bases(1, 1500)
FLANKS = [random_bases(seed, 3000) for seed in range(2, 6)]
REPETITIVE = REPEAT.join(FLANKS)


def with_errors(rng, sequence, rate):
    bases = list(sequence)
    position = int(rng.expovariate(rate)) if rate else len(bases)
    while position < len(bases):
        bases[position] = rng.choice("ACGT".replace(bases[position], ""))
        position += 1 + int(rng.expovariate(rate))
    return "".join(bases)


def read_pairs(genome, depth, *, length=100, insert=300, errors=0.003, circular=False, seed=0):
    rng = random.Random(seed)
    pairs = []
    template = genome * 2 if circular else genome
    for _ in range(len(genome) * depth // (2 * length)):
        size = max(length, round(rng.gauss(insert, insert / 10)))
        start = rng.randrange(len(genome) if circular else len(genome) - size + 1)
        fragment = template[start : start + size]
        mates = [
            with_errors(rng, strand[:length], errors) for strand in (fragment, reverse_complement(fragment))
        ]
        rng.shuffle(mates)
        pairs.append(tuple(mates))
    return pairs


def community():
    """Reads with all that makes a tie: strains, repeats, a circle, low coverage, Ns and uneven lengths."""
    rng = random.Random(7)
    pairs = read_pairs(REPETITIVE, 25) + read_pairs(with_errors(rng, REPETITIVE, 0.01), 12, seed=1)
    pairs += read_pairs(GENOME, 4, seed=2) + read_pairs(random_bases(8, 2000), 30, circular=True)
    for number in range(0, len(pairs), 7):
        one, two = pairs[number]
        cut = rng.choice([49, rng.randrange(99)])
        pairs[number] = (one[:cut] + "N" + one[cut + 1 : 99], two[: rng.randrange(101)])
    return pairs


def write_pairs(folder, pairs):
    return {
        f"r{side + 1}": [write_fasta(folder / f"{side}.fa", [pair[side] for pair in pairs])]
        for side in (0, 1)
    }


def read_gfa(path):
    """Segments by name, and links as (from, strand, to, strand, overlap)."""
    header, *rows = (line.split("\t") for line in path.read_text().splitlines())
    assert header == ["H", "VN:Z:1.0"]
    links = [(*row[1:5], int(row[5].removesuffix("M"))) for row in rows if row[0] == "L"]
    return {row[1]: row[2] for row in rows if row[0] == "S"}, links


def oriented(sequence, strand):
    return sequence if strand == "+" else reverse_complement(sequence)


def occurs_in(contig, genome):
    return contig in genome or reverse_complement(contig) in genome


def substitutions(contig, genome):
    """The fewest mismatches of the whole contig against either strand, without gaps."""
    fewest = len(contig)
    for strand in genome, reverse_complement(genome):
        probes = range(0, len(contig) - 25, 50)
        starts = {hit.start() - at for at in probes for hit in re.finditer(contig[at : at + 25], strand)}
        for start in starts:
            if 0 <= start <= len(strand) - len(contig):
                fewest = min(fewest, sum(map(str.__ne__, contig, strand[start:])))
    return fewest


@dataclass
class Assembly:
    folder: Path
    recorder: Recorder

    @property
    def contigs(self):
        return list(read_fasta(self.folder / "contigs.fa").values())

    @property
    def products(self):
        return {name: (self.folder / name).read_bytes() for name in PRODUCTS}

    def table(self, name="contigs.tsv"):
        header, *rows = (line.split("\t") for line in (self.folder / name).read_text().splitlines())
        return [dict(zip(header, row, strict=True)) for row in rows]


def read_files(files, engine, name="sample"):
    """`files` are single reads, or lists by their role."""
    return read_dataset(**files if isinstance(files, dict) else {"files": files}, name=name, engine=engine)


def assemble_dataset(folder, datasets, engine, **options):
    """One dataset, or several together. The checkpoint and the products go to `folder`."""
    settings = stage_settings("contigs", check_options("contigs", options, "test"))
    datasets = [datasets] if isinstance(datasets, Dataset) else datasets
    with engine.job("assemble") as job:
        assemble("sample", datasets, settings, job, folder / "checkpoints" / "graph.npz").save(folder)
    return Assembly(folder, job.recorder)


def assemble_files(folder, files, engine, **options):
    return assemble_dataset(folder, read_files(files, engine), engine, **options)


def assemble_pairs(folder, pairs, engine, **options):
    return assemble_files(folder, write_pairs(folder, pairs), engine, **options)
