"""Maps reads to a target: seeds give candidates, the aligner scores the doubtful ones, and mates choose."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from sortig.compute.device.base import Device
from sortig.compute.kernel.language import I16, I64, U8, U64, atomic_add, helper, kernel
from sortig.compute.kernel.structs import Structs
from sortig.io.buckets import BucketStore
from sortig.mapping import candidates
from sortig.mapping.aligner import align
from sortig.mapping.candidates import MAX_CANDIDATES, SCORING, Candidate, Candidates, is_similar, overlap_of
from sortig.mapping.copies import flag_in_repeat, search_copies
from sortig.mapping.matrices import Alignment, Masked, Pairs
from sortig.mapping.pairs import best_entry, mate_of, salt_of
from sortig.mapping.placement import MISMATCH_COST
from sortig.mapping.reads import ReadBatch, Reads
from sortig.mapping.rivals import Hit, note_hit
from sortig.mapping.seed_index import SeedIndex
from sortig.mapping.seeds import SeedShape, SeedTable
from sortig.sequence.cursors import mismatches
from sortig.sequence.prefixes import NONE
from sortig.sequence.views import Sequences, at_least, cursor_of, length_of, select, views

SEEDS, SHORT_READ_SEEDS = SeedShape(21, 3, lists_copies=True), SeedShape(17, 0, lists_copies=True)
SHORT_READ = 70
BAND = 16
LEAST_PART = 30
"""An unaligned end of so many bases is mapped by itself, as the other part of a split read."""
MAPPED, SIMILAR, UNGAPPED = 1, 2, 4
"""An ungapped read fits its whole overlap with the target without gaps, so each of its bases can vote."""
COUNTERS = 64
"""Mapped reads are counted in several places, so that items seldom wait for each other."""


class Places(NamedTuple):
    """For each piece of a read, and then for each further part of the split ones."""

    cursor: I64
    """Of the aligned part of the target, on the read's strand."""
    span: I16
    skipped: I16
    """For an ungapped read: its bases before that part."""
    clipped_before: U8
    clipped_after: U8
    """For an ungapped read: its bases that lie over the target on either side of that part."""
    flags: U8


PLACE_DTYPES = [np.int64, np.int16, np.int16, np.uint8, np.uint8, np.uint8]
MOST_CLIPPED = 255


@helper
def window_start(candidate: Candidate) -> int:
    return max(candidate.offset - BAND, 0)


@kernel
def view_windows(
    item: int, entries: I64, found: Candidates, reads: Sequences, contigs: Sequences, out: Pairs
) -> None:
    """For each doubtful candidate: its read, and the part of the contig that lies within the band."""
    candidate, read = found.entries[entries[item]], entries[item] // MAX_CANDIDATES
    queries, windows = out.queries.sequences, out.candidates.sequences
    queries.start[item], queries.length[item] = reads.start[read], reads.length[read]
    first = window_start(candidate)
    end = min(candidate.offset + reads.length[read] + BAND, length_of(contigs, candidate.contig))
    windows.start[item], windows.length[item] = cursor_of(contigs, candidate.contig) + first, end - first
    out.diagonals[item] = candidate.offset - first


@kernel
def take_alignment(item: int, entries: I64, alignments: Structs[Alignment], found: Candidates) -> None:
    """For each doubtful candidate: take its alignment."""
    candidate, aligned = found.entries[entries[item]], alignments[item]
    candidate.score, candidate.matches, candidate.edits = aligned.score, aligned.matches, aligned.edits
    candidate.start = window_start(candidate) + aligned.candidate_start
    candidate.end = window_start(candidate) + aligned.candidate_end
    candidate.query_start, candidate.query_end = aligned.query_start, aligned.query_end
    columns = aligned.matches + aligned.edits
    candidate.has_gaps = (
        columns != candidate.end - candidate.start
        or columns != aligned.query_end - aligned.query_start
        or candidate.start != candidate.offset + aligned.query_start
    )


@kernel
def choose_place(
    read: int,
    batch: ReadBatch,
    contigs: Sequences,
    found: Candidates,
    out: Places,
    rest: Sequences,
    mapped: I64,
) -> None:
    """For each piece of a read: its place, and views of its two unaligned ends."""
    reads, length = batch.pieces, batch.pieces.length[read]
    chosen, _ = best_entry(batch, contigs, found, read, salt_of(reads, read, mate_of(batch, read)))
    out.flags[read] = rest.length[2 * read] = rest.length[2 * read + 1] = 0
    if chosen == NONE:
        return
    place = found.entries[chosen]
    rest.start[2 * read], rest.start[2 * read + 1] = reads.start[read], reads.start[read] + place.query_end
    rest.length[2 * read], rest.length[2 * read + 1] = place.query_start, length - place.query_end
    out.cursor[read], out.span[read] = cursor_of(contigs, place.contig) + place.start, place.end - place.start
    out.skipped[read] = place.start - place.offset
    first, end = overlap_of(contigs, place, length)
    out.clipped_before[read], out.clipped_after[read] = place.start - first, end - place.end
    is_ungapped = not place.has_gaps and candidates.clipped_bases(contigs, place, length) <= MOST_CLIPPED
    if is_ungapped and end - first > place.end - place.start:
        under, over = cursor_of(contigs, place.contig) + first, reads.start[read] + first - place.offset
        errors = mismatches(contigs.text, under, reads.text, over, end - first)
        is_ungapped = MISMATCH_COST * errors < end - first
    out.flags[read] = MAPPED | SIMILAR * is_similar(place) | UNGAPPED * is_ungapped
    if read < batch.reads:
        atomic_add(mapped, (read >> 10) % COUNTERS, 1)


