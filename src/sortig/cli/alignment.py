"""`sortig align` and `sortig-lastz`: one query against one target, with LASTZ's command line."""

import argparse
import os
import shutil
import signal
import sys
import tempfile
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from sortig.alignment.settings import suffix_of
from sortig.cli import lastz_options
from sortig.cli.arguments import Commands, add_command
from sortig.cli.output import print_chunks
from sortig.cli.products import add_resources, given_keys, run_study
from sortig.compute.engine import Engine
from sortig.compute.limits import reuse_freed_memory
from sortig.config.input_paths import STANDARD_INPUT, default_name
from sortig.config.schema import check_options
from sortig.config.settings import stage_settings
from sortig.config.sizing import guess_bases
from sortig.errors import SortigError
from sortig.io.files import staged
from sortig.io.inputs import InputFile

if TYPE_CHECKING:
    from sortig.alignment.excerpts import Specifier

CHUNK_BYTES = 1 << 22


def add_commands(commands: Commands) -> None:
    align = add_command(commands, "align", "align two genomes as LASTZ does, with its options")
    align.allow_abbrev = False
    align.add_argument(
        "target", metavar="TARGET", help="FASTA or 2bit, with LASTZ's actions; lowercase is masked"
    )
    align.add_argument("query", nargs="?", metavar="QUERY", help="default: standard input")
    out = align.add_mutually_exclusive_group()
    out.add_argument("-o", "--outdir", type=Path, help="keep the run here, and print no alignments")
    out.add_argument("--output", type=Path, metavar="FILE", help="write the alignments there")
    align.add_argument("--name", help="of the query (default: after its file)")
    lastz_options.add_options(align)
    add_resources(align)
    align.set_defaults(run=_align)


def _align(args: argparse.Namespace) -> int:
    from sortig.alignment.excerpts import parse_specifier

    keys = lastz_options.study_keys(args, args.is_lastz)
    if args.self and args.query:
        raise SortigError(f"{args.query}: --self takes no query")
    if not (args.self or args.query) and sys.stdin.isatty():
        raise SortigError("no query; name one, send it to standard input, or give --self")
    given = args.target, args.target if args.self else args.query or STANDARD_INPUT
    texts = [STANDARD_INPUT if text == "-" else text for text in given]
    target, query = (parse_specifier(text, "" if args.is_lastz else None) for text in texts)
    if args.outdir:
        for own in target, query:
            if own.text != own.path or args.is_lastz:
                raise SortigError(
                    f"{own.text}: a run in an OUTDIR aligns whole files as they are; use --output"
                )
        result = f"alignment/{{}}.{suffix_of(keys['alignment_format'])}"
        return run_study(
            args, target.path, {"files": [query.path]}, {"products": ["alignment"]} | keys, result
        )
    if args.tmp_dir:
        os.makedirs(args.tmp_dir, exist_ok=True)
    # A pipeline ends its jobs so, and the folder must go then too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(
        prefix="sortig-", dir=args.tmp_dir, ignore_cleanup_errors=True
    ) as folder:
        engine = Engine(**given_keys(args, "backend", "gpus", "gpu_memory", "threads"), tmp_dir=folder)
        with _aligned(target, query, keys, engine, args) as file:
            if not args.output:
                return print_chunks(map(memoryview, iter(partial(file.read, CHUNK_BYTES), b"")))
            is_device = args.output.exists() and not args.output.is_file()
            with (
                nullcontext(args.output) if is_device else staged(args.output.resolve()) as path,
                path.open("wb") as out,
            ):
                shutil.copyfileobj(file, out)
    return 0


def _aligned(
    target: "Specifier", query: "Specifier", keys: dict[str, Any], engine: Engine, args: argparse.Namespace
) -> BinaryIO:
    from sortig.alignment.excerpts import read_excerpt
    from sortig.alignment.pipeline import Aligner

    settings = stage_settings("alignment", check_options("alignment", keys, "align"))
    for own in target, query:
        if args.output and args.output.exists() and os.path.samefile(own.path, args.output):
            raise SortigError(f"{args.output}: is an input; write the alignments to another file")
    if engine.for_job("align", guess_bases(target.path) + guess_bases(query.path)).usable_gpus():
        if target.is_whole_file:
            engine.warm_up()
    else:
        reuse_freed_memory()
    first = read_excerpt(target, engine)
    second = first if settings.is_self else read_excerpt(query, engine)
    second.name = default_name([InputFile("files", query.path, query.path)])
    aligned = Aligner(first, second, settings, engine).align()
    (path,) = aligned.files.values()
    return path.open("rb")
