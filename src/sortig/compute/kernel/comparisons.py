"""Comparisons that are kept as bits, as the cells of an alignment's traceback are."""

from sortig.compute.kernel.language import helper, uint32


@helper
def with_comparison(bits: int, one: int, other: int) -> int:
    """Shift in whether one int32 is less than the other. The sign of their difference needs no select."""
    return bits << 1 | uint32(one - other) >> 31