def index_target(device: Device, contigs: Sequences, reads: Reads, min_length: int = 0) -> SeedIndex:
    shape = SHORT_READ_SEEDS if reads.mean_length < SHORT_READ else SEEDS
    return SeedIndex(device, contigs, overlap=0, min_length=min_length, shape=shape)


class MappedReads:
    """Where the reads lie, batch by batch. As much as fits stays on the device; the rest goes to disk."""

    def __init__(
        self,
        device: Device,
        reads: Reads,
        index: SeedIndex,
        other: U64,
        take_hits: Callable[[int, I64], None] | None = None,
    ) -> None:
        """`other` is the mask of the target's non-bases, or empty. `take_hits` gets each batch's."""
        self._store = BucketStore(device, PLACE_DTYPES, len(reads), allowance=device.room() // 8)
        mapped = [device.zeros(COUNTERS, np.int64) for _ in reads.libraries]
        for at, batch in enumerate(reads):
            hits: list[I64] | None = [] if take_hits else None
            places = _map_batch(
                device, batch, index.table_for_batch(reads, at), other, mapped[batch.library], hits
            )
            self._store.put_in(at, places)
            del places
            if take_hits and hits:
                hits[:] = [device.concatenate(hits)]
                take_hits(at, hits.pop())
        counts = (int(device.download(own).sum()) for own in mapped)
        self.count = sum(next(counts) // library.reads_per_record for library in reads.libraries)
        """Of the records that map, whatever their identity."""

    def __iter__(self) -> Iterator[Places]:
        return (Places(*self._store.columns(number)) for number in range(self._store.sizes.shape[1]))


def _map_batch(
    device: Device, batch: ReadBatch, seeds: SeedTable, other: U64, mapped: I64, hits: list[I64] | None
) -> Places:
    parts: list[Places] = []
    while not parts or len(batch.pieces.length):
        places, rest = _map_pieces(device, batch, seeds, other, mapped, hits)
        parts.append(places)
        batch = batch._replace(
            pieces=select(device, rest, at_least(device, rest, LEAST_PART)), reads=0, pairs=0
        )
    return Places._make(map(device.concatenate, zip(*parts, strict=True))) if len(parts) > 1 else places


def _map_pieces(
    device: Device, batch: ReadBatch, seeds: SeedTable, other: U64, mapped: I64, hits: list[I64] | None
) -> tuple[Places, Sequences]:
    count, stage = len(batch.pieces.length), device.recorder.stage
    found = Candidates(
        device.empty(count * MAX_CANDIDATES * len(Candidate.FIELDS), np.int64),
        *(device.empty(count, np.uint8), device.empty(count, np.uint8)),
        device.zeros(count * MAX_CANDIDATES, np.uint8),
    )
    with stage("seed", items=count):
        device.run(candidates.find_candidates, count, batch.pieces, seeds, other, found)
        in_repeats = device.flagged(flag_in_repeat, count, batch, seeds.contigs, found)
    with stage("copies", items=len(in_repeats)):
        device.run(search_copies, len(in_repeats), in_repeats, batch, seeds, other, found)
        entries = device.nonzero(found.doubtful)
    with stage("align", items=len(entries)):
        _align_doubtful(device, entries, found, batch.pieces, Masked(seeds.contigs, other))
    places = Places(*(device.empty(count, dtype) for dtype in PLACE_DTYPES))
    rest = views(device, batch.pieces.text, 2 * count)
    device.run(choose_place, count, batch, seeds.contigs, found, places, rest, mapped)
    if hits is not None:
        with stage("rivals", items=count):
            hits.append(device.empty(count * len(Hit.FIELDS), np.int64))
            device.run(note_hit, count, batch, seeds, found, hits[-1])
    return places, rest


def _align_doubtful(
    device: Device, entries: I64, found: Candidates, reads: Sequences, target: Masked
) -> None:
    count = len(entries)
    pairs = Pairs(
        Masked(views(device, reads.text, count), device.empty(0, np.uint64)),
        Masked(views(device, target.sequences.text, count), target.other),
        device.empty(count, np.int32),
        BAND,
    )
    device.run(view_windows, count, entries, found, reads, target.sequences, pairs)
    for aligned in align(device, pairs, SCORING):
        some = entries[aligned.pairs]
        device.run(take_alignment, len(some), some, aligned.alignments, found)
        del aligned
