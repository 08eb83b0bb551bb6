"""What the page plots of a study."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sortig.io.receipts import read_receipt

MOST_MEMBERS = 200
"""In a heat map."""


def _rows(path: Path) -> Iterator[dict[str, str]]:
    with path.open(newline="") as file:
        yield from csv.DictReader(file, delimiter="\t")


def _from_summary(study: Path, job: str, name: str) -> Any:
    receipt = read_receipt(study.parent, study.name, job)
    return receipt.summary.get(name) if receipt else None


def depth_against_gc(study: Path) -> list[list[float]] | None:
    return _from_summary(study, "depth", "depth_against_gc")


def dot_plots(study: Path) -> list[dict[str, Any]] | None:
    return _from_summary(study, "alignments", "dot_plots")


def mapped_reads(study: Path) -> list[tuple[str, int, int]]:
    return [(row["dataset"], int(row["reads"]), int(row["mapped"])) for row in _rows(study / "mapping.tsv")]


def distance_matrix(study: Path) -> dict[str, Any]:
    """Of the first members, each followed by the nearest of the rest, so that like ones form blocks."""
    numbers: dict[str, int] = {}
    pairs = {}
    for row in _rows(study / "distances.tsv"):
        a, b = (numbers.setdefault(row[side], len(numbers)) for side in "ab")
        if max(a, b) < MOST_MEMBERS:
            pairs[a, b] = pairs[b, a] = round(float(row["bray_curtis"]), 3), round(float(row["ani"]), 4)
    names, order, rest = list(numbers), [0], list(range(1, min(len(numbers), MOST_MEMBERS)))
    while rest:
        order.append(min(rest, key=lambda other: pairs[order[-1], other][0]))
        rest.remove(order[-1])
    cells = [[pairs.get((a, b), (0, 1)) for b in order] for a in order]
    return {"members": len(names), "names": [names[number] for number in order], "cells": cells}
