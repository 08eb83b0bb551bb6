"""A read's candidate places, from its seeds. Each is scored along its diagonal, without gaps.

target    ---------[seed]------------------------
read          -----[seed]--x-------x-xx-xxx-xx        x is a mismatch
              |----- aligned -----|- clipped -|       so much is clipped that a gap may explain it
"""

from typing import NamedTuple

from sortig.compute.kernel.language import U8, U64, helper, kernel, leading_zeros, local, lsr
from sortig.compute.kernel.structs import Struct, Structs
from sortig.mapping.matrices import LOCAL, Scoring
from sortig.mapping.seeds import SeedTable, next_seed
from sortig.sequence.bits import any_bit
from sortig.sequence.cursors import common_prefix, differing, first_position, read_word
from sortig.sequence.packed import mix, top_bases
from sortig.sequence.prefixes import NONE
from sortig.sequence.views import Sequences, cursor_of, length_of

MATCH, MISMATCH, END_BONUS = 2, 8, 10
SCORING = Scoring(LOCAL, MATCH, MISMATCH, gap_open=12, gap_extend=2, end_bonus=END_BONUS)
"""The scores of minimap2 for short reads, with which MetaBAT's depths are usually made."""
LEAST_IDENTITY = 97
"""MetaBAT's, in percent of an alignment's columns."""
MAX_CANDIDATES = 6
MISMATCH_LOSS = MATCH + MISMATCH
"""A place that lacks one of a read's seeds scores at least this much less than an exact match."""
TIE_BITS = 21
HAS_COPIES, IS_UNSURE = 1, 2
"""A read has a repeated seed; and a place that has only such seeds may be as good as its candidates."""
LEAST_CLIP = 5
"""A gap cannot pay for itself in fewer bases."""


class Candidate(Struct):
    contig: int
    """Oriented so that the read lies forward on it."""
    offset: int
    """Where the read would start, were there no gaps; negative if it hangs over the contig's start."""
    score: int
    start: int
    end: int
    """Of the aligned part of the contig."""
    query_start: int
    query_end: int
    """Of the aligned part of the read."""
    matches: int
    edits: int
    has_gaps: int


class Candidates(NamedTuple):
    """MAX_CANDIDATES entries for each read."""

    entries: Structs[Candidate]
    counts: U8
    repeats: U8
    """For each read: HAS_COPIES and IS_UNSURE."""
    doubtful: U8
    """For each entry: whether to align it with gaps."""


@helper
def is_similar(candidate: Candidate) -> bool:
    return 100 * candidate.matches >= LEAST_IDENTITY * (candidate.matches + candidate.edits)


@helper
def exact_score(length: int) -> int:
    return MATCH * length + 2 * END_BONUS


@helper
def rank_of(candidate: Candidate, salt: int) -> int:
    """Its score, then a hash that breaks ties without favouring any place. Two ranks may be added."""
    draw = mix(salt + mix((candidate.contig << 32) + candidate.offset))
    return candidate.score << TIE_BITS | lsr(draw, 65 - TIE_BITS)


@helper
def score_diagonal(contigs: Sequences, text: U64, cursor: int, length: int, out: Candidate) -> None:
    """The best local alignment on the candidate's diagonal, from one mismatch to the next."""
    first, end = max(-out.offset, 0), min(length, length_of(contigs, out.contig) - out.offset)
    own = cursor_of(contigs, out.contig) + out.offset
    out.score = out.start = out.end = out.edits = out.has_gaps = 0
    score, start, edits, done = END_BONUS if first == 0 else 0, first, 0, first
    for word in range(first, end + 1, 32):
        left = 0
        if word < end:
            left = differing(read_word(text, cursor + word), read_word(contigs.text, own + word))
            left &= top_bases(min(end - word, 32))
        if end - word < 32:
            left |= 1 << 62 - 2 * (end - word)
        while left:
            stop = word + (leading_zeros(left) >> 1)
            left ^= 1 << 63 - leading_zeros(left)
            score += MATCH * (stop - done)
            total = score + (END_BONUS if stop == length and score > 0 else 0)
            if total > out.score:
                out.score, out.start, out.end, out.edits = total, start, stop, edits
            score, edits, done = score - MISMATCH, edits + 1, stop + 1
            if score <= 0:
                score, start, edits = 0, done, 0
    out.matches = out.end - out.start - out.edits
    out.query_start, out.query_end = out.start, out.end
    out.start, out.end = out.start + out.offset, out.end + out.offset


