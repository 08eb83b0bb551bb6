"""Lets a kernel find its work, once `Device.offsets` has dealt uneven ranges into items."""

from sortig.compute.kernel.language import I64, helper


@helper
def owner_of(offsets: I64, item: int) -> int:
    """The last i for which offsets[i] <= item."""
    low = 0
    high = len(offsets)
    while high - low > 1:
        middle = (low + high) >> 1
        if offsets[middle] <= item:
            low = middle
        else:
            high = middle
    return low
