"""The `contigs` product: clean a graph, extend it to a longer k with the reads, and repeat.

count -> mercy -> clean -> extend -> thread -> grow -> clean -> cut -> bridge -> polish
                    ^---------- next k ---------'      at the last k
"""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from sortig.assembly import junctions
from sortig.assembly.additions import Additions
from sortig.assembly.bridges import bridge
from sortig.assembly.checkpoint import Checkpoint
from sortig.assembly.chimeras import cut_chimeras
from sortig.assembly.cleanup import prune, remove_bulges, remove_tips, simplify
from sortig.assembly.contigs import Assembly, write_contigs
from sortig.assembly.figures import contig_figures, contig_warnings, pair_figures, pair_warnings
from sortig.assembly.growth import grow
from sortig.assembly.hairpins import unfold
from sortig.assembly.kmers import ONE_READ
from sortig.assembly.pileup import polish
from sortig.assembly.redundancy import drop_contained
from sortig.assembly.settings import AssemblySettings
from sortig.assembly.survey import VARIANT_SHARE, Survey, is_one_variable_genome, survey_counts
from sortig.assembly.walks import extend_ends, gather_by_ends, walked_kmers
from sortig.compute.device.base import Device
from sortig.compute.engine import LEAST_WANTED, Engine
from sortig.compute.kernel.language import I64, kernel
from sortig.compute.telemetry import log
from sortig.graph.compaction import link
from sortig.graph.counted import WANTED_BYTES_PER_BASE, counted_unitigs
from sortig.graph.links import Graph
from sortig.io.folders import Folder
from sortig.mapping.artifacts import trim_reads
from sortig.mapping.fused_mates import joint_stretches, unfused
from sortig.mapping.inserts import PairSample
from sortig.mapping.libraries import Library, open_libraries
from sortig.mapping.reads import Reads
from sortig.sequence.dataset import Dataset
from sortig.sequence.exclusions import Exclusions
from sortig.sequence.pool import Pool, Pooled
from sortig.sort.table import TableSettings

USUAL_KS = (21, 29, 39, 59, 79, 99, 119, 141)
BRIDGING_ROUNDS = 2
GRAPH_COPIES = 4
"""What cleaning takes beside a graph, in graphs."""


class ReadSource(NamedTuple):
    """What an assembly is made from."""

    packed: Pooled
    libraries: list[Library]
    settings: AssemblySettings

    @property
    def ks(self) -> list[int]:
        longest = max(max(own.fused_at, own.longest - own.fused_at) for own in self.libraries)
        return self.settings.k_list or [k for k in USUAL_KS if k < longest + 20 or k == USUAL_KS[0]]


def assemble(
    name: str,
    datasets: Sequence[Dataset],
    settings: AssemblySettings,
    engine: Engine,
    checkpoint_at: Path | None = None,
) -> Assembly:
    """The datasets are assembled together. A killed assembly resumes from the file `checkpoint_at`."""
    packed = Pool([own.reference for own in datasets]) if len(datasets) > 1 else datasets[0].packed
    folder, files = Folder.temporary(engine.tmp_dir), [file for own in datasets for file in own.files]
    libraries = open_libraries(packed, files, engine.recorder, product="contigs")
    source = ReadSource(packed, libraries, settings)
    with Checkpoint(
        checkpoint_at,
        reads=packed.fingerprint,
        layout=[(library.paired, library.starts) for library in libraries],
        ks=settings.k_list,
        min_count=settings.assembly_min_count,
        trim=settings.trim,
        variants=settings.variants,
    ) as checkpoint:
        wanted = LEAST_WANTED + WANTED_BYTES_PER_BASE * packed.size
        engine.for_job("assemble", packed.size).run(
            lambda device: _assemble(device, source, checkpoint, name, folder), wanted
        )
        checkpoint.discard()
    if not engine.recorder.summary["contigs"]:
        depth = f" and a depth of {settings.min_contig_depth}" if settings.min_contig_depth else ""
        engine.recorder.warn(f"no contig reaches {settings.min_contig_length} bases{depth}")
    return Assembly({"": folder}, engine.recorder.summary)


def _assemble(device: Device, source: ReadSource, checkpoint: Checkpoint, name: str, folder: Folder) -> None:
    (packed, libraries, settings), recorder = source, device.recorder
    with recorder.stage("trim", items=packed.size):
        libraries = [unfused(device, packed, library) for library in libraries]
        trimming = trim_reads(device, packed, libraries, trim=settings.trim)
    source = source._replace(libraries=libraries)
    assembler = _Assembler(device, source, trimming.excluded, checkpoint)
    checkpoint.save(device, assembler.graph, assembler.survey)
    for k in source.ks[source.ks.index(assembler.graph.k) + 1 :]:
        assembler.carry_to(k)
        assembler.clean()
        checkpoint.save(device, assembler.graph, assembler.survey)
    assembler.finish()
    reads, sample, survey = assembler.reads, assembler.sample, assembler.survey
    count, read_length = reads.count, reads.mean_length
    with recorder.stage("polish", items=count):
        graph, coverage, mapped = polish(device, assembler.graph, reads, sample, settings.min_contig_length)
    del assembler, reads, sample
    with recorder.stage("write", items=len(graph.weight)):
        contigs = write_contigs(device, graph, coverage, read_length, settings, name, folder)
    recorder.summary.update(
        contig_figures(contigs, survey.genome_size),
        **pair_figures(libraries, mapped.pairings),
        reads_mapped=round(mapped.reads / max(count, 1), 4),
        reads_trimmed=round(trimming.trimmed_share, 4),
        adapter=trimming.adapter,
        spectrum={"k": source.ks[0], "histogram": survey.spectrum},
    )
    for warning in chain(pair_warnings(libraries, mapped.pairings), contig_warnings(contigs)):
        recorder.warn(warning)


