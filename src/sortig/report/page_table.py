"""The page's table of datasets, as plain HTML: it prints whole, and needs no script."""

from collections import Counter
from collections.abc import Callable
from html import escape
from typing import Any, NamedTuple

Dataset = dict[str, Any]
"""As the page's scripts get it: `summary` is its row of `datasets.tsv`."""

STATUSES = "failed", "not_run", "empty", "ok"
"""Those that need attention come first."""


def rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"


def short(value: float) -> str:
    power = min((len(f"{float(f'{value:.3g}'):.0f}") - 1) // 3, 4)
    return f"{rounded(value / 1000**power)} {' kMGT'[power]}".strip()


def seconds(value: float) -> str:
    return f"{value:.1f} s" if value < 100 else f"{value:,.0f} s"


class Figure(NamedTuple):
    title: str
    source: str | Callable[[Dataset], float | None]
    """A column of `datasets.tsv`, or what works it out."""
    show: Callable[[float], str] | None = short
    """None for text."""

    def value(self, dataset: Dataset) -> Any:
        if not isinstance(self.source, str):
            return self.source(dataset)
        cell = dataset["summary"].get(self.source)
        return None if not cell else float(cell) if self.show else cell


def _genome_size(dataset: Dataset) -> float | None:
    estimate = (dataset.get("spectrum") or {}).get("estimate") or {}
    return float(dataset["summary"]["genome_size"] or estimate.get("size", 0)) or None


PERCENT = "{:.1%}".format
FIGURES = [
    Figure("Records", "records"),
    Figure("Bases", "bases"),
    Figure("Host removed", "reads_removed", PERCENT),
    Figure("Skipped bases", "skipped_bases"),
    Figure("Indexed windows", "windows"),
    Figure("Distinct k\N{NON-BREAKING HYPHEN}mers", "kmers_distinct"),
    Figure("Kept k\N{NON-BREAKING HYPHEN}mers", "kmers_kept"),
    Figure("Genome estimate", _genome_size),
    Figure("Unitigs", "unitigs"),
    Figure("Contigs", "contigs"),
    Figure("Contig bases", "contig_bases"),
    Figure("N50", "contig_n50"),
    Figure("Reads mapped", "reads_mapped", PERCENT),
    Figure("On target", "reads_on_target", PERCENT),
    Figure("Aligned bases", "aligned_bases"),
    Figure("Identity", "identity", PERCENT),
    Figure("GC", "gc", PERCENT),
    Figure("Depth", "contig_depth", lambda depth: f"{rounded(depth)}\N{MULTIPLICATION SIGN}"),
    Figure("Insert", "insert_size", "{:,.0f}".format),
    Figure("Proper pairs", "proper_pairs", PERCENT),
    Figure("Trimmed", "reads_trimmed", PERCENT),
    Figure("Adapter", "adapter", None),
    Figure("Job time", lambda dataset: sum(dataset["rules"].values()) or None, seconds),
]


def _badge(status: str, count: str = "") -> str:
    return f'<span class="status {escape(status)}">{count}{escape(status.replace("_", " "))}</span>'


def tally(datasets: list[Dataset]) -> str:
    counts = Counter(dataset["summary"]["status"] for dataset in datasets)
    badges = [_badge(status, f"{counts[status]} ") for status in reversed(STATUSES) if counts[status]]
    if warned := sum(bool(dataset["summary"]["warnings"]) for dataset in datasets):
        badges.append(f'<span class="status warned">{warned} with warnings</span>')
    return " ".join(badges)


def _rank(dataset: Dataset) -> tuple[bool, ...]:
    """Failures, studies and warnings come first, so that they show without scrolling."""
    status, warnings = dataset["summary"]["status"], dataset["summary"]["warnings"]
    return status != "failed", not dataset["is_study"], not warnings, status != "not_run", status != "empty"


def table(datasets: list[Dataset]) -> str:
    """A `tbody` for each dataset, which holds its figures and then its error and warnings."""
    figures = [figure for figure in FIGURES if any(figure.value(dataset) is not None for dataset in datasets)]
    names = "Dataset", "Status", *(figure.title for figure in figures)
    titles = "".join(f'<th scope="col">{name}</th>' for name in names)
    numbered = sorted(enumerate(datasets), key=lambda entry: _rank(entry[1]))
    bodies = "\n".join(_body(number, dataset, figures) for number, dataset in numbered)
    return f"<table><thead><tr>{titles}</tr></thead>\n{bodies}</table>"


def _body(number: int, dataset: Dataset, figures: list[Figure]) -> str:
    summary, mark = dataset["summary"], ' <small class="study">study</small>' * dataset["is_study"]
    cells = [
        f'<th scope="row"><div>{escape(summary["dataset"])}{mark}</div></th>',
        f'<td data-value="{STATUSES.index(summary["status"])}">{_badge(summary["status"])}</td>',
        *(_cell(figure, dataset) for figure in figures),
    ]
    notes = (
        f'<tr><td colspan="{len(cells)}"><div class="{kind}">{escape(text)}</div></td></tr>'
        for kind, text in (("error", summary["error"]), ("warning", summary["warnings"]))
        if text
    )
    return f'<tbody data-dataset="{number}"><tr>{"".join(cells)}</tr>{"".join(notes)}</tbody>'


def _cell(figure: Figure, dataset: Dataset) -> str:
    if (value := figure.value(dataset)) is None:
        return "<td></td>"
    if figure.show is None:
        return f"<td>{escape(value)}</td>"
    return f'<td data-value="{value}" title="{value:,.15g}">{figure.show(value)}</td>'
