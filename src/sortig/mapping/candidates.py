"""A read's candidate places, from its seeds. Each is scored along its diagonal, without gaps.

target    ---------[seed]------------------------
read          -----[seed]--x-------x-xx-xxx-xx        x is a mismatch
              |----- aligned -----|- clipped -|       so much is clipped that a gap may explain it
"""

from typing import NamedTuple

from sortig.compute.kernel.language import U8, U64, helper, kernel, leading_zeros, local, lsr
from sortig.compute.kernel.structs import Struct, Structs
from sortig.mapping.aligner import LOCAL, Scoring
from sortig.mapping.seeds import SeedTable, look_up_seed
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
REPEATED_SEEDS = 12
"""How many of a read's repeated seeds are looked up in every extra slot."""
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
    matches: int
    edits: int
    has_gaps: int


class Candidates(NamedTuple):
    """MAX_CANDIDATES entries for each read."""

    entries: Structs[Candidate]
    counts: U8
    doubtful: U8
    """For each entry: whether to align it with gaps."""


@helper
def is_similar(candidate: Candidate) -> bool:
    return 100 * candidate.matches >= LEAST_IDENTITY * (candidate.matches + candidate.edits)


@helper
def tie_break_of(candidate: Candidate, salt: int) -> int:
    """A small hash that breaks ties between places without favouring any."""
    return lsr(mix(salt + mix((candidate.contig << 32) + candidate.offset)), 44)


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
def is_listed(found: Structs[Candidate], count: int, x: int, offset: int) -> bool:
    listed = False
    for row in range(count):
        listed |= found[row].contig == x and found[row].offset == offset
    return listed


@helper
def drop_worst(found: Structs[Candidate], salt: int) -> None:
    """Of one more than MAX_CANDIDATES."""
    worst = MAX_CANDIDATES
    for row in range(MAX_CANDIDATES):
        lead = found[row].score - found[worst].score or tie_break_of(found[row], salt) - tie_break_of(
            found[worst], salt
        )
        worst = row if lead < 0 else worst
    found[worst].copy_from(found[MAX_CANDIDATES])


@helper
def seed_read(seeds: SeedTable, text: U64, cursor: int, length: int, found: Structs[Candidate]) -> int:
    """Fill in the read's best candidates, and return how many there are."""
    count, repeated, position = 0, 0, -1
    while position < length - seeds.shape.length:
        position += 1
        rank, last_rank, skipped = 0, 0, 0
        while rank <= last_rank:
            x, offset, unique = look_up_seed(seeds, text, cursor + position, rank)
            if x != NONE and not is_listed(found, count, x, offset - position):
                found[count].contig, found[count].offset = x, offset - position
                score_diagonal(seeds.contigs, text, cursor, length, found[count])
                if count == MAX_CANDIDATES:
                    drop_worst(found, read_word(text, cursor) & top_bases(seeds.shape.length))
                count = min(count + 1, MAX_CANDIDATES)
            if x != NONE and rank == 0:
                if unique:  # The seeds of the rest of this exact match would give the same place.
                    own, rest = cursor_of(seeds.contigs, x) + offset, length_of(seeds.contigs, x) - offset
                    rest = min(rest, length - position)
                    skipped = common_prefix(seeds.contigs.text, own, text, cursor + position, rest)
                    skipped -= seeds.shape.length
                elif repeated < REPEATED_SEEDS:
                    repeated, last_rank = repeated + 1, seeds.shape.extra_slots
            rank += 1
        position += skipped
    return count


@kernel
def find_candidates(read: int, reads: Sequences, seeds: SeedTable, other: U64, out: Candidates) -> None:
    """For each read: its candidates. If one fits it whole, none needs gaps."""
    length, found = reads.length[read], local(MAX_CANDIDATES + 1, Candidate)
    count = seed_read(seeds, reads.text, reads.start[read], length, found)
    fits = False
    for row in range(count):
        fits |= found[row].end - found[row].start == length and is_similar(found[row])
    out.counts[read] = count
    for row in range(MAX_CANDIDATES):
        entry = read * MAX_CANDIDATES + row
        out.doubtful[entry] = 0
        if row < count:
            out.entries[entry].copy_from(found[row])
            own = found[row]
            is_doubtful = clipped_bases(seeds.contigs, own, length) >= LEAST_CLIP or not is_similar(own)
            # A non-base is packed as A, so only the aligner scores it as a mismatch.
            is_masked = lies_over_non_base(seeds.contigs, other, own, length)
            out.doubtful[entry] = (is_doubtful and not fits) or is_masked
