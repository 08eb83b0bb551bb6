"""Times sortig and its peer as whole commands on this machine, checks that they agree, and adds a TSV row.

    python benchmarks/race.py count                      # on simulated reads, beside kmc
    python benchmarks/race.py assemble R1.fq R2.fq       # on your own, beside megahit
    python benchmarks/race.py assemble --copies 16       # a batch
    python benchmarks/race.py count --command --baseline ../old    # `sortig count`, beside another checkout
    python benchmarks/race.py index genome.fa --set seed=12of19
    python benchmarks/race.py depth R1.fq R2.fq --target contigs.fa --peer-share 0.1    # beside minimap2
    python benchmarks/race.py map R1.fq R2.fq --target contigs.fa --command     # beside minimap2 and samtools
    python benchmarks/race.py assemble R1.fq R2.fq --command --no-peer --host genome.fa

sortig runs `--runs` times from scratch, and so does a baseline, in turn with it. The first run may compile
kernels, so it stands apart; the row has the median of the others.
"""

import argparse
import csv
import gzip
import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
from itertools import islice
from pathlib import Path
from typing import Any

import psutil
import simulate
import yaml
from measure import Cost, measure

CHECKOUT = Path(__file__).resolve().parents[1]
PRODUCTS = {"count": "counts", "assemble": "contigs", "index": "index", "depth": "depth", "map": "bam"}
KMC_TOTALS = {
    "kmers_total": "Total no. of k-mers",
    "kmers_distinct": "No. of unique k-mers",
    "kmers_kept": "No. of unique counted k-mers",
}
MAPPINGS = "depth", "map"
LENGTH_TOLERANCE, MAPPED_TOLERANCE = 0.1, 0.05


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", choices=PRODUCTS)
    parser.add_argument("files", nargs="*", type=lambda path: Path(path).resolve(), help="default: simulated")
    parser.add_argument("--bases", type=int, default=200_000_000, help="of simulated data")
    parser.add_argument("--set", nargs="*", default=[], metavar="KEY=VALUE", help="config keys")
    parser.add_argument("--copies", type=int, default=1, help="datasets in the run")
    parser.add_argument("--peer-threads", type=int, help="of each MEGAHIT; default: cores / copies")
    parser.add_argument("--target", type=lambda path: Path(path).resolve(), help="a FASTA to map to")
    parser.add_argument("--host", type=lambda path: Path(path).resolve(), help="a FASTA, with --command")
    parser.add_argument("--peer-share", type=float, default=1, help="of the reads, for minimap2; then scaled")
    parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--command", action="store_true", help="time the one-line command, not the workflow")
    parser.add_argument("--baseline", type=lambda path: Path(path).resolve(), help="another checkout to time")
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--folder", type=Path, default=Path("results/benchmark"), help="for data and results")
    args = parser.parse_args()
    if args.work in MAPPINGS and not (args.target and len(args.files) == 2):
        parser.error(f"{args.work} takes R1 R2 --target FASTA")
    if args.command and (args.set or args.copies > 1):
        parser.error("--command takes no --set or --copies")
    return args


