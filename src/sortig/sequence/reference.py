"""A dataset's packed reference, mapped from disk. `packed.py` draws the layout."""

import mmap
from collections.abc import Iterator

import numpy as np

from sortig.io.folders import Folder
from sortig.sequence.runs import find_runs

MASKS = ("other", "lower", "first")


class Reference:
    def __init__(self, folder: Folder, *, scattered: bool = False) -> None:
        """`scattered` says that few places are to be read, so the system should not read around them."""
        self.folder, self._scattered, manifest = folder, scattered, folder.facts
        self.size: int = manifest["bases"]
        self.records: int = manifest["records"]
        self.fingerprint: str = manifest["fingerprint"]
        self.empty_masks: list[str] = manifest["empty_masks"]
        self.bases = self._map("bases")
        self.other = self._map("other")
        """Non-bases, and the position after the last."""
        self.lower = self._map("lower")
        """Soft-masked bases."""
        self.first = self._map("first")
        """The first character of each record."""

    def _map(self, name: str) -> np.ndarray:
        try:
            array = np.load(self.folder / f"{name}.npy", mmap_mode="r")
        except ValueError as error:
            raise self.folder.damaged(f"{name}.npy cannot be read ({error})") from None
        if self._scattered:
            array.base.madvise(mmap.MADV_RANDOM)
        return np.asarray(array)

    def members(self) -> Iterator[tuple[int, "Reference"]]:
        """It is a `Pool` of one."""
        yield 0, self

    def position_of(self, bases: int) -> int:
        return bases

    def runs(self, threads: int = 1) -> np.ndarray:
        """int64 (n, 2): the start and end of each longest run of bases within a record."""
        return find_runs(self.other, self.first, self.size, threads)
