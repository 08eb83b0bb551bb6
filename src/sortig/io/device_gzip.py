"""Inflates one gzip file on a device, by the method of `parallel_gzip.py`, thousands of spans at once.

find      a group of lanes looks for the first block in each span
inflate   a group inflates from each of those to the next, into symbols
link      a span counts only if it starts where the one before it ended
resolve   each span's window follows from those before it, and turns its symbols into text
"""

import os
from collections.abc import Generator
from typing import NamedTuple

import numpy as np
from isal.isal_zlib import crc32_combine

from sortig.compute.device.base import Array, Device
from sortig.compute.kernel.language import I32, I64, U8, U16, kernel, lane_count, lane_number
from sortig.compute.kernel.structs import Structs
from sortig.io import deflate
from sortig.io.block_search import first_block
from sortig.io.compression import HEADER_BYTES, is_bgzf
from sortig.io.deflate import BYTE_VALUES, WINDOW, Inflated, InflateState, Trailer
from sortig.io.device_crc import stretch_crcs
from sortig.io.device_text import Batch, DeviceFile, Unusual
from sortig.io.huffman import CODE_SYMBOLS, TABLE_CELLS, Codes
from sortig.io.stretches import STRETCH_BITS

SPAN_BYTES = 2**16
LONGEST_BLOCK = 2**20
"""In bytes. One group of lanes would take too long over more."""
LEAST_RATIO, RATIO_MARGIN = 8, 1.5
"""A span has room for so many times its bytes, or for so much more than the ratio seen lately."""
MOST_TRAILERS = 64
MOST_REPAIRS, MOST_SETBACKS = 8, 4
HOPS, ENTRIES_PER_LANE, WRITERS_PER_SPAN = 15, 32, 16
STATE = np.dtype([(name, np.int64) for name in InflateState.FIELDS])
TRAILER = np.dtype([(name, np.int64) for name in Trailer.FIELDS])


class Scratch(NamedTuple):
    """Each span's share lies after that of the one before."""

    lengths: U8
    tables: I32
    tokens: I32
    symbols: U16
    trailers: Structs[Trailer]


class Spans(NamedTuple):
    states: Structs[InflateState]
    stops: I64
    """The bit at which each is to end."""
    slots: I64
    """The bounds of each one's symbols."""


