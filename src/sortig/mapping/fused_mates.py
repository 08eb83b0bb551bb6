"""Finds records that hold both mates end to end, as `fastq-dump` writes them unless told to split.

A k-mer of the genome recurs in other reads, at other offsets. One that spans the joint does not:

    record      ---------- mate 1 ---------|--------- mate 2 ----------
    recurring   #####################______#######################
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.device.rows import Rows, downloaded_rows, new_row, set_cell
from sortig.compute.kernel.language import kernel
from sortig.mapping.libraries import Library, ReadBases, sample_records
from sortig.mapping.long_reads import MAX_READ_LENGTH, RECORDS_AT_ONCE
from sortig.mapping.seeds import SeedShape, seed_at
from sortig.sequence.exclusions import LENGTH_BITS
from sortig.sequence.views import Sequences

K, SAMPLING = 21, 15
OFFSET_MASK = (1 << MAX_READ_LENGTH.bit_length()) - 1
LEAST_MATE = 30
LEAST_RECURRING = 50
"""The k-mers that recur on each side of a joint."""
MOST_SHARE_AT_JOINT = 0.25
"""Of the share that recurs on either side. A k-mer that reaches just past the joint may recur by chance."""
NEAR_MIDDLE = 3
"""A joint that seems so near the middle is there."""


@kernel
def list_kmers(item: int, found: Rows, first: int, reads: Sequences) -> None:
    """For each read: append the hash of each sampled k-mer, with its offset in the low bits."""
    shape = SeedShape(K, SAMPLING, False)
    for offset in range(reads.length[first + item] - K + 1):
        _, code, _ = seed_at(shape, reads.text, reads.start[first + item] + offset)
        if code & SAMPLING == 0:
            set_cell(found, new_row(found), 0, code & ~OFFSET_MASK | offset)


def unfused(device: Device, dataset: ReadBases, library: Library) -> Library:
    """The library itself, or one of pairs if its records are fused mates."""
    if library.paired or library.longest < 2 * LEAST_MATE or not library.count:
        return library
    batches = (batch.records for batch in sample_records(device, dataset, library))
    found = [downloaded_rows(device, list_kmers, range(len(own.length)), 1, own)[0] for own in batches]
    if not (joint := _find_joint(np.sort(np.concatenate(found)), library.longest)):
        return library
    second = library.longest - joint
    device.recorder.warn(
        f"{library.name}: each record holds two mates, of {joint} and {second} bases, and is read as a pair"
    )
    return replace(library, paired=True, fused_at=joint)


def _find_joint(kmers: np.ndarray, longest: int) -> int:
    """Where the second mate starts, or 0. Duplicate reads share their offsets, so they count once."""
    kmers = kmers[np.diff(kmers, prepend=0) != 0]
    is_like_next = np.diff(kmers & ~OFFSET_MASK, prepend=0, append=0) == 0
    offsets, joints = kmers & OFFSET_MASK, np.arange(LEAST_MATE, longest - LEAST_MATE + 1)
    recurring, seen = (
        np.r_[0, np.bincount(own, minlength=longest).cumsum()]
        for own in (offsets[is_like_next[1:] | is_like_next[:-1]], offsets)
    )

    def within(first: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The number and the share of the k-mers that recur, at K - 1 offsets."""
        first, end = np.maximum(first, 0), first + K - 1
        count = recurring[end] - recurring[first]
        return count, count / np.maximum(seen[end] - seen[first], 1)

    (left, before), (_, across), (right, after) = (within(joints - shift * (K - 1)) for shift in (2, 1, 0))
    fits = across < MOST_SHARE_AT_JOINT * np.minimum(before, after)
    fits &= np.minimum(left, right) >= LEAST_RECURRING
    joint = int(joints[fits][across[fits].argmin()]) if fits.any() else 0
    return longest // 2 if longest % 2 == 0 and abs(joint - longest // 2) <= NEAR_MIDDLE else joint


def joint_stretches(libraries: list[Library]) -> Iterator[np.ndarray]:
    """The last base of each first mate. As `Exclusions`, they keep k-mers from spanning a joint."""
    for library in (own for own in libraries if own.fused_at):
        for first in range(0, library.count, RECORDS_AT_ONCE):
            bounds = library.files[0].bounds(first, RECORDS_AT_ONCE) + library.starts[0]
            yield (bounds[:-1][np.diff(bounds) > library.fused_at] + library.fused_at - 1) << LENGTH_BITS | 1
