"""Sequences, each with some numbers, dealt into buckets; and the bucket of a stretch of bases."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from sortig.compute.device.base import Array, Device
from sortig.compute.kernel.language import U64, helper, lsr
from sortig.io.buckets import BucketStore
from sortig.sequence.cursors import read_word
from sortig.sequence.packed import SPARE_WORDS, mix, reverse_complement, top_bases
from sortig.sequence.views import Sequences, paste, select, word_aligned

BUCKET_BITS = 8
BUCKETS = 1 << BUCKET_BITS
MINIMIZER = 11
SCRAMBLE, SALT = 0x9E3779B1, 0x2B7E15
TEXT = 0
"""The first column of the store. The numbers follow, and then the lengths."""


@helper
def bucket_of(text: U64, cursor: int, length: int) -> int:
    """A hash of the minimizer of the middle 32 bases or so. Both strands and most neighbours share it."""
    width = min(length, 32 - (length & 1))
    word = read_word(text, cursor + (length - width >> 1)) & top_bases(width)
    other = reverse_complement(word)
    size = min(width, MINIMIZER)
    mask = (1 << 2 * size) - 1
    least = 1 << 32
    for offset in range(width - size + 1 if size else 0):
        forward = lsr(word, 64 - 2 * (offset + size))
        reverse = lsr(other, 2 * offset)
        least = min(least, (min(forward & mask, reverse & mask) ^ SALT) * SCRAMBLE & 0xFFFFFFFF)
    return lsr(mix(least), 64 - BUCKET_BITS)


class SequenceBuckets:
    def __init__(
        self, device: Device, dtypes: Sequence[DTypeLike], allowance: int, *, length: int | None = None
    ) -> None:
        """`dtypes` are those of the numbers. A `length` that all sequences have need not be stored."""
        self._device, self._values, self._length = device, len(dtypes), length
        columns = [np.uint64, *dtypes, *([] if length else [np.int32])]
        self._store = BucketStore(device, columns, BUCKETS, allowance)
        self.bases = np.zeros(BUCKETS, np.int64)
        """The bases in each bucket."""

    @property
    def counts(self) -> np.ndarray:
        """The sequences in each bucket."""
        return self._store.sizes[TEXT + 1]

    def deal(self, sequences: Sequences, values: Sequence[Array], buckets: U64) -> None:
        """Put each sequence in its bucket. `buckets` is overwritten."""
        device = self._device
        buckets, order = device.sort(buckets, device.arange(len(buckets), np.uint32), high_bit=BUCKET_BITS)
        bounds = device.search(buckets, np.arange(BUCKETS + 1))
        del buckets
        self.put(select(device, sequences, order), [device.take(column, order) for column in values], bounds)

    def put(self, sequences: Sequences, values: Sequence[Array], bounds: np.ndarray) -> None:
        """Sequences in the order of their buckets, with where each bucket starts and the last one ends."""
        device, edges = self._device, self._device.upload(bounds)
        self.bases += np.diff(device.download(device.take(device.offsets(sequences.length)[0], edges)))
        starts, bases = word_aligned(device, sequences.length)
        lengths = [] if self._length else [sequences.length]
        columns = [paste(device, sequences, starts, bases), *values, *lengths]
        words = device.download(device.take(starts, edges)) // 32
        self._store.put(columns, np.array([words, *[bounds] * (len(columns) - 1)]))

    def take(self, buckets: range) -> tuple[Sequences, list[Array]]:
        """Remove these buckets, after all earlier ones. Do not write to what is returned."""
        device, store = self._device, self._store
        values = [store.read(TEXT + 1 + column, buckets) for column in range(self._values)]
        if self._length:
            length = device.full(len(values[0]), self._length, np.int32)
        else:
            length = store.read(TEXT + 1 + self._values, buckets)
        starts, _ = word_aligned(device, length)
        sequences = Sequences(store.read(TEXT, buckets, SPARE_WORDS), starts[:-1], length)
        store.discard(buckets)
        return sequences, values
