"""Records that are too long for short reads: a few are skipped, and more are refused."""

import numpy as np

from sortig.errors import SortigError
from sortig.io.records import Records

MAX_READ_LENGTH = 1000
MOST_SKIPPED_SHARE = 0.1
"""Of a dataset's bases, in records that are too long."""
RECORDS_AT_ONCE = 1 << 22
FOR_LONG_READS = {
    "contigs": "ask for `unitigs`, or use a long-read assembler",
    "depth": "make a genome the study's target, and map long reads with a long-read mapper",
}


def _long_bases(file: Records) -> int:
    return sum(end - start for start, end in long_records(file, 0)[1])


def are_long_reads(files: list[Records]) -> bool:
    return sum(map(_long_bases, files)) > MOST_SKIPPED_SHARE * sum(file.bases for file in files)


def refuse_long_reads(files: list[Records], product: str) -> None:
    if are_long_reads(files):
        file = max(files, key=_long_bases)
        raise SortigError(
            f"{file.path}: has a record of {file.longest:,} bases, but `{product}` is for short reads "
            f"of up to {MAX_READ_LENGTH:,}; {FOR_LONG_READS[product]}"
        )


def long_records(file: Records, start: int) -> tuple[int, list[tuple[int, int]]]:
    """The longest read that is not too long, and where the others are."""
    if file.longest <= MAX_READ_LENGTH:
        return file.longest, []
    longest, spans = 0, list[tuple[int, int]]()
    for first in range(0, file.count, RECORDS_AT_ONCE):
        bounds = file.bounds(first, RECORDS_AT_ONCE) + start
        lengths = np.diff(bounds)
        fits = lengths <= MAX_READ_LENGTH
        longest = max(longest, int(lengths[fits].max(initial=0)))
        spans += zip(bounds[:-1][~fits].tolist(), bounds[1:][~fits].tolist(), strict=True)
    return longest, spans
