"""The commands that make a product of one dataset: count, index, assemble, reads, map and depth."""

import argparse
import os
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sortig.cli import megahit
from sortig.cli.arguments import Commands, add_command, positive
from sortig.config.input_paths import STANDARD_INPUT, default_name, expand, list_files
from sortig.config.schema import check_name
from sortig.errors import SortigError

if TYPE_CHECKING:
    from sortig.config.project import Config

FILES_HELP = "FASTA, FASTQ or BAM, as files or pipes; together they are one dataset"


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
    _add_reads(assemble)
    _add_output(assemble, "--out-dir")
    assemble.add_argument("--k-list", metavar="K,K,...", help="odd and rising (default: by the read length)")
    assemble.add_argument("--min-count", type=positive, metavar="N", help="in the first graph (default: 2)")
    assemble.add_argument("--min-contig-len", type=int, metavar="N", help="default: 200")
    assemble.add_argument("--min-contig-depth", metavar="X", help="drop contigs of a lower mapped depth")
    assemble.add_argument("--variants", choices=["auto", "merge", "keep"], help="haplotypes and strains")
    megahit.add_options(assemble)
    assemble.set_defaults(run=_assemble)

    reads = add_command(commands, "reads", "write reads as FASTQ, trimmed and without a host's")
    reads.set_defaults(run=_reads)
    mapper = add_command(commands, "map", "map short reads to a target, for a sorted BAM file and depths")
    mapper.set_defaults(run=partial(_map, "bam", "bam/{}.bam"))
    depth = add_command(commands, "depth", "map short reads to a target, for its records' depths alone")
    depth.set_defaults(run=partial(_map, "depth", "depth.tsv"))
    for parser in mapper, depth:
        parser.add_argument("target", metavar="TARGET", help="FASTA or 2bit")
    for parser in reads, mapper, depth:
        _add_reads(parser)
        _add_output(parser)

    for parser in count, index, assemble, reads, mapper, depth:
        parser.add_argument(
            "--host", action="append", metavar="FILE", help="remove this genome's reads; repeat it for more"
        )
        add_resources(parser, *(["--num-cpu-threads"] if parser is assemble else []))


def _add_reads(parser: argparse.ArgumentParser) -> None:
    for flag, role, text in (
        ("-1", "r1", "first mates, separated by commas"),
        ("-2", "r2", "their second mates"),
        ("--12", "interleaved", "interleaved pairs"),
        ("-r", "files", "unpaired reads"),
    ):
        flags = [flag, "--read"] if flag == "-r" else [flag]
        parser.add_argument(
            *flags, dest=role, nargs="+", action="extend", default=[], metavar="FILES", help=text
        )
    parser.add_argument("--no-trim", dest="trim", action="store_false", help="keep adapters and poly-G")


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


def _read_files(args: argparse.Namespace) -> dict[Any, list[str]]:
    r1, r2, interleaved, unpaired = map(_split_commas, (args.r1, args.r2, args.interleaved, args.files))
    if not (r1 or r2 or interleaved or unpaired):
        raise SortigError("no reads; give -1 and -2, --12 or -r")
    if len(r1) != len(r2) and (counts := (len(expand(r1)), len(expand(r2))))[0] != counts[1]:
        raise SortigError("-1 has {} files and -2 has {}; give unpaired reads with -r".format(*counts))
    files = {"r1": r1, "r2": r2, "interleaved": interleaved, "files": unpaired}
    return {role: paths for role, paths in files.items() if paths}


def _reads(args: argparse.Namespace) -> int:
    return _make(args, _read_files(args), {"products": ["reads"], "trim": args.trim}, "reads")


def _map(product: str, result: str, args: argparse.Namespace) -> int:
    return run_study(args, args.target, _read_files(args), {"products": [product], "trim": args.trim}, result)


