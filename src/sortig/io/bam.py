"""The layout of a BAM record, as the SAM specification gives it."""

from sortig.compute.kernel.language import U8, helper

REFERENCE, POSITION, NAME_LENGTH, OPERATIONS, FLAG, READ_LENGTH, NAME = 4, 8, 12, 16, 18, 20, 36
"""Where the fields start. The CIGAR's operations, the bases and the qualities follow the name."""
PAIRED, PROPER, UNMAPPED, MATE_UNMAPPED, REVERSE, MATE_REVERSE, FIRST_MATE, SECOND_MATE, SECONDARY = (
    1 << bit for bit in range(9)
)
SUPPLEMENTARY = 1 << 11
ALIGNED, INSERTED, DELETED, CLIPPED = 0, 1, 2, 4
PHRED_OFFSET = 33
WINDOW_BITS, LEVEL_BITS = 14, 3
"""An index's smallest bins are windows, and eight bins make one of the level above."""
BAI_DEPTH = 5


@helper
def number_at(data: U8, at: int, size: int) -> int:
    value = 0
    for byte in range(size):
        value |= data[at + byte] << 8 * byte
    return value


@helper
def put_number(out: U8, at: int, value: int, size: int) -> int:
    """An empty `out` only measures."""
    for byte in range(size if len(out) else 0):
        out[at + byte] = value >> 8 * byte
    return at + size


@helper
def first_bin(level: int) -> int:
    return ((1 << LEVEL_BITS * level) - 1) // 7


@helper
def bin_of(first: int, last: int, depth: int) -> int:
    """The smallest that holds both positions."""
    level, shift = depth, WINDOW_BITS
    while level and first >> shift != last >> shift:
        level, shift = level - 1, shift + LEVEL_BITS
    return first_bin(level) + (first >> shift)
