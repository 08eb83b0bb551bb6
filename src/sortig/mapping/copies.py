"""Finds the best place of a read, or of a pair, among all the copies of a repeat.

Every place of the read's rarest seed is tried, and the mate is sought beside each. A place that lacks n seeds
which do not overlap has n mismatches or more. So further seeds are tried only until that bound shows that no
other place can equal the best:

    read       ====x==============================
    seeds      [--1--]   [--2--]     [--3--]          the best has one mismatch, so two seeds are enough
"""

from typing import NamedTuple

from sortig.compute.kernel.language import I64, U8, U64, helper, kernel, local
from sortig.compute.kernel.structs import Struct, Structs
from sortig.mapping import candidates
from sortig.mapping.candidates import MAX_CANDIDATES, MISMATCH_LOSS, TIE_BITS, Candidate, Candidates, rank_of
from sortig.mapping.inserts import MAX_INSERT
from sortig.mapping.pairs import LEAST_SCORE, PAIR_BONUS, are_concordant, best_entry, mate_of, salt_of
from sortig.mapping.reads import ReadBatch
from sortig.mapping.seed_lists import MOST_COPIES
from sortig.mapping.seeds import (
    REPEATED,
    SeedTable,
    find_slot,
    first_from,
    payload_of,
    position_of,
    seed_at,
    unpack_place,
)
from sortig.sequence.cursors import first_position
from sortig.sequence.prefixes import EMPTY, NONE
from sortig.sequence.strands import number_of
from sortig.sequence.views import Sequences, cursor_of

STRETCHES = 16
"""A read keeps its rarest seed in each of so many stretches."""
SAMPLED_COPIES = 64
"""So many places are tried of a seed that has too many to list, as in a satellite."""
MOST_BESIDE = 8
"""The most places of one seed that are tried beside a mate."""
MOST_TIE = (1 << TIE_BITS - 1) - 1
READ, MATE, BEST_OF_FIRST, BEST_OF_SECOND = range(4)
"""The candidates that a search holds: two that it tries, and the best concordant pair so far."""


class Seed(Struct):
    position: int
    """In the read, or NONE."""
    reverse: int
    first: int
    end: int
    """Of its list of places, which is empty if it has only one."""
    is_spent: int


class Side(Struct):
    read: int
    ceiling: int
    """No place scores more, since the target lacks some of the read's seeds."""
    best: int
    """The rank of its best candidate."""


class Search(NamedTuple):
    table: SeedTable
    reads: Sequences
    found: Candidates
    salt: int
    sides: Structs[Side]
    """The read and its mate. That is NONE if there is none, or if it has no place."""
    seeds: Structs[Seed]
    """STRETCHES for each side."""
    held: Structs[Candidate]
    best: I64
    """The rank of the best concordant pair."""


