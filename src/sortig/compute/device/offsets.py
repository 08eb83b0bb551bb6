"""Lets a kernel find its work, once `Device.offsets` has dealt uneven ranges into items."""

from sortig.compute.kernel.language import I64, helper


@helper
def owner_of(offsets: I64, item: int) -> int:
    """The last i for which offsets[i] <= item."""
    low, high = 0, len(offsets)
    while high - low > 1:
        middle = (low + high) >> 1
        if offsets[middle] <= item:
            low = middle
        else:
            high = middle
    return low


@helper
def count_below(ascending: I64, value: int) -> int:
    return owner_of(ascending, value - 1) + 1 if len(ascending) and ascending[0] < value else 0