class DeviceGzip:
    def __init__(self, device: Device, descriptor: int, text: Array) -> None:
        self._device, self._text, self._ratio = device, text, LEAST_RATIO
        self.file = DeviceFile(device, descriptor, self._reach(), LONGEST_BLOCK)
        spans = min(self._reach(), self.file.size) // SPAN_BYTES + 1
        self._scratch = Scratch(
            device.zeros(spans * CODE_SYMBOLS, np.uint8),
            device.empty(spans * 2 * TABLE_CELLS, np.int32),
            device.empty(spans * device.lockstep * STRETCH_BITS, np.int32),
            device.empty(len(text) + spans * WINDOW, np.uint16),
            device.empty(spans * MOST_TRAILERS * len(Trailer.FIELDS), np.int64),
        )
        self._windows = [device.zeros((spans + 1) * WINDOW, np.uint16) for _ in range(2)]
        self._state = np.zeros(1, STATE)[0]
        """Its bit counts from the start of the file."""
        self._crc = self._member_bytes = self._last_member_bytes = self._last_header = 0
        self.lacks_end_block = False

    def _reach(self) -> int:
        """The bytes whose text is sure to fit."""
        return (len(self._text) // self._ratio - LONGEST_BLOCK - SPAN_BYTES) * 8 // 9

    def __iter__(self) -> Generator[int, None, None]:
        """Each step fills so many bytes of the text."""
        setbacks = 0
        for batch in self.file:
            while (start := int(self._state["bit"]) - 8 * batch.offset) < 8 * batch.size:
                stop = min(8 * batch.size, start + 8 * self._reach())
                size, bits = self._step(batch, start, stop)
                setbacks = setbacks + 1 if 4 * bits < stop - start else max(setbacks - 1, 0)
                if setbacks > MOST_SETBACKS or not bits:
                    raise Unusual("its blocks do not inflate side by side")
                most_ratio = len(self._text) // (LONGEST_BLOCK + 4 * SPAN_BYTES)
                self._ratio = min(max(LEAST_RATIO, int(RATIO_MARGIN * 8 * size / bits)), most_ratio)
                yield size
        if self._state["due"] != deflate.HEADER:
            raise Unusual("it ends early")
        last_header = os.pread(self.file.descriptor, HEADER_BYTES, self._last_header)
        self.lacks_end_block = bool(self._last_member_bytes) and is_bgzf(last_header)

    def _step(self, batch: Batch, start: int, stop: int) -> tuple[int, int]:
        """Inflate from bit `start` towards `stop`. Gives the size of the text, and the bits that it took."""
        device, recorder = self._device, self._device.recorder
        with recorder.stage("find"):
            starts = self._find(batch, start, stop)
        with recorder.stage("inflate"):
            states, slots = self._inflate(batch, starts, stop)
        if states["due"][-1] >= deflate.BAD_HEADER:
            raise Unusual("it is damaged")
        bounds = np.concatenate([[0], np.cumsum(states["symbols"] - WINDOW)])
        with recorder.stage("resolve", bytes=int(bounds[-1])):
            self._resolve(device.upload(slots), device.upload(bounds))
        with recorder.stage("check"):
            self._check(states, bounds)
        if (header := int(states["header_at"].max())) >= 0:
            self._last_header = batch.offset + header
        # The next step goes on in the last span's block.
        lengths, last = self._scratch.lengths, len(states) - 1
        device.copy(lengths[last * CODE_SYMBOLS :][:CODE_SYMBOLS], lengths)
        self._state = states[last].copy()
        self._state["bit"] += 8 * batch.offset
        return int(bounds[-1]), int(states["bit"][last]) - start

    def _find(self, batch: Batch, start: int, stop: int) -> np.ndarray:
        """`start`, and the first bit in each later span at which a block seems to start."""
        device, edges = self._device, np.append(np.arange(start, stop, 8 * SPAN_BYTES), stop)
        found = device.upload(edges[:-1].copy())
        items = (len(edges) - 2) * device.lockstep
        device.run(_find_block, items, batch.data, device.upload(edges), found)
        starts = device.download(found)
        starts = starts[starts < edges[1:]]
        if np.diff(starts, append=stop).max() > 8 * LONGEST_BLOCK:
            raise Unusual("its blocks are too long, or have no codes of their own")
        return starts

    def _inflate(self, batch: Batch, starts: np.ndarray, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """The end states of the spans that link up from the first, and the bounds of their symbols."""
        device, stops = self._device, np.append(starts[1:], stop)
        sizes = (stops - starts) // 8 + SPAN_BYTES // 8
        sizes[-1] += LONGEST_BLOCK
        slots = np.concatenate([[0], np.cumsum(self._ratio * sizes + WINDOW)])
        states = np.zeros(len(starts), STATE)
        states["due"], states[0] = deflate.BLOCK, self._state
        states["bit"], first, count = starts, 0, len(starts)
        for _ in range(MOST_REPAIRS):
            spans = Spans(*map(device.upload, (states.view(np.int64).copy(), stops, slots)))
            arguments = first, batch.data, batch.filled, LONGEST_BLOCK, self._scratch, spans
            device.run(_inflate_span, count * device.lockstep, *arguments)
            states = device.download(spans.states).view(STATE).copy()
            is_at_block = states["due"] == deflate.BLOCK
            is_linked = is_at_block[:-1] & (states["bit"][:-1] == starts[1:])
            first, count = int(np.append(is_linked, False).argmin()) + 1, 1
            if first == len(starts) or not is_at_block[first - 1] or states["bit"][first - 1] < starts[first]:
                break
            # That span started at no block. It starts again where the one before it ended.
            starts[first] = states["bit"][first] = states["bit"][first - 1]
            states["due"][first] = deflate.BLOCK
        return states[:first], slots

    def _resolve(self, slots: Array, bounds: Array) -> None:
        """Window 0 is known, and window n is the end of span n - 1."""
        device, symbols, spans = self._device, self._scratch.symbols, len(bounds) - 1
        windows, spare = self._windows
        device.run(_copy_tail, spans * device.lockstep, symbols, slots, bounds, windows)
        stride = 1
        while stride <= spans:
            device.run(_follow_markers, (spans + 1) * WINDOW // ENTRIES_PER_LANE, stride, windows, spare)
            windows, spare, stride = spare, windows, stride * (HOPS + 1)
        device.run(
            _write_text,
            spans * WRITERS_PER_SPAN * device.lockstep,
            symbols,
            slots,
            bounds,
            windows,
            self._text,
        )
        device.copy(windows[spans * WINDOW :][:WINDOW], self._windows[0])

    def _check(self, states: np.ndarray, bounds: np.ndarray) -> None:
        """Compare each member that has ended with its trailer."""
        device, trailers, ends = self._device, np.zeros(0, TRAILER), bounds[-1:]
        if states["trailers"].any():
            spans, places = np.nonzero(np.arange(states["trailers"].max()) < states["trailers"][:, None])
            fields = len(Trailer.FIELDS)
            words = (spans * MOST_TRAILERS + places)[:, None] * fields + np.arange(fields)
            trailers = device.download(device.take(self._scratch.trailers, device.upload(words))).view(
                TRAILER
            )
            ends = np.append(bounds[spans] + trailers["end"] - WINDOW, ends)
        crcs, sizes = stretch_crcs(device, self._text, ends).astype(np.int64), np.diff(ends, prepend=0)
        crcs[0] = crc32_combine(self._crc, int(crcs[0]), int(sizes[0]))
        sizes[0] += self._member_bytes
        if (trailers["sums"] != (crcs | sizes << 32)[:-1]).any():
            raise Unusual("its checksum does not match")
        self._crc, self._member_bytes = int(crcs[-1]), int(sizes[-1])
        self._last_member_bytes = int(sizes[-2]) if len(trailers) else self._last_member_bytes


@kernel
def _find_block(item: int, data: U8, edges: I64, found: I64) -> None:
    """For each lane of each span but the first: help to find a block."""
    span = item // lane_count() + 1
    found[span] = first_block(data, edges[span], edges[span + 1])


@kernel
def _inflate_span(
    item: int, first: int, data: U8, size: int, margin: int, scratch: Scratch, spans: Spans
) -> None:
    """For each lane of each span from the `first` on: help to inflate it."""
    span = first + item // lane_count()
    state, stop, tables = spans.states[span], spans.stops[span], scratch.tables[2 * TABLE_CELLS * span :]
    codes = Codes(scratch.lengths[CODE_SYMBOLS * span :], tables, tables[TABLE_CELLS:])
    trailers = scratch.trailers[MOST_TRAILERS * span : MOST_TRAILERS * (span + 1)]
    out = Inflated(scratch.symbols[spans.slots[span] : spans.slots[span + 1]], trailers)
    for at in range(lane_number(), WINDOW, lane_count()):
        out.symbols[at] = BYTE_VALUES + at
    if not lane_number():
        state.symbols, state.trailers, state.header_at = WINDOW, 0, -1
    tokens = scratch.tokens[STRETCH_BITS * lane_count() * span :]
    deflate.inflate_until(data, min(size, (stop >> 3) + margin), stop, state, codes, out, tokens, True)


@kernel
def _copy_tail(item: int, symbols: U16, slots: I64, bounds: I64, windows: U16) -> None:
    """For each lane of each span: copy its share of the last symbols to the next span's window."""
    span = item // lane_count()
    tail = symbols[slots[span] + bounds[span + 1] - bounds[span] :]
    for at in range(lane_number(), WINDOW, lane_count()):
        windows[(span + 1) * WINDOW + at] = tail[at]


@kernel
def _follow_markers(item: int, stride: int, windows: U16, out: U16) -> None:
    """For each lane's entries: follow markers, which point `stride` windows back, HOPS times or to a byte."""
    first = (item - lane_number()) * ENTRIES_PER_LANE + lane_number()
    for at in range(first, first + ENTRIES_PER_LANE * lane_count(), lane_count()):
        symbol, window, hops = windows[at], at // WINDOW, 0
        while symbol >= BYTE_VALUES and hops < HOPS:
            window, hops = window - stride, hops + 1
            symbol = windows[window * WINDOW + symbol - BYTE_VALUES]
        out[at] = symbol


@kernel
def _write_text(item: int, symbols: U16, slots: I64, bounds: I64, windows: U16, text: U8) -> None:
    """For each lane of each of a span's writers: turn its share of the symbols into text."""
    span, writer = item // lane_count() // WRITERS_PER_SPAN, item // lane_count() % WRITERS_PER_SPAN
    own, window = symbols[slots[span] + WINDOW :], windows[span * WINDOW :]
    out = text[bounds[span] : bounds[span + 1]]
    first, end = len(out) * writer // WRITERS_PER_SPAN, len(out) * (writer + 1) // WRITERS_PER_SPAN
    for at in range(first + lane_number(), end, lane_count()):
        symbol = own[at]
        out[at] = symbol if symbol < BYTE_VALUES else window[symbol - BYTE_VALUES]
