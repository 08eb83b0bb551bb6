"""CRC-32 on a device. That of a stretch is the XOR of its pieces', each shifted past the bytes after it."""

import numpy as np
from isal.isal_zlib import crc32, crc32_combine

from sortig.compute.device.base import Array, Device
from sortig.compute.device.offsets import count_below
from sortig.compute.kernel.language import I64, U8, U32, atomic_xor, helper, kernel, load_word, lsr, unrolled
from sortig.io.checksums import ALL_BITS

PIECE_BYTES = 2**12
POLYNOMIAL, ONE = 0xEDB88320, 0x80000000
"""A polynomial's lowest term is its top bit."""
POWERS_AT = 256
TABLE = np.array(
    [crc32(bytes([byte]), ALL_BITS) ^ ALL_BITS for byte in range(POWERS_AT)]
    + [crc32_combine(ONE, 0, 2**bit) for bit in range(40)],
    np.uint32,
)
"""Each byte's remainder; then the factors that shift a CRC past 1, 2, 4 and more bytes."""


def stretch_crcs(device: Device, data: Array, ends: np.ndarray) -> np.ndarray:
    """Of the stretches from 0 to the first of the `ends`, from there to the second, and so on."""
    size, crcs = int(ends[-1]), device.zeros(len(ends), np.uint32)
    arrays = data[:size], device.upload(ends.astype(np.int64)), device.upload(TABLE), crcs
    device.run(_add_piece, -(-size // PIECE_BYTES), *arrays)
    return device.download(crcs)


@helper
def _multiply(a: int, b: int) -> int:
    product = 0
    for bit in range(32):
        product ^= b & -(a >> 31 - bit & 1)
        b = b >> 1 ^ POLYNOMIAL & -(b & 1)
    return product


@kernel
def _add_piece(piece: int, data: U8, ends: I64, table: U32, crcs: U32) -> None:
    """For each piece of the data: add its share to the CRC of each stretch that it touches."""
    start, stop = piece * PIECE_BYTES, min((piece + 1) * PIECE_BYTES, len(data))
    stretch = count_below(ends, start + 1)
    while start < stop:
        end, crc = min(ends[stretch], stop), ALL_BITS
        for at in range(start, end - 7, 8):
            crc ^= load_word(data, at)
            for _ in unrolled(8):
                crc = table[crc & 255] ^ lsr(crc, 8)
        for at in range(end - (end - start) % 8, end):
            crc = table[(crc ^ data[at]) & 255] ^ crc >> 8
        crc, after, power = crc ^ ALL_BITS, ends[stretch] - end, POWERS_AT
        while after:
            crc = _multiply(table[power], crc) if after & 1 else crc
            after, power = after >> 1, power + 1
        atomic_xor(crcs, stretch, crc)
        start, stretch = end, stretch + 1
