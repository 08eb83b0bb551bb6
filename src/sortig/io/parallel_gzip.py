"""Decompresses one gzip file on many threads.

The file is cut into spans. A thread looks for a block in its span and inflates from there into symbols. The
claiming thread takes a span only if the text before it ended at that very block, and inflates whatever no
span covers. It handles 32 KB a span, to pass the window on; the symbols become text, and are summed, on the
thread that parses them.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from functools import partial
from itertools import pairwise, zip_longest
from math import ceil
from typing import Any

import numpy as np
from isal.isal_zlib import crc32, crc32_combine
from numpy.typing import NDArray

from sortig.compute.kernel.native import call
from sortig.io import deflate, huffman
from sortig.io.block_search import find_block
from sortig.io.compression import HEADER_BYTES, corrupt, is_bgzf, truncated
from sortig.io.deflate import BYTE_VALUES, WINDOW, InflateState, Trailer
from sortig.io.extents import read_at

SPAN_BYTES = 2**21
OVERLAP_BYTES = 2**17
"""The bytes read past a span's end, for its last block. A member's header must fit them too."""
MOST_TRAILERS = 2**12
FIRST_RATIO = 6
FILL = 0.75
"""Spans are cut to fill this share of their buffer, at the ratio seen lately."""
SPARE_SPANS = 2
TRAILER_DTYPE = np.dtype([(name, np.uint64) for name in Trailer.FIELDS])


class _Span:
    """Buffers that are used over and over, and the stretch of the file that they hold."""

    def __init__(self, descriptor: int, text_bytes: int) -> None:
        self._descriptor = descriptor
        self._data = np.empty(SPAN_BYTES + OVERLAP_BYTES + deflate.SPARE_BYTES, np.uint8)
        self._trailers: Any = np.empty(MOST_TRAILERS * len(Trailer.FIELDS), np.int64)
        self._out = deflate.Inflated(np.empty(WINDOW + text_bytes, np.uint16), self._trailers)
        self._out.symbols[:WINDOW] = np.arange(BYTE_VALUES, BYTE_VALUES + WINDOW)
        tables = np.empty((2, huffman.TABLE_CELLS), np.int32)
        self.codes = huffman.Codes(np.zeros(huffman.CODE_SYMBOLS, np.uint8), *tables)
        self.state = InflateState()
        """Between calls, its places count from the start of the file."""
        self.first_bit = 0
        self.meanings = np.zeros(BYTE_VALUES + WINDOW, np.uint8)
        self.meanings[:BYTE_VALUES] = np.arange(BYTE_VALUES)
        self.sums: Future[list[tuple[int, int]]] = Future()

    @property
    def symbols(self) -> NDArray[np.uint16]:
        return self._out.symbols[: self.state.symbols]

    @property
    def trailers(self) -> NDArray[np.void]:
        return self._trailers.view(TRAILER_DTYPE)[: self.state.trailers]

    def guess(self, start: int, stop: int) -> "_Span":
        """Inflate from what seems to be the first block between these bytes."""
        size = self._read(start, stop)
        call(find_block, self._data, 8 * min(stop - start, size), self.state)
        self.state.due, self.first_bit = deflate.BLOCK, 8 * start + self.state.bit
        self._inflate(start, size, 8 * stop)
        return self

    def resume(self, state: InflateState, lengths: NDArray[np.uint8], stop_bit: int) -> None:
        """Inflate from where another span ended."""
        self.state.copy_from(state)
        self.codes.lengths[:] = lengths
        start = state.bit // 8
        self.state.bit -= 8 * start
        self._inflate(start, self._read(start, min(stop_bit // 8, start + SPAN_BYTES)), stop_bit)

    def fetch(self, buffer: NDArray[np.uint8]) -> int:
        """Make the text, and the checksum and size of each member's share of it."""
        try:
            text = buffer[: len(self.symbols) - WINDOW]
            call(deflate.resolve, self.symbols[WINDOW:], self.meanings, text)
            ends = [0, *(self.trailers["end"] - WINDOW).tolist(), len(text)]
            self.sums.set_result([(crc32(text.data[a:b]), b - a) for a, b in pairwise(ends)])
        except Exception as error:
            self.sums.set_exception(error)
            raise
        return len(text)

    def _read(self, start: int, stop: int) -> int:
        return read_at(self._descriptor, start, self._data[: stop - start + OVERLAP_BYTES].data)

    def _inflate(self, start: int, size: int, stop_bit: int) -> None:
        state = self.state
        state.symbols, state.trailers, state.header_at = WINDOW, 0, -1
        call(deflate.inflate, self._data, size, stop_bit - 8 * start, state, self.codes, self._out)
        state.bit += 8 * start
        if state.header_at >= 0:
            state.header_at += start


