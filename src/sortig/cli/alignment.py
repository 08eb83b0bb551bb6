"""`sortig align`: one query against one target, with LASTZ's options."""

import argparse
import os
import re
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from sortig.cli.arguments import Commands, add_command, positive
from sortig.cli.output import print_chunks
from sortig.cli.products import absolute_inputs, add_resources, given_keys, run_keys, run_session
from sortig.config.input_paths import default_name
from sortig.errors import SortigError

KEYS = ("seed", "step", "transition", "gapped", "xdrop", "ydrop", "hspthresh", "gappedthresh", "scores")
LETTER_OPTIONS = dict(K="hspthresh", L="gappedthresh", X="xdrop", Y="ydrop", Z="step", Q="scores")
SAME_FORMATS = {"paf:wfmash": "paf"}
CHUNK_BYTES = 1 << 22
SEE_MANUAL = "docs/alignment.md lists LASTZ's options that are built"


def add_commands(commands: Commands) -> None:
    align = add_command(commands, "align", "align two genomes as LASTZ does, with its options")
    align.allow_abbrev = False
    align.add_argument("target", metavar="TARGET", help="FASTA or 2bit; lowercase is masked")
    align.add_argument("query", metavar="QUERY")
    align.add_argument("-o", "--outdir", type=Path, help="keep the run here, and print no alignments")
    align.add_argument("--name", help="of the query (default: after its file)")
    align.add_argument("--format", default="paf", help="paf (the default), maf, axt or segments")
    align.add_argument("--seed", help="12of19 (the default), 14of22, match<N>, or a pattern of 1 and 0")
    align.add_argument("--step", type=positive, metavar="N", help="seed at every Nth place of the target")
    for key, text in ("transition", "allow a seed one transition"), ("gapped", "extend with gaps"):
        align.add_argument(f"--{key}", action="store_true", default=None, help=f"{text} (the default)")
        align.add_argument(f"--no{key}", dest=key, action="store_false", default=None)
    for key, default in ("xdrop", 910), ("ydrop", 9400), ("hspthresh", 3000), ("gappedthresh", "--hspthresh"):
        align.add_argument(f"--{key}", type=positive, metavar="SCORE", help=f"default: {default}")
    align.add_argument("--scores", metavar="FILE", help="in LASTZ's format (default: HOXD70)")
    add_resources(align)
    align.set_defaults(run=_align)


def respell(words: list[str]) -> list[str]:
    """BLASTZ's options of one letter, such as K=2400, as long options."""
    found = (re.fullmatch(r"([A-Z])=(.*)", word) if not os.path.lexists(word) else None for word in words)
    return [
        f"--{LETTER_OPTIONS.get(match[1], match[1])}={match[2]}" if match else word
        for word, match in zip(words, found, strict=True)
    ]


def refusal(unknown: list[str]) -> str:
    names = (re.sub(r"^--([A-Z])$", r"\1=", word.partition("=")[0]) for word in unknown)
    return f"align has no option {', '.join(names)}; {SEE_MANUAL}"


def _align(args: argparse.Namespace) -> int:
    if args.outdir:
        return run_session(*_study(args), args)
    from sortig.cli.session import Session

    if args.tmp_dir:
        os.makedirs(args.tmp_dir, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="sortig-", dir=args.tmp_dir, ignore_cleanup_errors=True) as own:
        args.outdir, args.tmp_dir = Path(own), None
        config, result = _study(args)
        Session(config, args.threads).run(with_reports=False)
        with (args.outdir / result).open("rb") as file:
            return print_chunks(map(memoryview, iter(partial(file.read, CHUNK_BYTES), b"")))


def _study(args: argparse.Namespace) -> tuple[dict[str, Any], Path]:
    """The command's config, and its result's path in OUTDIR."""
    for path in args.target, args.query:
        if not os.path.lexists(path) and (actions := re.search(r"\[.*\]$", path)):
            raise SortigError(
                f"{path}: LASTZ's bracketed actions are not built: {actions[0]}. "
                "Every record of a file is aligned, under the first word of its title"
            )
    target, query = (absolute_inputs({"files": [path]}) for path in (args.target, args.query))
    options = {"alignment_format": SAME_FORMATS.get(args.format, args.format)} | given_keys(args, *KEYS)
    if args.scores:
        options["scores"] = os.path.abspath(args.scores)
    if length := re.fullmatch(r"match(\d{1,2})", args.seed or ""):
        options["seed"] = "1" * int(length[1])

    def config(target_name: str, query_name: str, study: str) -> dict[str, Any]:
        keys = {"target": target_name, "datasets": [query_name], "products": ["alignment"]} | options
        datasets = {target_name: target, query_name: query}
        return run_keys(args) | {"datasets": datasets, "studies": {study: keys}}

    from sortig.cli.names import free_name
    from sortig.config.project import load_config

    checked = load_config(config("target", "query", "align"))
    target_files, query_files = (checked.entries[name].files for name in ("target", "query"))
    query_name = args.name or free_name(checked, query_files, default_name(query_files)[:80])
    target_name = default_name(target_files)[:80]
    is_taken = target_name.lower() == query_name.lower()
    target_name = free_name(checked, target_files, target_name + "_target" * is_taken)
    study = f"{query_name[:90]}_on_{target_name}"
    result = Path(study, "alignment", f"{query_name}.{options['alignment_format']}")
    return config(target_name, query_name, study), result
