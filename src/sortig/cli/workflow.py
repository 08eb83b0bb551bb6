"""`sortig run`: Snakemake's command line on sortig's Snakefile, with all cores by default."""

import argparse
import os
import runpy
import signal
import sys
from pathlib import Path

import yaml

from sortig.compute.cache import find_caches_a_home
from sortig.compute.limits import usable_cores
from sortig.errors import SortigError
from sortig.workflow.locations import ROOT


def run_snakemake(arguments: list[str]) -> None:
    """It ends by raising SystemExit, or KeyboardInterrupt."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flags in "--cores -c", "--jobs -j", "--executor -e", "--directory -d", "--profile":
        parser.add_argument(*flags.split(), nargs="?")
    parser.add_argument("--configfile", "--configfiles", nargs="*", default=[])
    given = parser.parse_known_args(arguments)[0]
    for path in map(Path, given.configfile):
        _check_configfile(path)
    has_profile = (given.profile or os.environ.get("SNAKEMAKE_PROFILE", "none")) != "none"
    # On one machine --jobs stands for --cores.
    is_set = given.cores or given.executor or has_profile
    cores = [] if is_set else ["--cores", given.jobs or str(usable_cores())]
    find_caches_a_home(Path(given.directory or ".", ".snakemake", "cache"))
    sys.argv = ["snakemake", "--snakefile", str(ROOT / "Snakefile"), *cores, "--keep-going", *arguments]
    pressed = []

    def note(number: int, _: object) -> None:
        pressed.append(number)
        raise KeyboardInterrupt

    # Snakemake stops its jobs on Ctrl-C, but then takes it for any other failure.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, note)
    try:
        runpy.run_module("snakemake", run_name="__main__")
    finally:
        if pressed:
            raise KeyboardInterrupt


def _check_configfile(path: Path) -> None:
    if not path.is_file():
        cause = "is a folder" if path.is_dir() else "is a pipe" if path.exists() else "no such file"
        raise SortigError(f"{path}: {cause}; --configfile takes a YAML file, such as `sortig init` writes")
    try:
        # JSON is YAML but for its tabs.
        text = path.read_bytes().replace(b"\t", b" " if path.suffix == ".json" else b"\t")
        if not isinstance(yaml.safe_load(text), dict):
            raise ValueError("it holds no keys")
    except (yaml.YAMLError, ValueError) as error:
        raise SortigError(f"{path}: is no valid config: {' '.join(str(error).split())}") from None
