"""Reads with names and qualities, and what samtools makes of a BAM file."""

import gzip
import random
import shutil
import subprocess
from typing import NamedTuple

import pytest

needs_samtools = pytest.mark.skipif(not shutil.which("samtools"), reason="needs samtools")


class Read(NamedTuple):
    title: str
    bases: str
    qualities: str


def named(pairs, prefix="r"):
    rng = random.Random(prefix)
    return [
        tuple(
            Read(f"{prefix}{number}/{mate} x y", own, "".join(rng.choices("#5?FI", k=len(own))))
            for mate, own in enumerate(pair, 1)
        )
        for number, pair in enumerate(pairs)
    ]


def write_fastq(path, reads):
    path.write_text("".join("@{}\n{}\n+\n{}\n".format(*own) for own in reads))
    return path


def write_mates(folder, pairs):
    return {f"r{n}": write_fastq(folder / f"s_R{n}.fq", [pair[n - 1] for pair in pairs]) for n in (1, 2)}


def read_fastq(path):
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    return [Read(title[1:], bases, own) for title, bases, _, own in zip(*[iter(lines)] * 4, strict=True)]


def samtools(*words, **options):
    ran = subprocess.run(["samtools", *map(str, words)], capture_output=True, text=True, **options)
    assert ran.returncode == 0, ran.stderr
    return ran


class Record(NamedTuple):
    name: str
    flag: int
    contig: str
    position: int
    quality: int
    cigar: str
    mate_contig: str
    mate_position: int
    insert: int
    bases: str
    qualities: str
    tags: dict


def records(path, *region):
    rows = (line.split("\t") for line in samtools("view", path, *region).stdout.splitlines())
    kinds = list(Record.__annotations__.values())[:-1]
    return [
        Record(*(kind(own) for kind, own in zip(kinds, row, strict=False)), {t[:2]: t[5:] for t in row[11:]})
        for row in rows
    ]
