"""The commands that read results: dump, locate, combine and doctor. Each imports only what it uses."""

import argparse
import os
from functools import partial
from pathlib import Path

from sortig.cli.arguments import Commands, add_command, positive
from sortig.cli.output import print_chunks
from sortig.compute.limits import usable_cores
from sortig.errors import SortigError


def add_commands(commands: Commands) -> None:
    add = partial(add_command, commands)
    dump = add("dump", "print sorted k-mers and their counts, or write a KMC database")
    dump.add_argument("dataset", type=Path, metavar="RESULTS/DATASET")
    dump.add_argument("--min-count", type=positive, default=1, metavar="N", help="leave out rarer k-mers")
    dump.add_argument("--max-count", type=positive, metavar="N", help="leave out commoner k-mers")
    dump.add_argument("--kmc", metavar="PREFIX", help="write PREFIX.kmc_pre and PREFIX.kmc_suf, not text")
    dump.set_defaults(run=_dump)

    locate = add("locate", "print every exact occurrence of each query, on both strands, as BED6")
    locate.add_argument("dataset", type=Path, metavar="RESULTS/DATASET")
    locate.add_argument("queries", type=Path, metavar="QUERIES", help="FASTA or FASTQ, plain or compressed")
    locate.add_argument("--degenerate", action="store_true", help="match IUPAC codes, such as Y and N")
    backends = ["auto", "gpu", "cpu"]
    locate.add_argument("--backend", choices=backends, default="auto", help="auto: a GPU for large batches")
    locate.add_argument("--gpu-memory", metavar="SIZE", help="such as 8GB (default: what is free)")
    locate.set_defaults(run=_locate)

    combine = add("combine", "intersect, subtract or unite two datasets' counts, as kmc_tools simple does")
    combine.add_argument("operation", choices=["intersect", "subtract", "union"])
    combine.add_argument("first", type=Path, metavar="A", help="such as results/NAME")
    combine.add_argument("second", type=Path, metavar="B")
    combine.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="gets counts/")
    combine.set_defaults(run=_combine)

    for parser in dump, locate, combine:
        parser.add_argument("--threads", type=positive, metavar="N", help="default: all cores")

    add("doctor", "check the GPUs, the driver and CuPy, and say what to install").set_defaults(run=_doctor)


def _dump(args: argparse.Namespace) -> int:
    from sortig.counts.dump import dump_text
    from sortig.counts.kmc import write_kmc
    from sortig.counts.table import open_counts

    if args.max_count is not None and args.max_count < args.min_count:
        raise SortigError(f"--max-count {args.max_count} is below --min-count {args.min_count}")
    table = open_counts(args.dataset)
    if args.kmc is None:
        return print_chunks(dump_text(table, args.min_count, args.max_count, args.threads))
    if not os.path.basename(args.kmc):
        raise SortigError(f"--kmc {args.kmc!r}: give the start of a file name, such as {args.kmc}counts")
    write_kmc(table, Path(args.kmc), args.min_count, args.max_count)
    return 0


def _locate(args: argparse.Namespace) -> int:
    from sortig.compute.engine import Engine
    from sortig.index.bed import locate_bed
    from sortig.index.table import open_index

    engine = Engine(args.backend, gpu_memory=args.gpu_memory, threads=args.threads)
    index = open_index(args.dataset)
    return print_chunks(locate_bed(index, args.queries, engine, degenerate=args.degenerate))


def _combine(args: argparse.Namespace) -> int:
    from sortig.counts.set_operations import combine
    from sortig.counts.table import open_counts

    tables = open_counts(args.first), open_counts(args.second)
    kept = combine(args.operation, *tables, args.output, threads=args.threads or usable_cores())
    print(f"{args.output}: {kept:,} k-mers")
    return 0


def _doctor(args: argparse.Namespace) -> int:
    from sortig.cli.doctor import examine

    report = examine()
    print("\n".join(report.lines))
    return 0 if report.healthy else 1