@kernel
def scale_counts(unitig: int, weight: I64) -> None:
    """For each unitig: turn its summed counts into fixed-point depth."""
    weight[unitig] *= ONE_READ


class _Assembler:
    """Each step replaces the graph, which frees the one before."""

    def __init__(
        self, device: Device, source: ReadSource, excluded: Exclusions, checkpoint: Checkpoint
    ) -> None:
        """It starts with the saved graph, or with that of the first k, cleaned."""
        self._device, histogram = device, Counter[int]()
        self.graph, survey = checkpoint.restore(device) or (self._count(source, excluded, histogram), None)
        with device.recorder.stage("reads", items=source.packed.size):
            size = sum(array.nbytes for array in (*self.graph.unitigs, self.graph.weight, self.graph.links))
            self.reads = Reads(device, source.packed, source.libraries, excluded, GRAPH_COPIES * size)
            self.sample = PairSample(device, self.reads)
        if survey:
            self.survey: Survey = survey
        else:
            self._add_mercy()
            self._survey(dict(sorted(histogram.items())), source.settings.variants)

    @contextmanager
    def _step(self, name: str) -> Iterator[None]:
        k, unitigs, recorder = self.graph.k, len(self.graph.weight), self._device.recorder
        log.log(logging.INFO if name == "clean" else logging.DEBUG, f"k={k}: {name}, {unitigs:,} unitigs")
        with recorder.stage(f"k{k}"), recorder.stage(name, items=unitigs):
            yield

    def _count(self, source: ReadSource, excluded: Exclusions, histogram: Counter[int]) -> Graph:
        device, k = self._device, source.ks[0]
        table = TableSettings("counts", k, canonical=True, min_count=source.settings.assembly_min_count)
        with device.recorder.stage(f"k{k}"):
            excluded = excluded.plus(joint_stretches(source.libraries))
            unitigs = counted_unitigs(device, source.packed, table, histogram, excluded)
            device.run(scale_counts, len(unitigs.weight), unitigs.weight)
            return link(device, *unitigs, k)

    def _add_mercy(self) -> None:
        with self._step("mercy"):
            additions = Additions(self._device, self.graph.k)
            additions.add_reads(junctions.mercy_kmers(self._device, self.graph, self.reads))
            self.graph = grow(self._device, self.graph, additions)

    def _survey(self, histogram: dict[int, int], variants: str) -> None:
        """Clean the first graph, and tell from what is left whether variants are to be merged."""
        self.survey = survey_counts(histogram)
        self.clean()
        is_one_genome = variants == "auto" and is_one_variable_genome(self._device, self.graph, histogram)
        if variants == "merge" or is_one_genome:
            log.info("merging variants, as those of one genome")
            self.survey = self.survey._replace(merges_variants=True)
            self.clean()

    def clean(self) -> None:
        """Unless variants are merged their bubbles are kept, since a longer k may separate the strains."""
        device, survey = self._device, self.survey
        with self._step("clean"):
            self.graph = remove_tips(device, self.graph, survey)
            bubble_share = 100 if survey.merges_variants else VARIANT_SHARE
            self.graph = simplify(device, self.graph, survey, bubble_share)
            if survey.merges_variants:
                self.graph = remove_bulges(device, self.graph, survey)

    def carry_to(self, next_k: int) -> None:
        device, graph, reads = self._device, self.graph, self.reads
        with self._step("merge"):
            merged = simplify(device, graph, self.survey)
        additions = Additions(device, next_k)
        with self._step("extend"):
            extensions = extend_ends(device, merged, reads, self.sample, next_k - 1)
            additions.add_paths(walked_kmers(device, merged, extensions))
        with self._step("thread"):
            additions.add_paths(junctions.forced_kmers(device, merged, next_k))
            forks = junctions.of_graph(device, graph, next_k)
            additions.add_paths(junctions.crossings_of_paths(device, forks, merged))
            del merged
            additions.add_reads(junctions.crossings_of_reads(device, forks, reads))
            del forks
        with self._step("grow"):
            self.graph = grow(device, graph, additions)

    def finish(self) -> None:
        device, reads, survey = self._device, self.reads, self.survey
        with self._step("merge"):
            self.graph = simplify(device, self.graph, survey)
            self.graph = prune(device, self.graph, survey)
        with self._step("cut"):
            self.graph = cut_chimeras(device, self.graph, reads)
        for _ in range(BRIDGING_ROUNDS):
            with self._step("bridge"):
                gathered = gather_by_ends(device, self.graph, reads, self.sample)
                self.graph = bridge(device, self.graph, gathered)
        with self._step("tidy"):
            contigs = unfold(device, self.graph)
            self.graph = drop_contained(device, contigs, self.graph.k, with_variants=survey.merges_variants)
