# The checked config, and what rules look up in it.

import json
import os
import shlex
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cache
from hashlib import sha256

from snakemake.settings.types import DeploymentMethod


from sortig.errors import SortigError
from sortig.workflow import locations
from sortig.workflow.batch import Batch, Paths
from sortig.workflow.config import SNAKEMAKE_PLACEHOLDER, load_config
from sortig.workflow.failures import describe_os_error
from sortig.workflow.hardware import choose_hardware
from sortig.workflow.schema import NAME_PATTERN


@contextmanager
def plain_errors():
    """Snakemake would wrap the one line in a traceback."""
    try:
        yield
    except SortigError as error:
        sys.exit(f"sortig: error: {error}")
    except OSError as error:
        sys.exit(f"sortig: error: {describe_os_error(error)}")


with plain_errors():
    CONFIG = load_config(config)

PATHS = Paths(CONFIG)
STANDALONE = workflow.modifier.is_main_snakefile()
USES_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method

# Threads, memory and attempt stand apart from the command: Snakemake computes params once, and a retry
# must see new ones.
RUN_SCRIPT = "{params.command} {threads} {resources.mem_mb} {resources.attempt} {log:q}"


wildcard_constraints:
    dataset=NAME_PATTERN,
    file=r"\d+",
    shard=r"\d+",
    table="index|counts",


@cache
def batch():
    """Made on first use: while this file is read, Snakemake has yet to say which executor it uses."""
    cluster = workflow.non_local_exec or workflow.remote_exec or (workflow.dryrun and bool(workflow.nodes))
    with plain_errors():
        hardware = choose_hardware(CONFIG, cluster=cluster, own_environments=USES_CONDA)
    return Batch(CONFIG, hardware, inputs_exist=STANDALONE)


def dataset(wildcards):
    return CONFIG.datasets[wildcards.dataset]


def sequence_file(wildcards):
    return dataset(wildcards).files[int(wildcards.file)].path


def tracked_sequence_file(wildcards):
    """A path with braces cannot be an input, as Snakemake would read wildcards in it."""
    path = sequence_file(wildcards)
    return [] if SNAKEMAKE_PLACEHOLDER.search(path) else path


def ingest_settings(wildcards):
    path = sequence_file(wildcards)
    if tracked_sequence_file(wildcards):
        return {}
    # Snakemake does not watch this file, so a change to it must show here.
    stat = os.stat(path) if os.path.exists(path) else None
    return {"path": path, "stamp": stat and [stat.st_size, stat.st_mtime_ns]}


def per_file(pattern):
    return lambda wildcards: [
        pattern.format(dataset=wildcards.dataset, file=file) for file in range(len(dataset(wildcards).files))
    ]


def reference(wildcards):
    """Every product's jobs ask for this, so it is where a dataset's unfinished jobs are called back."""
    force_unfinished_jobs(wildcards.dataset)
    return PATHS.reference.format(dataset=wildcards.dataset)


def shards(wildcards):
    return [PATHS.shard.format(**wildcards, shard=shard) for shard in range(shard_count(wildcards))]


def shard_count(wildcards):
    return batch().shards[wildcards.dataset]


def roles(wildcards):
    return {"roles": [file.role for file in dataset(wildcards).files]}


def table(wildcards):
    return {"table": asdict(dataset(wildcards).tables[wildcards.table])}


def chunk_settings(wildcards):
    return table(wildcards) | {"shards": shard_count(wildcards)}


def sort_settings(wildcards):
    return table(wildcards) | {"shard": int(wildcards.shard)}


def merge_settings(wildcards):
    return table(wildcards) | roles(wildcards)


def unitig_settings(wildcards):
    return {"table": asdict(dataset(wildcards).unitigs)}


def assembly_settings(wildcards):
    return {"assembly": asdict(dataset(wildcards).assembly)} | roles(wildcards)


def report_settings(wildcards):
    return {"expected": [asdict(expected) for expected in batch().expected()]}


def command(script, settings, **tuning):
    """The start of a job's shell command, which hands the script its files and settings as JSON.

    A param that takes `input` triggers no rerun. So what shapes a result also stands in the rule's `settings`
    param, and the paths and the tuning stand only here.
    """

    def build(wildcards, input, output, threads):
        hardware = batch().hardware
        request = {
            "input": as_lists(input),
            "output": as_lists(output),
            "settings": settings(wildcards) | {name: value(wildcards) for name, value in tuning.items()},
            "compute": {
                "backend": job_backend(script, wildcards, threads),
                "gpus": None if hardware.cluster else CONFIG.gpus,
                "gpu_memory": CONFIG.gpu_memory,
            },
            "memory_is_limited": hardware.cluster
            or workflow.global_resources.get("mem_mb").value is not None,
        }
        path = locations.ROOT / "scripts" / f"{script}.py"
        harness = shlex.join(["-P", "-m", "sortig.workflow.harness", str(path)])
        return f"{interpreter()} {harness} <<< {shlex.quote(json.dumps(request))}"

    return build


def as_lists(files):
    return {name: [paths] if isinstance(paths, str) else list(paths) for name, paths in files.items()}


@cache
def interpreter():
    """Python, with the very library that this workflow has loaded."""
    python = "python" if USES_CONDA else shlex.quote(sys.executable)
    if locations.IS_CHECKOUT:
        library = locations.PACKAGE.parent
    elif USES_CONDA:
        # A folder with sortig alone: its neighbours in site-packages would hide the environment's packages.
        library = Path(".snakemake", "sortig", sha256(bytes(locations.PACKAGE)).hexdigest()[:16]).absolute()
        library.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            (library / "sortig").symlink_to(locations.PACKAGE)
    else:
        return python
    return f'PYTHONPATH={shlex.quote(str(library))}"${{PYTHONPATH:+:$PYTHONPATH}}" {python}'


def environment(wildcards):
    """For a rule that runs on the GPU when there is one."""
    return str(locations.ROOT / "envs" / ("gpu.yaml" if batch().hardware.gpus else "cpu.yaml"))
