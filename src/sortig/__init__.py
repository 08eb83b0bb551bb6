"""Sorts every substring of a DNA dataset, for an index, k-mer counts, assemblies, depths and alignments."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sortig.alignment.summary import Alignments as Alignments
    from sortig.api import align_genomes as align_genomes
    from sortig.api import assemble_reads as assemble_reads
    from sortig.api import build_index as build_index
    from sortig.api import count_kmers as count_kmers
    from sortig.api import map_reads as map_reads
    from sortig.api import read_dataset as read_dataset
    from sortig.assembly.contigs import Assembly as Assembly
    from sortig.compute.engine import Engine as Engine
    from sortig.counts.table import CountTable as CountTable
    from sortig.counts.table import open_counts as open_counts
    from sortig.errors import SortigError as SortigError
    from sortig.index.table import Index as Index
    from sortig.index.table import SeedHits as SeedHits
    from sortig.index.table import open_index as open_index
    from sortig.mapping.depth_table import Mapping as Mapping
    from sortig.mapping.pairwise import align_pairs as align_pairs
    from sortig.sequence.dataset import Dataset as Dataset
    from sortig.sort.substrings import sort_substrings as sort_substrings
    from sortig.version import __version__ as __version__

# Every job imports this package, so each name is imported only when it is first used.
_NAMES = {
    "alignment.summary": "Alignments",
    "api": "align_genomes assemble_reads build_index count_kmers map_reads read_dataset",
    "assembly.contigs": "Assembly",
    "compute.engine": "Engine",
    "counts.table": "CountTable open_counts",
    "errors": "SortigError",
    "index.table": "Index SeedHits open_index",
    "mapping.depth_table": "Mapping",
    "mapping.pairwise": "align_pairs",
    "sequence.dataset": "Dataset",
    "sort.substrings": "sort_substrings",
    "version": "__version__",
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'sortig' has no attribute {name!r}")
    return getattr(import_module(f"sortig.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
