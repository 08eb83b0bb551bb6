"""Related genomes, and plain readers of their alignments."""

import random
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from dna import random_bases, write_fasta
from support import scratch

from sortig import read_dataset
from sortig.alignment.pipeline import Aligner
from sortig.alignment.settings import AlignmentSettings, suffix_of
from sortig.compute.telemetry import Recorder

COMPLEMENT = str.maketrans("ACGTacgt", "TGCAtgca")
TRANSITION = str.maketrans("ACGT", "GTAC")
DEFAULTS = AlignmentSettings()


def flipped(sequence):
    return sequence.translate(COMPLEMENT)[::-1]


def diverged(rng, sequence, rate):
    """Half of the changes are transitions, and a tenth are gaps."""

    def changed(base):
        fate = rng.random()
        if fate < 0.1:
            return "" if fate < 0.05 else base + random_bases(rng, rng.randint(1, 8))
        return base.translate(TRANSITION) if fate < 0.6 else rng.choice("ACGT")

    return "".join(changed(base) if rng.random() < rate else base for base in sequence)


def related_genomes(seed, blocks=12):
    """With inversions, a scattered and a tandem repeat, poly-A, lowercase, and N."""
    rng = random.Random(seed)
    repeat, unit = random_bases(rng, 300), random_bases(rng, 60)
    ours = [
        random_bases(rng, rng.randint(200, 1500)) + diverged(rng, repeat, 0.1) * (n % 5 == 0)
        for n in range(blocks)
    ]
    ours[1] += "".join(diverged(rng, unit, 0.05) for _ in range(4)) + random_bases(rng, 300)
    ours[2] += "A" * 50 + random_bases(rng, 100)
    theirs = [diverged(rng, block, rng.uniform(0.02, 0.3)) for block in ours]
    theirs[3:5] = [flipped(theirs[3] + theirs[4]), random_bases(rng, 800) + "A" * 45]
    for side in ours, theirs:
        at = rng.randrange(blocks // 2, blocks)
        side[at] = side[at][:40] + side[at][40:150].lower() + side[at][150:]
        side[0] = side[0][:100] + "N" * rng.randint(1, 12) + side[0][100:]
    cut = blocks // 2
    return (
        {"t1": "".join(ours[:cut]), "t2": "".join(ours[cut:])},
        {"q1": "".join(theirs[: cut + 1]), "short": "ACGT", "q2": flipped("".join(theirs[cut + 1 :]))},
    )


def align(tmp, target, query, engine, form="paf", shards=1, recorder=None, **settings):
    """The path of the result. Genomes given as records are written beside it, as target.fa and query.fa."""
    work, packed = scratch(tmp), []
    for name, genome in ("target", target), ("query", query):
        fasta = genome if isinstance(genome, Path) else write_fasta(work / f"{name}.fa", genome)
        packed.append(read_dataset(fasta, name=name, engine=engine.but(backend="cpu")))
    settings = AlignmentSettings(**{"gapped": form != "segments", "form": form} | settings)
    aligner = Aligner(*packed, settings, engine.but(recorder=recorder or Recorder()))
    parts = [aligner.seed(shard, shards) for shard in range(shards if shards > 1 else 0)]
    aligned = aligner.align(parts)
    return Path(shutil.copy(aligned.files[f"alignment/query.{suffix_of(form)}"], work))


def lastz(folder, *options):
    command = ["lastz", "target.fa[multiple]", "query.fa", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


class Alignment(NamedTuple):
    """Its query start is on the strand that is aligned."""

    target: str
    query: str
    strand: str
    target_start: int
    query_start: int
    score: int
    cigar: tuple

    def columns(self):
        """Each one's operation, and its places in the target and the query."""
        ours, theirs = self.target_start, self.query_start
        for count, operation in self.cigar:
            for _ in range(count):
                yield operation, ours, theirs
                ours, theirs = ours + (operation != "I"), theirs + (operation != "D")

    def rows(self, target, query):
        ours, theirs = target[self.target], query[self.query]
        theirs = flipped(theirs) if self.strand == "-" else theirs
        columns = list(self.columns())
        return (
            "".join("-" if operation == "I" else ours[at] for operation, at, _ in columns),
            "".join("-" if operation == "D" else theirs[at] for operation, _, at in columns),
        )


def read_paf(text):
    found = []
    for line in text.splitlines():
        query, size, start, end, strand, target, _, target_start, *rest = line.split("\t")
        tags = {tag[:2]: tag[5:] for tag in rest[4:]}
        cigar = tuple((int(count), operation) for count, operation in re.findall(r"(\d+)(\D)", tags["cg"]))
        first = int(start) if strand == "+" else int(size) - int(end)
        found.append(Alignment(target, query, strand, int(target_start), first, int(tags["AS"]), cigar))
    return found


def aligned_pairs(alignments):
    return [
        (*one[:3], *places) for one in alignments for operation, *places in one.columns() if operation in "=X"
    ]


def score_of(ours, theirs, settings=DEFAULTS):
    gaps = re.findall("-+", f"{ours} {theirs}")
    pairs = [pair for pair in zip(ours.upper(), theirs.upper(), strict=True) if "-" not in pair]
    scores = (
        settings.fill_score if "N" in (a, b) else settings.matrix[4 * "ACGT".index(a) + "ACGT".index(b)]
        for a, b in pairs
    )
    return sum(scores) - sum(settings.gap_open + settings.gap_extend * len(gap) for gap in gaps)
