"""The `contigs` product: clean a graph, extend it to a longer k with the reads, and repeat.

count -> mercy -> clean -> extend -> thread -> grow -> clean -> cut -> bridge -> polish
                    ^---------- next k ---------'      at the last k
"""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from sortig.assembly.additions import Additions
from sortig.assembly.bridges import bridge
from sortig.assembly.checkpoint import Checkpoint
from sortig.assembly.chimeras import cut_chimeras
from sortig.assembly.cleanup import prune, remove_bulges, remove_tips, simplify
from sortig.assembly.contigs import Assembly, write_contigs
from sortig.assembly.figures import contig_figures, contig_warnings, pair_figures, pair_warnings
from sortig.assembly.growth import grow
from sortig.assembly.hairpins import unfold
from sortig.assembly.junctions import (
    Junctions,
    crossings_of_paths,
    crossings_of_reads,
    forced_kmers,
    mercy_kmers,
)
from sortig.assembly.kmers import ONE_READ
from sortig.assembly.pileup import polish
from sortig.assembly.redundancy import drop_contained
from sortig.assembly.scanner import scanner_of_starts
from sortig.assembly.settings import AssemblySettings
from sortig.assembly.survey import VARIANT_SHARE, Survey, is_one_variable_genome, survey_counts
from sortig.assembly.walks import extend_ends, gather_by_ends, walked_kmers
from sortig.compute.device.base import Device
from sortig.compute.engine import LEAST_WANTED, Engine
from sortig.compute.kernel.language import I64, kernel
from sortig.compute.telemetry import log
from sortig.graph.compaction import Graph, link
from sortig.graph.counted import WANTED_BYTES_PER_BASE, counted_unitigs
from sortig.io.folders import Folder
from sortig.mapping.artifacts import trim_reads
from sortig.mapping.inserts import PairSample
from sortig.mapping.libraries import Library, open_libraries
from sortig.mapping.reads import Reads
from sortig.sequence.dataset import Dataset
from sortig.sequence.exclusions import Exclusions
from sortig.sequence.pool import Pooled, open_pooled
from sortig.sort.table import TableSettings

USUAL_KS = (21, 29, 39, 59, 79, 99, 119, 141)
BRIDGING_ROUNDS = 2
GRAPH_COPIES = 4
"""What cleaning takes beside a graph, in graphs."""


class ReadSource(NamedTuple):
    """What an assembly is made from."""

    packed: Pooled
    libraries: list[Library]
    ks: list[int]
    settings: AssemblySettings


def assemble(
    name: str,
    datasets: Sequence[Dataset],
    settings: AssemblySettings,
    engine: Engine,
    checkpoint_at: Path | None = None,
) -> Assembly:
    """The datasets are assembled together. A killed assembly resumes from the file `checkpoint_at`."""
    packed, folder = open_pooled([own.reference for own in datasets]), Folder.temporary(engine.tmp_dir)
    files = [file for dataset in datasets for file in dataset.files]
    libraries = open_libraries(packed, files, engine.recorder, product="contigs")
    source = ReadSource(packed, libraries, choose_ks(settings, libraries), settings)
    with Checkpoint(
        checkpoint_at,
        reads=packed.fingerprint,
        layout=[(library.paired, library.starts) for library in libraries],
        ks=source.ks,
        min_count=settings.assembly_min_count,
        trim=settings.trim,
        variants=settings.variants,
    ) as checkpoint:
        wanted = LEAST_WANTED + WANTED_BYTES_PER_BASE * packed.size
        engine.run(lambda device: _assemble(device, source, checkpoint, name, folder), wanted)
        checkpoint.discard()
    if not engine.recorder.summary["contigs"]:
        depth = f" and a depth of {settings.min_contig_depth}" if settings.min_contig_depth else ""
        engine.recorder.warn(f"no contig reaches {settings.min_contig_length} bases{depth}")
    return Assembly({"": folder}, engine.recorder.summary)


def _assemble(device: Device, source: ReadSource, checkpoint: Checkpoint, name: str, folder: Folder) -> None:
    (packed, libraries, ks, settings), recorder, histogram = source, device.recorder, Counter[int]()
    with recorder.stage("trim", items=packed.size):
        trimming = trim_reads(device, packed, libraries, trim=settings.trim)
    first_table = TableSettings("counts", ks[0], canonical=True, min_count=settings.assembly_min_count)
    graph, survey = checkpoint.restore(device) or (None, None)
    # Each stage takes the graph out of this list, so that it is freed once the stage has a newer one.
    current = [graph or _counted_graph(device, packed, first_table, trimming.excluded, histogram)]
    del graph
    with ExitStack() as stack:
        with recorder.stage("reads", items=packed.size):
            reserved = GRAPH_COPIES * _bytes_of(current[0])
            reads = stack.enter_context(
                Reads(device, packed, libraries, excluded=trimming.excluded, reserved=reserved)
            )
            sample = stack.enter_context(PairSample(device, reads))
        if survey is None:
            current.append(_add_mercy(device, current.pop(), reads))
            survey = _survey(device, current, dict(sorted(histogram.items())), settings.variants)
            checkpoint.save(device, current[0], survey)
        for k in ks[ks.index(current[0].k) + 1 :]:
            current.append(_carry(device, current.pop(), reads, sample, survey, k))
            current.append(_clean(device, current.pop(), survey))
            checkpoint.save(device, current[0], survey)
        current.append(_finish(device, current.pop(), reads, sample, survey))
        with recorder.stage("polish", items=reads.count):
            graph, coverage, mapped = polish(device, current.pop(), reads, sample, settings.min_contig_length)
    with recorder.stage("write", items=len(graph.weight)):
        contigs = write_contigs(device, graph, coverage, reads.mean_length, settings, name, folder)
    recorder.summary.update(
        contig_figures(contigs, survey.genome_size),
        **pair_figures(libraries, mapped.pairings),
        reads_mapped=round(mapped.reads / reads.count, 4),
        reads_trimmed=round(trimming.reads_trimmed / reads.count, 4),
        adapter=trimming.adapter,
        spectrum={"k": ks[0], "histogram": survey.spectrum},
    )
    for warning in chain(pair_warnings(libraries, mapped.pairings), contig_warnings(contigs)):
        recorder.warn(warning)


