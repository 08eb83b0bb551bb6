"""Plants variants in a genome, maps its reads with sortig and with minimap2, and scores both BAM files.

    python benchmarks/bam.py GENOME.fa [--depth 20]

It needs art_illumina, minimap2, samtools, bcftools and Debian's PicardCommandLine. The exit status is 1 if
sortig's file is invalid, misplaces over 0.1% of its sure reads, or gives 1% fewer variants than minimap2's.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "scripts"))
from study_data import LETTERS, read_genome

SPACING, INDEL_SHARE, LONGEST_INDEL = 500, 0.25, 10
SURE_QUALITY, NEAR, MOST_MISPLACED, LEAST_FOUND = 30, 150, 0.001, 0.99
MAPPERS = {
    "minimap2": "minimap2 -t {0} -ax sr ref.fa R1.fq R2.fq | samtools sort -@ {0} -o minimap2.bam"
    " && samtools index minimap2.bam",
    "sortig": "sortig map ref.fa -1 R1.fq -2 R2.fq -t {0} -o out && mv out/*/bam/*.bam sortig.bam",
}


def shell(command: str) -> list[str]:
    with open("log", "a") as log:
        return subprocess.check_output(
            ["bash", "-eo", "pipefail", "-c", command], stderr=log, text=True
        ).splitlines()


def plant_variants(rng: np.random.Generator, genome: str) -> np.ndarray:
    """Writes ref.fa, truth.vcf and sample.fa. Returns the reference's place of each base of the sample."""
    lines = ["##fileformat=VCFv4.2", "##contig=<ID=ref>", "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO"]
    sample, copies = list(genome), np.ones(len(genome), int)
    for first in range(SPACING, len(genome) - 2 * SPACING, SPACING):
        at, size = first + rng.integers(SPACING - 2 * LONGEST_INDEL), rng.integers(1, LONGEST_INDEL + 1)
        old, kind = genome[at], rng.random()
        if kind < INDEL_SHARE / 2:
            old, new = genome[at : at + size + 1], old
        elif kind < INDEL_SHARE:
            new = old + "".join(rng.choice(list("ACGT"), size))
        else:
            new = str(rng.choice(list("ACGT".replace(old, ""))))
        sample[at : at + len(old)] = parts = [new] + [""] * (len(old) - 1)
        copies[at : at + len(old)] = list(map(len, parts))
        lines.append(f"ref\t{at + 1}\t.\t{old}\t{new}\t.\t.\t.")
    Path("truth.vcf").write_text("\n".join(lines) + "\n")
    for name, text in ("ref", genome), ("sample", "".join(sample)):
        Path(f"{name}.fa").write_text(f">{name}\n{text}\n")
    return np.arange(len(genome)).repeat(copies)


def variants(command: str) -> set[str]:
    return set(shell(rf"{command} | bcftools norm -f ref.fa | bcftools query -f '%TYPE %POS %REF %ALT\n'"))


def places(command: str) -> dict[tuple[str, int], int]:
    """Of the SAM records that it prints, by name and mate."""
    rows = map(str.split, shell(f"{command} | cut -f 1,2,4"))
    return {(name, int(flag) & 0xC0): int(place) - 1 for name, flag, place in rows}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("genome", type=Path)
    parser.add_argument("--depth", type=int, default=20)
    parser.add_argument("--folder", type=Path, default=Path("results/benchmark/bam"))
    args = parser.parse_args()
    genome = LETTERS[read_genome(args.genome)].tobytes().decode()
    args.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(args.folder)
    origins = plant_variants(np.random.default_rng(1), genome)
    shell(f"art_illumina -ss HS25 -i sample.fa -p -l 150 -f {args.depth} -m 400 -s 60 -rs 1 -sam -na -o R")
    shell("rm -rf out && samtools faidx ref.fa")
    planted, true_places, scores = variants("cat truth.vcf"), places("grep -v ^@ R.sam"), {}
    print(f"{len(true_places):,} reads and {len(planted):,} variants")
    print("mapper\tseconds\tsure_reads\tmisplaced\tsnps\tindels\tfalse_calls")
    for name, command in MAPPERS.items():
        started = time.perf_counter()
        shell(command.format(len(os.sched_getaffinity(0))))
        seconds, sure = (
            time.perf_counter() - started,
            places(f"samtools view -F 0x904 -q {SURE_QUALITY} {name}.bam"),
        )
        misplaced = sum(abs(origins[true_places[read]] - place) > NEAR for read, place in sure.items())
        called = variants(f"bcftools mpileup -Ou -f ref.fa {name}.bam | bcftools call --ploidy 1 -mv")
        scores[name] = np.array([sum(kind in own for own in called & planted) for kind in ("SNP", "INDEL")])
        print(name, f"{seconds:.1f}", len(sure), misplaced, *scores[name], len(called - planted), sep="\t")
    print(*shell("PicardCommandLine ValidateSamFile -I sortig.bam -R ref.fa -MODE SUMMARY"))
    is_short = (scores["sortig"] < LEAST_FOUND * scores["minimap2"]).any()
    return int(is_short or misplaced > MOST_MISPLACED * len(sure))


if __name__ == "__main__":
    sys.exit(main())
