"""Drops the short contigs that a long one holds: spare copies of bridged repeats, and of merged variants."""

import numpy as np

from sortig.assembly.error_marks import BASES_PER_EDIT
from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I32, U8, kernel, local
from sortig.graph.compaction import Nodes, link, select_nodes
from sortig.graph.links import Graph
from sortig.mapping.placement import MAX_PLACEMENTS, MISMATCH_COST, Placement, place_read
from sortig.mapping.seed_index import SeedIndex, query_parts
from sortig.mapping.seeds import SeedTable
from sortig.sequence.views import Sequences, length_of, pack

LONG = 1000
"""No bridge spans a contig of this length."""


@kernel
def flag_not_held(contig: int, contigs: Sequences, seeds: SeedTable, with_variants: bool, kept: U8) -> None:
    """For each contig: flag it unless it is short, and lies within a long one."""
    length = contigs.length[contig]
    kept[contig] = 1
    if length >= LONG:
        return
    least_score = length - (MISMATCH_COST * (length // BASES_PER_EDIT) if with_variants else 0)
    placements = local(MAX_PLACEMENTS, Placement)
    for index in range(place_read(seeds, contigs.text, contigs.start[contig], length, placements)):
        placement = placements[index]
        room = length_of(seeds.contigs, placement.contig) - length
        if 0 <= placement.offset <= room and placement.score >= least_score:
            kept[contig] = 0


@kernel
def measure_short(contig: int, contigs: Sequences, lengths: I32) -> None:
    """For each contig: its length, or LONG if it is longer."""
    lengths[contig] = min(contigs.length[contig], LONG)


def drop_contained(device: Device, contigs: Nodes, k: int, *, with_variants: bool) -> Graph:
    lengths = device.column(measure_short, len(contigs.weight), np.int32, contigs.sequences)
    index = SeedIndex(device, contigs.sequences, overlap=k - 1, min_length=LONG)
    kept = device.empty(len(lengths), np.uint8)
    for part, some in query_parts(device, contigs.sequences._replace(length=lengths)):
        device.run(flag_not_held, len(some.length), some, index.table_for(some), with_variants, kept[part])
    del index
    nodes = select_nodes(device, contigs, device.nonzero(kept))
    return link(device, pack(device, nodes.sequences), nodes.weight, k)