@helper
def _note_seeds(search: Search, side: int) -> None:
    table, own = search.table, search.sides[side]
    cursor, length = search.reads.start[own.read], search.reads.length[own.read]
    own.ceiling, absent_end = candidates.exact_score(length), 0
    for position in range(length - table.shape.length + 1):
        kmer, code, reverse = seed_at(table.shape, search.reads.text, cursor + position)
        if code & table.shape.sampling:
            continue
        entry, first, end = table.slots[find_slot(table, kmer, code)], 0, 0
        if entry == EMPTY:
            if position >= absent_end:
                own.ceiling, absent_end = own.ceiling - MISMATCH_LOSS, position + table.shape.length
            continue
        if entry & REPEATED:
            first = payload_of(table, entry) + 1
            end = first + table.copies[first - 1]
        seed = search.seeds[side * STRETCHES + position * STRETCHES // (length - table.shape.length + 1)]
        if seed.position == NONE or end - first < seed.end - seed.first:
            seed.position, seed.reverse, seed.first, seed.end, seed.is_spent = (
                position,
                reverse,
                first,
                end,
                0,
            )


@helper
def _rarest(search: Search) -> int:
    """The number of the rarest seed that overlaps none that was taken, or NONE."""
    rarest, fewest = NONE, MOST_COPIES + 1
    for number in range(2 * STRETCHES):
        seed = search.seeds[number]
        if not seed.is_spent and seed.end - seed.first < fewest:
            rarest, fewest = number, seed.end - seed.first
    return rarest


@helper
def _take(search: Search, rarest: int) -> None:
    for number in range(2 * STRETCHES):
        distance = abs(search.seeds[number].position - search.seeds[rarest].position)
        if number // STRETCHES == rarest // STRETCHES and distance < search.table.shape.length:
            search.seeds[number].is_spent = 1


@helper
def _move_to(search: Search, candidate: Candidate, seed: Seed, copy: int) -> None:
    x, offset = unpack_place(search.table, search.table.copies[copy], seed.reverse)
    candidate.contig, candidate.offset = x, offset - seed.position


@helper
def _score(search: Search, read: int, candidate: Candidate) -> None:
    text, cursor, length = search.reads.text, search.reads.start[read], search.reads.length[read]
    candidates.score_diagonal(search.table.contigs, text, cursor, length, candidate)


@helper
def _try_pair(search: Search, side: int, own: Candidate, other: Candidate) -> bool:
    """Whether the two are concordant. They are kept if they are the best such."""
    read, mate = search.sides[side].read, search.sides[1 - side].read
    if other.score < LEAST_SCORE or not are_concordant(
        search.table.contigs, search.reads, read, own, mate, other
    ):
        return False
    rank = rank_of(own, search.salt) + rank_of(other, search.salt) + (PAIR_BONUS << TIE_BITS)
    if rank > search.best[0]:
        search.best[0] = rank
        search.held[BEST_OF_FIRST + side].copy_from(own)
        search.held[BEST_OF_SECOND - side].copy_from(other)
    return True


@helper
def _may_pair_better(search: Search, side: int, own: Candidate) -> bool:
    other = search.sides[1 - side]
    most = rank_of(own, search.salt) + (other.ceiling + PAIR_BONUS << TIE_BITS) + MOST_TIE
    return other.read != NONE and own.score >= LEAST_SCORE and most > search.best[0]


@helper
def _seek_mate(search: Search, side: int, own: Candidate) -> None:
    """Among its candidates, then among the places of its seeds that lie beside this one."""
    table, mate, other = search.table, search.sides[1 - side].read, search.held[MATE]
    for entry in range(mate * MAX_CANDIDATES, mate * MAX_CANDIDATES + search.found.counts[mate]):
        _try_pair(search, side, own, search.found.entries[entry])
    start = table.contigs.start[number_of(own.contig)]
    middle = first_position(cursor_of(table.contigs, own.contig) + own.start, own.end - own.start)
    low = max(middle - MAX_INSERT, start)
    high = min(middle + MAX_INSERT, start + table.contigs.length[number_of(own.contig)])
    is_found, number = False, (1 - side) * STRETCHES
    while number < (2 - side) * STRETCHES and not is_found:
        seed, number = search.seeds[number], number + 1
        first = first_from(table, seed.first, seed.end, low)
        for copy in range(first, min(first + MOST_BESIDE, seed.end)):
            if position_of(table, table.copies[copy]) >= high:
                break
            _move_to(search, other, seed, copy)
            _score(search, mate, other)
            is_found |= _try_pair(search, side, own, other)


@helper
def _try_copies(search: Search, side: int, seed: Seed) -> None:
    own, candidate = search.sides[side], search.held[READ]
    step = MOST_COPIES // SAMPLED_COPIES if seed.end - seed.first == MOST_COPIES else 1
    for copy in range(seed.first + (search.salt & step - 1), seed.end, step):
        _move_to(search, candidate, seed, copy)
        # Among equal copies, nearly all lose the tie and need no score.
        candidate.score = own.ceiling
        if rank_of(candidate, search.salt) > own.best or _may_pair_better(search, side, candidate):
            _score(search, own.read, candidate)
            if not candidates.is_listed(search.found, own.read, candidate):
                candidates.add_candidate(search.found, own.read, candidate, search.salt)
                own.best = max(own.best, rank_of(candidate, search.salt))
                if _may_pair_better(search, side, candidate):
                    _seek_mate(search, side, candidate)


@helper
def _start(search: Search, read: int, mate: int) -> int:
    """Take stock of the seeds and the candidates. Returns the score of an exact match."""
    found, search.best[0], exact = search.found, 0, 0
    for number in range(2 * STRETCHES):
        search.seeds[number] = Seed(position=NONE, is_spent=1)
    search.sides[0] = Side(read=read if found.counts[read] else NONE)
    search.sides[1] = Side(read=mate if mate != NONE and found.counts[mate] else NONE)
    for side in range(2):
        if search.sides[side].read != NONE:
            _note_seeds(search, side)
            exact += candidates.exact_score(search.reads.length[search.sides[side].read]) + PAIR_BONUS
    rarest = search.seeds[_rarest(search)]
    if rarest.end - rarest.first == MOST_COPIES:
        # Every read's first candidate is the first copy, which would win too often against a small sample.
        found.counts[read] = found.counts[max(mate, read)] = 0
    for side in range(2):
        own = search.sides[side]
        for row in range(0 if own.read == NONE else found.counts[own.read]):
            candidate = found.entries[own.read * MAX_CANDIDATES + row]
            own.best = max(own.best, rank_of(candidate, search.salt))
            if _may_pair_better(search, side, candidate):
                _seek_mate(search, side, candidate)
    return exact - PAIR_BONUS


@kernel
def flag_in_repeat(read: int, batch: ReadBatch, contigs: Sequences, found: Candidates, flags: U8) -> None:
    """For each read that is single or a first mate: flag it if another copy may place it better."""
    mate, flags[read] = mate_of(batch, read), 0
    repeats = found.repeats[read] | (0 if mate == NONE else found.repeats[mate])
    if not repeats or NONE < mate < read:
        return
    flags[read] = repeats & candidates.IS_UNSURE != 0
    if mate != NONE and not flags[read]:
        apart = 0
        for side in range(2):
            own, best = mate if side else read, 0
            for entry in range(own * MAX_CANDIDATES, own * MAX_CANDIDATES + found.counts[own]):
                best = max(best, found.entries[entry].score)
            apart += best
        _, rank = best_entry(batch, contigs, found, read, 0)
        flags[read] = rank >> TIE_BITS < apart + PAIR_BONUS


@kernel
def search_copies(
    item: int, flagged: I64, batch: ReadBatch, table: SeedTable, other: U64, found: Candidates
) -> None:
    """For each flagged read, with its mate: add the best places to their candidates."""
    reads, read = batch.pieces, flagged[item]
    mate, sides, seeds, held = (
        mate_of(batch, read),
        local(2, Side),
        local(2 * STRETCHES, Seed),
        local(4, Candidate),
    )
    best = local(1)
    search = Search(table, reads, found, salt_of(reads, read, mate), sides, seeds, held, best)
    ceiling = _start(search, read, mate)
    while ceiling >= max(best[0], sides[0].best + sides[1].best) >> TIE_BITS:
        number = _rarest(search)
        if number == NONE:
            break
        _take(search, number)
        _try_copies(search, number // STRETCHES, seeds[number])
        ceiling -= MISMATCH_LOSS
    for side in range(2):
        own = sides[side].read
        if best[0] and not candidates.is_listed(found, own, held[BEST_OF_FIRST + side]):
            candidates.add_candidate(found, own, held[BEST_OF_FIRST + side], search.salt, must=True)
        if own != NONE:
            candidates.flag_doubtful(table.contigs, other, found, own, reads.length[own])
