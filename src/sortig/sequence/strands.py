"""Oriented sequences, x or y in the code: a sequence and a strand. Its *twin* is its reverse complement.

oriented   0  1  2  3  4  5
number     0  0  1  1  2  2
strand     +  -  +  -  +  -
"""

from sortig.compute.kernel.language import helper

FORWARD, REVERSE = 0, 1


@helper
def oriented(number: int, strand: int = FORWARD) -> int:
    return 2 * number + strand


@helper
def number_of(x: int) -> int:
    return x >> 1


@helper
def strand_of(x: int) -> int:
    return x & 1


@helper
def twin_of(x: int) -> int:
    return x ^ 1


@helper
def flipped_if(x: int, flip: int) -> int:
    """The twin if `flip` is 1, and x if it is 0."""
    return x ^ flip
