"""The settings of an assembly, by the names of the config's keys."""

from typing import NamedTuple


class AssemblySettings(NamedTuple):
    assembly_min_count: int
    k_list: list[int] | None
    min_contig_length: int
    min_contig_depth: float
    trim: bool
    variants: str
    contig_prefix: str