def _assemble(args: argparse.Namespace) -> int:
    if args.resume and not (args.r1 or args.r2 or args.interleaved or args.files):
        return _resume(args)
    files = _read_files(args)
    keys = {"products": ["contigs"]} | megahit.PRESETS.get(args.presets, {})
    keys |= given_keys(args, "k_list", "min_contig_depth", "variants", "trim") | megahit.k_range(args)
    keys |= given_keys(args, assembly_min_count="min_count", min_contig_length="min_contig_len")
    if args.out_prefix is not None:
        if args.name not in (None, args.out_prefix):
            raise SortigError("--name and --out-prefix both name the result; give one of them")
        args.name = check_name(args.out_prefix, "--out-prefix")
        megahit.link_contigs(args.outdir, args.name)
    return _make(args, files, keys, "contigs.fa")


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


def absolute_inputs(files: dict[Any, list[str]]) -> dict[Any, list[str]]:
    for path in expand([text for texts in files.values() for text in texts]):
        if os.path.isdir(path):
            raise SortigError(f"{path}: is a folder; name the files in it, such as '{path}/*.fq.gz'")
        os.stat(path)
    return {
        role: [
            STANDARD_INPUT if text == "-" else str(Path(text).expanduser().absolute()) for text in files[role]
        ]
        for role in files
    }


def run_keys(args: argparse.Namespace) -> dict[str, Any]:
    keys = given_keys(args, "outdir", "backend", "gpus", "gpu_memory")
    return keys | ({"tmpdir": os.path.abspath(args.tmp_dir)} if args.tmp_dir else {})


def run_session(config: dict[str, Any], result: Path, args: argparse.Namespace) -> int:
    from sortig.cli.session import Session

    Session(config, args.threads, vars(args).get("memory")).run()
    print(f"sortig: the report is {args.outdir / 'reports' / 'report.html'}", file=sys.stderr)
    print(args.outdir / result)
    return 0


def _make(args: argparse.Namespace, files: dict[Any, list[str]], keys: dict[str, Any], result: str) -> int:
    from sortig.cli.names import free_name
    from sortig.config.project import load_config

    dataset = absolute_inputs(files) | keys
    checked = load_config(run_keys(args) | {"datasets": {"input": dataset}}, is_command=True)
    name = args.name or free_name(checked, checked.entries["input"].files)
    datasets = _with_hosts(args, checked, {name: dataset})
    return run_session(run_keys(args) | {"datasets": datasets}, Path(name, result), args)


def _with_hosts(args: argparse.Namespace, checked: "Config", datasets: dict[str, Any]) -> dict[str, Any]:
    """The hosts are those of the last dataset."""
    from sortig.cli.names import free_name

    hosts: dict[str, Any] = {}
    for path in dict.fromkeys(vars(args).get("host") or ()):
        files = list_files(genome := absolute_inputs({"files": [path]}), allows_pipes=True)
        name = default_name(files)[:80]
        while name.lower() in map(str.lower, [*datasets, *hosts]):
            name += "_host"
        hosts[free_name(checked, files, name)] = genome
    *_, last = datasets
    return hosts | datasets | {last: datasets[last] | ({"host": list(hosts)} if hosts else {})}


def run_study(
    args: argparse.Namespace, target: str, files: dict[Any, list[str]], keys: dict[str, Any], result: str
) -> int:
    """Of one member on a target. The member's name fills the `{}` of `result`."""
    from sortig.cli.names import free_name
    from sortig.config.project import load_config

    genome, member = absolute_inputs({"files": [target]}), absolute_inputs(files)

    def config(target_name: str, name: str, study: str) -> dict[str, Any]:
        datasets = {target_name: genome, name: member}
        own = {"target": target_name, "datasets": [name]} | keys
        return run_keys(args) | {"datasets": datasets, "studies": {study: own}}

    checked = load_config(config("target", "query", "study"), is_command=True)
    target_files, member_files = (checked.entries[name].files for name in ("target", "query"))
    name = args.name or free_name(checked, member_files, default_name(member_files)[:80])
    target_name = default_name(target_files)[:80]
    target_name = free_name(
        checked, target_files, target_name + "_target" * (target_name.lower() == name.lower())
    )
    study = f"{name[:90]}_on_{target_name}"
    own = config(target_name, name, study)
    return run_session(
        own | {"datasets": _with_hosts(args, checked, own["datasets"])},
        Path(study, result.format(name)),
        args,
    )
