"""What each job asks of the machine or the cluster."""

import re
from collections.abc import Collection
from functools import cache, cached_property
from typing import Any

from sortig.compute.sizes import parse_size
from sortig.config import sizing
from sortig.config.hardware import choose_gpus
from sortig.config.project import Config, Entry
from sortig.errors import SortigError
from sortig.io.files import peek_manifest
from sortig.results.plan import Result

SLURM_FORMS = {"gpu_model": r"[\w.]+", "gres": r"\w+(:[\w.]+)?(:\d+[TGM]?)?"}
"""What Snakemake's Slurm plugin takes. It hangs on anything else."""
LEFT_SHARE = 4
"""A GPU that reads a dataset leaves this part of the cores to others."""


class Resources:
    def __init__(
        self, workflow: Any, config: Config, is_standalone: bool, waiting: Collection[Entry]
    ) -> None:
        """`waiting` has the datasets with work to do."""
        self._config, self._is_standalone, self._settings = config, is_standalone, workflow.resource_settings
        self._guess, self._cores = cache(self._guess_bases), self._settings.cores or 1
        self._targets = {entry.target for entry in config.entries.values()}
        self._waiting_bases = sum(map(self._guess, waiting))
        # A dry run has its own executor. Of a cluster's that it stands for, only `use_threads` shows.
        self.on_cluster: bool = bool(workflow.executor_plugin) and (
            workflow.non_local_exec
            or workflow.remote_exec
            or (workflow.dryrun and workflow.execution_settings.use_threads)
        )
        self.uses_conda = "conda" in map(str, workflow.deployment_settings.deployment_method)
        self.memory_is_limited = self.on_cluster or "mem_mb" in list(self._settings.resources)
        # The submitting host says nothing about the nodes: each job checks its own GPU.
        self.local_gpus = [] if self.on_cluster else choose_gpus(config, own_environments=self.uses_conda)
        asks_cluster = self.on_cluster and config.backend != "cpu"
        self.gpus = (config.gpus or 1) if asks_cluster else len(self.local_gpus)
        for rule in self._settings.overwrite_resources.keys() | {""} if self.on_cluster else ():
            for name, form in SLURM_FORMS.items():
                if (value := self._given(rule, name)) and not re.fullmatch(form, value, re.ASCII):
                    raise SortigError(
                        f"the Slurm plugin takes no {name} {value!r}; remove it, and choose the card by "
                        "slurm_partition or constraint"
                    )

    def describe(self) -> str:
        if self.gpus:
            names = ", ".join(gpu.name for gpu in self.local_gpus)
            return "gpu, from the cluster" if self.on_cluster else f"gpu ({names})"
        return "cpu" + ", as no GPU is usable (`sortig doctor` says why)" * (self._config.backend != "cpu")

    def _given(self, rule: str, name: str) -> str:
        """The text that a profile or the command line sets a rule's resource to."""
        for resources in self._settings.overwrite_resources.get(rule), self._settings.default_resources:
            if resources and name in list(resources):
                resource = resources[name]
                return str(resource.raw if resource.is_evaluable() else resource.value or "").strip("'\"")
        return ""

    def _guess_bases(self, entry: Entry) -> int:
        own = sum(sizing.guess_bases(file.location) for file in entry.files)
        return own + sum(map(self._guess, entry.members))

    def _known_bases(self, entry: Entry) -> int:
        """What `compress` counted, once it has; a guess until then."""
        if entry.members:
            return sum(map(self._known_bases, entry.members))
        manifest = peek_manifest(self._config.tmpdir / entry.name / "reference")
        return manifest.get("bases") or self._guess(entry)

    def _subject(self, result: Result) -> Entry:
        return self._config.entries[result.name.member or result.entry.name]

    def bases(self, result: Result, file: str | None) -> int:
        if file is not None:
            return sizing.guess_bases(result.entry.files[int(file)].location)
        return (self._guess if result.job == "compress" else self._known_bases)(self._subject(result))

    def priority(self, name: str) -> int:
        """Larger datasets first, and each through to its end: the GPU starts sooner, and few streams wait."""
        return self._ranks[name] if self._is_standalone and not self.on_cluster else 0

    @cached_property
    def _ranks(self) -> dict[str, int]:
        entries = sorted(reversed(self._config.entries.values()), key=self._guess)
        return {entry.name: rank for rank, entry in enumerate(entries)}

    def shards(self, result: Result) -> int:
        dataset = self._subject(result)
        # Where other rules may yet make the input, its size is not known.
        bases = self._guess(dataset) if self._is_standalone else sizing.BASES_PER_GPU * self.gpus
        limit = parse_size(self._config.gpu_memory) if self._config.gpu_memory else None
        local = sizing.local_shards(bases, self.local_gpus, limit)
        return dataset.shards or (sizing.auto_shards(bases, self.gpus) if self.on_cluster else local)

    def threads(self, result: Result, file: str | None) -> int:
        threads = self._cpu_threads(result, file)
        is_alone = self._waiting_bases <= self._guess(result.entry)
        if file is None and result.job == "compress" and not is_alone and self.reads_on_gpu(result):
            # The cores that are left pack a small dataset, such as a study's target, meanwhile.
            return threads - threads // LEFT_SHARE
        return threads

    def _cpu_threads(self, result: Result, file: str | None) -> int:
        bases, entry = self.bases(result, file), result.entry
        if self.on_cluster:
            return sizing.cluster_threads(bases)
        # A study's jobs run after its target's, and so can have their cores.
        target = self._guess(self._config.entries[entry.target]) if entry.target else 0
        cores = sizing.dataset_cores(self._guess(entry) + target, self._waiting_bases, self._cores)
        if self.gpus and result.job == "compress" and entry.name in self._targets:
            cores = max(cores, self._cores // LEFT_SHARE)
        if file is not None:
            return sizing.local_threads(cores, bases / max(self._guess(entry), 1), bases)
        if result.job == "compress" or not self.gpus:
            return sizing.local_threads(cores, 1, bases)  # On the CPU each job is quickest with every core.
        shards = self.shards(result)
        if entry.members:
            cores = sizing.dataset_cores(self._guess(self._subject(result)), self._guess(entry), cores)
            return sizing.local_threads(cores, 1 / shards if result.name.rule == "align" else 1, bases)
        side_by_side = sum(1 if own in ("unitigs", "contigs", "reads") else shards for own in entry.products)
        return sizing.local_threads(cores, 1 / max(side_by_side, 1), bases)

    def reads_on_gpu(self, packed: Result) -> bool:
        """Within another workflow an input may be a temporary, and gone by the time of `compress`."""
        is_possible = self._is_standalone and bool(self.local_gpus)
        return is_possible and sizing.repays_gpu_reading(packed.entry.files, self._cpu_threads(packed, None))

    def host_mb(self, name: str) -> int:
        """What removing the largest of a dataset's hosts takes."""
        genomes = (self._config.entries[host] for host in self._config.entries[name].hosts)
        return max((sizing.HOST_COST.memory_mb(self._guess(own), 1) for own in genomes), default=0)

    def most_block_mb(self) -> int:
        """The CPU backend's blocks keep within `gpu_memory` too."""
        limit = self._config.gpu_memory
        return min(sizing.BLOCK_MB, parse_size(limit) // 10**6) if limit else sizing.BLOCK_MB

    def cluster_gpus(self, rule: str) -> int:
        """On one machine jobs lease GPUs by the memory they need, which lets small ones share."""
        return int(self.on_cluster and self.gpus > 0 and "gpu" not in self._given(rule, "gres"))
