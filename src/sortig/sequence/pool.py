"""Several packed datasets read as one, with no copy on disk.

members   ACGTACGT....|ACGTA.......|ACG        each ends in non-bases, up to a whole word of its masks
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import accumulate

import numpy as np

from sortig.io.folders import Folder
from sortig.sequence.packed import SPARE_WORDS
from sortig.sequence.reference import MASKS, Reference

OPEN_MEMBERS = 4
"""How many members stay open. Each holds a file open for each of its arrays."""


class JoinedWords:
    """The members' arrays of one name, end to end. It takes only slices."""

    def __init__(self, array_of: Callable[[int], np.ndarray], starts: list[int]) -> None:
        self._array_of, self._starts = array_of, [*starts[:-1], starts[-1] + SPARE_WORDS]

    def __getitem__(self, words: slice) -> np.ndarray:
        first, end, _ = words.indices(self._starts[-1])
        parts = []
        while first < end:
            member = bisect_right(self._starts, first) - 1
            start, stop = self._starts[member], min(end, self._starts[member + 1])
            parts.append(self._array_of(member)[first - start : stop - start])
            first = stop
        return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, np.uint64), *parts])


class Pool:
    """A stand-in for a `Reference` that is read a slice at a time."""

    def __init__(self, folders: list[Folder]) -> None:
        self._member = lru_cache(OPEN_MEMBERS)(lambda number: Reference(folders[number]))
        sizes, fingerprints, empty = [], [], set(MASKS)
        for member in map(self._member, range(len(folders))):
            sizes.append(member.size)
            fingerprints.append(member.fingerprint)
            empty &= set(member.empty_masks)
        self._words = [0, *accumulate(size // 64 + 1 for size in sizes)]
        self._bases_before = [0, *accumulate(sizes[:-1])]
        self.size = 64 * self._words[-2] + sizes[-1]
        self.fingerprint, self.empty_masks = " ".join(fingerprints), sorted(empty)
        self.bases = self._joined("bases", [2 * words for words in self._words])
        self.other, self.lower, self.first = (self._joined(name, self._words) for name in MASKS)

    def _joined(self, name: str, starts: list[int]) -> JoinedWords:
        return JoinedWords(lambda number: getattr(self._member(number), name), starts)

    def members(self) -> Iterator[tuple[int, Reference]]:
        """Each member, after the index of its first word in the pool's masks."""
        return ((start, self._member(number)) for number, start in enumerate(self._words[:-1]))

    def position_of(self, bases: int) -> int:
        """The position in the pool that follows so many bases of its members."""
        member = bisect_right(self._bases_before, bases) - 1
        return 64 * self._words[member] + bases - self._bases_before[member]


Pooled = Reference | Pool
