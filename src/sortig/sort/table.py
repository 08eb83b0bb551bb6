"""The settings of a sorted table: an index, or counts."""

from typing import Literal, NamedTuple

MAX_K = 255
NAMED_SEEDS = {"12of19": "1110100110010101111", "14of22": "1110101100110010101111"}
MAX_SEED_SPAN = 64
MAX_SEED_WEIGHT = 32


class TableSettings(NamedTuple):
    """Which windows are sorted, and by what key."""

    name: Literal["index", "counts"]
    k: int = 0
    canonical: bool = False
    seed: str | None = None
    """A pattern of 1 and 0, in place of k."""
    step: int = 1
    skip_lowercase: bool = False
    min_count: int = 1
    keep_kmers: bool = True
    """False when only the histogram is wanted."""

    def least_kept(self, windows: int) -> int:
        """The least count of a k-mer that is kept, among so many windows."""
        return self.min_count if self.keep_kmers else windows + 1

    @property
    def span(self) -> int:
        return len(self.seed) if self.seed else self.k

    @property
    def key_bases(self) -> int:
        return self.seed.count("1") if self.seed else self.k

    @property
    def key_words(self) -> int:
        return -(-self.key_bases // 32)
