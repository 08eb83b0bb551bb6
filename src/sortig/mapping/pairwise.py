"""`sortig.align_pairs`: the batch aligner, for sequences in Python."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd

from sortig.compute.device.base import Device
from sortig.compute.engine import Backend, Engine
from sortig.compute.kernel.language import I32, I64, U8, U64, below, kernel, leading_zeros
from sortig.compute.kernel.structs import Structs
from sortig.errors import SortigError
from sortig.io.parser import UPPER, A
from sortig.mapping.aligner import align
from sortig.mapping.matrices import CPU_GROUP, GLOBAL, INFIX, LOCAL, Alignment, Masked, Pairs, Scoring
from sortig.sequence.letters import as_bytes
from sortig.sequence.packed import SPARE_WORDS
from sortig.sequence.packer import pack_characters
from sortig.sequence.strings import Strings
from sortig.sequence.views import Sequences, select

MODES = {"global": GLOBAL, "local": LOCAL, "infix": INFIX}
COLUMNS = ["score", "query_start", "query_end", "candidate_start", "candidate_end"]
CIGAR_DTYPE = pd.StringDtype("python", np.nan)
"""pandas's `str`, which would copy every CIGAR again if PyArrow is installed."""
MAX_SCORE, MAX_LENGTH, MAX_CELLS = 255, 10**6, 10**8
CPU_BYTES, GPU_BYTES, GPU_PAIRS = 2**28, 2**32, 2048
SMALL = 64
BYTES_PER_LETTER, LETTERS_PER_PAIR, BYTES_PER_COLUMN = 8, 24, 48


def align_pairs(
    queries: Iterable[str | bytes],
    candidates: Iterable[str | bytes],
    mode: Literal["global", "local", "infix"] = "global",
    *,
    match: int = 2,
    mismatch: int = 4,
    gap_open: int = 4,
    gap_extend: int = 2,
    backend: Backend = "auto",
    gpu_memory: str | None = None,
    threads: int | None = None,
    engine: Engine | None = None,
) -> pd.DataFrame:
    """Align the nth query to the nth candidate, with affine gaps.

    `global` aligns both whole, `local` their best parts, and `infix` the whole query to any part of the
    candidate. A match gains `match`, a mismatch costs `mismatch`, and a gap of n bases costs `gap_open` +
    n * `gap_extend`. Case does not matter, U is T, and any other letter matches nothing, not even itself.

    Returns a row for each pair: `score`; `query_start`, `query_end`, `candidate_start` and `candidate_end`,
    which count from 0 and leave out the end; and `cigar`, of `=`, `X`, `I` (in the query only) and `D`.
    """
    if mode not in MODES:
        raise SortigError(f"mode must be global, local or infix, not {mode!r}")
    scores = {"match": match, "mismatch": mismatch, "gap_open": gap_open, "gap_extend": gap_extend}
    for name, value in scores.items():
        if not isinstance(value, Integral) or not 0 <= value <= MAX_SCORE:
            raise SortigError(
                f"{name} must be a whole number from 0 to {MAX_SCORE}, not {value!r}; costs are positive"
            )
    scoring = Scoring(MODES[mode], end_bonus=0, **{name: int(value) for name, value in scores.items()})
    sides = _Side(queries, "queries"), _Side(candidates, "candidates")
    _check_sizes(sides[0].lengths, sides[1].lengths)
    with (engine or Engine(backend, gpu_memory=gpu_memory, threads=threads)).job("align_pairs") as own:
        return own.run(lambda device: _align_all(device, sides, scoring), _wanted_bytes(own, sides))