def choose_ks(settings: AssemblySettings, libraries: list[Library]) -> list[int]:
    longest = max(library.longest for library in libraries)
    return settings.k_list or [k for k in USUAL_KS if k < longest + 20 or k == USUAL_KS[0]]


def _bytes_of(graph: Graph) -> int:
    return sum(array.nbytes for array in (*graph.unitigs, graph.weight, graph.links))


@contextmanager
def _step(device: Device, name: str, k: int, unitigs: int) -> Iterator[None]:
    log.log(logging.INFO if name == "clean" else logging.DEBUG, f"k={k}: {name}, {unitigs:,} unitigs")
    with device.recorder.stage(f"k{k}"), device.recorder.stage(name, items=unitigs):
        yield


@kernel
def scale_counts(unitig: int, weight: I64) -> None:
    """For each unitig: turn its summed counts into fixed-point depth."""
    weight[unitig] *= ONE_READ


def _counted_graph(
    device: Device, packed: Pooled, table: TableSettings, excluded: Exclusions, histogram: Counter[int]
) -> Graph:
    with device.recorder.stage(f"k{table.k}"):
        unitigs = counted_unitigs(device, packed, table, histogram=histogram, excluded=excluded)
        device.run(scale_counts, len(unitigs.weight), unitigs.weight)
        return link(device, *unitigs, table.k)


def _add_mercy(device: Device, graph: Graph, reads: Reads) -> Graph:
    with _step(device, "mercy", graph.k, len(graph.weight)), Additions(device, graph.k) as additions:
        additions.add_reads(mercy_kmers(device, graph, reads))
        return grow(device, graph, additions)


def _survey(device: Device, current: list[Graph], histogram: dict[int, int], variants: str) -> Survey:
    """Clean the first graph in its list, and tell from what is left whether variants are to be merged."""
    survey = survey_counts(histogram)
    current.append(_clean(device, current.pop(), survey))
    if variants == "merge" or (variants == "auto" and is_one_variable_genome(device, current[0], histogram)):
        log.info("merging variants, as those of one genome")
        survey = survey._replace(merges_variants=True)
        current.append(_clean(device, current.pop(), survey))
    return survey


def _clean(device: Device, graph: Graph, survey: Survey) -> Graph:
    """Unless variants are merged their bubbles are kept, since a longer k may separate the strains."""
    with _step(device, "clean", graph.k, len(graph.weight)):
        graph = remove_tips(device, graph, survey)
        if not survey.merges_variants:
            return simplify(device, graph, survey, VARIANT_SHARE)
        graph = simplify(device, graph, survey)
        return remove_bulges(device, graph, survey)


def _carry(
    device: Device, graph: Graph, reads: Reads, sample: PairSample, survey: Survey, next_k: int
) -> Graph:
    """The graph at `next_k`."""
    k = graph.k
    with _step(device, "merge", k, len(graph.weight)):
        merged = simplify(device, graph, survey)
    with Additions(device, next_k) as additions:
        with _step(device, "extend", k, len(merged.weight)):
            additions.add_paths(
                walked_kmers(device, merged, extend_ends(device, merged, reads, sample, next_k - 1))
            )
        with _step(device, "thread", k, len(graph.weight)):
            additions.add_paths(forced_kmers(device, merged, next_k))
            junctions = Junctions(graph, scanner_of_starts(device, graph.unitigs, k), step=next_k - k)
            additions.add_paths(crossings_of_paths(device, junctions, merged))
            del merged
            additions.add_reads(crossings_of_reads(device, junctions, reads))
            del junctions
        with _step(device, "grow", k, len(graph.weight)):
            return grow(device, graph, additions)


def _finish(device: Device, graph: Graph, reads: Reads, sample: PairSample, survey: Survey) -> Graph:
    with _step(device, "merge", graph.k, len(graph.weight)):
        for clean in simplify, prune:
            graph = clean(device, graph, survey)
    with _step(device, "cut", graph.k, len(graph.weight)):
        graph = cut_chimeras(device, graph, reads)
    for _ in range(BRIDGING_ROUNDS):
        with _step(device, "bridge", graph.k, len(graph.weight)):
            graph = bridge(device, graph, gather_by_ends(device, graph, reads, sample))
    with _step(device, "tidy", graph.k, len(graph.weight)):
        return drop_contained(device, unfold(device, graph), graph.k, with_variants=survey.merges_variants)
