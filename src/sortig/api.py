"""The library's functions. Their options are the config's keys."""

import os
from collections import abc
from collections.abc import Iterable, Sequence
from typing import Any

from sortig import pipelines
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
from sortig.io.folders import StrPath
from sortig.io.inputs import InputFile
from sortig.mapping.depth_table import Mapping, join_depths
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
    engine: Engine | None = None,
) -> Dataset:
    """Read and pack FASTA, FASTQ or 2bit files, or `sequences` in memory, for any number of products."""
    unpaired = [path for own in (*paths, files) for path in _paths(own)]
    given: Any = {"r1": _paths(r1), "r2": _paths(r2), "interleaved": _paths(interleaved), "files": unpaired}
    if any(given.values()) == (sequences is not None) or not isinstance(sequences, abc.Mapping | None):
        raise SortigError("read_dataset takes either files, or sequences= as a mapping of names to bases")
    inputs = list_files(given) if sequences is None else [InputFile("files", "sequences", "sequences")]
    name = default_name(inputs) if name is None else check_name(name, "read_dataset")
    return pipelines.pack(name, inputs, engine or Engine(), sequences, may_be_blank=True)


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
            samples[sample.name] = map_sample(packed, sample, trim, job)
    with engine.job("depth") as job:
        return join_depths(packed, samples, job)


@plain_failures()
def align_genomes(
    target: Source, query: Source, *, engine: Engine | None = None, **options: Any
) -> Alignments:
    """Align as LASTZ does. The options are the keys that shape `alignment`."""
    keys = check_options("alignment", options, "align_genomes")
    settings, form = stage_settings("alignment", keys), keys["alignment_format"]
    engine = engine or Engine()
    genomes = _dataset(target, engine), _dataset(query, engine)
    aligned = pipelines.align(*genomes, settings, list(dict.fromkeys([form, "paf"])), engine)
    with engine.job("alignments") as job:
        return Alignments(summarise([aligned.summary], job), aligned, form)


def _sort(product: str, where: str, source: Source, options: dict[str, Any], engine: Engine) -> Any:
    shards = Keys(ENTRY_KEYS["dataset"], {}).check({"shards": options.pop("shards", None)}, where)["shards"]
    table = stage_settings(product, check_options(product, options, where))
    return pipelines.sort_table(_dataset(source, engine), table, engine, None if shards == "auto" else shards)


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
    if not may_be_blank:
        dataset.refuse_blank()
    return dataset


def _datasets(sources: Sequence[Any], engine: Engine, *, may_be_blank: bool = False) -> list[Dataset]:
    """They may also come as one list, unless that holds only paths."""
    if len(sources) == 1 and isinstance(sources[0], list | tuple):
        are_paths = all(isinstance(source, str | os.PathLike) for source in sources[0])
        sources = sources if are_paths else sources[0]
    may_be_blank |= len(sources) > 1
    return [_dataset(source, engine, may_be_blank=may_be_blank) for source in sources or [()]]
