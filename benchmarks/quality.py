"""Assemble paired reads with sortig and with MEGAHIT, score both with QUAST, and compare them.

    python benchmarks/quality.py OUTDIR --set NAME R1 R2 REFERENCE [MEGAHIT_CONTIGS] [--set ...]

MEGAHIT is run unless its contigs are given. The table goes to stdout and OUTDIR/quality.tsv, and the exit
status is 1 if a set falls short of MEGAHIT's quality.
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

METRICS = {
    "genome_fraction": "Genome fraction (%)",
    "nga50": "NGA50",
    "aunga": "auNGA",
    "misassemblies": "# misassemblies",
    "mismatches": "# mismatches per 100 kbp",
    "duplication": "Duplication ratio",
}


def shortfalls(ours: dict[str, str], peers: dict[str, str]) -> list[str]:
    """The criteria of MEGAHIT's quality that these scores miss."""
    own, peer = ({key: float(row[key]) for key in METRICS if key != "nga50"} for row in (ours, peers))
    met = {
        "genome_fraction": own["genome_fraction"] >= peer["genome_fraction"] - 0.2,
        "aunga": own["aunga"] >= 0.95 * peer["aunga"],
        "misassemblies": own["misassemblies"] <= max(peer["misassemblies"] + 2, 1.1 * peer["misassemblies"]),
        "mismatches": own["mismatches"] <= 1.1 * peer["mismatches"] + 1,
        "duplication": own["duplication"] <= 1.02,
    }
    return [name for name, holds in met.items() if not holds]


def run(*command: object) -> None:
    subprocess.run([str(word) for word in command], check=True, stdout=sys.stderr)


def run_sortig(folder: Path, r1: Path, r2: Path, args: argparse.Namespace) -> Path:
    config = folder / "config.json"
    dataset = {"r1": str(r1), "r2": str(r2), "products": ["contigs"]}
    settings = {"outdir": str(folder / "sortig"), "backend": args.backend, "datasets": {"reads": dataset}}
    config.write_text(json.dumps(settings))
    shutil.rmtree(folder / "sortig", ignore_errors=True)
    run(
        sys.executable,
        "-m",
        "sortig",
        "run",
        "--cores",
        args.cores,
        "--directory",
        folder,
        "--configfile",
        config,
    )
    return folder / "sortig" / "reads" / "contigs.fa"


def run_megahit(folder: Path, r1: Path, r2: Path, args: argparse.Namespace) -> Path:
    run("megahit", "--force", "-t", args.cores, "-1", r1, "-2", r2, "-o", folder / "megahit")
    return folder / "megahit" / "final.contigs.fa"


def score(folder: Path, reference: Path, contigs: Path, args: argparse.Namespace) -> dict[str, str]:
    quiet = ["--no-plots", "--no-html", "--no-icarus", "--silent"]
    run(args.quast, "-t", args.cores, *quiet, "-r", reference, "-o", folder, contigs)
    with (folder / "report.tsv").open() as file:
        report = dict(csv.reader(file, delimiter="\t"))
    return {key: report[title] for key, title in METRICS.items()}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("outdir", type=Path)
    parser.add_argument("--set", nargs="+", action="append", required=True, dest="sets", metavar="WORD")
    parser.add_argument("--backend", choices=["auto", "gpu", "cpu"], default="auto")
    parser.add_argument("--cores", type=int, default=os.cpu_count())
    parser.add_argument("--quast", default="quast.py")
    args = parser.parse_args()
    if any(len(words) not in (4, 5) for words in args.sets):
        parser.error("--set takes NAME R1 R2 REFERENCE [MEGAHIT_CONTIGS]")
    if not shutil.which(args.quast):
        parser.error(f"{args.quast} not found: pip install quast 'setuptools<80', or give --quast")

    rows = []
    for name, *paths in args.sets:
        r1, r2, reference, *given = (Path(path).resolve() for path in paths)
        folder = args.outdir.resolve() / name
        folder.mkdir(parents=True, exist_ok=True)
        ours = score(folder / "quast_sortig", reference, run_sortig(folder, r1, r2, args), args)
        peer_contigs = given[0] if given else run_megahit(folder, r1, r2, args)
        peers = score(folder / "quast_megahit", reference, peer_contigs, args)
        rows.append(
            {"set": name, "assembler": "sortig", **ours, "short_of": " ".join(shortfalls(ours, peers))}
        )
        rows.append({"set": name, "assembler": "MEGAHIT", **peers, "short_of": ""})

    table = "".join("\t".join(cells) + "\n" for cells in (rows[0], *(row.values() for row in rows)))
    (args.outdir / "quality.tsv").write_text(table)
    print(table, end="")
    return int(any(row["short_of"] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
