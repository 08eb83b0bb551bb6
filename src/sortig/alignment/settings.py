"""The settings of an alignment."""

import re
from dataclasses import dataclass

from sortig.sort.table import NAMED_SEEDS

HOXD70 = (91, -114, -31, -123, -114, 100, -125, -31, -31, -125, 100, -114, -123, -31, -114, 91)


@dataclass(frozen=True)
class AlignmentSettings:
    """LASTZ's, by its names and with its defaults."""

    seed: str = NAMED_SEEDS["12of19"]
    step: int = 1
    transition: bool = True
    gapped: bool = True
    xdrop: int = 910
    ydrop: int = 9400
    hspthresh: int = 3000
    gappedthresh: int = 3000
    matrix: tuple[int, ...] = HOXD70
    """A row for each of A, C, G and T in the target."""
    gap_open: int = 400
    gap_extend: int = 30
    fill_score: int = -100
    """Of a non-base in a gapped alignment."""
    bad_score: int = -1000
    """Of a non-base or a lowercase base in an ungapped segment."""
    ambiguous: tuple[int, int] | None = None
    """In place of those two: what a non-base gains against a non-base, and what it costs against a base."""
    entropy: bool = True
    strand: str = "both"
    inner: int = 0
    queryhspbest: int = 0
    is_self: bool = False
    form: str = "paf"


def suffix_of(form: str) -> str:
    """Of a file in that format."""
    return re.split("[:+-]", form)[0]
