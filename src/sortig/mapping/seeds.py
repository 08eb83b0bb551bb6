"""A table of the contigs' sampled k-mers. A slot is one word, and the contigs' own bases confirm a match."""

from typing import NamedTuple

from sortig.compute.kernel.language import I64, U64, helper, lsr, mulhi
from sortig.sequence.cursors import first_position, read_word
from sortig.sequence.packed import mix, reverse_complement
from sortig.sequence.prefixes import EMPTY, NONE, next_slot
from sortig.sequence.strands import twin_of
from sortig.sequence.views import Sequences, cursor_of, length_of

REPEATED = 1
MAX_PLACE_BITS = 58


class SeedShape(NamedTuple):
    length: int
    sampling: int
    """A k-mer is a seed if these bits of its hash are 0, so a read skips the rest without touching memory."""
    lists_copies: bool
    """Whether a seed that occurs more than once keeps all its places, and not only the greatest."""


LONG_SEEDS = SeedShape(31, sampling=3, lists_copies=False)


class SeedTable(NamedTuple):
    """A slot is EMPTY or, from the top: bits of the hash | place | REPEATED.

    A place is an oriented contig and an offset. With `copies`, a REPEATED slot has its list's start instead.
    """

    contigs: Sequences
    shape: SeedShape
    slots: I64
    offset_bits: int
    place_bits: int
    """Those of the contig and the offset."""
    overlap: int
    """How many bases at a contig's end it may share with its neighbours."""
    copies: I64
    """Empty, or a list for each repeated seed: its size, then its places in the order of the text."""


@helper
def seed_at(shape: SeedShape, text: U64, cursor: int) -> tuple[int, int, int]:
    """The canonical k-mer, its hash, and whether it is of the other strand."""
    word = read_word(text, cursor)
    forward = lsr(word, 64 - 2 * shape.length)
    reverse = reverse_complement(word) & (1 << 2 * shape.length) - 1
    seed = min(forward, reverse)
    return seed, mix(seed), reverse < forward


@helper
def tag_of(seeds: SeedTable, code: int) -> int:
    return lsr(code, 8) & lsr(-1, seeds.place_bits + 2)


@helper
def payload_of(seeds: SeedTable, entry: int) -> int:
    return entry >> 1 & (1 << seeds.place_bits) - 1


@helper
def place_in(seeds: SeedTable, entry: int) -> int:
    """The entry's place, or the first of its list."""
    if entry & REPEATED and len(seeds.copies):
        return seeds.copies[payload_of(seeds, entry) + 1]
    return payload_of(seeds, entry)


@helper
def unpack_place(seeds: SeedTable, place: int, reverse: int = 0) -> tuple[int, int]:
    """The oriented contig that spells a seed, or its `reverse` complement, and the offset there."""
    x, offset = place >> seeds.offset_bits, place & (1 << seeds.offset_bits) - 1
    if reverse:
        return twin_of(x), length_of(seeds.contigs, x) - seeds.shape.length - offset
    return x, offset


@helper
def position_of(seeds: SeedTable, place: int) -> int:
    """Where in the contigs' text the seed starts."""
    x, offset = unpack_place(seeds, place)
    return first_position(cursor_of(seeds.contigs, x) + offset, seeds.shape.length)


@helper
def first_from(seeds: SeedTable, low: int, high: int, position: int) -> int:
    """The first of a list's places that lies at a position of the text or after it."""
    while low < high:
        middle = (low + high) >> 1
        if position_of(seeds, seeds.copies[middle]) < position:
            low = middle + 1
        else:
            high = middle
    return low


@helper
def holds_seed(seeds: SeedTable, entry: int, seed: int, tag: int) -> bool:
    if entry >> seeds.place_bits + 1 != tag:
        return False
    x, offset = unpack_place(seeds, place_in(seeds, entry))
    word = read_word(seeds.contigs.text, cursor_of(seeds.contigs, x) + offset)
    return lsr(word, 64 - 2 * seeds.shape.length) == seed


@helper
def find_slot(seeds: SeedTable, seed: int, code: int) -> int:
    """The one that holds the seed, or else an empty one."""
    slot, tag = mulhi(code, len(seeds.slots)), tag_of(seeds, code)
    while seeds.slots[slot] != EMPTY and not holds_seed(seeds, seeds.slots[slot], seed, tag):
        slot = next_slot(seeds.slots, slot)
    return slot


@helper
def next_seed(
    seeds: SeedTable, text: U64, cursor: int, position: int, length: int
) -> tuple[int, int, int, int]:
    """A read's first seed after `position`, or else its last k-mer.

    Gives its position; an oriented contig with it, or NONE; the offset; and whether no other place has it.
    """
    # In a loop of its own, so that a GPU's lanes all wait for the table at once.
    while True:
        position += 1
        seed, code, reverse = seed_at(seeds.shape, text, cursor + position)
        if (code & seeds.shape.sampling == 0) | (position >= length - seeds.shape.length):
            break
    if code & seeds.shape.sampling:
        return position, NONE, 0, 0
    entry = seeds.slots[find_slot(seeds, seed, code)]
    if entry == EMPTY:
        return position, NONE, 0, 1
    x, offset = unpack_place(seeds, place_in(seeds, entry), reverse)
    return position, x, offset, entry & REPEATED == 0


def place_bits_of(longest: int, contigs: int) -> int:
    return longest.bit_length() + (2 * contigs).bit_length()
