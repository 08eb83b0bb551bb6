"""The formats that add each alignment's figures: `general` and `axt+`. Both are made from its plain AXT."""

import os
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from operator import attrgetter

import numpy as np

from sortig.alignment.excerpts import Excerpt
from sortig.alignment.settings import AlignmentSettings
from sortig.sequence.dataset import Dataset
from sortig.version import __version__

DEFAULT_FIELDS = "score,name1,strand1,size1,zstart1,end1,name2,strand2,size2,zstart2,end2,identity,coverage"
SECOND_TITLES = {"identity": "idPct", "coverage": "covPct", "continuity": "conPct", "gaprate": "gapPct"}
Records = list[tuple[str, int]]
"""Each one's name and size."""


class Block:
    def __init__(self, lines: list[str], targets: Records, queries: Records) -> None:
        self.text1, self.text2 = (line.strip() for line in lines[1:3])
        *numbers, self.strand2, self.score = lines[0].split()
        self.number, self.number1, self.start1, self.end1, self.number2, self.start2, self.end2 = map(
            int, numbers
        )
        (self.name1, self.size1), (self.name2, self.size2) = targets[self.number1], queries[self.number2]
        self.length1, self.length2 = self.end1 - self.start1 + 1, self.end2 - self.start2 + 1
        self.cgap = 2 * len(self.text1) - self.length1 - self.length2
        self.plus_start = self.start2 if self.strand2 == "+" else self.size2 - self.end2 + 1

    @cached_property
    def columns(self) -> str:
        """For each: =, X, I, D, or N for a pair with a non-base."""
        one, two = (np.frombuffer(text.upper().encode(), "S1") for text in (self.text1, self.text2))
        kinds = [one == b"-", two == b"-", (one == b"N") | (two == b"N"), one == two]
        return np.select(kinds, list(b"IDN="), ord("X")).astype(np.uint8).tobytes().decode()

    def cigar(self, letters: str, least_shown: int) -> str:
        runs = re.findall(r"=+|X+|M+|I+|D+", self.columns.translate(str.maketrans("=XN", letters)))
        return "".join(f"{len(run)}{run[0]}" if len(run) >= least_shown else run for run in runs)

    @property
    def identity(self) -> tuple[int, int]:
        return (matches := self.columns.count("=")), matches + self.columns.count("X")

    @property
    def coverage(self) -> tuple[int, int]:
        return (self.length1, self.size1) if self.size1 < self.size2 else (self.length2, self.size2)

    @property
    def continuity(self) -> tuple[int, int]:
        return len(self.text1) - self.cgap, len(self.text1)


def _fraction(parts: tuple[int, int]) -> str:
    return f"{parts[0]}/{parts[1]}"


def _percent(parts: tuple[int, int]) -> str:
    return f"{100 * parts[0] / parts[1]:.1f}%" if parts[1] else "NA"


def _both(parts: tuple[int, int]) -> str:
    return f"{_fraction(parts)}\t{_percent(parts)}"


OF_EACH_SIDE = "name", "number", "size", "start", "end", "length", "text"
FIELDS: dict[str, Callable[[Block], object]] = {
    **{name: attrgetter(name) for name in ("score", "strand2", "cgap")},
    **{name + side: attrgetter(name + side) for name in OF_EACH_SIDE for side in "12"},
    "strand1": lambda own: "+",
    "zstart1": lambda own: own.start1 - 1,
    "zstart2": lambda own: own.start2 - 1,
    "start2+": lambda own: own.plus_start,
    "zstart2+": lambda own: own.plus_start - 1,
    "end2+": lambda own: own.plus_start - 1 + own.length2,
    "align1": lambda own: own.text1,
    "align2": lambda own: own.text2,
    "nmatch": lambda own: own.identity[0],
    "nmismatch": lambda own: own.columns.count("X"),
    "npair": lambda own: own.identity[1],
    "ncolumn": lambda own: len(own.text1),
    "ngap": lambda own: len(re.findall("I+|D+", own.columns)),
    "cigar": lambda own: own.cigar("MMM", 1),
    "cigar-": lambda own: own.cigar("MMM", 1).lower(),
    "cigarx": lambda own: own.cigar("=XX", 2),
    "cigarx-": lambda own: own.cigar("=XX", 2).lower(),
    "cigarx1": lambda own: own.cigar("=XX", 1),
    "diagonal": lambda own: own.start1 - own.start2,
    "identity": lambda own: _both(own.identity),
    "idfrac": lambda own: _fraction(own.identity),
    "id%": lambda own: _percent(own.identity),
    "blastid%": lambda own: f"{100 * own.identity[0] / len(own.text1):.2f}",
    "coverage": lambda own: _both(own.coverage),
    "covfrac": lambda own: _fraction(own.coverage),
    "cov%": lambda own: _percent(own.coverage),
    "continuity": lambda own: _both(own.continuity),
    "confrac": lambda own: _fraction(own.continuity),
    "con%": lambda own: _percent(own.continuity),
    "gaprate": lambda own: _both((own.cgap, own.continuity[0])),
    "number": lambda own: own.number + 1,
    "znumber": lambda own: own.number,
}


def fields_of(form: str) -> list[str]:
    return (form.partition(":")[2] or DEFAULT_FIELDS).split(",")


def _axt_header(settings: AlignmentSettings) -> Iterator[str]:
    """The comments that LASTZ writes."""
    yield from (f"# sortig {__version__}", "#")
    numbers = {
        "hsp_threshold": settings.hspthresh,
        "gapped_threshold": settings.gappedthresh,
        "x_drop": settings.xdrop,
        "y_drop": settings.ydrop,
        "gap_open_penalty": settings.gap_open,
        "gap_extend_penalty": settings.gap_extend,
    }
    yield from (f"# {name:18} = {value}" for name, value in numbers.items())
    yield "#    " + "".join(f"{base:>5}" for base in "ACGT")
    for row, base in enumerate("ACGT"):
        yield f"#   {base}" + "".join(f" {score:4}" for score in settings.matrix[4 * row :][:4])
    yield f"# seed={settings.seed} {'w/transition' if settings.transition else '(no transitions)'}"
    yield f"# step={settings.step}"


def with_figures(
    axt: Iterator[str], settings: AlignmentSettings, target: Dataset, query: Dataset
) -> Iterator[str]:
    """The text of `settings.form`, from the lines of AXT with numbered records."""
    targets, queries = (
        list(zip(map(os.fsdecode, names.splitlines()), sizes.tolist(), strict=True))
        for names, _, sizes in map(Excerpt.extents, (target, query))
    )
    blocks = (Block(list(lines), targets, queries) for lines in zip(*[axt] * 4, strict=True))
    if settings.form == "axt+":
        yield from (f"{line}\n" for line in _axt_header(settings))
        for own in blocks:
            for name, parts in ("identity", own.identity), ("coverage", own.coverage):
                yield f"# {name}={_fraction(parts)} ({_percent(parts)})\n"
            ranges = own.name1, own.start1, own.end1, own.name2, own.start2, own.end2
            yield " ".join(map(str, (own.number, *ranges, own.strand2, own.score)))
            yield f"\n{own.text1}\n{own.text2}\n\n"
        return
    fields = fields_of(settings.form)
    if not settings.form.startswith("general-"):
        yield (
            "#"
            + "\t".join(filter(None, (title for name in fields for title in (name, SECOND_TITLES.get(name)))))
            + "\n"
        )
    for own in blocks:
        yield "\t".join(str(FIELDS[name](own)) for name in fields) + "\n"
