"""The shape of an index's bucket table. It depends on the data alone, so shards agree on it."""

import numpy as np

from sortig.sort.table import TableSettings

MAX_BUCKET_BASES = 12


def bucket_bases(table: TableSettings, size: int) -> int:
    """As many as leave the table no longer than the permutation could be."""
    return min(table.key_bases, MAX_BUCKET_BASES, max((size // table.step).bit_length() - 1, 0) // 2)


def bucket_dtype(size: int) -> np.dtype:
    return np.dtype(np.uint32 if size < 2**32 else np.uint64)
