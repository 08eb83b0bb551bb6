"""The layout of packed bases and masks, and how kernels read the bases.

bases   word 0                          word 1
        63 62 | 61 60 | ... | 1 0       63 62 | ...      A, C, G, T are 0 to 3; a non-base is A
        p = 0 | p = 1 | ... | p = 31    p = 32| ...      so words compare as their strings do

masks   bit (p & 63) of word (p >> 6)
"""

from sortig.compute.kernel.language import U64, below, byte_swap, helper, lsr

# Zero words at the end of every packed array, so that the longest window can be read from any position.
SPARE_WORDS = 10


@helper
def base_at(bases: U64, position: int) -> int:
    return (bases[position >> 5] >> (62 - 2 * (position & 31))) & 3


@helper
def base_slot(row: int, base: int) -> int:
    """The index in a table that has an entry for each of A, C, G and T in every row."""
    return 4 * row + base


@helper
def joined(first: int, second: int, offset: int) -> int:
    """The 32 bases that start `offset` (0 to 31) bases into two words."""
    return first << (2 * offset) | lsr(lsr(second, 1), 63 - 2 * offset)


@helper
def word_at(bases: U64, position: int) -> int:
    """The 32 bases from `position` on."""
    return joined(bases[position >> 5], bases[(position >> 5) + 1], position & 31)


@helper
def reverse_complement(word: int) -> int:
    word = byte_swap(~word)
    word = (word & 0x0F0F0F0F0F0F0F0F) << 4 | (word >> 4) & 0x0F0F0F0F0F0F0F0F
    return (word & 0x3333333333333333) << 2 | (word >> 2) & 0x3333333333333333


@helper
def top_bases(count: int) -> int:
    """A mask of a word's first `count` bases, 0 to 32."""
    return ~lsr(lsr(-1, count), count)


@helper
def compare_words(left: U64, left_at: int, right: U64, right_at: int, words: int) -> int:
    """-1, 0 or 1 as the left words sort before, with or after the right ones."""
    for word in range(words):
        if left[left_at + word] != right[right_at + word]:
            return -1 if below(left[left_at + word], right[right_at + word]) else 1
    return 0


@helper
def mix(value: int) -> int:
    """A one-to-one hash in which every bit moves every other: SplitMix64's last step."""
    value = (value ^ lsr(value, 30)) * 0xBF58476D1CE4E5B9
    value = (value ^ lsr(value, 27)) * 0x94D049BB133111EB
    return value ^ lsr(value, 31)
