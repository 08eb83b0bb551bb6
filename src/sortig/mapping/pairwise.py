"""`sortig.align_pairs`: the batch aligner, for sequences in Python."""

import re
from collections.abc import Iterable
from numbers import Integral
from typing import Literal

import numpy as np
import pandas as pd

from sortig.compute.device.base import Device
from sortig.compute.engine import Backend, Engine
from sortig.errors import SortigError
from sortig.mapping.aligner import GLOBAL, INFIX, LOCAL, Alignment, Masked, Pairs, Scoring, align
from sortig.sequence.packer import pack_letters
from sortig.sequence.views import Sequences

MODES = {"global": GLOBAL, "local": LOCAL, "infix": INFIX}
COLUMNS = ["score", "query_start", "query_end", "candidate_start", "candidate_end"]
MAX_SCORE, MAX_LENGTH, MAX_CELLS = 255, 10**6, 10**8
WANTED_BYTES = {"cpu": 2**28, "gpu": 2**32, "auto": 2**32}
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
    """Sequences end to end."""

    def __init__(self, sequences: Iterable[str | bytes], name: str) -> None:
        if isinstance(sequences, str | bytes):
            raise SortigError(f"{name} must be a list of sequences, not one sequence")
        texts = [text if isinstance(text, str) else _as_text(text, name) for text in sequences]
        self.bounds = np.r_[0, np.fromiter(map(len, texts), np.int64, len(texts)).cumsum()]
        letters = "".join(texts).encode("ascii", "replace")
        if letters and not letters.isalpha():
            wrong = next(at for at, text in enumerate(texts) if re.search("[^A-Za-z]", text))
            raise SortigError(f"{name}[{wrong}]: holds a character that is not a letter")
        self._letters = np.frombuffer(letters, np.uint8)

    def upload(self, device: Device, part: slice) -> Masked:
        bounds = self.bounds[part.start : part.stop + 1]
        text, other = pack_letters(device, self._letters[bounds[0] : bounds[-1]])
        start, length = map(device.upload, (bounds[:-1] - bounds[0], np.diff(bounds).astype(np.int32)))
        return Masked(Sequences(text, start, length), other)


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
    table, cigars = np.empty((count, len(Alignment.FIELDS)), np.int64), list[str]()
    letters = queries.bounds + candidates.bounds + LETTERS_PER_PAIR * np.arange(count + 1)
    for part, _ in device.slices_by(device.upload(letters), BYTES_PER_LETTER):
        sides = queries.upload(device, part), candidates.upload(device, part)
        pairs = Pairs(*sides, device.empty(0, np.int32), 0)
        for aligned in align(device, pairs, scoring, with_cigars=True):
            table[part][aligned.pairs] = device.download(aligned.alignments).reshape(-1, table.shape[1])
            cigars += device.download(aligned.cigars).tobytes().decode().splitlines()
    frame = pd.DataFrame(table, columns=list(Alignment.FIELDS))
    return frame[COLUMNS].assign(cigar=pd.Series(cigars, dtype=str))
