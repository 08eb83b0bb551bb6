"""What ingest keeps of a file: each record's name, one a line, and its start among the file's bases.

For a product that writes reads, it keeps their *text*: whole titles in place of the names, and the qualities.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from sortig.errors import SortigError
from sortig.io.folders import Folder
from sortig.io.inputs import Role

NAMES_FILE = "names.txt"
STARTS_FILE = "starts.int64"
BATCH_NAME_BYTES = 2**20


class Records:
    def __init__(self, folder: Folder, role: Role = "files") -> None:
        self.folder, self.given_role = folder, role
        self.role = "interleaved" if role == "files" and folder.facts.get("is_paired") else role
        """A BAM file says itself that it holds pairs."""
        self.has_text: bool = folder.facts.get("has_text", False)
        self.is_fastq: bool = folder.facts.get("is_fastq", False)
        self.path: str = folder.facts["path"]
        self.count: int = folder.facts["count"]
        self.bases: int = folder.facts["bases"]
        self.skipped_bases: int = folder.facts["skipped_bases"]
        self.longest: int = folder.facts["longest"]
        self.warnings: list[str] = folder.facts.get("warnings", [])

    def bounds(self, first: int, count: int) -> NDArray[np.int64]:
        """The starts of up to `count` records from `first` on, and the end of the last."""
        starts = self.folder.read(STARTS_FILE, np.int64, first, count + 1)
        return starts if len(starts) > count else np.append(starts, self.bases)

    def names(self) -> Iterator[bytes]:
        """Whole lines, about a megabyte at a time."""
        done, left = 0, b""
        while piece := self.folder.read(NAMES_FILE, np.uint8, done, BATCH_NAME_BYTES).tobytes():
            lines, end, left = (left + piece).rpartition(b"\n")
            done += len(piece)
            if end:
                yield re.sub(rb"[ \t].*", b"", lines + end) if self.has_text else lines + end


def check_files(files: Sequence[Records]) -> None:
    """Refuse a dataset whose files are each sound, but do not fit together."""
    for one, two in zip(
        *([file for file in files if file.role == side] for side in ("r1", "r2")), strict=True
    ):
        if one.count != two.count:
            raise SortigError(
                f"{one.path} has {one.count:,} records but its mate {two.path} has {two.count:,}; "
                "pair them again, or list both under `files`"
            )
    for file in files:
        if file.role == "interleaved" and file.count % 2:
            raise SortigError(
                f"{file.path}: has an odd number of records ({file.count:,}), so it is not "
                "interleaved pairs; pair it again, or list it under `files`"
            )