class ParallelGzip:
    def __init__(self, descriptor: int, pool: Executor, threads: int, text_bytes: int) -> None:
        self._descriptor, self._size = descriptor, os.fstat(descriptor).st_size
        self._pool, self._threads, self._text_bytes = pool, threads, text_bytes
        self._free: list[_Span] = []
        self._guesses: deque[Future[_Span]] = deque()
        self._guessed_bytes = 0
        self._packed_share = 1 / FIRST_RATIO
        self._unchecked: deque[_Span] = deque()
        self._window = np.zeros(WINDOW, np.uint8)
        self._crc = self._member_bytes = self._last_member_bytes = self._last_header = 0
        self._spans = self._in_order()
        self.lacks_end_block = False
        self.lone_reads: int | None = None

    def claim(self, buffer: NDArray[np.uint8]) -> Callable[[], int] | None:
        while self._unchecked and self._unchecked[0].sums.done():
            self._check(self._unchecked.popleft())
        if not (span := next(self._spans, None)):
            return None
        span.meanings[BYTE_VALUES:], span.sums = self._window, Future()
        span.meanings.take(span.symbols[-WINDOW:], out=self._window, mode="clip")
        self._unchecked.append(span)
        return partial(span.fetch, buffer)

    def _in_order(self) -> Iterator[_Span]:
        state, lengths = InflateState(), np.zeros(huffman.CODE_SYMBOLS, np.uint8)
        while (bit := state.bit) < 8 * self._size or state.due != deflate.HEADER:
            guess = self._next_guess(bit, at_block=state.due == deflate.BLOCK)
            if guess and guess.first_bit == bit:
                span = self._guesses.popleft().result()
            else:
                span = self._new_span()
                span.resume(state, lengths, guess.first_bit if guess else 8 * self._size)
                if span.state.bit == bit and span.state.due == state.due:
                    raise truncated("gzip")
            state.copy_from(span.state)
            lengths[:] = span.codes.lengths
            if state.due == deflate.BAD_HEADER:
                raise corrupt("gzip", "other data follows its end")
            if state.due == deflate.BAD_BLOCK:
                raise corrupt("gzip", f"a bad block near byte {state.bit // 8:,}")
            self._follow_ratio(len(span.symbols) - WINDOW, state.bit - bit)
            self._last_header = max(self._last_header, state.header_at)
            yield span
        while self._unchecked:
            self._check(self._unchecked.popleft())
        last_header = os.pread(self._descriptor, HEADER_BYTES, self._last_header)
        self.lacks_end_block = bool(self._last_member_bytes) and is_bgzf(last_header)

    def _next_guess(self, bit: int, at_block: bool) -> _Span | None:
        """The first guess that may yet be right, with the threads kept busy on later ones."""
        while True:
            while len(self._guesses) < self._threads + SPARE_SPANS and self._guessed_bytes < self._size:
                start = self._guessed_bytes
                self._guessed_bytes += min(ceil(FILL * self._text_bytes * self._packed_share), SPAN_BYTES)
                self._guesses.append(self._pool.submit(self._new_span().guess, start, self._guessed_bytes))
            if not self._guesses:
                return None
            guess = self._guesses[0].result()
            if guess.first_bit > bit or (guess.first_bit == bit and at_block):
                return guess
            self._free.append(self._guesses.popleft().result())

    def _follow_ratio(self, text_bytes: int, bits: int) -> None:
        if text_bytes and bits:
            weight = text_bytes / self._text_bytes
            self._packed_share += weight * (bits / 8 / text_bytes - self._packed_share)

    def _new_span(self) -> _Span:
        return self._free.pop() if self._free else _Span(self._descriptor, self._text_bytes)

    def _check(self, span: _Span) -> None:
        for (crc, size), trailer in zip_longest(span.sums.result(), span.trailers["sums"].tolist()):
            self._crc = crc32_combine(self._crc, crc, size) if self._member_bytes else crc
            self._member_bytes += size
            if trailer is not None:
                if trailer != self._crc | self._member_bytes % 2**32 << 32:
                    raise corrupt("gzip", "its checksum does not match")
                self._last_member_bytes, self._member_bytes = self._member_bytes, 0
        self._free.append(span)
