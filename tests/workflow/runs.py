"""Runs the workflow as a user does, and reads what it left."""

import csv
import gc
import multiprocessing
import os
import re
import runpy
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import yaml
from dna import canonical, random_bases

CHECKOUT = Path(__file__).parents[2]
FORK_SERVER = multiprocessing.get_context("forkserver")
PRELOADED = [
    "snakemake.cli",
    "snakemake.report.html_reporter",
    "snakemake.persistence.db",
    "pandas",
    "jsonschema",
]
A, B = random_bases(1, 300), random_bases(2, 400)


def sortig(folder, *arguments):
    return execute([sys.executable, "-m", "sortig", *arguments], folder)


def snakemake(folder, *arguments, snakefile=CHECKOUT / "Snakefile", env=None, job_env=None, cores=2):
    command = [sys.executable, "-m", "snakemake", "--snakefile", snakefile]
    command += ["--cores", str(cores)] if cores else []
    command = list(map(str, [*command, *arguments]))
    return execute(command, folder, env) if env else _execute_forked(command, folder, job_env or {})


def _execute_forked(command, folder, job_env):
    """The same as `execute`, less the second that importing Snakemake takes."""
    FORK_SERVER.set_forkserver_preload(PRELOADED)
    with tempfile.NamedTemporaryFile("r") as output:
        process = FORK_SERVER.Process(
            target=_run_module, args=(command, folder, dict(os.environ) | job_env, output.name)
        )
        process.start()
        process.join()
        return subprocess.CompletedProcess(command, process.exitcode, output.read())


def _run_module(command, folder, environment, output):
    gc.freeze()
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for stream in sys.stdout, sys.stderr:
        os.dup2(os.open(output, os.O_WRONLY | os.O_APPEND), stream.fileno())
    sys.argv = command[2:]
    runpy.run_module(command[2], run_name="__main__")


def execute(command, folder, env=None):
    # A session of its own, so that a test can kill the whole run and nothing else.
    return subprocess.run(
        command,
        cwd=folder,
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def passes(run):
    assert run.returncode == 0, run.stdout
    return run


def fails_plainly(run, *phrases):
    """The run failed with no traceback, and one of sortig's lines holds all the phrases."""
    assert run.returncode != 0, run.stdout
    assert "Traceback" not in run.stdout, run.stdout
    lines = [line for line in run.stdout.splitlines() if line.startswith("sortig: ")]
    assert any(all(phrase in line for phrase in phrases) for line in lines), run.stdout
    return run


def configure(folder, **config):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.yaml").write_text(yaml.safe_dump({"backend": "cpu"} | config, sort_keys=False))


def jobs(run):
    """The jobs that a run or a dry run lists, as {(rule, dataset): its lines}."""
    found = re.findall(r"^ *(?:local)?rule (\w+):\n((?: +\w+: .*\n)+)", run.stdout, re.MULTILINE)
    return {
        (rule, named[1]): lines for rule, lines in found if (named := re.search(r"dataset=([\w.-]+)", lines))
    }


def report(folder, name, outdir="results"):
    with open(folder / outdir / "reports" / f"{name}.tsv", newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def statuses(folder, outdir="results"):
    return {row["dataset"]: row["status"] for row in report(folder, "datasets", outdir)}


def product_bytes(dataset):
    paths = (path.relative_to(dataset) for path in dataset.rglob("*") if path.is_file())
    return {path: (dataset / path).read_bytes() for path in paths if path.parts[0] != "logs"}


def naive_counts(k, *sequences):
    kmers = (sequence[at : at + k] for sequence in sequences for at in range(len(sequence) - k + 1))
    return Counter(map(canonical, kmers))


def stored_counts(dataset, k):
    words, counts = np.load(dataset / "counts/kmers.npy"), np.load(dataset / "counts/counts.npy")
    kmers = ("".join("ACGT"[int(word) >> 2 * (k - 1 - at) & 3] for at in range(k)) for word in words[:, 0])
    return dict(zip(kmers, counts.tolist(), strict=True))
