"""Finds the bases of reads that are not the genome's: adapters, poly-G tails and fold-backs.

A fold-back is a fragment that turned and copied its own other strand, so the read ends in the reverse
complement of an earlier part of itself. The turn and that end are cut:

    read      ------AAAAAAAA..aaaaaaaa          a is the reverse complement of A
    kept      ------AAAAAAAA

Reads that run through a real hairpin and past it are kept whole.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I64, U64, atomic_add, helper, kernel, lsr, popcount
from sortig.mapping.adapters import Adapters, choose_adapters, differing_bases, find_adapter, mates_overlap
from sortig.mapping.libraries import Library, ReadBases, RecordBatch, load_records
from sortig.sequence.cursors import LOW_BIT_OF_EACH_BASE, read_base, read_word, reverse_cursor
from sortig.sequence.exclusions import MAX_LENGTH, Exclusions, stretch_of
from sortig.sequence.packed import base_at, reverse_complement, top_bases

G = 2
LEAST_POLY_G = 10
MISMATCH_COST, X_DROP = 4, 10
LEAST_ARM = 16
LEAST_ARM_GC = 2
"""Runs of A and T are each other's reverse complement in any genome."""
BYTES_PER_BASE = 4
MAX_BATCH_BASES = 2**30
COUNTERS = 64


class Trimming(NamedTuple):
    excluded: Exclusions
    trimmed_share: float
    """Of the reads that lose an adapter or poly-G."""
    adapter: str
    """The commonest, or empty."""


class Cuts(NamedTuple):
    stretches: I64
    """For each read: what goes from its start, then what goes from its end; or 0."""
    trimmed: I64
    fold_backs: bool


@helper
def without_poly_g(text: U64, start: int, length: int) -> int:
    """The length less a tail of G, which a two-colour machine reads where it sees no light."""
    score = best = 0
    kept = offset = length
    while offset > 0 and score > best - X_DROP:
        offset -= 1
        score += 1 if base_at(text, start + offset) == G else -MISMATCH_COST
        if score > best:
            best, kept = score, offset
    return kept if best >= LEAST_POLY_G else length


@helper
def without_fold_back(text: U64, cursor: int, length: int) -> int:
    """The length less a fold-back at the end of these bases."""
    if length < 2 * LEAST_ARM:
        return length
    last = read_word(text, cursor + length - LEAST_ARM) & top_bases(LEAST_ARM)
    if popcount((last ^ lsr(last, 1)) & LOW_BIT_OF_EACH_BASE) < LEAST_ARM_GC:
        return length
    arm = reverse_complement(last) << 64 - 2 * LEAST_ARM
    for first in range(0, length - 2 * LEAST_ARM + 1, LEAST_ARM):
        word = read_word(text, cursor + first)
        for offset in range(first, min(first + LEAST_ARM, length - 2 * LEAST_ARM + 1)):
            if differing_bases(word << 2 * (offset - first), arm, LEAST_ARM) <= 1:
                return end_of_arm(text, cursor, offset + LEAST_ARM, length - LEAST_ARM - 1)
    return length


@helper
def end_of_arm(text: U64, cursor: int, left: int, right: int) -> int:
    """Follow a hairpin's two arms inward from these offsets, to where the first one ends."""
    score, best, end = 0, 0, left
    while left < right and score > best - X_DROP:
        are_paired = read_base(text, cursor + left) == 3 - read_base(text, cursor + right)
        score += 1 if are_paired else -MISMATCH_COST
        left, right = left + 1, right - 1
        if score > best:
            best, end = score, left
    return end


@helper
def cut_read(batch: RecordBatch, read: int, insert: int, trim: bool, cuts: Cuts) -> None:
    text, start, length = batch.records.text, batch.records.start[read], batch.records.length[read]
    end = min(insert, length)
    if trim and end == length:
        end = without_poly_g(text, start, length)
    if end < length:
        atomic_add(cuts.trimmed, (read >> 10) % COUNTERS, 1)
    first = 0
    if cuts.fold_backs:
        end = without_fold_back(text, start, end)
        first = end - without_fold_back(text, reverse_cursor(start, end), end)
    start += batch.shifts[read * len(batch.shifts) // len(batch.records.length)]
    cuts.stretches[2 * read] = stretch_of(start, first) if first else 0
    cuts.stretches[2 * read + 1] = stretch_of(start + end, length - end) if end < length else 0


@kernel
def trim_pair(pair: int, batch: RecordBatch, adapters: Adapters, trim: bool, cuts: Cuts) -> None:
    """For each pair: note what goes from its reads. An adapter in one mate marks the other's too."""
    reads, one = batch.records, pair * batch.stride
    two = one + batch.gap
    first_end, first_adapter = find_adapter(reads, one, two, adapters)
    second_end, second_adapter = find_adapter(reads, two, one, adapters)
    if first_adapter >= 0 and first_end < second_end and mates_overlap(reads, one, two, first_end):
        second_end = first_end
    elif second_adapter >= 0 and second_end < first_end and mates_overlap(reads, two, one, second_end):
        first_end = second_end
    cut_read(batch, one, first_end, trim, cuts)
    cut_read(batch, two, second_end, trim, cuts)


@kernel
def trim_single(read: int, batch: RecordBatch, adapters: Adapters, trim: bool, cuts: Cuts) -> None:
    """For each read: note what goes from it."""
    end, _ = find_adapter(batch.records, read, -1, adapters)
    cut_read(batch, read, end, trim, cuts)


def trim_reads(
    device: Device, dataset: ReadBases, libraries: list[Library], *, trim: bool, only_tails: bool = False
) -> Trimming:
    """Without `trim`, only fold-backs and records that are too long are left out.

    With `only_tails`, neither of those is.
    """
    stretches = [_whole_records(span for library in libraries for span in library.too_long if not only_tails)]
    trimmed, with_adapter = device.zeros(COUNTERS, np.int64), Counter[str]()
    done, total = 0, sum(library.count * library.reads_per_record for library in libraries)
    for library in libraries:
        adapters, shares = choose_adapters(device, dataset, library, trim=trim)
        with_adapter.update({adapter: round(share * library.count) for adapter, share in shares.items()})
        trim_each = trim_pair if library.paired else trim_single
        for part in library.parts(min(device.room() // BYTES_PER_BASE, MAX_BATCH_BASES)):
            batch = load_records(device, dataset, library, part)
            reads = len(batch.records.length)
            cuts = Cuts(device.empty(2 * reads, np.int64), trimmed, not only_tails)
            device.run(trim_each, batch.pairs or reads, batch, adapters, trim, cuts)
            stretches.append(device.download(device.take(cuts.stretches, device.nonzero(cuts.stretches))))
            del batch, cuts
            device.recorder.advance(done := done + reads, total)
    commonest = max(with_adapter, key=with_adapter.__getitem__, default="")
    share = int(device.download(trimmed).sum()) / max(total, 1)
    return Trimming(Exclusions(np.concatenate(stretches)), share, commonest)


def _whole_records(spans: Iterable[tuple[int, int]]) -> np.ndarray:
    parts = ((at, min(end - at, MAX_LENGTH)) for start, end in spans for at in range(start, end, MAX_LENGTH))
    return np.array([stretch_of(*part) for part in parts], np.int64)
