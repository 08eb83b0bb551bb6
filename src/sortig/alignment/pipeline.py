"""One query against one target: the seed hits of each shard, then their extension into alignments."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from sortig.alignment.excerpts import Excerpt
from sortig.alignment.figures import with_figures
from sortig.alignment.forecast import forecast_hits
from sortig.alignment.formats import write_paths
from sortig.alignment.gapped import gapped_paths, ungapped_paths
from sortig.alignment.genomes import Pair, load_pair, records_at
from sortig.alignment.hits import find_hits
from sortig.alignment.inner import find_rectangles, inner_paths
from sortig.alignment.mirror import hits_above_diagonal, with_mirror_images
from sortig.alignment.paths import AlignedPaths, in_output_order, joined
from sortig.alignment.seeds import Seeding, find_windows
from sortig.alignment.settings import AlignmentSettings, suffix_of
from sortig.alignment.summary import dot_plot
from sortig.alignment.ungapped import best_of_each, find_hsps
from sortig.compute.device.base import Device
from sortig.compute.engine import LEAST_WANTED, Engine
from sortig.compute.team import Team
from sortig.compute.telemetry import Recorder, log
from sortig.errors import SortigError
from sortig.io.folders import Folder, Product
from sortig.sequence.dataset import Dataset

TRACEBACK_BYTES_PER_BASE, MOST_TRACEBACK_BYTES = 1500, 40 * 10**9
TABLE_BYTES_PER_BASE = 80
"""A seed table in fewer parts has fuller buckets, and the query is sorted fewer times."""
HITS_FILE = "hits.npy"


@dataclass(frozen=True)
class Aligner:
    target: Dataset
    query: Dataset
    settings: AlignmentSettings
    engine: Engine

    @property
    def recorder(self) -> Recorder:
        return self.engine.recorder

    def seed(self, shard: int, shards: int) -> Folder:
        """The seed hits of a shard of the query that may lead to an HSP."""

        def work(device: Device, team: Team) -> np.ndarray:
            return self._hits(device, *self._load(device, team), team, shard, shards)

        folder = Folder.temporary(self.engine.tmp_dir)
        hits = np.hstack(self._engine.run_as_team(work, self._wanted, self.query.bases if shards == 1 else 0))
        with self.recorder.stage("write", bytes=hits.nbytes):
            folder.write_array(HITS_FILE, np.ascontiguousarray(hits))
        warnings = self.recorder.summary.get("warnings", [])
        return folder.seal("seed hits", settings=repr(self.settings), warnings=warnings)

    def align(self, shards: Sequence[Folder] = (), *, with_paf: bool = False) -> Product:
        """A file named after the query. Without shards it finds the seed hits itself."""
        recorder, settings, folder = self.recorder, self.settings, Folder.temporary(self.engine.tmp_dir)
        if not shards and len(self.engine.team_numbers(self.query.bases)) > 1:
            shards = [self.seed(0, 1)]
        for shard in shards:
            if shard.facts["settings"] != repr(settings):
                raise SortigError(f"{self.query.name}: rules seed and align must have the same params")
            recorder.keep_warnings(shard.facts)

        def work(device: Device) -> None:
            pair, paths = self._paths(device, shards)
            with recorder.stage("write", items=len(paths.score)):
                for form in [settings.form, *["paf"] * (with_paf and suffix_of(settings.form) != "paf")]:
                    with folder.create(f"{self.query.name}.{suffix_of(form)}") as file:
                        matches = self._write(device, file, form, pair, paths)
            recorder.summary.update(
                query=self.query.name,
                shards=max(len(shards), 1),
                alignments=len(paths.score),
                aligned_bases=int(paths.length.sum()),
                matches=matches,
                dot_plot=dot_plot(paths, self.target, self.query),
            )

        self._engine.run(work, self._wanted)
        if not recorder.summary["alignments"]:
            recorder.warn(f"{self.query.name}: nothing aligns to the target; lowercase bases are never seeds")
        return Product({"alignment/": folder}, recorder.summary)

    def __post_init__(self) -> None:
        for records in self.target, self.query:
            records.check_names(allow_empty=False)
        if self.settings.is_self and self.target.packed.fingerprint != self.query.packed.fingerprint:
            raise SortigError(f"{self.query.name}: with `self`, the query must be the target")

    @property
    def _engine(self) -> Engine:
        return self.engine.for_job("align", self.target.bases + self.query.bases)

    @property
    def _wanted(self) -> int:
        bases = self.target.bases + self.query.bases
        tracebacks = min(TRACEBACK_BYTES_PER_BASE * bases, MOST_TRACEBACK_BYTES)
        return LEAST_WANTED + bases + max(tracebacks, TABLE_BYTES_PER_BASE * bases)

    def _load(self, device: Device, team: Team) -> tuple[Pair, Seeding]:
        with device.recorder.stage("load", items=self.target.packed.size + self.query.packed.size):
            pair = load_pair(device, self.target, self.query, self.settings, team)
            return pair, find_windows(device, pair, self.settings, is_multiple=_is_multiple(self.target))

    def _hits(
        self, device: Device, pair: Pair, seeding: Seeding, team: Team, shard: int = 0, shards: int = 1
    ) -> np.ndarray:
        hits = team.once("forecast", lambda: self._forecast(device, seeding, shards))
        with device.recorder.stage("seed", items=hits // shards // team.size):
            return find_hits(device, pair, seeding, self.settings, team, shard, shards)

    def _forecast(self, device: Device, seeding: Seeding, shards: int) -> int:
        with device.recorder.stage("forecast"):
            forecast = forecast_hits(device, seeding)
        in_shards = f", in {shards} shards" if shards > 1 else ""
        log.info(f"{self.query.name}: about {forecast.hits:,} seed hits lie ahead{in_shards}")
        if forecast.is_mostly_repeats:
            self.recorder.warn(
                f"{self.query.name}: repeats make most of its {forecast.hits:.1e} seed hits, which slows the "
                "run; soft-mask both genomes (RepeatMasker, WindowMasker or tantan), "
                "or thin the seeds with step and transition: false"
            )
        return forecast.hits

    def _paths(self, device: Device, shards: Sequence[Folder]) -> tuple[Pair, AlignedPaths]:
        settings, stage, bounds = self.settings, self.recorder.stage, self.query.bounds
        pair, seeding = self._load(device, team := Team())
        hits = np.hstack(
            [np.load(shard / HITS_FILE) for shard in shards] or [self._hits(device, pair, seeding, team)]
        )
        with stage("ungapped", items=hits.shape[1]):
            hsps = find_hsps(
                device, pair, seeding, hits_above_diagonal(hits, seeding.span) if settings.is_self else hits
            )
        del hits, seeding
        groups = bounds[[0, -1]] if _is_multiple(self.query) else bounds
        if settings.queryhspbest:
            hsps = best_of_each(hsps, records_at(groups, hsps.query), settings.queryhspbest)
            # LASTZ then scores the first of two strands again, and takes its anchors in that order.
            is_rescored = (hsps.query >= 0) & (settings.strand == "both")
            hsps = hsps.ranked(np.where(is_rescored, hsps.raw_score, hsps.score))
        log.info(f"{len(hsps.score):,} ungapped segments")
        paths = ungapped_paths(hsps)
        if settings.gapped:
            with stage("gapped", items=len(hsps.score)):
                paths = gapped_paths(device, pair, hsps, settings.gappedthresh, settings.is_self)
        if settings.is_self:
            paths = with_mirror_images(paths)
        if settings.inner and len(paths.score):
            with stage("inner"):
                rectangles = find_rectangles(in_output_order(paths, bounds), self.target.bounds, bounds)
                paths = joined([paths, *inner_paths(device, pair, rectangles, settings)])
        return pair, in_output_order(paths, groups)

    def _write(self, device: Device, file: BinaryIO, form: str, pair: Pair, paths: AlignedPaths) -> int:
        """Returns the number of matching columns."""
        if not form.startswith(("general", "axt+")):
            return write_paths(device, file, form, pair, self.target, self.query, paths)
        with tempfile.TemporaryFile(dir=self.engine.tmp_dir) as axt:
            matches = write_paths(device, axt, "numbered", pair, self.target, self.query, paths)
            axt.seek(0)
            lines = with_figures(map(os.fsdecode, axt), self.settings, self.target, self.query)
            file.writelines(map(os.fsencode, lines))
        return matches


def _is_multiple(records: Dataset) -> bool:
    return isinstance(records, Excerpt) and records.is_multiple
