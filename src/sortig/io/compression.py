"""Decompresses gzip, bzip2, xz and zstd in order, one member after another.

The libraries' own file classes take a damaged later member of bzip2 or xz for the end of the file.
"""

import re
import sys
import zlib
from collections.abc import Generator
from io import BufferedReader
from typing import Any

from isal import igzip_lib

HEADER_BYTES = 18
READ_BYTES = 2**16
PIECE_BYTES = 2**18
ZSTD_LONGEST_WINDOW_BITS = 31

_MAGIC = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9]",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
}
_BGZF_HEADER = re.compile(rb"\x1f\x8b\x08\x04.{8}BC", re.DOTALL)


class CompressionError(Exception):
    """The message completes a sentence that starts with the file's name."""


def truncated(compression: str) -> CompressionError:
    return CompressionError(f"is truncated: its {compression} data ends early")


def corrupt(compression: str, cause: object) -> CompressionError:
    return CompressionError(f"has corrupt {compression} data ({cause})")


def compression_of(start: bytes) -> str | None:
    return next((name for name, magic in _MAGIC.items() if re.match(magic, start)), None)


def first_text(start: bytes, size: int) -> bytes | None:
    """Up to so many bytes of a plain or gzipped file that starts so. None if the gzip is corrupt."""
    try:
        return (
            zlib.decompressobj(31).decompress(start, size)
            if compression_of(start) == "gzip"
            else start[:size]
        )
    except zlib.error:
        return None


def is_bgzf(header: bytes) -> bool:
    """BGZF should end with an empty member, so that a cut between two members shows."""
    return bool(_BGZF_HEADER.match(header))


def end_block_warning(path: object, records: int) -> str:
    return (
        f"{path}: has no BGZF end block, which is usual from bcl2fastq; "
        f"otherwise it may be cut short after record {records:,}"
    )


def _new_decoder(compression: str) -> tuple[Any, Any]:
    """A decoder of one member, with the interface of `bz2.BZ2Decompressor`, and the error that it raises."""
    if compression == "gzip":
        return igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP), igzip_lib.IsalError
    if compression == "bzip2":
        import bz2

        return bz2.BZ2Decompressor(), OSError
    if compression == "xz":
        import lzma

        return lzma.LZMADecompressor(lzma.FORMAT_XZ), lzma.LZMAError
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    options = {zstd.DecompressionParameter.window_log_max.value: ZSTD_LONGEST_WINDOW_BITS}
    return zstd.ZstdDecompressor(options=options), zstd.ZstdError


def decompress(file: BufferedReader, compression: str) -> Generator[bytes, None, bool]:
    """Pieces of the text, none of them empty. It returns whether that was BGZF without its end block."""
    data, more_due = b"", False
    while data := _next_member(file, data):
        if compression_of(data) != compression:
            raise corrupt(compression, "other data follows its end")
        decoder, error_type = _new_decoder(compression)
        in_bgzf, more_due = is_bgzf(data), False
        while not decoder.eof:
            at_end = decoder.needs_input and not (data := data or file.read(READ_BYTES))
            try:
                piece, data = decoder.decompress(data, PIECE_BYTES), b""
            except error_type as error:
                raise corrupt(compression, error) from None
            if piece:
                more_due = in_bgzf
                yield piece
            elif at_end and not decoder.eof:
                raise truncated(compression)
        data = decoder.unused_data
    return more_due


def _next_member(file: BufferedReader, data: bytes) -> bytes:
    """Pass over padding, and read on until a whole header is in hand."""
    while len(data := data.lstrip(b"\0")) < HEADER_BYTES and (more := file.read(READ_BYTES)):
        data += more
    return data