class _Side:
    """The queries or the candidates."""

    def __init__(self, sequences: Iterable[str | bytes], name: str) -> None:
        if isinstance(sequences, str | bytes):
            raise SortigError(f"{name} must be a list of sequences, not one sequence")
        self._name, sequences = name, sequences if isinstance(sequences, list) else list(sequences)
        try:
            self._strings = Strings(sequences)
        except (TypeError, UnicodeError):
            self._strings = Strings(list(map(self._as_text, sequences)))
        self.lengths = self._strings.sizes

    def _as_text(self, sequence: Any) -> str:
        if not (isinstance(sequence, str) or hasattr(sequence, "__bytes__")):
            raise SortigError(f"{self._name}: holds {sequence!r:.40}, which is no sequence")
        return as_bytes(sequence).decode("latin-1")

    def upload(self, device: Device, part: slice) -> Masked:
        lengths = device.upload(self.lengths[part].astype(np.int32))
        starts, size = device.offsets(lengths)
        characters = device.zeros(8 * (size // 64 + SPARE_WORDS), np.uint64)
        letters, offset = characters.view(np.uint8)[:size], self._strings.bounds[part.start]
        device.fill(letters, lambda at, piece: self._strings.read_into(offset + at, piece))
        if len(wrong := device.flagged(_flag_non_letter, size, letters)):
            number = self._strings.owner(offset + device.item(wrong, 0))
            raise SortigError(f"{self._name}[{number}]: holds a character that is not a letter")
        text, other = pack_characters(device, characters)
        return Masked(Sequences(text, starts[: len(lengths)], lengths), other)


@kernel
def _flag_non_letter(at: int, letters: U8, flags: U8) -> None:
    """For each character: flag it if it is no letter."""
    flags[at] = not below((letters[at] & UPPER | letters[at] & 0x80) - A, 26)


def _check_sizes(queries: np.ndarray, candidates: np.ndarray) -> None:
    if len(queries) != len(candidates):
        raise SortigError(f"there are {len(queries):,} queries but {len(candidates):,} candidates")
    too_large = (queries * candidates > MAX_CELLS) | (queries > MAX_LENGTH) | (candidates > MAX_LENGTH)
    for pair in np.flatnonzero(too_large):
        raise SortigError(
            f"pair {pair} has {queries[pair]:,} by {candidates[pair]:,} bases; the limits are "
            f"{MAX_LENGTH:,} for each, and {MAX_CELLS:,} for their product"
        )


def _wanted_bytes(engine: Engine, sides: tuple[_Side, _Side]) -> int:
    """Enough matrices to keep the device busy. A byte for each cell is a matrix and its margin."""
    least, at_once = (
        (GPU_BYTES, GPU_PAIRS) if engine.usable_gpus() else (CPU_BYTES, CPU_GROUP * engine.threads)
    )
    sizes = (sides[0].lengths + BYTES_PER_COLUMN) * sides[1].lengths
    return max(least, min(sizes.sum(), at_once * sizes.max(initial=0)))


def _align_all(device: Device, sides: tuple[_Side, _Side], scoring: Scoring) -> pd.DataFrame:
    count = len(sides[0].lengths)
    table, cigars = np.empty((len(COLUMNS), count), np.int64), np.empty(count, object)
    letters, _ = device.offsets(device.upload(sides[0].lengths + sides[1].lengths + LETTERS_PER_PAIR))

    waiting: list[tuple[np.ndarray, np.ndarray]] = []

    def keep_cigars() -> None:
        while waiting:
            numbers, lines = waiting.pop()
            cigars[numbers] = np.fromiter(str(lines.data, "ascii").split("\n"), object, len(numbers))

    for part, _ in device.slices_by(letters, BYTES_PER_LETTER):
        queries, candidates = (side.upload(device, part) for side in sides)
        size = part.stop - part.start
        columns = device.empty(len(COLUMNS) * size, np.int64)
        for chosen, pairs in _by_size(device, queries, candidates):
            for aligned in align(device, pairs, scoring, with_cigars=True, meanwhile=keep_cigars):
                numbers = chosen[aligned.pairs]
                device.run(_tabulate, len(numbers), numbers, aligned.alignments, size, columns)
                waiting.append((part.start + device.download(numbers), device.download(aligned.cigars)))
        for at, column in enumerate(table):
            device.download_into(columns[at * size : (at + 1) * size], column[part])
    keep_cigars()
    return pd.DataFrame(
        dict(zip(COLUMNS, table, strict=True)) | {"cigar": pd.array(cigars, CIGAR_DTYPE, copy=False)},
        copy=False,
    )


def _by_size(device: Device, queries: Masked, candidates: Masked) -> Iterator[tuple[I64, Pairs]]:
    """Pairs of like sizes with their numbers, since a group's matrices are all as large as its largest."""
    lengths = queries.sequences.length, candidates.sequences.length
    count = len(lengths[0])
    classes = device.column(_classify, count, np.uint64, *lengths)
    classes, order = device.sort(classes, device.arange(count, np.uint64), high_bit=8)
    for first, end in pairwise(np.unique(device.search(classes, np.arange(2**8 + 1))).tolist()):
        chosen = order[first:end].view(np.int64)
        one, two = (
            own._replace(sequences=select(device, own.sequences, chosen)) for own in (queries, candidates)
        )
        yield chosen, Pairs(one, two, device.empty(0, np.int32), 0)


@kernel
def _classify(pair: int, rows: I32, columns: I32, classes: U64) -> None:
    """For each pair: the orders of magnitude of its two lengths, in four bits each."""
    classes[pair] = 64 - leading_zeros(rows[pair] // SMALL) << 4 | 64 - leading_zeros(columns[pair] // SMALL)


@kernel
def _tabulate(item: int, numbers: I64, found: Structs[Alignment], size: int, columns: I64) -> None:
    """For each alignment: write its row of COLUMNS."""
    own, cells = found[item], columns[numbers[item] :]
    cells[0], cells[size], cells[2 * size] = own.score, own.query_start, own.query_end
    cells[3 * size], cells[4 * size] = own.candidate_start, own.candidate_end
