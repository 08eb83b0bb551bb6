"""Stretches of a dataset that one job reads as non-bases, while the packed dataset stays as it is."""

from collections.abc import Iterable

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I64, U64, helper, kernel
from sortig.sequence.bits import set_bits

LENGTH_BITS = 10
MAX_LENGTH = (1 << LENGTH_BITS) - 1


@helper
def stretch_of(start: int, length: int) -> int:
    return start << LENGTH_BITS | length


@kernel
def mark_stretch(item: int, stretches: I64, origin: int, mask: U64) -> None:
    """For each stretch: set its bits, as far as the mask reaches."""
    start = (stretches[item] >> LENGTH_BITS) - origin
    set_bits(mask, max(start, 0), min(start + (stretches[item] & MAX_LENGTH), 64 * len(mask)))


class Exclusions:
    def __init__(self, stretches: np.ndarray) -> None:
        """Each is from `stretch_of`. They are sorted in place."""
        stretches.sort()
        self._stretches = stretches

    def __len__(self) -> int:
        return len(self._stretches)

    def plus(self, stretches: Iterable[np.ndarray]) -> "Exclusions":
        return Exclusions(np.concatenate([self._stretches, *more])) if (more := list(stretches)) else self

    def added_to(self, device: Device, mask: U64, first_word: int) -> U64:
        """Some words of the mask of non-bases, with the stretches there."""
        origin = 64 * first_word
        limits = stretch_of(origin - MAX_LENGTH, 0), stretch_of(origin + 64 * len(mask), 0)
        first, end = self._stretches.searchsorted(limits).tolist()
        if first < end:
            mask = device.concatenate([mask])
            device.run(mark_stretch, end - first, device.upload(self._stretches[first:end]), origin, mask)
        return mask


NO_EXCLUSIONS = Exclusions(np.empty(0, np.int64))
