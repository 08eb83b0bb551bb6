"""The results that a config calls for: where each goes, and what it is made from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sortig.alignment.settings import suffix_of
from sortig.compute.cache import digest
from sortig.compute.telemetry import JobName
from sortig.config.keys import Settings
from sortig.config.project import Config, Entry
from sortig.config.settings import stage_settings
from sortig.errors import SortigError
from sortig.io.inputs import QUALITIES_FILE, Keeps

FILES = {
    "index": [
        *("index/permutation.npy", "index/sequences.tsv", "index/buckets.npy"),
        *("index/bases.npy", "index/runs.npy", "index/manifest.json"),
    ],
    "counts": ["counts/kmers.npy", "counts/counts.npy", "counts/histogram.tsv", "counts/manifest.json"],
    "histogram": ["counts/histogram.tsv", "counts/manifest.json"],
    "unitigs": ["unitigs.fa", "unitigs.gfa"],
    "contigs": ["contigs.fa", "contigs.gfa", "contigs.tsv", "contigs.depth.tsv"],
    "distances": ["distances.tsv"],
    "depth": ["depth.tsv", "mapping.tsv", "abundance.tsv"],
    "host": ["host/kmers.npy", "host/manifest.json"],
    "reads.paired": ["reads/R1.fastq.gz", "reads/R2.fastq.gz"],
    "reads.single": ["reads/single.fastq.gz"],
    "alignment": ["alignments.tsv"],
}
"""Each product's files in its dataset's or study's folder, in the order of its rule's outputs."""
SAMPLE_FILES = ("mean.npy", "variance.npy", "manifest.json")
CHECKPOINT = "checkpoints/graph.npz"
OVERRIDDEN = "overridden"
"""Among a receipt's settings, it marks params that were not the config's."""
VERSIONS = {"align": 1}
"""Raise a rule's when the same settings give another result."""


@dataclass(eq=False)
class Result:
    """What one job leaves. Without `files` it is a temporary, and has no receipt."""

    config: Config
    entry: Entry
    job: str
    files: Sequence[str]
    upstream: Sequence["Result"] = ()
    product: str = ""
    settings: Settings = field(default_factory=dict)
    """The config's keys that shape it."""

    @cached_property
    def name(self) -> JobName:
        return JobName.parse(self.job)

    @property
    def is_packed(self) -> bool:
        """Whether it is a packed reference, which is kept in tmpdir."""
        return self.name.rule in ("compress", "target")

    @property
    def folder(self) -> Path:
        return (self.config.tmpdir if self.is_packed else self.config.outdir) / self.entry.name

    @property
    def paths(self) -> list[Path]:
        return [self.folder / name for name in self.files]

    @property
    def indexes(self) -> list[str]:
        """Its job writes one of these too. Only the target's records say which, so neither is an output."""
        return [
            f"{name}.{suffix}"
            for name in self.files
            if name.endswith(".bam") and self.name.rule == "map"
            for suffix in ("bai", "csi")
        ]

    @property
    def outputs(self) -> list[Path]:
        """Those of its rule: its files, or the folders of a packed reference and of its records."""
        return [self.paths[0].parent, self.paths[1].parents[1]] if self.is_packed else self.paths

    @property
    def checkpoint(self) -> Path:
        """It is no output, since Snakemake would delete it before the very job that resumes from it."""
        return self.config.tmpdir / self.entry.name / CHECKPOINT

    @cached_property
    def origins(self) -> list["Result"]:
        """The nearest results before it that are kept."""
        return [origin for own in self.upstream for origin in ([own] if own.files else own.origins)]

    @cached_property
    def datasets(self) -> list[Entry]:
        """Those whose files it derives from."""
        found = (dataset for own in self.upstream for dataset in own.datasets)
        return list(dict.fromkeys([*found, *[self.entry] * (self.job == "compress")]))

    @cached_property
    def recipe(self) -> str:
        # A name stands in the products of a study's members, and in `contigs.depth.tsv`.
        before = [(origin.entry.name, origin.recipe) for origin in self.origins]
        thresholds = [member.min_count for member in self.entry.members if self.product == "distances"]
        return digest(self.job, VERSIONS.get(self.name.rule), self.stage_settings(), before, *thresholds)

    def stage_settings(self) -> Any:
        keys = {key: value for key, value in self.settings.items() if key != OVERRIDDEN}
        return stage_settings(self.product, keys)

    def jobs(self, shards: int) -> list[str]:
        """Those that make it, its own last."""
        match self.name:
            case JobName("compress"):
                before = [f"ingest.{number}" for number in range(len(self.entry.files))]
            case JobName("merge", table):
                before = [f"chunk.{table}", *(f"sort.{table}.{shard}" for shard in range(shards))]
            case JobName("align", member=member) if shards > 1:
                before = [f"seed.{shard}@{member}" for shard in range(shards)]
            case _:
                before = []
        return [*before, self.job]

    def temporaries(self) -> list[Path]:
        """Whatever lies where its jobs write in tmpdir."""
        table = self.name.table
        patterns = {
            "compress": ["streams"],
            "merge": [f"{table}.plan.json", f"{table}.shard[0-9]*", *([] if self.files else [f"{table}"])],
            "assemble": [CHECKPOINT],
            "align": [f"{self.name.member}.hits[0-9]*"],
        }
        folder = self.config.tmpdir / self.entry.name
        return [path for pattern in patterns.get(self.name.rule, ()) for path in folder.glob(pattern)]


