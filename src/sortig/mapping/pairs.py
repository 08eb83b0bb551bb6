"""How a read's mate bears on its place."""

from sortig.compute.kernel.language import helper
from sortig.mapping.candidates import MAX_CANDIDATES, TIE_BITS, Candidate, Candidates, rank_of
from sortig.mapping.inserts import MAX_INSERT, as_sequenced, pair_hash
from sortig.mapping.reads import ReadBatch
from sortig.sequence.cursors import hash_of
from sortig.sequence.prefixes import NONE
from sortig.sequence.views import Sequences

LEAST_SCORE = 60
PAIR_BONUS = 80
"""For lying near the mate and facing it: eight mismatches. So a pair stays on one strain, as in minimap2."""


@helper
def mate_of(batch: ReadBatch, read: int) -> int:
    if read >= 2 * batch.pairs:
        return NONE
    is_first = read // batch.gap % 2 == 0
    return read + batch.gap if is_first else read - batch.gap


@helper
def salt_of(reads: Sequences, read: int, mate: int) -> int:
    """For `rank_of`. Both mates have the same."""
    if mate == NONE:
        return hash_of(reads.text, reads.start[read], reads.length[read])
    return pair_hash(reads, read, mate)


@helper
def are_concordant(
    contigs: Sequences, reads: Sequences, read: int, own: Candidate, mate: int, other: Candidate
) -> bool:
    """On opposite strands of one contig and within an insert, whether they face in or out."""
    x, start = as_sequenced(contigs, reads, read, own.contig, own.offset, flipped=0)
    y, far = as_sequenced(contigs, reads, mate, other.contig, other.offset, flipped=1)
    return x == y and max(far + reads.length[mate], start + reads.length[read]) - min(start, far) < MAX_INSERT


@helper
def best_entry(
    batch: ReadBatch, contigs: Sequences, found: Candidates, read: int, salt: int
) -> tuple[int, int]:
    """The read's candidate in the best pair, or NONE, and that pair's rank. Its mate finds the same pair."""
    mate, chosen, best = mate_of(batch, read), NONE, 0
    for entry in range(read * MAX_CANDIDATES, read * MAX_CANDIDATES + found.counts[read]):
        own, with_mate = found.entries[entry], 0
        for row in range(0 if mate == NONE else found.counts[mate]):
            other = found.entries[mate * MAX_CANDIDATES + row]
            if other.score >= LEAST_SCORE:
                bonus = PAIR_BONUS * are_concordant(contigs, batch.pieces, read, own, mate, other)
                with_mate = max(with_mate, rank_of(other, salt) + (bonus << TIE_BITS))
        if own.score >= LEAST_SCORE and rank_of(own, salt) + with_mate > best:
            chosen, best = entry, rank_of(own, salt) + with_mate
    return chosen, best
