"""Finds which adapters a library's reads run into, and where.

    fragment          =================
    read 1            ---------------->aaaaaa       a is adapter: it starts where the mates stop overlapping
    read 2      aaaaaa<----------------

Overlapping mates show an adapter that no list has. Single reads are searched for the common ones.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I32, I64, U64, atomic_add, helper, kernel, popcount
from sortig.mapping.libraries import Library, ReadBases, RecordBatch, sample_records
from sortig.sequence.cursors import differing, mismatches, reverse_cursor
from sortig.sequence.packed import top_bases, word_at
from sortig.sequence.views import Sequences

COMMON_ADAPTERS = (
    "AGATCGGAAGAGCACACGTC",  # TruSeq, read 1
    "AGATCGGAAGAGCGTCGTGT",  # TruSeq, read 2
    "AGATCGGAAGAGCGGTTCAG",  # Illumina's older paired-end kits
    "CTGTCTCTTATACACATCT",  # Nextera
    "TGGAATTCTCGGGTGCCAAG",  # Illumina's small RNA kits
    "AAGTCGGAGGCCAAGCGGTC",  # MGI, read 1
    "AAGTCGGATCGTAGCCATGT",  # MGI, read 2
)
ADAPTER_BASES = 20
SURE_BASES = 10
"""So much of an adapter at a read's end needs no other evidence."""
SINGLE_READ_BASES = 4
"""So much is cut from single reads, if the adapter is in FREQUENT_SHARE of them."""
FREQUENT_SHARE = 0.01
LEAST_OVERLAP = 20
MOST_ADAPTERS = 4
LEAST_LEARNT_FROM, LEAST_LEARNT_SHARE, LEAST_INSERT_SIZES = 10, 0.3, 3
DIGITS = str.maketrans("ACGT", "0123")


class Adapters(NamedTuple):
    words: U64
    """Left-aligned."""
    lengths: I32
    least_bases: int
    """Of an adapter at a read's end that is cut with no mate to confirm it."""


@helper
def differing_bases(word: int, other: int, count: int) -> int:
    """Among the first `count`."""
    return popcount(differing(word, other) & top_bases(count))


@helper
def mates_overlap(reads: Sequences, one: int, two: int, insert: int) -> bool:
    """Whether both read a fragment of this length, from its two ends."""
    first, end = max(insert - reads.length[two], 0), min(insert, reads.length[one])
    if end - first < LEAST_OVERLAP:
        return False
    mate = reverse_cursor(reads.start[two], insert)
    # Most inserts fail within a word.
    head = min(end - first, 32)
    if mismatches(reads.text, reads.start[one] + first, reads.text, mate + first, head) > head // 3:
        return False
    errors = mismatches(reads.text, reads.start[one] + first, reads.text, mate + first, end - first)
    return errors <= (end - first) // 6


