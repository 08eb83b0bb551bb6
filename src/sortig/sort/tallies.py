"""Counted k-mers, and the tallies from which their histogram comes."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I64, U32, U64, atomic_add, helper

TALLIED = 256
"""Multiplicities below this are tallied, in many copies so that threads seldom meet. The rest are listed."""


class Counted(NamedTuple):
    keys: U64
    """Left-aligned, row by row."""
    counts: I64


class Tallies(NamedTuple):
    small: U32
    listed: U32
    listed_count: U32


@helper
def list_multiplicity(tallies: Tallies, multiplicity: int) -> None:
    tallies.listed[atomic_add(tallies.listed_count, 0, 1)] = multiplicity


def empty_tallies(device: Device, copies: int, items: int) -> Tallies:
    listed = device.zeros(items // TALLIED + 1, np.uint32)
    return Tallies(device.zeros(TALLIED * copies, np.uint32), listed=listed[1:], listed_count=listed[:1])


def histogram_of(device: Device, tallies: Tallies, items: int) -> Counter[int]:
    small = device.download(tallies.small).reshape(-1, TALLIED).sum(axis=0, dtype=np.int64)
    listed = device.download(tallies.listed[: device.item(tallies.listed_count, 0)])
    # Single k-mers are too many to tally one by one: they are what is left.
    small[:2] = 0
    small[1] = items - small @ np.arange(TALLIED) - listed.sum(dtype=np.int64)
    multiplicities, kmers = (own.tolist() for own in np.unique(listed, return_counts=True))
    return +Counter(dict(enumerate(small.tolist())) | dict(zip(multiplicities, kmers, strict=True)))
