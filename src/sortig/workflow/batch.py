"""The jobs that a config calls for, and the files that each makes."""

import os
from pathlib import Path

from sortig.store import MANIFEST
from sortig.workflow.config import Config, Dataset
from sortig.workflow.hardware import Hardware
from sortig.workflow.ledger import Expected, JobId
from sortig.workflow.sizing import guess_bases

BASES_PER_SHARD = 500_000_000
"""Below this a further shard costs more in start-up than it saves."""


class Paths:
    """Every file's place, as Snakemake patterns."""

    def __init__(self, config: Config) -> None:
        results, scratch = config.outdir / "{dataset}", config.tmpdir / "{dataset}"
        self.stream = str(scratch / "streams/{file}")
        self.records = str(scratch / "records/{file}")
        self.reference = str(scratch / "reference")
        self.plan = str(scratch / "{table}.plan.json")
        # merge deletes a shard's manifest before it moves the data, so a killed merge has its shards redone.
        self.shard = str(scratch / "{table}.shard{shard}" / MANIFEST)
        self.table = str(results / "{table}")
        self.unitigs = {form: str(results / f"unitigs.{form}") for form in ("fa", "gfa")}
        self.contigs = [str(results / f"contigs.{form}") for form in ("fa", "gfa", "tsv", "depth.tsv")]
        self.logs = str(results / "logs")
        self.reports = str(config.outdir / "reports")


class Batch:
    def __init__(self, config: Config, hardware: Hardware, *, inputs_exist: bool) -> None:
        """Unless `inputs_exist`, other rules may yet make and delete them, so nothing may depend on them."""
        self.config, self.hardware, self.paths = config, hardware, Paths(config)
        self._inputs_exist = inputs_exist
        self.shards = {name: self._shard_count(dataset) for name, dataset in config.datasets.items()}
        self.refusals = {
            name: cause for name, dataset in config.datasets.items() if (cause := self._refusal(dataset))
        }

    def outputs(self, name: str) -> dict[JobId, str]:
        """Each of the dataset's jobs, in running order, with one of its outputs."""
        dataset, paths = self.config.datasets[name], self.paths
        jobs = {
            JobId("ingest", shard=file): paths.records.format(dataset=name, file=file)
            for file in range(len(dataset.files))
        }
        jobs[JobId("compress")] = paths.reference.format(dataset=name)
        for table in dataset.tables:
            jobs[JobId("chunk", table)] = paths.plan.format(dataset=name, table=table)
            for shard in range(self.shards[name]):
                jobs[JobId("sort", table, shard)] = paths.shard.format(dataset=name, table=table, shard=shard)
            jobs[JobId("merge", table)] = paths.table.format(dataset=name, table=table)
        if dataset.unitigs:
            jobs[JobId("unitigs")] = paths.unitigs["fa"].format(dataset=name)
        if dataset.assembly:
            jobs[JobId("assemble")] = paths.contigs[0].format(dataset=name)
        return jobs

    def products(self, name: str) -> list[str]:
        dataset = self.config.datasets[name]
        patterns = [*self.paths.unitigs.values()] if dataset.unitigs else []
        patterns += self.paths.contigs if dataset.assembly else []
        tables = [self.paths.table.format(dataset=name, table=table) for table in dataset.tables]
        return tables + [pattern.format(dataset=name) for pattern in patterns]

    def expected(self) -> list[Expected]:
        return [
            Expected(
                dataset=name,
                jobs=[job.name for job in self.outputs(name)],
                products=[Path(product).name for product in self.products(name)],
                refusal=self.refusals.get(name, ""),
            )
            for name in self.config.datasets
        ]

    def _shard_count(self, dataset: Dataset) -> int:
        if dataset.shards:
            return dataset.shards
        most = max(1, self.hardware.gpus)
        if most == 1 or not self._inputs_exist:
            return most
        return max(1, min(most, sum(guess_bases(file.path) for file in dataset.files) // BASES_PER_SHARD))

    def _refusal(self, dataset: Dataset) -> str | None:
        """One missing input would abort every dataset, so its dataset is left out of the run."""
        if not self._inputs_exist:
            return None
        for file in dataset.files:
            try:
                os.stat(file.path)
            except OSError as error:
                return f"{file.path}: {error.strerror}; check the path"
        return None
