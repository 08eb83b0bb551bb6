"""Each piece's chosen place, with how much better it is than any rival. That margin gives its MAPQ."""

from sortig.compute.kernel.language import U64, helper, kernel, local
from sortig.compute.kernel.structs import Struct, Structs
from sortig.mapping.candidates import MAX_CANDIDATES, MISMATCH_LOSS, Candidate, Candidates, score_diagonal
from sortig.mapping.inserts import MAX_INSERT
from sortig.mapping.pairs import LEAST_SCORE, PAIR_BONUS, best_entry, mate_of, salt_of
from sortig.mapping.reads import ReadBatch
from sortig.mapping.seed_lists import MOST_COPIES
from sortig.mapping.seeds import REPEATED, SeedTable, find_slot, first_from, payload_of, seed_at, unpack_place
from sortig.sequence.cursors import first_position
from sortig.sequence.prefixes import EMPTY, NONE
from sortig.sequence.views import cursor_of

STRETCHES = 4
"""The rarest seed of each is followed. A place that has none of those differs from the read in each."""
MOST_TRIED, MOST_NEAR = 32, 8
CHANCE_SCORE = LEAST_SCORE - 10
QUALITY_PER_MISMATCH, MOST_QUALITY = 25, 60
"""An error turns a read into its one-base neighbour about once in 300."""


class Hit(Struct):
    cursor: int
    length: int
    """Of the piece."""
    contig: int
    """Oriented, or NONE."""
    offset: int
    score: int
    edits: int
    is_plain: int
    """Whether all of the piece aligns, with so few mismatches that no gap could do better."""
    margin: int
    near_margin: int
    """Over the rivals within an insert's length, among which its mate cannot choose."""


@helper
def _note_rival(hit: Hit, own: Candidate, rival: Candidate) -> None:
    shared = min(own.query_end, rival.query_end) - max(own.query_start, rival.query_start)
    is_same = rival.offset == own.offset or rival.start == own.start or rival.end == own.end
    if 2 * shared > own.query_end - own.query_start and not (is_same and rival.contig == own.contig):
        hit.margin = min(hit.margin, own.score - rival.score)
        if rival.contig == own.contig and abs(rival.offset - own.offset) < MAX_INSERT:
            hit.near_margin = min(hit.near_margin, own.score - rival.score)


@helper
def _rarest_seed(
    table: SeedTable, text: U64, cursor: int, start: int, stop: int
) -> tuple[int, int, int, int]:
    """Its position, its strand, the start of its places, and their number: 1 if it has no list, or 0."""
    best = strand = first = copies = 0
    while start < stop and copies != 1:
        kmer, code, reverse = seed_at(table.shape, text, cursor + start)
        entry = EMPTY if code & table.shape.sampling else table.slots[find_slot(table, kmer, code)]
        if entry != EMPTY:
            count = table.copies[payload_of(table, entry)] if entry & REPEATED else 1
            if not copies or count < copies:
                best, strand, first, copies = start, reverse, payload_of(table, entry) + 1, count
        start += 1
    return best, strand, first, copies


@helper
def _seek_rivals(table: SeedTable, text: U64, hit: Hit, own: Candidate, rival: Candidate) -> None:
    """They are scored without gaps, and so is `own`."""
    start, seeds = own.query_start, max(own.query_end - own.query_start - table.shape.length + 1, 0)
    here, fewest = first_position(cursor_of(table.contigs, own.contig) + own.start, own.end - own.start), 0
    for stretch in range(STRETCHES):
        low, high = start + seeds * stretch // STRETCHES, start + seeds * (stretch + 1) // STRETCHES
        position, reverse, first, copies = _rarest_seed(table, text, hit.cursor, low, high)
        fewest = copies if not fewest or 0 < copies < fewest else fewest
        if copies > 1:
            nearest = first_from(table, first, first + copies, here + position)
            tried = copies if copies <= MOST_TRIED else MOST_NEAR
            first = min(max(nearest - tried // 2, first), first + copies - tried)
            for copy in range(first, first + tried):
                rival.contig, rival.offset = unpack_place(table, table.copies[copy], reverse)
                rival.offset -= position
                score_diagonal(table.contigs, text, hit.cursor, hit.length, rival)
                _note_rival(hit, own, rival)
    if fewest > MOST_TRIED:
        hit.margin = min(hit.margin, 0)
    if fewest == MOST_COPIES:
        hit.near_margin = min(hit.near_margin, 0)


@kernel
def note_hit(read: int, batch: ReadBatch, table: SeedTable, found: Candidates, hits: Structs[Hit]) -> None:
    """For each piece of a read: its hit."""
    pieces, held = batch.pieces, local(2, Candidate)
    chosen, _ = best_entry(batch, table.contigs, found, read, salt_of(pieces, read, mate_of(batch, read)))
    hits[read] = Hit(cursor=pieces.start[read], length=pieces.length[read], contig=NONE)
    if chosen == NONE:
        return
    hit, own = hits[read], found.entries[chosen]
    hit.contig, hit.offset, hit.score, hit.edits = own.contig, own.offset, own.score, own.edits
    hit.is_plain = own.query_end - own.query_start == hit.length and own.edits <= 1 and not own.has_gaps
    hit.margin = hit.near_margin = own.score - CHANCE_SCORE
    for entry in range(read * MAX_CANDIDATES, read * MAX_CANDIDATES + found.counts[read]):
        _note_rival(hit, own, found.entries[entry])
    held[0].copy_from(own)
    score_diagonal(table.contigs, pieces.text, hit.cursor, hit.length, held[0])
    _seek_rivals(table, pieces.text, hit, held[0], held[1])


@helper
def quality_of(margin: int) -> int:
    return min(max(margin, 0) * QUALITY_PER_MISMATCH // MISMATCH_LOSS, MOST_QUALITY)


@helper
def paired_margin(own: Hit, mate: Hit) -> int:
    """Of a read that lies beside its mate. A far rival must move both, or part them."""
    return min(own.near_margin, own.margin + min(mate.margin, PAIR_BONUS))
