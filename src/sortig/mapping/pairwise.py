"""`sortig.align_pairs`: the batch aligner, for sequences in Python."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd

from sortig.compute.device.base import Device
from sortig.compute.engine import Backend, Engine
from sortig.compute.kernel.language import U8, below, kernel
from sortig.errors import SortigError
from sortig.io.parser import UPPER, A
from sortig.mapping.aligner import align
from sortig.mapping.matrices import GLOBAL, INFIX, LOCAL, Alignment, Masked, Pairs, Scoring
from sortig.sequence.packed import SPARE_WORDS
from sortig.sequence.packer import pack_characters
from sortig.sequence.views import Sequences, select

MODES = {"global": GLOBAL, "local": LOCAL, "infix": INFIX}
COLUMNS = ["score", "query_start", "query_end", "candidate_start", "candidate_end"]
MAX_SCORE, MAX_LENGTH, MAX_CELLS = 255, 10**6, 10**8
WANTED_BYTES = {"cpu": 2**28, "gpu": 2**32, "auto": 2**32}
SMALL = 64
BYTES_PER_LETTER, LETTERS_PER_PAIR = 8, 8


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
    sides = _Letters(queries, "queries"), _Letters(candidates, "candidates")
    _check_sizes(*(np.diff(side.bounds) for side in sides))
    with (engine or Engine(backend, gpu_memory=gpu_memory, threads=threads)).job("align_pairs") as own:
        wanted = WANTED_BYTES[own.backend]
        return own.run(lambda device: _align_all(device, sides[0], sides[1], scoring), wanted)


class _Letters:
    def __init__(self, sequences: Iterable[str | bytes], name: str) -> None:
        if isinstance(sequences, str | bytes):
            raise SortigError(f"{name} must be a list of sequences, not one sequence")
        self._name, self._texts = name, list[Any](sequences)
        if set(map(type, self._texts)) - {str}:
            self._texts = [text if isinstance(text, str) else _as_text(text, name) for text in self._texts]
        self.bounds = np.r_[0, np.fromiter(map(len, self._texts), np.int64, len(self._texts)).cumsum()]

    def upload(self, device: Device, part: slice) -> Masked:
        """A few at a time are joined, so that their letters stay in the cache."""
        bounds = self.bounds[part.start : part.stop + 1] - self.bounds[part.start]
        characters = device.zeros(8 * (bounds[-1] // 64 + SPARE_WORDS), np.uint64)
        letters = characters.view(np.uint8)[: bounds[-1]]

        def join(at: int, piece: np.ndarray) -> None:
            first, end = bounds.searchsorted(at, "right") - 1, bounds.searchsorted(at + len(piece))
            text = "".join(self._texts[part.start + first : part.start + end]).encode("ascii", "replace")
            piece[:] = np.frombuffer(text, np.uint8, len(piece), at - bounds[first])

        device.fill(letters, join)
        if len(wrong := device.flagged(_flag_non_letter, len(letters), letters)):
            number = part.start + bounds.searchsorted(device.item(wrong, 0), "right") - 1
            raise SortigError(f"{self._name}[{number}]: holds a character that is not a letter")
        text, other = pack_characters(device, characters)
        start, length = map(device.upload, (bounds[:-1], np.diff(bounds).astype(np.int32)))
        return Masked(Sequences(text, start, length), other)


@kernel
def _flag_non_letter(at: int, letters: U8, flags: U8) -> None:
    """For each character: flag it if it is no letter."""
    flags[at] = not below((letters[at] & UPPER | letters[at] & 0x80) - A, 26)


def _as_text(sequence: bytes, name: str) -> str:
    if not hasattr(sequence, "__bytes__"):
        raise SortigError(f"{name}: holds {sequence!r:.40}, which is no sequence")
    return bytes(sequence).decode("latin-1")


def _check_sizes(queries: np.ndarray, candidates: np.ndarray) -> None:
    if len(queries) != len(candidates):
        raise SortigError(f"there are {len(queries):,} queries but {len(candidates):,} candidates")
    too_large = (queries * candidates > MAX_CELLS) | (np.maximum(queries, candidates) > MAX_LENGTH)
    for pair in np.flatnonzero(too_large):
        raise SortigError(
            f"pair {pair} has {queries[pair]:,} by {candidates[pair]:,} bases; the limits are "
            f"{MAX_LENGTH:,} for each, and {MAX_CELLS:,} for their product"
        )


def _align_all(device: Device, queries: _Letters, candidates: _Letters, scoring: Scoring) -> pd.DataFrame:
    count = len(queries.bounds) - 1
    table, cigars = np.empty((len(COLUMNS), count), np.int64), np.empty(count, object)
    fields, sides = [Alignment.index_of(name) for name in COLUMNS], (queries, candidates)
    letters = queries.bounds + candidates.bounds + LETTERS_PER_PAIR * np.arange(count + 1)
    for part, _ in device.slices_by(device.upload(letters), BYTES_PER_LETTER):
        uploaded = [side.upload(device, part) for side in sides]
        # A group's matrices are all as large as its largest, so pairs of like sizes go together.
        rows, columns = (
            np.frexp(np.diff(side.bounds[part.start : part.stop + 1]) // SMALL)[1] for side in sides
        )
        for size in np.flatnonzero(np.bincount(sizes := 64 * rows + columns)):
            chosen = np.flatnonzero(sizes == size)
            one, two = (
                own._replace(sequences=select(device, own.sequences, device.upload(chosen)))
                for own in uploaded
            )
            for aligned in align(
                device, Pairs(one, two, device.empty(0, np.int32), 0), scoring, with_cigars=True
            ):
                own = part.start + chosen[aligned.pairs]
                table[:, own] = device.download(aligned.alignments).reshape(len(own), -1).T[fields]
                cigars[own] = device.download(aligned.cigars).tobytes().decode().splitlines()
    return pd.DataFrame(
        dict(zip(COLUMNS, table, strict=True)) | {"cigar": pd.Series(cigars, dtype=str)}, copy=False
    )
