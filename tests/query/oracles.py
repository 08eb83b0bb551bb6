"""Brute-force answers, on strings alone, and the seeded sequences that they are asked about."""

import argparse
import random
import re
import shutil
import tarfile
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from dna import parse_fasta, plain, random_bases, reverse_complement

from sortig.cli.results import add_commands

GENOMES = Path(__file__).parents[3] / "shared" / "data" / "genomes.tar.xz"
TRANSITIONS = {"A": "G", "G": "A", "C": "T", "T": "C"}


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def command(*arguments):
    parser = argparse.ArgumentParser()
    add_commands(parser.add_subparsers())
    args = parser.parse_args([str(argument) for argument in arguments])
    return args.run(args)


def awkward_records(seed, size=3000):
    """Repeats on both strands, Ns, lowercase, palindromes, and records that are short or empty."""
    rng = random.Random(seed)
    repeat, arm = random_bases(rng, 300), random_bases(rng, 70)
    first = [random_bases(rng, size), repeat, "N", "A" * 320, repeat.lower(), "NNRY", "ACGT" * 80]
    second = [reverse_complement(repeat), random_bases(rng, size // 3).lower(), arm, reverse_complement(arm)]
    records = {"chr1": "".join(first), "empty": "", "chr2": "".join(second) + repeat[:150], "gap": "NNNN"}
    return records | {f"short{n}": repeat[n : n + rng.randrange(1, 45)] for n in range(25)}


def first_genomes(count):
    """The first of the real genomes, which are the quickest to unpack."""
    if not GENOMES.exists():
        pytest.skip("the real genomes are absent")
    with tarfile.open(GENOMES) as archive:
        members = (member for member in archive if member.isfile())
        genomes = [parse_fasta(archive.extractfile(next(members)).read().decode()) for _ in range(count)]
    return [{title.split()[0]: bases for title, bases in genome.items()} for genome in genomes]


def occurrences(records, queries):
    """BED6 lines, by query, position and strand."""
    texts = [plain(sequence) for sequence in records.values()]
    names, lines = list(records), []
    for name, query in queries.items():
        if not re.fullmatch("[ACGT]+", plain(query)):
            continue
        hits = []
        for strand, probe in ("+", plain(query)), ("-", reverse_complement(query)):
            for record, text in enumerate(texts):
                start = -1
                while (start := text.find(probe, start + 1)) >= 0:
                    hits.append((record, start, strand))
        lines += [
            f"{names[r]}\t{at}\t{at + len(query)}\t{name}\t0\t{strand}" for r, at, strand in sorted(hits)
        ]
    return lines


def keyed_windows(sequence, pattern, skip_lowercase=False, step=1):
    valid = re.compile("[ACGT]+" if skip_lowercase else "[ACGTacgt]+")
    for start in range(0, len(sequence) - len(pattern) + 1, step):
        if valid.fullmatch(window := sequence[start : start + len(pattern)]):
            yield (
                start,
                "".join(base for base, bit in zip(window.upper(), pattern, strict=True) if bit == "1"),
            )


def seed_table(records, pattern, skip_lowercase, step):
    """The rising positions of each key."""
    table, offset = defaultdict(list), 0
    for sequence in records.values():
        for start, key in keyed_windows(sequence, pattern, skip_lowercase, step):
            table[key].append(offset + start)
        offset += len(sequence)
    return dict(table)


def seed_pairs(table, query, pattern, skip_lowercase, transition):
    pairs = []
    for start, key in keyed_windows(query, pattern, skip_lowercase):
        changed = [key[:at] + TRANSITIONS[key[at]] + key[at + 1 :] for at in range(len(key) * transition)]
        pairs += [(start, position) for variant in [key, *changed] for position in table.get(variant, [])]
    return sorted(pairs)


def kmer_counts(records, k, canonical):
    pieces = [piece for sequence in records.values() for piece in re.findall("[ACGT]+", plain(sequence))]
    kmers = (piece[at : at + k] for piece in pieces for at in range(len(piece) - k + 1))
    return Counter(min(kmer, reverse_complement(kmer)) if canonical else kmer for kmer in kmers)