@helper
def overlap_of(contigs: Sequences, candidate: Candidate, length: int) -> tuple[int, int]:
    """The part of the contig that the read lies over."""
    return max(candidate.offset, 0), min(candidate.offset + length, length_of(contigs, candidate.contig))


@helper
def clipped_bases(contigs: Sequences, candidate: Candidate, length: int) -> int:
    """At whichever end has more, but for those that hang over the contig."""
    first, end = overlap_of(contigs, candidate, length)
    return max(candidate.start - first, end - candidate.end)


@helper
def lies_over_non_base(contigs: Sequences, other: U64, candidate: Candidate, length: int) -> bool:
    first, end = overlap_of(contigs, candidate, length)
    position = first_position(cursor_of(contigs, candidate.contig) + first, end - first)
    return len(other) > 0 and any_bit(other, position, position + end - first)


@helper
def is_listed(found: Candidates, read: int, candidate: Candidate) -> bool:
    listed = False
    for entry in range(read * MAX_CANDIDATES, read * MAX_CANDIDATES + found.counts[read]):
        own = found.entries[entry]
        listed |= own.contig == candidate.contig and own.offset == candidate.offset
    return listed


@helper
def add_candidate(found: Candidates, read: int, candidate: Candidate, salt: int, must: bool = False) -> None:
    """In a full list it takes the place of the worst: if it is better than that, or if it `must`."""
    first, count = read * MAX_CANDIDATES, found.counts[read]
    worst = first + count if count < MAX_CANDIDATES else first
    for entry in range(first, first + count if count == MAX_CANDIDATES else first):
        if rank_of(found.entries[entry], salt) < rank_of(found.entries[worst], salt):
            worst = entry
    if must or count < MAX_CANDIDATES or rank_of(found.entries[worst], salt) < rank_of(candidate, salt):
        found.entries[worst].copy_from(candidate)
        found.counts[read] = min(count + 1, MAX_CANDIDATES)


@helper
def flag_doubtful(contigs: Sequences, other: U64, found: Candidates, read: int, length: int) -> None:
    """If one candidate fits the read whole, none needs gaps."""
    first, count, fits = read * MAX_CANDIDATES, found.counts[read], False
    for entry in range(first, first + count):
        own = found.entries[entry]
        fits |= own.end - own.start == length and is_similar(own)
    for entry in range(first, first + count):
        own = found.entries[entry]
        is_doubtful = clipped_bases(contigs, own, length) >= LEAST_CLIP or not is_similar(own)
        # A non-base is packed as A, so only the aligner scores it as a mismatch.
        found.doubtful[entry] = (is_doubtful and not fits) or lies_over_non_base(contigs, other, own, length)


@kernel
def find_candidates(read: int, reads: Sequences, seeds: SeedTable, other: U64, found: Candidates) -> None:
    """For each read: a candidate from each seed. A repeated seed gives just one of its places."""
    text, cursor, length, spare = reads.text, reads.start[read], reads.length[read], local(1, Candidate)
    candidate, position = spare[0], -1
    # Any other place lacks `excluding` seeds of the read, of which no two overlap.
    found.counts[read] = best = excluding = excluding_end = repeats = 0
    while position < length - seeds.shape.length:
        position, x, offset, unique = next_seed(seeds, text, cursor, position, length)
        if unique and position >= excluding_end:
            excluding, excluding_end = excluding + 1, position + seeds.shape.length
        if x == NONE:
            continue
        candidate.contig, candidate.offset = x, offset - position
        if not is_listed(found, read, candidate):
            score_diagonal(seeds.contigs, text, cursor, length, candidate)
            add_candidate(found, read, candidate, read_word(text, cursor) & top_bases(seeds.shape.length))
            best = max(best, candidate.score)
        if unique:  # The seeds of the rest of this exact match would give the same place.
            own = cursor_of(seeds.contigs, x) + offset
            rest = min(length_of(seeds.contigs, x) - offset, length - position)
            position += common_prefix(seeds.contigs.text, own, text, cursor + position, rest)
            position -= seeds.shape.length
        else:
            repeats = HAS_COPIES
    is_sure = MISMATCH_LOSS * excluding > exact_score(length) - best
    found.repeats[read] = repeats if is_sure or not repeats else HAS_COPIES | IS_UNSURE
    flag_doubtful(seeds.contigs, other, found, read, length)
