"""`report.html`: one page that needs no network. It carries its data and Plotly, which draws the plots."""

import csv
import json
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime
from html import escape
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import Any

from sortig.compute.telemetry import notices
from sortig.errors import SortigError
from sortig.io.files import staged
from sortig.report import page_curves, page_studies, page_table
from sortig.results.expected import read_expected
from sortig.version import __version__

Row = dict[str, str]

WEB = Path(__file__).with_name("web")
SCRIPTS = "format.js", "drawing.js", "studies.js", "panels.js", "page.js"
STAGE_DEPTH = 2
CURVES: dict[str, tuple[str, Callable[[Path], Any]]] = {
    "spectrum": ("kmers_total", page_curves.spectrum),
    "assembly_spectrum": ("contigs", page_curves.assembly_spectrum),
    "contigs": ("contigs", page_curves.contig_curve),
    "depth_against_gc": ("reads_on_target", page_studies.depth_against_gc),
    "mapped_reads": ("reads_on_target", page_studies.mapped_reads),
    "distance_matrix": ("dataset_pairs", page_studies.distance_matrix),
    "dot_plots": ("aligned_bases", page_studies.dot_plots),
}
"""Each is read from the dataset's folder if that cell of `datasets.tsv` is above 0."""


def write_page(outdir: Path, reports: Path) -> None:
    """Write it from the TSV reports and the products' curves."""
    timings, memory, blocks = (_by_dataset(reports, name) for name in ("timings", "gpu_memory", "blocks"))
    studies = {entry.dataset for entry in read_expected(outdir) if entry.members}
    datasets = [
        {
            "summary": summary,
            "is_study": name in studies,
            **_seconds(timings[name]),
            "host_peaks": _peaks(timings[name], "host_peak_mb"),
            "memory": _memory(memory[name]),
            "blocks": [[row["table"], row["shard"], int(row["items"])] for row in blocks[name]],
            **_curves(outdir / name, summary),
        }
        for name, (summary,) in _by_dataset(reports, "datasets").items()
    ]
    # With no "<" in the data, nothing in it can close its element.
    data = json.dumps({"datasets": datasets}).replace("<", "\\u003c")
    own = '"use strict";\n' + "\n".join((WEB / name).read_text("utf-8") for name in SCRIPTS)
    scripts = (f"<script>{script}</script>" for script in (_plotly_script().read_text("utf-8"), own))
    page = Template((WEB / "page.html").read_text("utf-8")).substitute(
        style=(WEB / "page.css").read_text("utf-8"),
        tally=page_table.tally(datasets),
        run=escape(_describe_run(outdir, [dataset["summary"]["dataset"] for dataset in datasets])),
        table=page_table.table(datasets),
        version=__version__,
        scripts="\n".join([f'<script id="data" type="application/json">{data}</script>', *scripts]),
    )
    with staged(reports / "report.html") as partial:
        partial.write_text(page, "utf-8", errors="backslashreplace")


def _describe_run(outdir: Path, names: list[str]) -> str:
    """`sortig report` may write the page long after the run, so both have their time."""

    def local(time: datetime) -> str:
        return f"{time.astimezone():%Y-%m-%d %H:%M %Z}"

    outcomes = (path for name in names for path in (outdir / name / "logs").glob("*.json"))
    ended = max((path.stat().st_mtime for path in outcomes), default=0)
    last_job = f" The last job ended {local(datetime.fromtimestamp(ended, UTC))}." if ended else ""
    return f"The run in {outdir.resolve()}, as of {local(datetime.now(UTC))}.{last_job}"


def _plotly_script() -> Path:
    """Found without importing the package, which is slow."""
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise SortigError("report.html needs Plotly: pip install plotly")
    return Path(spec.origin).parent / "package_data/plotly.min.js"


def _by_dataset(reports: Path, table: str) -> defaultdict[str, list[Row]]:
    rows = defaultdict(list)
    with (reports / f"{table}.tsv").open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            rows[row["dataset"]].append(row)
    return rows


def _stage_label(row: Row) -> str:
    return f"{row['rule']}: {row['stage']}"


def _seconds(timings: list[Row]) -> dict[str, Any]:
    """Seconds by rule and by stage, summed over jobs. A stage's own time leaves out the stages within it."""
    rules: defaultdict[str, float] = defaultdict(float)
    stages: defaultdict[str, float] = defaultdict(float)
    for row in timings:
        seconds, depth = float(row["seconds"]), row["stage"].count("/") + 1
        if depth == 1:
            rules[row["rule"]] += seconds
        if depth <= STAGE_DEPTH:
            label = _stage_label(row)
            stages[label] += seconds
            if depth > 1:
                stages[label.rpartition("/")[0]] -= seconds
    devices = sorted({row["device"] for row in timings if row["backend"] == "gpu"})
    return {"rules": rules, "stages": stages, "devices": devices}


def _peaks(rows: list[Row], column: str) -> dict[str, float]:
    """By stage, the most of any job."""
    peaks: defaultdict[str, float] = defaultdict(float)
    for row in rows:
        if row[column] and row["stage"].count("/") < STAGE_DEPTH:
            peaks[_stage_label(row)] = max(peaks[_stage_label(row)], float(row[column]))
    return peaks


def _memory(rows: list[Row]) -> dict[str, Any]:
    rows = [row for row in rows if row["peak_mb"]]
    limit, total = (
        max((float(row[column]) for row in rows if row[column]), default=None)
        for column in ("limit_mb", "total_mb")
    )
    return {"peaks": _peaks(rows, "peak_mb"), "limit": limit, "total": total}


def _curves(folder: Path, summary: Row) -> dict[str, Any]:
    """Only what this run's summary vouches for: the folder may hold older products."""
    curves = {}
    for name, (column, read) in CURVES.items():
        # An assembly's spectrum tells most when there is no contig.
        if summary[column] and (summary[column] != "0" or name == "assembly_spectrum"):
            try:
                curves[name] = read(folder)
            except (SortigError, OSError, ValueError, IndexError) as error:
                notices.warning(f"report.html leaves out the {name} of {folder.name}: {error}")
    return curves
