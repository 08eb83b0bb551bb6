"""The `unitigs` product: the compacted graph of the counted k-mers, as FASTA and GFA."""

from collections import Counter

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.engine import LEAST_WANTED, Engine
from sortig.compute.kernel.language import I64, kernel
from sortig.graph.compactor import BYTES_PER_NODE
from sortig.graph.counted import WANTED_BYTES_PER_BASE, counted_unitigs
from sortig.graph.gfa import name_prefix, write_gfa
from sortig.graph.links import Graph, size_of, successor_by
from sortig.graph.order import numbered_by_end_kmer
from sortig.io.folders import Folder, Product
from sortig.io.pages import Page, begin, finish, literal, put, put_field, put_ratio, write_records
from sortig.io.text import DEPTH_SCALE, NEWLINE
from sortig.sequence.dataset import Dataset
from sortig.sequence.exclusions import NO_EXCLUSIONS
from sortig.sequence.letters import letters_of, reserve_letters
from sortig.sequence.prefixes import NONE
from sortig.sequence.strands import REVERSE, number_of, oriented, strand_of
from sortig.sort.table import TableSettings

GENOME_RECORD_BASES = 1000
TITLE, LENGTH, TOTAL_COUNT, MEAN_COUNT = map(literal, (">", " LN:i:", " KC:i:", " km:f:"))
FROM_FORWARD, FROM_REVERSE, TO_FORWARD, TO_REVERSE = map(literal, (" L:+:", " L:-:", ":+", ":-"))


@kernel
def put_unitig(item: int, page: Page, graph: Graph) -> None:
    """For each unitig of the page: its FASTA record, with BCALM's tags."""
    unitig, at = begin(page, item)
    at = put_field(page, at, TITLE, unitig)
    at = put_field(page, at, LENGTH, graph.unitigs.length[unitig])
    at = put_field(page, at, TOTAL_COUNT, graph.weight[unitig])
    at = put_ratio(page, at, MEAN_COUNT, graph.weight[unitig], size_of(graph, oriented(unitig)), 1)
    for strand in range(2):
        for base in range(4):
            y = successor_by(graph, oriented(unitig, strand), base)
            if y != NONE:
                at = put_field(page, at, FROM_REVERSE if strand == REVERSE else FROM_FORWARD, number_of(y))
                at = put(page, at, TO_REVERSE if strand_of(y) == REVERSE else TO_FORWARD)
    at = reserve_letters(page, put(page, at, NEWLINE), graph.unitigs, unitig)
    finish(page, unitig, put(page, at, NEWLINE))


@kernel
def mean_counts(unitig: int, graph: Graph, depth: I64) -> None:
    """For each unitig: the mean count of its k-mers, in units of 1 / DEPTH_SCALE."""
    depth[unitig] = graph.weight[unitig] * DEPTH_SCALE // size_of(graph, oriented(unitig))


def build_unitigs(dataset: Dataset, table: TableSettings, engine: Engine) -> Product:
    """`table` is of canonical counts, at an odd k."""
    packed, k, recorder, folder = dataset.packed, table.k, engine.recorder, Folder.temporary(engine.tmp_dir)

    def work(device: Device) -> None:
        graph = numbered_by_end_kmer(
            device, counted_unitigs(device, packed, table, Counter(), NO_EXCLUSIONS), k
        )
        with recorder.stage("write", items=len(graph.weight)):
            _write(device, graph, folder)
        _, bases = device.offsets(graph.unitigs.length)
        recorder.summary.update(unitigs=len(graph.weight), unitig_bases=bases)

    # Nearly every k-mer of a genome is a node.
    is_genome = table.min_count == 1 and packed.size > GENOME_RECORD_BASES * packed.records
    bytes_per_base = 2 * BYTES_PER_NODE if is_genome else WANTED_BYTES_PER_BASE
    engine.run(work, LEAST_WANTED + packed.size * bytes_per_base)
    if not recorder.summary["unitigs"]:
        recorder.warn(f"no unitigs: no {table.k}-mer occurs {table.min_count} or more times")
        recorder.summary["empty"] = True
    return Product({"": folder}, recorder.summary)


def _write(device: Device, graph: Graph, folder: Folder) -> None:
    count = len(graph.weight)
    with folder.create("unitigs.fa") as file:
        write_records(device, file, put_unitig, count, graph, letters=letters_of(device, graph.unitigs))
    depth = device.column(mean_counts, count, np.int64, graph)
    with folder.create("unitigs.gfa") as file:
        write_gfa(device, file, graph, graph.unitigs, name_prefix(device, ""), depth)
