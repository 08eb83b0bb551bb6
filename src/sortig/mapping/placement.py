"""Places reads on contigs without gaps, through a table of their seeds.

contig    ---------------[seed]-----------          a seed gives the read's offset, and the
read                -----[seed]--x------------      overlap is then scored base by base
          |- offset |------ overlap -----|
"""

from sortig.compute.kernel.language import U64, helper, local
from sortig.compute.kernel.structs import Struct, Structs
from sortig.mapping.seeds import SeedTable, next_seed
from sortig.sequence.cursors import common_prefix, mismatches
from sortig.sequence.prefixes import NONE
from sortig.sequence.views import cursor_of, length_of

MISMATCH_COST = 10
"""So a placement with a tenth of its bases wrong scores 0, and is rejected."""
MAX_PLACEMENTS = 4


class Placement(Struct):
    contig: int
    """Oriented so that the read lies forward on it."""
    offset: int
    """Where the read starts; negative if it hangs over the contig's start."""
    score: int
    unique: int
    """Whether it has a seed that occurs nowhere else."""


@helper
def place_read(seeds: SeedTable, text: U64, cursor: int, length: int, placements: Structs[Placement]) -> int:
    """Fill in the read's placements, overhanging or not, and return how many there are."""
    count, rejected, position = 0, NONE, -1
    while position < length - seeds.shape.length:
        position, x, offset, unique = next_seed(seeds, text, cursor, position, length)
        offset -= position
        if x == NONE or (x << 32) + offset == rejected:
            continue
        row = 0
        while row < count and (placements[row].contig != x or placements[row].offset != offset):
            row += 1
        size = length_of(seeds.contigs, x)
        if row == count:
            first = max(-offset, 0)
            overlap = min(length, size - offset) - first
            own = cursor_of(seeds.contigs, x) + offset + first
            errors = mismatches(seeds.contigs.text, own, text, cursor + first, overlap)
            score = overlap - MISMATCH_COST * errors
            if score <= 0 or count == MAX_PLACEMENTS:
                rejected = (x << 32) + offset
                continue
            placements[row] = Placement(contig=x, offset=offset, score=score, unique=0)
            count += 1
        placements[row].unique |= unique
        if unique:  # Skip the seeds that would give this placement again.
            own = cursor_of(seeds.contigs, x) + offset + position
            rest = min(length, size - offset) - position
            matched = common_prefix(seeds.contigs.text, own, text, cursor + position, rest)
            position += matched - seeds.shape.length
    return count


@helper
def best_place(seeds: SeedTable, text: U64, cursor: int, length: int) -> tuple[int, int]:
    """The oriented contig that the read fits best, or NONE, and the offset. A unique seed breaks a tie."""
    placements = local(MAX_PLACEMENTS, Placement)
    x, offset, best = NONE, 0, 0
    for row in range(place_read(seeds, text, cursor, length, placements)):
        rank = 2 * placements[row].score + placements[row].unique
        if rank > best:
            x, offset, best = placements[row].contig, placements[row].offset, rank
    return x, offset
