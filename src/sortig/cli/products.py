"""The commands that make one product of one dataset: count, index and assemble."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from sortig.cli import megahit
from sortig.cli.arguments import Commands, add_command, positive
from sortig.config.input_paths import expand
from sortig.config.schema import check_name
from sortig.errors import SortigError

FILES_HELP = "FASTA or FASTQ, plain or compressed; together they are one dataset"


def add_commands(commands: Commands) -> None:
    count = add_command(commands, "count", "count the k-mers of some files")
    count.add_argument("files", nargs="+", metavar="FILE", help=FILES_HELP)
    _add_output(count)
    count.add_argument("-k", type=positive, help="1 to 255 (default: 31)")
    count.add_argument("--min-count", type=positive, metavar="N", help="drop rarer k-mers (default: 1)")
    count.add_argument("--no-canonical", dest="canonical", action="store_false", help="keep strands apart")
    count.set_defaults(run=_count)

    index = add_command(commands, "index", "index the position of every k-mer or spaced seed of some files")
    index.add_argument("files", nargs="+", metavar="FILE", help=FILES_HELP)
    _add_output(index)
    key = index.add_mutually_exclusive_group()
    key.add_argument("-k", type=positive, help="1 to 255 (default: 31)")
    key.add_argument("--seed", help="12of19, 14of22, or a pattern of 1 and 0")
    index.add_argument("--step", type=positive, metavar="N", help="keep every Nth position (default: 1)")
    index.add_argument("--softmask", choices=["keep", "skip"], help="default: skip with a seed, else keep")
    index.set_defaults(run=_index)

    assemble = add_command(commands, "assemble", "assemble short reads into contigs, with MEGAHIT's options")
    for flag, role, text in (
        ("-1", "r1", "first mates, separated by commas"),
        ("-2", "r2", "their second mates"),
        ("--12", "interleaved", "interleaved pairs"),
        ("-r", "files", "unpaired reads"),
    ):
        flags = [flag, "--read"] if flag == "-r" else [flag]
        assemble.add_argument(
            *flags, dest=role, nargs="+", action="extend", default=[], metavar="FILES", help=text
        )
    _add_output(assemble, "--out-dir")
    assemble.add_argument("--k-list", metavar="K,K,...", help="odd and rising (default: by the read length)")
    assemble.add_argument("--min-count", type=positive, metavar="N", help="in the first graph (default: 2)")
    assemble.add_argument("--min-contig-len", type=int, metavar="N", help="default: 200")
    assemble.add_argument("--min-contig-depth", metavar="X", help="drop contigs of a lower mapped depth")
    assemble.add_argument("--variants", choices=["auto", "merge", "keep"], help="haplotypes and strains")
    assemble.add_argument("--no-trim", dest="trim", action="store_false", help="keep adapters and poly-G")
    megahit.add_options(assemble)
    assemble.set_defaults(run=_assemble)

    for parser in count, index, assemble:
        add_resources(parser, *(["--num-cpu-threads"] if parser is assemble else []))


def _add_output(parser: argparse.ArgumentParser, *spellings: str) -> None:
    parser.add_argument("-o", "--outdir", *spellings, type=Path, required=True, help="gets NAME/, reports/")
    parser.add_argument("--name", help="of the dataset (default: after its first file)")


def add_resources(parser: argparse.ArgumentParser, *spellings: str) -> None:
    group = parser.add_argument_group("resources, which never change the result")
    group.add_argument("-t", "--threads", *spellings, type=positive, metavar="N", help="default: all cores")
    group.add_argument("--backend", choices=["auto", "gpu", "cpu"], help="default: a GPU if one is usable")
    group.add_argument("--gpus", type=positive, metavar="N", help="default: all")
    group.add_argument("--gpu-memory", metavar="SIZE", help="such as 8GB (default: what is free)")
    group.add_argument("--tmp-dir", metavar="DIR", help="for intermediates (default: OUTDIR/.tmp)")


def given_keys(args: argparse.Namespace, *keys: str, **renamed: str) -> dict[str, Any]:
    """The config keys whose options were given."""
    options = {key: key for key in keys} | renamed
    return {key: value for key, option in options.items() if (value := getattr(args, option)) is not None}


def _count(args: argparse.Namespace) -> int:
    keys = {"products": ["counts"]} | given_keys(args, "k", "min_count", "canonical")
    return _make(args, {"files": args.files}, keys, "counts")


def _index(args: argparse.Namespace) -> int:
    keys = {"products": ["index"]} | given_keys(args, "k", "seed", "step", "softmask")
    return _make(args, {"files": args.files}, keys, "index")


def _assemble(args: argparse.Namespace) -> int:
    r1, r2, interleaved, unpaired = map(_split_commas, (args.r1, args.r2, args.interleaved, args.files))
    if not (r1 or r2 or interleaved or unpaired):
        if args.resume:
            return _resume(args)
        raise SortigError("no reads; give -1 and -2, --12 or -r")
    if len(r1) != len(r2) and (counts := (len(expand(r1)), len(expand(r2))))[0] != counts[1]:
        raise SortigError("-1 has {} files and -2 has {}; give unpaired reads with -r".format(*counts))
    files = {"r1": r1, "r2": r2, "interleaved": interleaved, "files": unpaired}
    keys = {"products": ["contigs"]} | megahit.PRESETS.get(args.presets, {})
    keys |= given_keys(args, "k_list", "min_contig_depth", "variants", "trim") | megahit.k_range(args)
    keys |= given_keys(args, assembly_min_count="min_count", min_contig_length="min_contig_len")
    if args.out_prefix is not None:
        if args.name not in (None, args.out_prefix):
            raise SortigError("--name and --out-prefix both name the result; give one of them")
        args.name = check_name(args.out_prefix, "--out-prefix")
        megahit.link_contigs(args.outdir, args.name)
    return _make(args, {role: paths for role, paths in files.items() if paths}, keys, "contigs.fa")


def _resume(args: argparse.Namespace) -> int:
    """Run each assembly in OUTDIR with the config that it started with. A finished one takes no time."""
    from sortig.cli.session import stored_configs

    found, named = stored_configs(args.outdir, "contigs"), args.name or args.out_prefix
    if not (names := [name for name in found if named in (None, name)]):
        raise SortigError(f"{args.outdir}: holds no assembly to continue; give -1 and -2, --12 or -r")
    for name in names:
        run_session(found[name] | run_keys(args), Path(name, "contigs.fa"), args)
    return 0


def _split_commas(texts: list[str]) -> list[str]:
    return [path for text in texts for path in ([text] if os.path.lexists(text) else text.split(",")) if path]


def absolute_inputs(files: dict[str, list[str]]) -> dict[str, list[str]]:
    for path in expand([text for texts in files.values() for text in texts]):
        if os.path.isdir(path):
            raise SortigError(f"{path}: is a folder; name the files in it, such as '{path}/*.fq.gz'")
        os.stat(path)
    return {role: [str(Path(text).expanduser().absolute()) for text in files[role]] for role in files}


def run_keys(args: argparse.Namespace) -> dict[str, Any]:
    keys = given_keys(args, "outdir", "backend", "gpus", "gpu_memory")
    return keys | ({"tmpdir": os.path.abspath(args.tmp_dir)} if args.tmp_dir else {})


def run_session(config: dict[str, Any], result: Path, args: argparse.Namespace) -> int:
    from sortig.cli.session import Session

    Session(config, args.threads, vars(args).get("memory")).run()
    print(f"sortig: the report is {args.outdir / 'reports' / 'report.html'}", file=sys.stderr)
    print(args.outdir / result)
    return 0


def _make(args: argparse.Namespace, files: dict[str, list[str]], keys: dict[str, Any], result: str) -> int:
    from sortig.cli.names import free_name
    from sortig.config.project import load_config

    dataset, name = absolute_inputs(files) | keys, args.name
    if name is None:
        checked = load_config(run_keys(args) | {"datasets": {"input": dataset}})
        name = free_name(checked, checked.entries["input"].files)
    return run_session(run_keys(args) | {"datasets": {name: dataset}}, Path(name, result), args)
