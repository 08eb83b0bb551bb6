"""What each job asks of the machine or the cluster, and the command that starts it."""

import json
import shlex
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

from sortig.workflow import locations, sizing
from sortig.workflow.adapter import Adapter
from sortig.workflow.config import Config
from sortig.workflow.declarations import Cost, Entry, Step
from sortig.workflow.hardware import Hardware
from sortig.workflow.plan import COMPRESS, INGEST, Paths, Plan


class Requests:
    def __init__(self, adapter: Adapter, config: Config, hardware: Hardware) -> None:
        self._adapter, self._config, self.hardware = adapter, config, hardware
        self._paths = Paths(config.outdir, config.tmpdir)
        self._guesses, self._waiting = cache(self._guess_files), cache(self._measure_waiting)

    def _guess_files(self, entry: Entry) -> list[int]:
        own = [sizing.guess_bases(self._adapter.locate(file.path)) for file in entry.files]
        return own + [sum(self._guesses(member)) for member in entry.members]

    def _known_bases(self, entry: Entry) -> int:
        (records,) = self._paths.patterns(INGEST.outputs["records"], entry.name)
        locate = self._adapter.locate
        return sum(map(self._known_bases, entry.members)) + sum(
            sizing.known_bases(locate(file.path), locate(str(records).format(file=number)))
            for number, file in enumerate(entry.files)
        )

    def _bases(self, step: Step) -> int:
        return self._known_bases(step.subject) if step.file is None else self._guesses(step.entry)[step.file]

    def _measure_waiting(self, scheduling: bool) -> sizing.Waiting:
        """How many datasets have work to do, and their bases. Until scheduling begins, all of them count."""
        names = self._adapter.datasets_with_work() if scheduling else self._config.entries
        datasets = [entry for name, entry in self._config.entries.items() if entry.files and name in names]
        return sizing.Waiting(len(datasets), sum(sum(self._guesses(dataset)) for dataset in datasets))

    @cached_property
    def priorities(self) -> dict[str, int]:
        """Larger datasets first, and each through to its end: the GPU starts sooner, and few streams wait."""
        if self.hardware.cluster or not self._adapter.standalone:
            return {}
        entries = sorted(reversed(self._config.entries.values()), key=lambda entry: sum(self._guesses(entry)))
        return {entry.name: rank for rank, entry in enumerate(entries)}

    def shards(self, dataset: Entry) -> int:
        if dataset.shards:
            return dataset.shards
        # In a module other rules may yet make the input, so its size is not known.
        if self.hardware.gpus <= 1 or not self._adapter.standalone:
            return max(1, self.hardware.gpus)
        return sizing.auto_shards(sum(self._guesses(dataset)), self.hardware.gpus)

    def threads(self, step: Step, plan: Plan) -> int:
        bases = self._bases(step)
        if self.hardware.cluster:
            return sizing.cluster_threads(bases)
        guess = sum(self._guesses(step.entry))
        # A study's jobs run after its target's, and so can have their cores.
        target = sum(self._guesses(plan.entry(step.entry.target))) if step.entry.target else 0
        waiting = self._waiting(self._adapter.is_scheduling)
        cores = sizing.dataset_cores(guess + target, waiting, self._adapter.cores)
        if step.rule is INGEST:
            return sizing.local_threads(cores, bases / max(guess, 1), bases)
        if step.rule is COMPRESS or not self.hardware.gpus:
            return sizing.local_threads(cores, 1, bases)  # On the CPU each job is quickest with every core.
        if step.entry.members:
            study = sizing.Waiting(len(step.entry.members), guess)
            own = sizing.dataset_cores(sum(self._guesses(step.subject)), study, cores)
            return sizing.local_threads(own, 1 / step.settings.get("shards", 1), bases)
        rules = (other.rule for other in plan.steps[step.entry.name].values())
        side_by_side = sum(rule.gpu_cost is not None and rule is not COMPRESS for rule in rules)
        return sizing.local_threads(cores, 1 / max(side_by_side, 1), bases)

    def _cost(self, step: Step) -> Cost:
        return step.rule.gpu_cost if self.hardware.gpus and step.rule.gpu_cost else step.rule.cost

    def memory_mb(self, step: Step, attempt: int) -> int:
        return sizing.memory_mb(self._cost(step), self._bases(step), attempt, self._config.gpu_memory)

    def minutes(self, step: Step, attempt: int) -> int:
        return sizing.minutes(self._cost(step), self._bases(step), attempt)

    def _backend(self, step: Step, threads: int) -> str:
        if not self.hardware.gpus:
            return "cpu"
        if self._config.backend == "gpu" or self.hardware.cluster:
            return "gpu"
        if step.rule is COMPRESS and sizing.cpu_packs_sooner(self._bases(step), threads):
            return "cpu"
        # Only the job can tell whether CuPy works: importing it here would cost every run a second.
        return "auto"

    def command(self, step: Step, input: Mapping[str, Any], output: Mapping[str, Any], threads: int) -> str:
        """The start of a job's shell command, which hands the harness its files and settings as JSON."""
        cluster, source = self.hardware.cluster, step.source
        outputs = step.rule.outputs.items()
        request = {
            "input": _as_lists(input),
            "output": _as_lists(output),
            "job": {
                "settings": step.settings,
                "source": source or "",
                "tmpdir": str(self._adapter.locate(self._config.tmpdir) / step.entry.name),
                # A cluster retries a whole group, which then needs its inputs again.
                "keep_temporaries": cluster or self._adapter.keeps_temporaries,
            },
            "recipe": step.recipe,
            "reads": dict.fromkeys(step.readers, (source, str(self._adapter.locate(source))))
            if source
            else {},
            "held": [name for name, output in outputs if not (output.folder or output.signature)],
            "compute": {
                "backend": self._backend(step, threads),
                "gpus": None if cluster else self._config.gpus,
                "gpu_memory": self._config.gpu_memory,
            },
            "memory_is_limited": cluster or self._adapter.limits_memory,
        }
        script = locations.script_of(step.rule.name)
        harness = shlex.join(["-P", "-m", "sortig.workflow.harness", str(script)])
        return f"{_interpreter(self._adapter.uses_conda)} {harness} <<< {shlex.quote(json.dumps(request))}"


def _as_lists(files: Mapping[str, Any]) -> dict[str, list[str]]:
    return {name: [paths] if isinstance(paths, str) else list(paths) for name, paths in files.items()}


@cache
def _interpreter(uses_conda: bool) -> str:
    """Python, with the very library that this workflow has loaded."""
    python = "python" if uses_conda else shlex.quote(sys.executable)
    if locations.IS_CHECKOUT:
        library = locations.PACKAGE.parent
    elif uses_conda:
        # A folder with sortig alone: its neighbours in site-packages would hide the environment's packages.
        library = Path(".snakemake", "sortig", sha256(bytes(locations.PACKAGE)).hexdigest()[:16]).absolute()
        library.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            (library / "sortig").symlink_to(locations.PACKAGE)
    else:
        return python
    return f'PYTHONPATH={shlex.quote(str(library))}"${{PYTHONPATH:+:$PYTHONPATH}}" {python}'
