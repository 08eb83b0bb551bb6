"""Sequences as strings, and the simplest FASTA."""

import random

COMPLEMENT = str.maketrans("ACGT", "TGCA")


def plain(sequence):
    return sequence.upper().replace("U", "T")


def reverse_complement(sequence):
    return plain(sequence).translate(COMPLEMENT)[::-1]


def canonical(sequence):
    return min(sequence, reverse_complement(sequence))


def random_bases(source, length, weights=None):
    """`source` is a seed, or a generator to draw from."""
    rng = source if isinstance(source, random.Random) else random.Random(source)
    return "".join(rng.choices("ACGT", weights, k=length))


def write_fasta(path, records):
    """`records` is a dict by name, or sequences to number."""
    named = records.items() if isinstance(records, dict) else enumerate(records)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f">{name}\n{sequence}\n" for name, sequence in named), "utf-8")
    return path


def parse_fasta(text):
    """Sequences by their whole title."""
    records = (record.split("\n", 1) for record in ("\n" + text).split("\n>")[1:])
    return {title: lines.replace("\n", "") for title, lines in records}


def read_fasta(path):
    return parse_fasta(path.read_text("utf-8"))