def read_tsv(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def run_sortig(args: argparse.Namespace, config: dict[str, Any], checkout: Path) -> Cost:
    files = list(map(str, args.files))
    paired = args.work in ("assemble", *MAPPINGS) and len(files) == 2
    dataset = {"r1": files[0], "r2": files[1]} if paired else {"files": files}
    datasets = {f"data{copy}": dataset for copy in range(args.copies)}
    if args.work in MAPPINGS:
        config = dict(config)
        study = {"target": "target", "datasets": list(datasets), "products": config.pop("products")}
        config["studies"], datasets["target"] = {"study": study}, {"files": [str(args.target)]}
    (configfile := args.folder / "config.json").write_text(json.dumps(config | {"datasets": datasets}))
    library = os.pathsep.join([str(checkout / "src"), *filter(None, [os.environ.get("PYTHONPATH")])])
    command = ["env", f"PYTHONPATH={library}", sys.executable, "-m"]
    if args.command:
        reads = ["-1", files[0], "-2", files[1]] if paired else ["-r"] * (args.work == "assemble") + files
        reads = [args.target] * (args.work in MAPPINGS) + reads + ["--host", args.host] * bool(args.host)
        command += ["sortig", args.work, *reads, "-t", args.cores, "-o", args.folder / "sortig" / "results"]
        command += ["--min-count", config["min_count"]] if args.work == "count" else []
    else:
        command += ["snakemake", "-s", checkout / "Snakefile", "--cores", args.cores]
        command += ["--directory", args.folder / "sortig", "--configfile", configfile]
    shutil.rmtree(args.folder / "sortig", ignore_errors=True)
    return measure([command], args.folder / "sortig.log")


def warm_seconds(costs: list[Cost]) -> float:
    return statistics.median(cost.seconds for cost in costs[1:] or costs)


def run_kmc(args: argparse.Namespace, config: dict[str, Any], ours: dict[str, str]) -> tuple[Cost, bool]:
    folder = args.folder / "peer"
    (folder / "files").write_text("".join(f"{path}\n" for path in args.files))
    memory_gb = max(2, min(100, int(psutil.virtual_memory().total * 0.8e-9)))
    command = ["kmc", f"-k{config.get('k', 31)}", f"-t{args.cores}", f"-m{memory_gb}", "-r", "-cs4294967295"]
    command += [f"-ci{config['min_count']}", "-fq" if re.search(r"\.f(ast)?q", args.files[0].name) else "-fm"]
    command += [] if config.get("canonical", True) else ["-b"]
    cost = measure([[*command, f"@{folder / 'files'}", folder / "counts", folder]], folder / "log")
    theirs = dict(re.findall(r"^\s*(.*?)\s*:\s*(\d+)$", (folder / "log").read_text(), re.MULTILINE))
    return cost, all(ours[column] == theirs[label] for column, label in KMC_TOTALS.items())


def run_megahit(args: argparse.Namespace, ours: dict[str, str]) -> tuple[Cost, bool]:
    """One round of runs side by side, scaled to the batch. `quality.py` compares contigs in earnest."""
    folder, files = args.folder / "peer", args.files
    threads = args.peer_threads or max(1, args.cores // args.copies)
    at_once = min(args.cores // threads, args.copies)
    reads = ["-1", files[0], "-2", files[1]] if len(files) == 2 else ["-r", ",".join(map(str, files))]
    commands = [["megahit", "-t", threads, *reads, "-o", folder / str(run)] for run in range(at_once)]
    cost = measure(commands, folder / "log")
    lines = (folder / "0" / "final.contigs.fa").read_text().splitlines()
    theirs = sum(len(line) for line in lines if not line.startswith(">"))
    agree = abs(int(ours["contig_bases"]) - theirs) <= LENGTH_TOLERANCE * theirs
    return Cost(cost.seconds * args.copies / at_once, cost.peak_gb), agree


def run_minimap2(args: argparse.Namespace, reads: int, on_target: float) -> tuple[Cost, bool]:
    """It maps the first reads, from plain files. The time after its index is built is scaled to them all."""
    folder, pairs = args.folder / "peer", round(reads * args.peer_share / 2)
    for mate, path in enumerate(args.files):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as whole:
            (folder / f"{mate}.fq").write_bytes(b"".join(islice(whole, 4 * pairs)))
    mapper = ["minimap2", "-t", args.cores, "-ax", "sr", args.target, folder / "0.fq", folder / "1.fq"]
    out, steps = shlex.quote(str(folder / "reads")), shlex.join(map(str, mapper))
    sorting = f"| samtools sort -@ {args.cores} -o {out} && samtools index -@ {args.cores} {out}"
    cost = measure([["sh", "-c", f"{steps} {sorting if args.work == 'map' else '> ' + out}"]], folder / "log")
    indexing = float(re.findall(r"::([\d.]+)\*.*built the index", (folder / "log").read_text())[0])
    unmapped = int(subprocess.check_output(["samtools", "view", "-c", "-f", "4", folder / "reads"]))
    seconds = indexing + (cost.seconds - indexing) * args.copies / args.peer_share
    return Cost(seconds, cost.peak_gb), abs(1 - unmapped / (2 * pairs) - on_target) <= MAPPED_TOLERANCE


def run_peer(
    args: argparse.Namespace, config: dict[str, Any], rows: list[dict[str, str]]
) -> tuple[Cost, bool]:
    if args.work in MAPPINGS:
        on_target = next(row["reads_on_target"] for row in rows if row["reads_on_target"])
        return run_minimap2(args, max(int(row["records"] or 0) for row in rows), float(on_target))
    return run_kmc(args, config, rows[0]) if args.work == "count" else run_megahit(args, rows[0])


def main() -> None:
    args = parse_arguments()
    args.folder = args.folder.resolve()
    shutil.rmtree(args.folder / "peer", ignore_errors=True)
    (args.folder / "peer").mkdir(parents=True)
    make = simulate.write_genome if args.work == "index" else simulate.write_reads
    args.files = args.files or make(args.folder, args.bases)
    config = {"products": [PRODUCTS[args.work]]} | ({"min_count": 2} if args.work == "count" else {})
    config |= {key: yaml.safe_load(value) for key, value in (setting.split("=", 1) for setting in args.set)}

    costs, baseline = [], []
    for _ in range(args.runs):
        if args.baseline:
            baseline.append(run_sortig(args, config, args.baseline))
        costs.append(run_sortig(args, config, CHECKOUT))
    seconds = warm_seconds(costs)
    reports = args.folder / "sortig" / "results" / "reports"
    ours, on_gpu = read_tsv(reports / "datasets.tsv"), read_tsv(reports / "gpu_memory.tsv")
    row = {
        "work": args.work,
        "input": args.files[0].name,
        "settings": " ".join(args.set),
        "copies": args.copies,
        "bases": ours[0]["bases"],
        "cores": args.cores,
        "device": max(stage["device"] for stage in on_gpu) or "cpu",
        "first_seconds": round(costs[0].seconds, 1),
        "seconds": round(seconds, 2),
        "host_gb": round(max(cost.peak_gb for cost in costs), 1),
        "gpu_gb": round(max(float(stage["peak_mb"] or 0) for stage in on_gpu) * 2**20 / 1e9, 1),
    } | dict.fromkeys(["peer_seconds", "peer_gb", "speedup", "agree"], "")
    row |= {"command": args.command, "gpu_busy": round(costs[-1].gpu_busy, 2)}
    row["baseline_seconds"] = round(warm_seconds(baseline), 2) if baseline else ""
    if args.work != "index" and not args.no_peer:
        peer, agree = run_peer(args, config, ours)
        row |= {"peer_seconds": round(peer.seconds, 1), "peer_gb": round(peer.peak_gb, 1)}
        row |= {"speedup": round(peer.seconds / seconds, 2), "agree": agree}

    with (args.folder / "race.tsv").open("a", newline="") as file:
        table = csv.DictWriter(file, list(row), delimiter="\t", lineterminator="\n")
        if not file.tell():
            table.writeheader()
        table.writerow(row)
    print(", ".join(f"{name} {value}" for name, value in row.items() if value != ""))
    if row["agree"] is False:
        sys.exit("sortig and its peer disagree")


if __name__ == "__main__":
    main()
