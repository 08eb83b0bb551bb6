"""Drops the short contigs that a long one holds: spare copies of bridged repeats, and of merged variants."""

import numpy as np

from sortig.assembly.error_marks import BASES_PER_EDIT
from sortig.compute.device.base import Device
from sortig.compute.kernel.language import U8, kernel, local
from sortig.graph.compaction import Graph, Nodes, link, select_nodes
from sortig.mapping.placement import MAX_PLACEMENTS, MISMATCH_COST, Placement, place_read
from sortig.mapping.seeds import BYTES_PER_QUERY_BASE, SeedIndex, SeedTable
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
def measure_short(contig: int, contigs: Sequences, short: Sequences) -> None:
    """For each contig: its length, or LONG if it is longer."""
    short.length[contig] = min(contigs.length[contig], LONG)


def drop_contained(device: Device, contigs: Nodes, k: int, *, with_variants: bool) -> Graph:
    text, start, length = contigs.sequences
    short = Sequences(text, start, device.empty(len(length), np.int32))
    device.run(measure_short, len(length), contigs.sequences, short)
    index = SeedIndex(device, contigs.sequences, overlap=k - 1, min_length=LONG)
    kept = device.empty(len(length), np.uint8)
    for part, _ in device.slices_by(device.offsets(short.length)[0], BYTES_PER_QUERY_BASE):
        some = Sequences(text, start[part], short.length[part])
        device.run(flag_not_held, len(some.length), some, index.table_for(some), with_variants, kept[part])
    del index
    nodes = select_nodes(device, contigs, device.nonzero(kept))
    return link(device, pack(device, nodes.sequences), nodes.weight, k)
