"""What kind of sample the reads are from, judged from the first graph. It steers the cleaning.

In a community, the two branches of a bubble may be strains, and both are wanted. In a diploid or in a
population of a virus they are variants of one genome, which is wanted once.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from sortig.assembly.error_marks import other_branch
from sortig.assembly.kmers import ONE_READ
from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I64, atomic_add, kernel
from sortig.counts.spectrum import estimate_genome, median_depth
from sortig.graph.links import Graph, depth_of, size_of
from sortig.sequence.prefixes import NONE
from sortig.sequence.strands import oriented

VARIANT_SHARE = 20
"""A bubble's minor branch counts as a variant above this percentage of the major one's depth."""
LEAST_ALLELE_DEPTH = 4 * ONE_READ
ALLELE_SHARE = 50
"""Percent of one haplotype's depth that the other has at least."""
KMERS_PER_ALLELE = 1000
"""Fewer alleles than one in so many k-mers lie too far apart to need merging early."""
POPULATION_DEPTH, POPULATION_KMERS = 300, 250_000
"""A genome with no more k-mers at a tenth of such a depth is taken for a virus, or for amplicons."""
SPECTRUM_COUNTS = 10_000
VARIANTS, ALLELES = range(2)


class Survey(NamedTuple):
    depth: int
    """From `median_depth`, in fixed point."""
    genome_size: int
    """0 unless the counts have one clear peak."""
    merges_variants: bool
    spectrum: list[list[int]]
    """Each count that occurs, and how many k-mers have it. The last row holds all from SPECTRUM_COUNTS up."""


@kernel
def count_bubble(unitig: int, graph: Graph, depth: int, counts: I64) -> None:
    """For each minor branch of a bubble: count it if it is a variant, and if it is an allele of a diploid."""
    x = oriented(unitig)
    for base in range(4):
        y = other_branch(graph, x, base)
        if y != NONE and size_of(graph, x) <= 2 * graph.k:
            minor, major = depth_of(graph, x), depth_of(graph, y)
            if minor >= LEAST_ALLELE_DEPTH and 100 * minor > VARIANT_SHARE * major:
                atomic_add(counts, VARIANTS, 1)
                # Two copies of a repeat would each have the genome's depth.
                if 100 * minor >= ALLELE_SHARE * major and 2 * depth < 3 * (minor + major) < 5 * depth:
                    atomic_add(counts, ALLELES, 1)


def survey_counts(histogram: dict[int, int]) -> Survey:
    genome = estimate_genome(histogram)
    spectrum = Counter[int]()
    for count, kmers in histogram.items():
        spectrum[min(count, SPECTRUM_COUNTS)] += kmers
    depth, rows = median_depth(histogram) * ONE_READ, list(map(list, spectrum.items()))
    return Survey(depth, genome.size if genome else 0, merges_variants=False, spectrum=rows)


def is_one_variable_genome(device: Device, graph: Graph, histogram: dict[int, int]) -> bool:
    """The graph is that of the counts, with its errors removed and its variants kept."""
    depth = median_depth(histogram)
    counts = device.zeros(2, np.int64)
    device.run(count_bubble, len(graph.weight), graph, depth * ONE_READ, counts)
    variants, alleles = device.download(counts).tolist()
    size = sum(kmers for seen, kmers in histogram.items() if seen >= max(depth // 10, 2))
    is_diploid = 2 * alleles > variants and alleles * KMERS_PER_ALLELE > size
    return is_diploid or (depth >= POPULATION_DEPTH and size <= POPULATION_KMERS)
