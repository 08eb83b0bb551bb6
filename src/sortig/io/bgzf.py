"""Writes BGZF: gzip in blocks, which many threads compress and which an index can point into."""

import struct
from array import array
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import BinaryIO, NamedTuple

import numpy as np
from isal import isal_zlib

from sortig.compute.device.base import Array, Device

BLOCK_BITS = 16
BLOCK_BYTES = 1 << BLOCK_BITS
"""Reads always compress, so a block stays within this size too. It divides the pieces of a transfer."""
LEVEL = 1
"""ISA-L gives the same bytes on old and new x86 processors at this level, but not at level 3."""
GZIP_WINDOW, GZIP_HEADER_BYTES = 31, 10
HEADER = bytes.fromhex("1f8b08040000000000ff060042430200")
STORED_BYTE = bytes.fromhex("000100feff")
"""The header of a deflate block that holds one byte as it is."""
TRAILER = struct.Struct("<II")
END_BLOCK = HEADER + bytes.fromhex("1b0003000000000000000000")


class Blocks(NamedTuple):
    data: bytes
    """Joined, since each write must win the GIL back from the threads that compress."""
    sizes: list[int]


def _member(text: memoryview) -> bytes:
    """A gzip member of all but the first byte, which is its dictionary.

    Without a dictionary ISA-L hashes an address of its own, and so a rare block differs from run to run.
    """
    packer = isal_zlib.compressobj(LEVEL, wbits=GZIP_WINDOW, zdict=text[:1])
    return packer.compress(text[1:]) + packer.flush()


def _block(text: memoryview, member: bytes) -> bytes:
    """The first byte is stored before the member's body."""
    (crc, size), first = TRAILER.unpack(member[-TRAILER.size :]), text[:1]
    trailer = TRAILER.pack(isal_zlib.crc32_combine(isal_zlib.crc32(first), crc, size), len(text))
    rest = b"".join([STORED_BYTE, first, member[GZIP_HEADER_BYTES : -TRAILER.size], trailer])
    return HEADER + struct.pack("<H", len(HEADER) + 1 + len(rest)) + rest


def _blocks(data: memoryview) -> Blocks:
    texts = [data[at : at + BLOCK_BYTES] for at in range(0, len(data), BLOCK_BYTES)]
    # All members come first: with many threads, Python code between the calls of ISA-L halves the speed.
    blocks = list(map(_block, texts, list(map(_member, texts))))
    return Blocks(b"".join(blocks), list(map(len, blocks)))


class BgzfWriter(AbstractContextManager["BgzfWriter"]):
    """Blocks are cut at fixed places, so the file does not depend on how its text arrives."""

    def __init__(self, file: BinaryIO, header: bytes = b"") -> None:
        """The `header` gets blocks of its own, and is not counted as text."""
        self._file, self._left, self._writer = file, b"", ThreadPoolExecutor(1)
        self._written: Future[None] = self._writer.submit(
            file.writelines, [first := _blocks(memoryview(header)).data]
        )
        self._sizes = array("q", [len(first)])

    def __exit__(self, failure: object, *_: object) -> None:
        with self._writer:
            if failure is None:
                self._write([_blocks(memoryview(self._left))])
                self._written.result()
                self._file.write(END_BLOCK)

    def append(self, device: Device, text: Array) -> None:
        first = min(-len(self._left) % BLOCK_BYTES, len(text))
        end = len(text) - (len(text) - first) % BLOCK_BYTES
        self._left += device.download(text[:first]).tobytes()
        pieces = {}
        if len(self._left) == BLOCK_BYTES:
            pieces[-1], self._left = _blocks(memoryview(self._left)), b""
        device.drain(text[first:end], lambda at, piece: pieces.update({at: _blocks(piece.data)}))
        self._left += device.download(text[end:]).tobytes()
        self._write([pieces[at] for at in sorted(pieces)])

    def _write(self, pieces: list[Blocks]) -> None:
        """Beside the making of the next."""
        self._sizes.extend(size for own in pieces for size in own.sizes)
        self._written.result()
        self._written = self._writer.submit(self._file.writelines, [own.data for own in pieces])

    def virtual_offsets(self, places: np.ndarray) -> np.ndarray:
        """Of places in the text, once all is written."""
        return np.cumsum(self._sizes)[places >> BLOCK_BITS] << BLOCK_BITS | places & BLOCK_BYTES - 1
