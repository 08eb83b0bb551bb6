"""The finished contigs: chosen, ordered and written."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from sortig.assembly.figures import Written
from sortig.assembly.kmers import ONE_READ
from sortig.assembly.pileup import Coverage, as_written, reported_length
from sortig.assembly.settings import AssemblySettings
from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I64, U8, U64, helper, kernel
from sortig.graph.chains import LARGEST
from sortig.graph.compaction import link
from sortig.graph.gfa import name_prefix, put_segment_name, write_gfa
from sortig.graph.links import Graph, degree_of, depth_of, is_circle
from sortig.io.folders import Folder, Product
from sortig.io.pages import Page, begin, finish, literal, put, put_field, put_ratio, write_records
from sortig.io.text import DEPTH_SCALE, NEWLINE, TAB
from sortig.mapping.depth import depth_titles
from sortig.sequence.cursors import canonical, read_word
from sortig.sequence.letters import letters_of, reserve_letters
from sortig.sequence.packed import top_bases
from sortig.sequence.strands import oriented, twin_of
from sortig.sequence.views import Sequences, select, views
from sortig.sort.substrings import order_rows

TITLE, FLAG, MULTI, LENGTH = map(literal, (">", " flag=", " multi=", " len="))
STANDALONE, CIRCULAR = 1, 2
MAPPABLE_READ, MAPPABLE_CONTIG = 35, 100
"""Shorter ones may hold no seed, so a depth of 0 does not show that no read supports a contig."""


class Assembly(Product):
    """Make one with `assemble_reads`."""

    @cached_property
    def contigs(self) -> dict[str, str]:
        """Each contig's bases, by its name, longest first."""
        with self.files["contigs.fa"].open() as lines:
            return {title[1:].split()[0]: next(lines).rstrip() for title in lines}


class Least(NamedTuple):
    length: int
    depth: int
    """In units of 1 / DEPTH_SCALE."""
    supported_length: int
    """From this length, a contig needs a read."""


class Contigs(NamedTuple):
    graph: Graph
    sequences: Sequences
    """The graph's first unitigs, which are written; circles without their overlap."""
    coverage: Coverage
    prefix: U8


@kernel
def flag_written(contig: int, graph: Graph, depth: I64, least: Least, flags: U8) -> None:
    """For each contig: flag it if it is long enough and deep enough."""
    length = reported_length(graph, contig)
    is_supported = depth[contig] > 0 or length < least.supported_length
    flags[contig] = length >= least.length and depth[contig] >= least.depth and is_supported


@kernel
def key_contig(contig: int, graph: Graph, written: U8, canonicals: Sequences, words: int, keys: U64) -> None:
    """For each contig: its sort key. Those written come first, by falling length and then by first k-mer."""
    text = graph.unitigs.text
    cursor = canonical(text, graph.unitigs.start[contig], graph.unitigs.length[contig])
    canonicals.start[contig] = cursor
    canonicals.length[contig] = graph.unitigs.length[contig]
    keys[contig * words] = ~(written[contig] << 32 | reported_length(graph, contig))
    for word in range(words - 1):
        mask = top_bases(min(graph.k - 32 * word, 32))
        keys[contig * words + 1 + word] = read_word(text, cursor + 32 * word) & mask


@helper
def flag_of(graph: Graph, x: int) -> int:
    if is_circle(graph, x):
        return STANDALONE | CIRCULAR
    return STANDALONE if degree_of(graph, x) + degree_of(graph, twin_of(x)) == 0 else 0


@kernel
def put_fasta(item: int, page: Page, contigs: Contigs) -> None:
    """For each contig of the page: its FASTA record."""
    contig, at = begin(page, item)
    at = put_segment_name(page, put(page, at, TITLE), contigs.prefix, contig)
    at = put_field(page, at, FLAG, flag_of(contigs.graph, oriented(contig)))
    at = put_ratio(page, at, MULTI, depth_of(contigs.graph, oriented(contig)), ONE_READ, 4)
    at = put_field(page, at, LENGTH, contigs.sequences.length[contig])
    at = reserve_letters(page, put(page, at, NEWLINE), contigs.sequences, contig)
    finish(page, contig, put(page, at, NEWLINE))


