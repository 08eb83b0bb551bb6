"""The figures of an assembly that go into `datasets.tsv`, and the warnings that they give cause for."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sortig.mapping.inserts import MAX_INSERT, Pairing
from sortig.mapping.libraries import Library

LOW_DEPTH = 10
SAME_DEPTH = 2.5
"""Contigs within this factor of a genome's depth may be its own."""
LONE_READ_SHARE, LONE_LENGTH_SHARE = 0.7, 0.25
"""Of the mapped bases and of the contigs' length, at the depth of a lone genome."""
FOREIGN_SHARE = 0.1
"""Of a lone genome's length, in contigs at other depths."""
LEAST_TESTED_PAIRS, LEAST_PROPER_SHARE = 50, 0.7
MATE_PAIR_SHARE = 0.2
"""Of the pairs that are not proper: those far apart on one contig, and facing one way."""


class Written(NamedTuple):
    """For each contig, longest first."""

    length: np.ndarray
    gc_bases: np.ndarray
    depth: np.ndarray


class LoneGenome(NamedTuple):
    depth: float
    bases: int
    other_bases: int


def contig_figures(contigs: Written, genome_size: int) -> dict[str, Any]:
    total = int(contigs.length.sum())
    if not total:
        return {"contigs": 0, "contig_bases": 0, "contig_n50": 0, "contig_longest": 0, "empty": True}
    return {
        "contigs": len(contigs.length),
        "contig_bases": total,
        "contig_n50": int(contigs.length[np.searchsorted(2 * contigs.length.cumsum(), total)]),
        "contig_longest": int(contigs.length[0]),
        "gc": round(int(contigs.gc_bases.sum()) / total, 4),
        "contig_depth": _median(contigs.depth, contigs.length),
        "genome_size": genome_size if genome_size and _lone_genome(contigs) else None,
    }


def pair_figures(libraries: list[Library], pairings: list[Pairing]) -> dict[str, Any]:
    """The insert size is that of the library with most pairs."""
    paired = [(library.count, own) for library, own in zip(libraries, pairings, strict=True) if own.pairs]
    if not paired:
        return {}
    proper = sum(reads * pairing.proper / pairing.pairs for reads, pairing in paired)
    return {
        "insert_size": max(paired)[1].insert.size or None,
        "proper_pairs": round(proper / sum(reads for reads, _ in paired), 4),
    }


def contig_warnings(contigs: Written) -> Iterator[str]:
    if not contigs.depth.any():
        return
    genome = _lone_genome(contigs)
    if genome and genome.other_bases > FOREIGN_SHARE * genome.bases:
        yield (
            f"beside {genome.bases:,} bases at about {genome.depth:.0f}x there are {genome.other_bases:,} at "
            "another depth: an isolate may be contaminated, and min_contig_depth can filter it"
        )
    if (depth := _median(contigs.depth, contigs.length)) < LOW_DEPTH:
        yield (
            f"depth is low: half of the assembly has {depth:.1f}x or less, "
            f"and a genome needs over {LOW_DEPTH}x to be whole"
        )


def pair_warnings(libraries: list[Library], pairings: list[Pairing]) -> Iterator[str]:
    for library, pairing in zip(libraries, pairings, strict=True):
        if 2 * pairing.identical > pairing.pairs:
            yield f"{library.name}: both mates are the same reads"
        elif pairing.tested >= LEAST_TESTED_PAIRS and pairing.passed < LEAST_PROPER_SHARE * pairing.tested:
            yield (
                f"{library.name}: mates do not pair: only {pairing.passed / pairing.tested:.0%} lie near "
                f"each other; {_why_unpaired(pairing)}"
            )


def _why_unpaired(pairing: Pairing) -> str:
    """Reads that are mates by mistake face either way alike."""
    fewer, most = sorted([pairing.far_inward, pairing.far_outward])
    if most > 3 * fewer and most >= MATE_PAIR_SHARE * (pairing.tested - pairing.passed):
        return f"this is a mate-pair library, and inserts over {MAX_INSERT:,} bases join no contigs"
    return "were the reads filtered or sorted one mate at a time?"


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _lone_genome(contigs: Written) -> LoneGenome | None:
    """The genome that holds most of the reads, if there is one."""
    mapped = contigs.depth * contigs.length
    if not mapped.any():
        return None
    depth = _median(contigs.depth, mapped)
    own = (contigs.depth * SAME_DEPTH >= depth) & (contigs.depth <= depth * SAME_DEPTH)
    bases, total = int(contigs.length[own].sum()), int(contigs.length.sum())
    is_lone = mapped[own].sum() >= LONE_READ_SHARE * mapped.sum() and bases >= LONE_LENGTH_SHARE * total
    return LoneGenome(depth, bases, total - bases) if is_lone else None
