"""Parses a file in chunks, on many threads.

A thread cannot know where in the grammar its chunk starts, so it guesses the state at some early byte and
parses from there. One thread then takes the chunks in order, carries the true state up to that byte, and
parses the rest again if the guess was wrong:

    chunk    IIII/@ r7/ACGT/+/IIII/@r8/AC
             |-----|--------------------|
             in order    in parallel
"""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future, wait
from io import BufferedReader
from pathlib import Path

import numpy as np
from isal.isal_zlib import crc32, crc32_combine

from sortig.compute.kernel.native import call
from sortig.errors import MachineError, SortigError
from sortig.io import faults, parser
from sortig.io.compression import CompressionError, end_block_warning
from sortig.io.input_text import Fetch, PlainFile, Text, open_text
from sortig.io.parser import Grammar, ParserState

CHUNK_BYTES = 2**23
"""Large enough that the Python around each chunk does not hold up sixteen threads."""
TILE_BYTES = 2**14
SPARE_CHUNKS = 4
SHOWN_NAME_BYTES = 100
GRAMMAR_WORDS = len(Grammar.FIELDS)


class Chunk:
    """Buffers that are used over and over. `bases` and the next three hold what the parser made."""

    def __init__(self, number: int, size: int, keeps_text: bool) -> None:
        self.number = number
        self.buffer = np.empty(size, np.uint8)
        self.text = self.buffer[:0]
        arrays = (np.empty(size, dtype) for dtype in (np.uint8, np.uint8, np.int64))
        self._out = parser.Parsed._make([*arrays, np.empty(size * keeps_text, np.uint8)])
        self.bases, self.names, self.starts, self.qualities = self._out
        self.crc = (0, 0)
        """The CRC-32 and the size of its part of a plain file."""
        self.in_use: Future[None] | None = None
        """Work that still reads the outputs; they are kept until it is done."""
        self._flags = np.empty(TILE_BYTES, np.uint8)
        self._guessed: list[int] = []
        self._guessed_at = 0
        self._ahead = ParserState()

    def wait(self) -> None:
        if self.in_use:
            self.in_use.result()

    def end_line(self) -> int:
        """Fetch the line end that a file's last line may lack."""
        self.buffer[0] = parser.LF
        return 1

    def parse_ahead(self, fetch: Fetch, form: int, summed: bool) -> "Chunk":
        self.text = self.buffer[: fetch()]
        self.crc = (crc32(self.text.data), len(self.text)) if summed else (0, 0)
        self.wait()
        call(parser.guess, self.text, form, self._ahead)
        self._guessed, self._guessed_at = self._ahead.words[:GRAMMAR_WORDS].tolist(), self._ahead.at
        self._parse(self._guessed_at, len(self.text), self._ahead)
        return self

    def finish(self, state: ParserState) -> None:
        """Take the true `state` from the chunk's start to its end, or to a fault."""
        at, out = self._guessed_at, self._out
        state.words[GRAMMAR_WORDS:] = 0
        self._parse(0, at, state)
        first = [0, 0, 0, 0]
        if state.fault or state.words[:GRAMMAR_WORDS].tolist() != self._guessed:
            self._parse(at, len(self.text), state)
        else:
            sizes = [state.bases, state.names, state.records, state.qualities]
            first = [at - size for size in sizes]
            out.starts[: state.records] += first[0]
            for array, size in zip(out, sizes, strict=True):
                array[at - size : at] = array[:size]
            self._ahead.skipped += state.skipped
            state.copy_from(self._ahead)
        self.bases = out.bases[first[0] : state.bases]
        self.names = out.names[first[1] : state.names]
        self.starts = out.starts[first[2] : state.records]
        self.starts -= first[0]
        self.qualities = out.qualities[first[3] : state.qualities]

    def _parse(self, start: int, stop: int, state: ParserState) -> None:
        call(parser.parse, self.text, start, stop, state, self._out, self._flags)


