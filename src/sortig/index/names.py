"""Millions of names without a Python object for each."""

from typing import NamedTuple

import numpy as np

from sortig.compute.kernel.language import I64, U8, helper, kernel
from sortig.compute.kernel.native import call
from sortig.io.folders import Folder
from sortig.io.records import Records
from sortig.io.text import NEWLINE, TAB, ZERO, named_rows

SEQUENCES_HEADER = b"name\tstart\tlength\n"
QUOTE = 34
SHORTEST_ROW = len(b"\t0\t0\n")


class NameList(NamedTuple):
    """Name i is `text[bounds[i]:bounds[i + 1]]`, in UTF-8."""

    text: U8
    bounds: I64

    def decode(self, rows: np.ndarray) -> list[str]:
        text, bounds = np.asarray(self.text).data, np.asarray(self.bounds)
        spans = zip(bounds[rows].tolist(), bounds[rows + 1].tolist(), strict=True)
        return [str(text[start:end], "utf-8", "replace") for start, end in spans]


def join_names(names: list[str]) -> NameList:
    lines = np.frombuffer("\n".join([*names, ""]).encode(errors="surrogateescape"), np.uint8)
    is_end = lines == NEWLINE
    return NameList(lines[~is_end], np.concatenate([[0], np.flatnonzero(is_end) - np.arange(len(names))]))


def write_sequences(files: list[Records], folder: Folder) -> None:
    with folder.create("sequences.tsv") as table:
        table.write(SEQUENCES_HEADER)
        offset = 0
        for file in files:
            done = 0
            for names in file.names():
                bounds = file.bounds(done, names.count(b"\n"))
                cells = np.column_stack([bounds[:-1] + offset, np.diff(bounds)])
                table.write(named_rows(names, cells, whole=2))
                done += len(bounds) - 1
            offset += file.bases


def read_sequences(folder: Folder) -> tuple[NameList, np.ndarray]:
    """The names in sequences.tsv, and the records' starts followed by the last one's end."""
    text = np.fromfile(folder.file("sequences.tsv"), np.uint8)
    records = folder.number("records", range(len(text) // SHORTEST_ROW))
    names = NameList(text, np.zeros(records + 1, np.int64))
    bounds = np.zeros(records + 1, np.int64)
    sound = np.zeros(1, np.int64)
    if text[: len(SEQUENCES_HEADER)].tobytes() == SEQUENCES_HEADER and text[-1] == NEWLINE:
        call(parse_rows, names, len(SEQUENCES_HEADER), bounds, sound)
    if not sound[0] or bounds[-1] != folder.number("bases"):
        raise folder.damaged(f"sequences.tsv does not list {records} records end to end")
    return names, bounds


@helper
def read_number(text: U8, at: int) -> tuple[int, int]:
    """The number, and where its digits end."""
    number = 0
    while ZERO <= text[at] < ZERO + 10:
        number = 10 * number + text[at] - ZERO
        at += 1
    return number, at


@kernel
def parse_rows(_: int, names: NameList, at: int, bounds: I64, sound: I64) -> None:
    """One item: move the names, unquoted, to the front of the text. Its last line end stops every loop."""
    text = names.text
    kept = 0
    for row in range(len(bounds) - 1):
        if at == len(text):
            return
        quoted = text[at] == QUOTE
        at += quoted
        while text[at] != TAB and text[at] != NEWLINE:
            if quoted and text[at] == QUOTE:
                # Either the closing quote, or the first of a pair that stands for one.
                at += 1
                if text[at] != QUOTE:
                    break
            text[kept] = text[at]
            kept += 1
            at += 1
        names.bounds[row + 1] = kept
        if text[at] != TAB:
            return
        start, at = read_number(text, at + 1)
        if text[at] != TAB or start != bounds[row]:
            return
        length, at = read_number(text, at + 1)
        if text[at] != NEWLINE:
            return
        bounds[row + 1] = start + length
        at += 1
    sound[0] = at == len(text)
