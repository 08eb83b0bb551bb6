"""The library's functions. Their options are the config's keys."""

import os
from collections import abc
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from sortig import pipelines
from sortig.alignment.pipeline import Aligner
from sortig.alignment.settings import suffix_of
from sortig.alignment.summary import Alignments, summarise
from sortig.assembly.assembler import assemble
from sortig.assembly.contigs import Assembly
from sortig.compute.engine import Engine
from sortig.config.input_paths import default_name, list_files
from sortig.config.keys import ENTRY_KEYS
from sortig.config.schema import Keys, check_name, check_options
from sortig.config.settings import stage_settings
from sortig.counts.table import CountTable
from sortig.errors import SortigError, plain_failures
from sortig.index.table import Index
from sortig.io.folders import Folder, Product, StrPath
from sortig.io.inputs import InputFile, Keeps, is_pipe
from sortig.io.streams import as_fasta
from sortig.mapping.cleaned import write_reads
from sortig.mapping.depth_table import Mapping, join_depths
from sortig.mapping.host import prepare_host
from sortig.mapping.sample import map_sample
from sortig.sequence.dataset import Dataset
from sortig.sequence.packer import pack_contigs

Paths = StrPath | Iterable[StrPath]
Source = Dataset | Assembly | Paths
"""A path, or a list of paths, stands for one dataset."""


@plain_failures()
def read_dataset(
    *paths: Paths,
    files: Paths = (),
    r1: Paths = (),
    r2: Paths = (),
    interleaved: Paths = (),
    sequences: abc.Mapping[str, str | bytes] | None = None,
    name: str | None = None,
    host: Source | Sequence[Source] | None = None,
    keep_qualities: bool = False,
    engine: Engine | None = None,
) -> Dataset:
    """Read and pack FASTA, FASTQ, BAM or 2bit files, or `sequences` in memory, for any number of products.

    `keep_qualities` spares `clean_reads` and `save_bam` a second reading of the files.
    """
    unpaired = [path for own in (*paths, files) for path in _paths(own)]
    given: Any = {"r1": _paths(r1), "r2": _paths(r2), "interleaved": _paths(interleaved), "files": unpaired}
    if any(given.values()) == (sequences is not None) or not isinstance(sequences, abc.Mapping | None):
        raise SortigError("read_dataset takes either files, or sequences= as a mapping of names to bases")
    inputs = (
        list_files(given, allows_pipes=True)
        if sequences is None
        else [InputFile("files", "sequences", "sequences")]
    )
    name = default_name(inputs) if name is None else check_name(name, "read_dataset")
    engine = engine or Engine()
    tables = [_host_table(own, engine) for own in (host if isinstance(host, list | tuple) else [host]) if own]
    keeps_text = keep_qualities or sequences is not None or any(is_pipe(file.location) for file in inputs)
    how = pipelines.Packing(Keeps.TEXT if keeps_text else Keeps.NAMES, tables, may_be_blank=True)
    dataset = pipelines.pack(name, inputs, engine, how, None if sequences is None else as_fasta(sequences))
    places = [stamp.file for stamp in dataset.stamps]
    dataset.reread = partial(pipelines.pack, name, places, engine, how._replace(keeps=Keeps.TEXT))
    return dataset


@plain_failures()
def clean_reads(dataset: Source, *, engine: Engine | None = None, **options: Any) -> Product:
    """The reads as FASTQ, without those of the `host` that `read_dataset` was given. Option: `trim`."""
    trim, engine = check_options("reads", options, "clean_reads")["trim"], engine or Engine()
    is_packed = isinstance(dataset, Dataset | Assembly)
    packed = (
        _dataset(dataset, engine, may_be_blank=True)
        if is_packed
        else read_dataset(_paths(dataset), keep_qualities=True, engine=engine)
    )
    packed = packed.with_text()
    with engine.job("reads") as job:
        return write_reads(packed, trim, job)


@plain_failures()
def count_kmers(dataset: Source, *, engine: Engine | None = None, **options: Any) -> CountTable:
    """Options: `k`, `min_count`, `canonical`, `shards`."""
    return _sort("counts", "count_kmers", dataset, options, engine or Engine())


@plain_failures()
def build_index(dataset: Source, *, engine: Engine | None = None, **options: Any) -> Index:
    """Options: `k` or `seed`; `step`, `softmask`, `shards`."""
    return _sort("index", "build_index", dataset, options, engine or Engine())