class ChunkReader:
    """Yields a file's chunks in order. While one is out, the totals are those of the chunks before it."""

    def __init__(
        self,
        path: Path | str,
        pool: Executor,
        threads: int,
        text: Text | None = None,
        keeps_text: bool = False,
    ) -> None:
        """With a `text`, `path` only names it in errors."""
        self._path, self._pool, self._threads, self._text = path, pool, threads, text
        self._keeps_text, self.is_fastq = keeps_text, False
        self.lone_reads: int | None = None
        self.crc: int | None = None
        """The CRC-32 of a plain file, summed while its chunks are in the cache."""
        self._state = ParserState()
        self._head = self._last_names = b""
        self.text_bytes = self.bases = self.skipped = self.records = 0
        self.warnings: list[str] = []

    def __iter__(self) -> Iterator[Chunk]:
        if self._text:
            yield from self._read(self._text)
            return
        with self._open() as file:
            try:
                yield from self._read(open_text(file, self._pool, self._threads, CHUNK_BYTES))
            except CompressionError as error:
                where = f" after record {self.records:,}" if self.records else ""
                raise SortigError(f"{self._path}: {error}{where}; copy or download it again") from None

    def _open(self) -> BufferedReader:
        """A file that one node cannot open may be on a mount that another has."""
        try:
            return open(self._path, "rb")
        except FileNotFoundError:
            raise MachineError(f"{self._path}: no such file; check the path") from None
        except IsADirectoryError:
            raise SortigError(f"{self._path}: is a folder; list the files in it") from None
        except OSError as error:
            raise MachineError(f"{self._path}: cannot be read: {error.strerror}") from None

    def _read(self, text: Text) -> Iterator[Chunk]:
        chunks = self._parse_ahead(text)
        self.crc = 0 if isinstance(text, PlainFile) else None
        for chunk in chunks:
            chunk.finish(self._state)
            if len(self._head) < faults.HEAD_BYTES:
                self._head += chunk.text[: faults.HEAD_BYTES - len(self._head)].tobytes()
            names = self._last_names + chunk.names[-SHOWN_NAME_BYTES:].tobytes()
            self._last_names = names[-SHOWN_NAME_BYTES:]
            if self._state.fault:
                self.records += len(chunk.starts)
                fault = faults.describe_fault(self._state, chunk.text)
                if not isinstance(text, PlainFile) and not faults.other_format(self._head):
                    # Corrupt compression first shows as nonsense, and only later in its checksum.
                    deque(chunks, maxlen=0)
                raise self._error(fault)
            yield chunk
            if self.crc is not None and chunk.crc[1]:
                self.crc = crc32_combine(self.crc, *chunk.crc)
            self.text_bytes += len(chunk.text)
            self.bases += len(chunk.bases)
            self.skipped += self._state.skipped
            self.records += len(chunk.starts)
        if cause := faults.describe_end(self._state):
            raise self._error(cause)
        self.is_fastq, self.lone_reads = self._state.format == parser.FASTQ, text.lone_reads
        if text.lacks_end_block:
            self.warnings.append(end_block_warning(self._path, self.records))

    def _parse_ahead(self, text: Text) -> Iterator[Chunk]:
        made: list[Chunk] = []
        free: list[Chunk] = []
        ahead: deque[Future[Chunk]] = deque()
        try:
            while True:
                # There is nothing to guess from until the format is known.
                depth = self._threads + SPARE_CHUNKS if self._state.format else 1
                while ahead and (len(ahead) >= depth or ahead[0].done()):
                    free.append(ahead.popleft().result())
                    yield free[-1]
                if not free:
                    made.append(Chunk(len(made), CHUNK_BYTES, self._keeps_text))
                    free.append(made[-1])
                chunk = free.pop(0)
                fetch, form = text.claim(chunk.buffer), self._state.format
                summed = bool(fetch) and isinstance(text, PlainFile)
                ahead.append(self._pool.submit(chunk.parse_ahead, fetch or chunk.end_line, form, summed))
                if not fetch:
                    break
            while ahead:
                yield ahead.popleft().result()
            for chunk in made:
                chunk.wait()
        finally:
            wait(ahead)

    def _error(self, cause: str) -> SortigError:
        if other := faults.other_format(self._head):
            return SortigError(f"{self._path}: is not FASTA or FASTQ: it looks like {other}")
        if not self.records:
            return SortigError(
                f"{self._path}: is not FASTA or FASTQ: the first record must start with '>' or '@', "
                "and comment lines before it with '#' or ';'"
            )
        name = self._last_names.removesuffix(b"\n").rpartition(b"\n")[2].decode(errors="replace")
        name = next(iter(name.split()), "")
        return SortigError(f"{self._path}: record {self.records:,} ({name!r}) {cause}")
