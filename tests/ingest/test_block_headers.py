"""A dynamic block's header is sound where zlib says so, also with codes that no encoder writes."""

import random
import zlib

import numpy as np

from sortig.compute.kernel.language import I64, U8, kernel
from sortig.compute.kernel.native import call
from sortig.io.block_search import find_block
from sortig.io.deflate import InflateState
from sortig.io.huffman import CODE_SYMBOLS, read_lengths

ORDER = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15]


@kernel
def read_header(_: int, data: U8, lengths: U8, out: I64) -> None:
    out[0], out[1] = read_lengths(data, 3, lengths)


def whole_code(rng, size, longest):
    lengths = [0]
    while len(lengths) < size:
        split = lengths.pop(rng.choice([at for at, own in enumerate(lengths) if own < longest]))
        lengths += [split + 1] * 2
    return rng.sample(lengths, size)


def odd_code(rng, symbols):
    whole = whole_code(rng, rng.randint(2, symbols), 15)
    lengths = rng.choice([whole, whole, whole, whole[1:], [1, *whole[1:]], [], [1], [2], [2, 2]])
    return rng.sample(lengths + [0] * (symbols - len(lengths)), symbols)


def header(rng, literals, distances):
    """Its bits, in the order of the stream."""
    widths, codes, code = whole_code(rng, len(ORDER), 7), {}, 0
    for width, symbol in sorted((width, symbol) for symbol, width in enumerate(widths)):
        codes[symbol], code = f"{code:07b}"[:width], code + (128 >> width)
    fields = [(0, 1), (2, 2), (len(literals) - 257, 5), (len(distances) - 1, 5), (15, 4)]
    fields += [(widths[symbol], 3) for symbol in ORDER]
    bits = "".join(f"{value:0{width}b}"[::-1] for value, width in fields)
    return bits + "".join(codes[length] for length in literals + distances)


def is_sound_to_zlib(data):
    try:
        zlib.decompressobj(-15).decompress(data, 1)
    except zlib.error as error:
        return "set" not in str(error) and "missing end-of-block" not in str(error)
    return True


def test_headers_are_judged_and_read_as_by_zlib():
    rng, sound = random.Random(4), 0
    for _ in range(600):
        literals, distances = odd_code(rng, rng.randint(257, 286)), odd_code(rng, rng.randint(2, 30))
        if rng.random() < 0.8:
            longest = literals.index(max(literals))
            literals[256], literals[longest] = literals[longest], literals[256]
        bits = header(rng, literals, distances)
        data = np.frombuffer(int(bits[::-1], 2).to_bytes(2000, "little"), np.uint8)
        lengths, out = np.full(CODE_SYMBOLS, 9, np.uint8), np.zeros(2, np.int64)
        call(read_header, data, lengths, out)
        assert out[0] == is_sound_to_zlib(data)
        if out[0]:
            sound += 1
            assert out[1] == len(bits)
            assert lengths.tolist() == [*(literals + [0] * 32)[:288], *(distances + [0] * 32)[:32]]
    assert 100 < sound < 500


def test_a_header_is_found_at_any_bit():
    rng, state = random.Random(5), InflateState()
    for skipped in range(200):
        bits = "1" * skipped + header(rng, whole_code(rng, 280, 15), whole_code(rng, 30, 15))
        data = np.frombuffer(int(bits[::-1], 2).to_bytes(2000, "little"), np.uint8)
        call(find_block, data, 1000, state)
        assert state.bit == skipped