@helper
def put_name_and_length(page: Page, at: int, contigs: Contigs, contig: int) -> int:
    at = put_segment_name(page, at, contigs.prefix, contig)
    return put_field(page, at, TAB, contigs.sequences.length[contig])


@kernel
def put_table_row(item: int, page: Page, contigs: Contigs) -> None:
    """For each contig of the page: its row of contigs.tsv."""
    contig, at = begin(page, item)
    at = put_name_and_length(page, at, contigs, contig)
    at = put_field(page, at, TAB, is_circle(contigs.graph, oriented(contig)))
    at = put_ratio(page, at, TAB, contigs.coverage.gc[contig], contigs.sequences.length[contig], 4)
    at = put_ratio(page, at, TAB, contigs.coverage.mean[contig], DEPTH_SCALE, 4)
    finish(page, contig, put(page, at, NEWLINE))


@kernel
def put_depth_row(item: int, page: Page, contigs: Contigs) -> None:
    """For each contig of the page: its row of contigs.depth.tsv."""
    contig, at = begin(page, item)
    at = put_name_and_length(page, at, contigs, contig)
    for _ in range(2):  # The mean over all samples, then that of the only one.
        at = put_ratio(page, at, TAB, contigs.coverage.mean[contig], DEPTH_SCALE, 4)
    at = put_ratio(page, at, TAB, contigs.coverage.variance[contig], DEPTH_SCALE, 4)
    finish(page, contig, put(page, at, NEWLINE))


def write_contigs(
    device: Device,
    graph: Graph,
    coverage: Coverage,
    read_length: int,
    settings: AssemblySettings,
    name: str,
    folder: Folder,
) -> Written:
    """Write the four files."""
    supported_length = MAPPABLE_CONTIG if read_length >= MAPPABLE_READ else LARGEST
    least_depth = round(settings.min_contig_depth * DEPTH_SCALE)
    least = Least(settings.min_contig_length, least_depth, supported_length)
    written = device.column(flag_written, len(graph.weight), np.uint8, graph, coverage.mean, least)
    count = len(device.nonzero(written))
    graph, coverage = _order(device, graph, coverage, written)
    sequences = as_written(device, graph, count)
    prefix = name_prefix(device, f"{settings.contig_prefix.replace('{dataset}', name)}k{graph.k}_")
    _write(device, Contigs(graph, sequences, coverage, prefix), name, folder)
    columns = sequences.length, coverage.gc, coverage.mean
    length, gc_bases, depth = (device.download(column[:count]).astype(np.int64) for column in columns)
    return Written(length, gc_bases, depth / DEPTH_SCALE)


def _write(device: Device, contigs: Contigs, sample: str, folder: Folder) -> None:
    graph, sequences, coverage, prefix = contigs
    depth_header = "\t".join(depth_titles([sample], device.recorder)) + "\n"
    for name, header, record, letters in (
        ("contigs.fa", "", put_fasta, letters_of(device, sequences)),
        ("contigs.tsv", "name\tlength\tcircular\tgc\tdepth\n", put_table_row, None),
        ("contigs.depth.tsv", depth_header, put_depth_row, None),
    ):
        with folder.create(name) as file:
            file.write(header.encode())
            write_records(device, file, record, len(sequences.length), contigs, letters=letters)
    with folder.create("contigs.gfa") as file:
        write_gfa(device, file, graph, sequences, prefix, coverage.mean)


def _order(device: Device, graph: Graph, coverage: Coverage, written: U8) -> tuple[Graph, Coverage]:
    count, words = len(graph.weight), 1 + -(-graph.k // 32)
    canonicals, keys = views(device, graph.unitigs.text, count), device.empty(count * words, np.uint64)
    device.run(key_contig, count, graph, written, canonicals, words, keys)
    order = order_rows(device, keys, count, words)
    ordered = link(device, select(device, canonicals, order), device.take(graph.weight, order), graph.k)
    return ordered, Coverage(*(device.take(column, order) for column in coverage))