class Plan:
    def __init__(self, config: Config) -> None:
        self.config = config
        # A job gets its result pickled, and has no use for the other entries.
        self._run = replace(config, entries={})
        self.results: dict[str, dict[str, Result]] = {name: {} for name in config.entries}
        """Each entry's, by job. A result comes after those that it is made from."""
        for entry in config.entries.values():
            if entry.files:
                self.packed(entry)
            for product in entry.products:
                self._product(entry, product)

    def goals(self, name: str) -> list[Result]:
        """An entry's results in outdir. A dataset with none is only packed, for its studies."""
        kept = [result for result in self.results[name].values() if result.files]
        return [result for result in kept if not result.is_packed] or kept

    def packed(self, dataset: Entry) -> Result:
        records = (f"records/{number}/manifest.json" for number in range(len(dataset.files)))
        text = [f"records/0/{QUALITIES_FILE}"] if dataset.keeps == Keeps.TEXT else []
        genomes = (self.config.entries[name] for name in dataset.hosts)
        hosts = [self._add(own, "host", FILES["host"], [self.packed(own)], "host") for own in genomes]
        return self._add(dataset, "compress", ["reference/manifest.json", *records, *text], hosts)

    def _add(self, entry: Entry, job: str, *facts: Any) -> Result:
        return self.results[entry.name].setdefault(job, Result(self._run, entry, job, *facts))

    def _product(self, entry: Entry, product: str) -> Result:
        product = "counts" if product == "histogram" and "counts" in entry.products else product
        product = "depth" if product == "bam" else product
        keys, members = entry.products[product], entry.members
        upstream = [self.packed(dataset) for dataset in members or [entry]]
        match product:
            case "index" | "counts" | "histogram":
                job = "merge.index" if product == "index" else "merge.counts"
            case "contigs" | "unitigs":
                job = "assemble" if product == "contigs" else product
            case "reads":
                jobs = dict.fromkeys(
                    "reads.single" if own.role == "files" else "reads.paired" for own in entry.files
                )
                return [self._add(entry, job, FILES[job], upstream, product, keys) for job in jobs][-1]
            case "distances":
                job = product
                upstream = [
                    self._canonical_counts(member, keys["k"], member.min_count or keys["min_count"])
                    for member in members
                ]
            case "depth":
                job, target = product, self._target(entry)
                upstream = [target]
                for member in members:
                    files = [f"depth/{member.name}/{name}" for name in SAMPLE_FILES]
                    files += [f"bam/{member.name}.bam"] if "bam" in entry.products else []
                    sources = target, self.packed(member)
                    upstream.append(self._add(entry, f"map@{member.name}", files, sources, product, keys))
                return self._add(entry, job, FILES[product], upstream)
            case _:
                form, upstream = suffix_of(keys["alignment_format"]), []
                for member in members:
                    job, files = f"align.{form}@{member.name}", [f"alignment/{member.name}.{form}"]
                    sources = self._target(entry), self.packed(member)
                    upstream.append(self._add(entry, job, files, sources, product, keys))
                return self._add(entry, "alignments", FILES[product], upstream)
        return self._add(entry, job, FILES[product], upstream, product, keys)

    def _canonical_counts(self, dataset: Entry, k: int, threshold: int | str) -> Result:
        """With every k-mer that the threshold may keep: the dataset's own, if they will do."""
        own, min_count = dataset.products.get("counts"), 1 if threshold == "auto" else threshold
        if own and own["k"] == k and own["canonical"] and own["min_count"] <= min_count:
            return self._product(dataset, "counts")
        keys = {"k": k, "min_count": min_count, "canonical": True}
        job = f"merge.counts_k{k}_min{min_count}"
        return self._add(dataset, job, [], [self.packed(dataset)], "counts", keys)

    def _target(self, study: Entry) -> Result:
        """The contigs of a dataset or a study if it makes any, else a dataset's own records."""
        target = self.config.entries[study.target or study.name]
        if "contigs" in target.products:
            files = ["contigs.reference/manifest.json", "contigs.records/0/manifest.json"]
            return self._add(target, "target", files, [self._product(target, "contigs")])
        if target.kind == "study":
            raise SortigError(
                f"study {study.name}: its target {target.name} makes no contigs; add that product to it"
            )
        return self.packed(target)


def with_upstream(results: Iterable[Result]) -> list[Result]:
    """Each comes after those that it is made from."""
    found: dict[Result, None] = {}

    def visit(result: Result) -> None:
        if result not in found:
            for before in result.upstream:
                visit(before)
            found[result] = None

    for result in results:
        visit(result)
    return list(found)