@helper
def find_adapter(reads: Sequences, read: int, mate: int, adapters: Adapters) -> tuple[int, int]:
    """Where an adapter starts and which it is, or the read's length and -1. A missing `mate` is -1."""
    length = reads.length[read]
    for offset in range(length if len(adapters.words) else 0):
        word = word_at(reads.text, reads.start[read] + offset)
        for adapter in range(len(adapters.words)):
            count = min(length - offset, adapters.lengths[adapter])
            errors = differing_bases(word, adapters.words[adapter], count)
            if errors <= (count + 1) >> 2 and (
                (count >= adapters.least_bases and errors <= count // SURE_BASES)
                or (mate >= 0 and mates_overlap(reads, read, mate, offset))
            ):
                return offset, adapter
    return length, -1


@kernel
def count_adapters(read: int, reads: Sequences, adapters: Adapters, counts: I64) -> None:
    """For each read: count the adapter of which it has `least_bases`."""
    _, adapter = find_adapter(reads, read, -1, adapters)
    if adapter >= 0:
        atomic_add(counts, adapter, 1)


@kernel
def read_past_insert(pair: int, batch: RecordBatch, tails: U64, inserts: I32) -> None:
    """For each pair: its insert, if both mates read ADAPTER_BASES past that, and those bases; else 0."""
    reads, one = batch.records, pair * batch.stride
    two = one + batch.gap
    inserts[pair] = 0
    for insert in range(min(reads.length[one], reads.length[two]) - ADAPTER_BASES, LEAST_OVERLAP - 1, -1):
        if mates_overlap(reads, one, two, insert):
            inserts[pair] = insert
            tails[2 * pair] = word_at(reads.text, reads.start[one] + insert) & top_bases(ADAPTER_BASES)
            tails[2 * pair + 1] = word_at(reads.text, reads.start[two] + insert) & top_bases(ADAPTER_BASES)
            return


def upload_adapters(device: Device, sequences: list[str], least_bases: int) -> Adapters:
    words = [int(sequence.ljust(32, "A").translate(DIGITS), 4) for sequence in sequences]
    lengths = np.array(list(map(len, sequences)), np.int32)
    return Adapters(device.upload(np.array(words, np.uint64)), device.upload(lengths), least_bases)


def choose_adapters(
    device: Device, dataset: ReadBases, library: Library, *, trim: bool
) -> tuple[Adapters, dict[str, float]]:
    """Those to cut from the library's reads, and those that it has."""
    shares = detect_adapters(device, dataset, library)
    if (share := sum(shares.values())) >= FREQUENT_SHARE and not trim:
        device.recorder.warn(f"{library.name}: {share:.0%} of the reads have adapter, but trim is false")
    least_bases = SINGLE_READ_BASES if share >= FREQUENT_SHARE and not library.paired else SURE_BASES
    return upload_adapters(device, list(shares) if trim else [], least_bases), shares


def detect_adapters(device: Device, dataset: ReadBases, library: Library) -> dict[str, float]:
    """The adapters in a sample of the library, commonest first, each with the share of reads that have it."""
    candidates = list(COMMON_ADAPTERS)
    for learnt in _learn_adapters(device, dataset, library) if library.paired else []:
        candidates += [] if learnt.startswith(tuple(candidates)) else [learnt]
    adapters = upload_adapters(device, candidates, ADAPTER_BASES - 1)
    counts, reads = device.zeros(len(candidates), np.int64), 0
    for batch in sample_records(device, dataset, library):
        device.run(count_adapters, len(batch.records.length), batch.records, adapters, counts)
        reads += len(batch.records.length)
    found = +Counter(dict(zip(candidates, device.download(counts).tolist(), strict=True)))
    return {adapter: count / reads for adapter, count in found.most_common(MOST_ADAPTERS)}


def _learn_adapters(device: Device, dataset: ReadBases, library: Library) -> list[str]:
    """What many overlapping mates read after inserts of different sizes. A tandem repeat is no adapter."""
    tails, inserts = [np.empty((0, 2), np.uint64)], [np.empty(0, np.int32)]
    for batch in sample_records(device, dataset, library):
        words, sizes = device.empty(2 * batch.pairs, np.uint64), device.empty(batch.pairs, np.int32)
        device.run(read_past_insert, batch.pairs, batch, words, sizes)
        found = device.download(sizes) > 0
        tails.append(device.download(words).reshape(-1, 2)[found])
        inserts.append(device.download(sizes)[found])
    learnt, sizes = [], np.repeat(np.concatenate(inserts), 2)
    words = np.concatenate(tails).ravel()
    for word, count in Counter(words.tolist()).most_common(2):
        sequence = "".join("ACGT"[word >> 62 - 2 * place & 3] for place in range(ADAPTER_BASES))
        if (
            count >= max(LEAST_LEARNT_FROM, LEAST_LEARNT_SHARE * len(words) / 2)
            and len(set(sizes[words == word].tolist())) >= LEAST_INSERT_SIZES
            and len({sequence[at : at + 4] for at in range(ADAPTER_BASES - 3)}) > ADAPTER_BASES // 2
        ):
            learnt.append(sequence)
    return learnt
