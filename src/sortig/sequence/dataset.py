"""A dataset as every stage takes it: packed bases, and the named records of each of its files."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np

from sortig.errors import SortigError
from sortig.io.folders import Folder
from sortig.io.inputs import InputStamp, Role
from sortig.io.records import Records
from sortig.sequence.reference import Reference


class Dataset:
    """The packed sequences of some files. `read_dataset` makes one."""

    def __init__(self, name: str, reference: Folder, records: Folder, files: list[Records]) -> None:
        """`records` holds a numbered folder for each of the files."""
        self.name, self.reference, self.records, self.files = name, reference, records, files
        self.count: int = reference.facts["records"]
        self.bases: int = reference.facts["bases"]
        self.summary: dict[str, Any] = {}
        """If this process packed it: its figures of `datasets.tsv`, and its `warnings`."""
        self.stamps: list[InputStamp] = []
        """If this process packed it: its files as they were read."""
        self.reread: Callable[[], Dataset] | None = None
        """In the library: what reads its files again, to keep their text."""
        self.host_table: Folder | None = None
        """In the library: its k-mers, once it has served as a host."""
        if sum(file.bases for file in self.files) != self.bases:
            raise records.damaged(f"it is not of the {self.bases:,} bases in {reference.path}")

    @classmethod
    def open(cls, name: str, reference: Folder, records: Folder, roles: Sequence[Role] = ()) -> Self:
        """Without `roles`, no file is paired."""
        roles = roles or ["files" for entry in records.path.iterdir() if entry.name.isdigit()]
        files = [Records(Folder(records / str(at), "records"), role) for at, role in enumerate(roles)]
        return cls(name, reference, records, files)

    def __repr__(self) -> str:
        return f"<Dataset {self.name!r}: {self.count:,} records, {self.bases:,} bases>"

    @cached_property
    def packed(self) -> Reference:
        return Reference(self.reference)

    @property
    def has_non_bases(self) -> bool:
        return any(file.skipped_bases for file in self.files)

    @cached_property
    def bounds(self) -> np.ndarray:
        """Each record's start, then the last one's end."""
        starts, before = [], 0
        for file in self.files:
            starts.append(file.bounds(0, file.count)[:-1] + before)
            before += file.bases
        return np.concatenate([*starts, [before]])

    def name_lines(self, most: int) -> Iterator[list[bytes]]:
        """The names with their line ends, up to so many at a time."""
        for file in self.files:
            for lines in (names.splitlines(keepends=True) for names in file.names()):
                yield from (lines[first : first + most] for first in range(0, len(lines), most))

    def with_text(self) -> "Dataset":
        """With its titles and qualities."""
        if all(file.has_text for file in self.files) or not self.reread:
            return self
        again = self.reread()
        if [own.crc for own in again.stamps] != [own.crc for own in self.stamps]:
            raise SortigError(f"{self._paths}: has changed since it was read; read it again")
        return again

    @property
    def _paths(self) -> str:
        return ", ".join(file.path for file in self.files)

    def refuse_blank(self) -> None:
        if not self.count:
            raise SortigError(
                f"{self._paths}: no records; a dataset needs at least one FASTA or FASTQ record"
            )

    def check_names(self, *, allow_empty: bool = True) -> None:
        """Refuse a name that stands twice, since a table or an alignment could not tell the two apart."""
        lines = chain.from_iterable(self.name_lines(self.count))
        hashes = np.sort(np.fromiter(map(hash, lines), np.int64, self.count))
        if not allow_empty and hash(b"\n") in hashes:
            raise SortigError(f"{self._paths}: a record has no name; give each record its own")
        suspects, seen = set(hashes[1:][hashes[1:] == hashes[:-1]].tolist()), set()
        for line in chain.from_iterable(self.name_lines(self.count)) if suspects else ():
            if line in seen:
                name = line.decode(errors="replace").strip()
                raise SortigError(f"{self._paths}: the name {name} stands twice; give each record its own")
            if hash(line) in suspects:
                seen.add(line)