@plain_failures()
def assemble_reads(
    *reads: Source | Sequence[Source], name: str | None = None, engine: Engine | None = None, **options: Any
) -> Assembly:
    """Assemble one dataset, or several together. The options are the keys that shape `contigs`."""
    settings = stage_settings("contigs", check_options("contigs", options, "assemble_reads"))
    datasets = _datasets(reads, engine := engine or Engine())
    name = name or (datasets[0].name if len(datasets) == 1 else "study")
    with engine.job("assemble") as job:
        return assemble(check_name(name, "assemble_reads"), datasets, settings, job)


@plain_failures()
def map_reads(
    target: Source, *reads: Source | Sequence[Source], engine: Engine | None = None, **options: Any
) -> Mapping:
    """The depth of each dataset of reads on each record of the target. Option: `trim`."""
    trim = check_options("depth", options, "map_reads")["trim"]
    packed, samples = _dataset(target, engine := engine or Engine()), {}
    datasets = _datasets(reads, engine, may_be_blank=True)
    if len(names := [sample.name for sample in datasets]) > len(set(names)):
        raise SortigError(f"map_reads: the samples {names} share a name; read_dataset takes name=")
    for sample in datasets:
        with engine.job(f"map@{sample.name}") as job:
            (samples[sample.name],) = map_sample(packed, sample, trim, job).folders.values()
    with engine.job("depth") as job:
        mapping = join_depths(packed, samples, job)

    def make_bam(sample: Dataset) -> Product:
        sample = sample.with_text()
        with engine.job(f"map@{sample.name}") as job:
            return map_sample(packed, sample, trim, job, with_bam=True)

    mapping.bam_makers = {sample.name: partial(make_bam, sample) for sample in datasets}
    return mapping


@plain_failures()
def align_genomes(
    target: Source, query: Source | None = None, *, engine: Engine | None = None, **options: Any
) -> Alignments:
    """Align as LASTZ does. The options are the keys that shape `alignment`. `self` needs no query."""
    keys = check_options("alignment", options, "align_genomes")
    settings, form = stage_settings("alignment", keys), keys["alignment_format"]
    engine = engine or Engine()
    packed = _dataset(target, engine)
    other = packed if query is None and keys["self"] else _dataset(query, engine)
    with engine.job(f"align.{suffix_of(form)}@{other.name}") as job:
        aligned = Aligner(packed, other, settings, job).align(with_paf=True)
    with engine.job("alignments") as job:
        return Alignments(summarise([aligned.summary], job), aligned, form)


def _sort(product: str, where: str, source: Source, options: dict[str, Any], engine: Engine) -> Any:
    shards = Keys(ENTRY_KEYS["dataset"], {}).check({"shards": options.pop("shards", None)}, where)["shards"]
    table = stage_settings(product, check_options(product, options, where))
    return pipelines.sort_table(_dataset(source, engine), table, engine, None if shards == "auto" else shards)


def _host_table(source: Any, engine: Engine) -> Folder:
    genome = _dataset(source, engine)
    if not genome.host_table:
        with engine.job("host") as job:
            genome.host_table = prepare_host(genome, job).folders["host/"]
    return genome.host_table


def _paths(given: Any) -> list[str]:
    is_list = isinstance(given, Iterable) and not isinstance(given, str | abc.Mapping)
    paths = list(given) if is_list else [given]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise SortigError(f"{given!r:.60} is no path or list of paths; read_dataset takes sequences=")
    return list(map(os.fspath, paths))


def _dataset(source: Any, engine: Engine, *, may_be_blank: bool = False) -> Dataset:
    if isinstance(source, Assembly):
        with engine.job("target") as job:
            return pack_contigs("contigs", source.files["contigs.fa"], job)
    dataset = source if isinstance(source, Dataset) else read_dataset(source, engine=engine)
    if not (may_be_blank or dataset.summary.get("reads_removed")):
        dataset.refuse_blank()
    return dataset


def _datasets(sources: Sequence[Any], engine: Engine, *, may_be_blank: bool = False) -> list[Dataset]:
    """They may also come as one list, unless that holds only paths."""
    if len(sources) == 1 and isinstance(sources[0], list | tuple):
        are_paths = all(isinstance(source, str | os.PathLike) for source in sources[0])
        sources = sources if are_paths else sources[0]
    may_be_blank |= len(sources) > 1
    return [_dataset(source, engine, may_be_blank=may_be_blank) for source in sources or [()]]
