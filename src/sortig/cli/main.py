"""The `sortig` command."""

import argparse
import logging
import os
import shutil
import sys
from pathlib import Path

from sortig.cli import alignment, lastz_options, products, results
from sortig.compute.telemetry import log_to_terminal, notices
from sortig.errors import SortigError, describe
from sortig.version import __version__
from sortig.workflow.locations import ROOT

STARTER_FILES = {
    "config.yaml": "workflow/starter/config.yaml",
    "samples.tsv": "workflow/starter/samples.tsv",
    "profiles/slurm/config.yaml": "profiles/slurm/config.yaml",
}
INTERRUPTED = 130


def lastz_main() -> int:
    """It says nothing unless it fails, and then exits with 1, as LASTZ does."""
    if sys.argv[1:] == ["--version"]:
        return main()
    try:
        return main(["align", *sys.argv[1:]], is_lastz=True)
    except SystemExit as stop:
        return int(bool(stop.code))


def main(words: list[str] | None = None, *, is_lastz: bool = False) -> int:
    # No command uses BLAS, whose threads NumPy would start on import.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    status = execute(words := words or sys.argv[1:], is_lastz=is_lastz)
    if words[0] in ("count", "index", "assemble", "align", "map", "depth", "reads"):
        # Everything is written, and tearing down the interpreter and CUDA takes a while.
        sys.stdout.flush()
        os._exit(status)
    return status


def execute(words: list[str], *, is_lastz: bool = False) -> int:
    log_to_terminal("sortig: ", logging.ERROR if is_lastz else logging.INFO)
    try:
        # Before argparse, which would claim --help and some of Snakemake's flags.
        if words[:1] == ["run"]:
            from sortig.cli.workflow import run_snakemake

            run_snakemake(words[1:])
            return 0
        args = _parse(words)
        args.is_lastz = is_lastz
        return args.run(args)
    except (SortigError, OSError, MemoryError) as error:
        notices.error(describe(error))
        return 1
    except KeyboardInterrupt:
        notices.info("interrupted")
        return INTERRUPTED


def _parse(words: list[str]) -> argparse.Namespace:
    parser = _parser()
    if words[:1] != ["align"]:
        return parser.parse_args(words)
    args, unknown = parser.parse_known_args(lastz_options.respell(words))
    # argparse takes an optional argument only before the first option.
    if not args.query and (late := [word for word in unknown if not word.startswith("--")]):
        args.query = unknown.pop(unknown.index(late[0]))
    if unknown:
        parser.exit(2, f"sortig: error: {lastz_options.refusal(unknown)}\n")
    return args


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sortig",
        description="Index, count, assemble and align DNA by sorting its substrings, on GPUs or CPUs.",
    )
    parser.add_argument("--version", action="version", version=f"sortig {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    products.add_commands(commands)
    alignment.add_commands(commands)

    init = commands.add_parser("init", help="write a commented config, a sample sheet and a Slurm profile")
    init.add_argument("folder", type=Path, metavar="DIR")
    init.set_defaults(run=_init)

    commands.add_parser("run", help="run the workflow, on all cores by default; it takes snakemake's options")

    report = commands.add_parser("report", help="write the reports from whatever has run")
    report.add_argument("outdir", type=Path, metavar="OUTDIR")
    report.set_defaults(run=_report)

    results.add_commands(commands)
    return parser


def _init(args: argparse.Namespace) -> int:
    for name in STARTER_FILES:
        if (args.folder / name).exists():
            raise SortigError(f"{args.folder / name}: exists already; choose another folder, or delete it")
    for name, source in STARTER_FILES.items():
        (args.folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / source, args.folder / name)
    print(f"List your files in {args.folder / 'samples.tsv'}, choose products in config.yaml beside it,")
    print("then run `sortig run` in that folder.")
    return 0


def _report(args: argparse.Namespace) -> int:
    from sortig.report.gather import write_reports

    write_reports(args.outdir)
    print(args.outdir / "reports" / "report.html")
    return 0
