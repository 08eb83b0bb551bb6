"""The target and the query as kernels read them, and the scores of their letters.

Places are cursors, as in `sequence/cursors.py`: the query's minus strand has the negative ones. A *vertex* is
the place just before the bases at a target cursor and a query cursor. Reading leftwards from vertex (t, q) is
reading rightwards from (-t, -q), with both letters complemented.
"""

import math
from typing import NamedTuple

import numpy as np

from sortig.alignment.settings import AlignmentSettings
from sortig.compute.device.base import Device
from sortig.compute.device.offsets import owner_of
from sortig.compute.kernel.language import I32, I64, U64, helper, kernel, lsr, trailing_zeros
from sortig.compute.team import Team
from sortig.sequence.cursors import LOW_BIT_OF_EACH_BASE, first_position, read_base, read_word
from sortig.sequence.dataset import Dataset
from sortig.sequence.packed import base_at

LOWERCASE, NON_BASE = 1, 2
NON_BASES = NON_BASE * LOW_BIT_OF_EACH_BASE
N = 4
"""The letter of every non-base."""
MATRIX_ROW, LEFTWARD_MATRIX = 8, 64
LOG_BITS, LOGS = 28, 4096


class Genome(NamedTuple):
    bases: U64
    kinds: U64
    """0, LOWERCASE or NON_BASE for each position, packed as the bases are."""
    bounds: I64
    """Each record's start, then the last one's end."""


class Scores(NamedTuple):
    matrix: I32
    """Indexed by `matrix_row` + the query's letter."""
    bad_score: int
    gap_open: int
    gap_extend: int
    xdrop: int
    ydrop: int
    hspthresh: int
    entropy: bool
    is_ambiguous: bool
    """Whether the matrix scores non-bases in ungapped segments too."""
    logs: I64
    """The base-2 logarithm of each number under LOGS, with LOG_BITS of fraction."""


class Pair(NamedTuple):
    target: Genome
    query: Genome
    scores: Scores


@helper
def kinds_at(genome: Genome, cursor: int) -> int:
    """Of the 32 positions from a cursor. Those past the genome's end are arbitrary."""
    return read_word(genome.kinds, cursor) ^ cursor >> 63


@helper
def kind_at(genome: Genome, cursor: int) -> int:
    return base_at(genome.kinds, first_position(cursor, 1))


@helper
def letter_at(genome: Genome, cursor: int) -> int:
    return N if kind_at(genome, cursor) == NON_BASE else read_base(genome.bases, cursor)


@helper
def matrix_row(cursor: int, letter: int) -> int:
    """For the target's letter at a cursor."""
    return (LEFTWARD_MATRIX if cursor < 0 else 0) + MATRIX_ROW * letter


@helper
def column_score(pair: Pair, target: int, query: int) -> int:
    row = matrix_row(target, letter_at(pair.target, target))
    return pair.scores.matrix[row + letter_at(pair.query, query)]


@helper
def record_at(genome: Genome, cursor: int) -> int:
    return owner_of(genome.bounds, first_position(cursor, 1))


@helper
def record_around(genome: Genome, cursor: int) -> tuple[int, int]:
    """The first cursor of the record that holds a base, on that base's strand, and the one after its last."""
    record = record_at(genome, cursor)
    start, end = genome.bounds[record], genome.bounds[record + 1]
    if cursor < 0:
        return -end, -start
    return start, end


@kernel
def mark_kinds(word: int, lower: U64, other: U64, kinds: U64) -> None:
    """For each 32 positions: their kinds."""
    shift = 32 * (word & 1)
    non_bases = lsr(other[word >> 1], shift)
    marked, packed = (lsr(lower[word >> 1], shift) | non_bases) & 0xFFFFFFFF, 0
    while marked:
        at = trailing_zeros(marked)
        packed |= (NON_BASE if non_bases >> at & 1 else LOWERCASE) << 62 - 2 * at
        marked &= marked - 1
    kinds[word] = packed


def load_genome(device: Device, records: Dataset, team: Team) -> Genome:
    packed = records.packed
    kinds = device.empty(2 * len(packed.other), np.uint64)
    for part in device.slices(len(packed.other), 16):
        masks = map(device.upload, (packed.lower[part], packed.other[part]))
        device.run(mark_kinds, 2 * (part.stop - part.start), *masks, kinds[2 * part.start : 2 * part.stop])
    return Genome(team.upload(device, packed.bases), kinds, device.upload(records.bounds))


def load_scores(device: Device, settings: AlignmentSettings) -> Scores:
    reward, penalty = settings.ambiguous or (settings.fill_score, -settings.fill_score)
    matrix = np.full((2, MATRIX_ROW, MATRIX_ROW), -penalty, np.int32)
    matrix[0, :N, :N] = np.reshape(settings.matrix, (N, N))
    matrix[1, :N, :N] = np.reshape(settings.matrix[::-1], (N, N))
    matrix[:, N, N] = reward
    logs = np.array([round(math.log2(max(number, 1)) * 2**LOG_BITS) for number in range(LOGS)])
    numbers = (getattr(settings, name) for name in Scores._fields[1:-2])
    return Scores._make([device.upload(matrix), *numbers, bool(settings.ambiguous), device.upload(logs)])


def load_pair(
    device: Device, target: Dataset, query: Dataset, settings: AlignmentSettings, team: Team
) -> Pair:
    return Pair(
        load_genome(device, target, team), load_genome(device, query, team), load_scores(device, settings)
    )


def records_at(bounds: np.ndarray, cursors: np.ndarray) -> np.ndarray:
    """`record_at`, on the host."""
    return bounds.searchsorted(np.where(cursors < 0, ~cursors, cursors), "right") - 1
