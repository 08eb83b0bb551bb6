"""One query against one target: the seed hits of each shard, then their extension into alignments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sortig.alignment.forecast import forecast_hits
from sortig.alignment.formats import in_output_order, write_paths
from sortig.alignment.gapped import gapped_paths, ungapped_paths
from sortig.alignment.genomes import Pair, load_pair
from sortig.alignment.hits import find_hits
from sortig.alignment.seeds import Seeding, find_windows
from sortig.alignment.settings import AlignmentSettings
from sortig.alignment.summary import dot_plot
from sortig.alignment.ungapped import find_hsps
from sortig.compute.device.base import Device
from sortig.compute.engine import LEAST_WANTED, Engine, Result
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
        folder = Folder.temporary(self.engine.tmp_dir)
        hits = self._run(lambda device: self._hits(device, *self._load(device), shard, shards))
        with self.recorder.stage("write", bytes=hits.nbytes):
            folder.write_array(HITS_FILE, np.ascontiguousarray(hits))
        warnings = self.recorder.summary.get("warnings", [])
        return folder.seal("seed hits", settings=repr(self.settings), warnings=warnings)

    def align(self, shards: Sequence[Folder], *forms: str) -> Product:
        """A file `<query>.<form>` for each of the forms. Without shards it finds the seed hits itself."""
        recorder, settings, folder = self.recorder, self.settings, Folder.temporary(self.engine.tmp_dir)
        for shard in shards:
            if shard.facts["settings"] != repr(settings):
                raise SortigError(f"{self.query.name}: rules seed and align must have the same params")
            recorder.keep_warnings(shard.facts)

        def work(device: Device) -> None:
            pair, seeding = self._load(device)
            if shards:
                hits = np.hstack([np.load(shard / HITS_FILE) for shard in shards])
            else:
                hits = self._hits(device, pair, seeding, 0, 1)
            with recorder.stage("ungapped", items=hits.shape[1]):
                hsps = find_hsps(device, pair, seeding, hits)
            del hits, seeding
            log.info(f"{len(hsps.score):,} ungapped segments")
            paths = ungapped_paths(hsps)
            if settings.gapped:
                with recorder.stage("gapped", items=len(hsps.score)):
                    paths = gapped_paths(device, pair, hsps, settings.gappedthresh)
            with recorder.stage("write", items=len(paths.score)):
                paths = in_output_order(paths, self.query)
                for form in forms:
                    with folder.create(f"{self.query.name}.{form}") as file:
                        matches = write_paths(device, file, form, pair, self.target, self.query, paths)
            recorder.summary.update(
                query=self.query.name,
                shards=max(len(shards), 1),
                alignments=len(paths.score),
                aligned_bases=int(paths.length.sum()),
                matches=matches,
                dot_plot=dot_plot(paths, self.target, self.query),
            )

        self._run(work)
        if not recorder.summary["alignments"]:
            recorder.warn(f"{self.query.name}: nothing aligns to the target; lowercase bases are never seeds")
        return Product({"alignment/": folder}, recorder.summary)

    def _run(self, work: Callable[[Device], Result]) -> Result:
        for records in self.target, self.query:
            records.check_names(allow_empty=False)
        bases = self.target.bases + self.query.bases
        tracebacks = min(TRACEBACK_BYTES_PER_BASE * bases, MOST_TRACEBACK_BYTES)
        return self.engine.run(work, LEAST_WANTED + bases + max(tracebacks, TABLE_BYTES_PER_BASE * bases))

    def _load(self, device: Device) -> tuple[Pair, Seeding]:
        with self.recorder.stage("load", items=self.target.packed.size + self.query.packed.size):
            pair = load_pair(device, self.target, self.query, self.settings)
            return pair, find_windows(device, pair, self.settings)

    def _hits(self, device: Device, pair: Pair, seeding: Seeding, shard: int, shards: int) -> np.ndarray:
        with self.recorder.stage("forecast"):
            forecast = forecast_hits(device, seeding)
        in_shards = f", in {shards} shards" if shards > 1 else ""
        log.info(f"{self.query.name}: about {forecast.hits:,} seed hits lie ahead{in_shards}")
        if forecast.is_mostly_repeats:
            self.recorder.warn(
                f"{self.query.name}: repeats make most of its {forecast.hits:.1e} seed hits, which slows the "
                "run; soft-mask both genomes (RepeatMasker, WindowMasker or tantan), "
                "or thin the seeds with step and transition: false"
            )
        with self.recorder.stage("seed", items=forecast.hits // shards):
            return find_hits(device, pair, seeding, self.settings, shard, shards)
