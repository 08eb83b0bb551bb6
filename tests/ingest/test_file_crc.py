"""The checksum of a file, against zlib's."""

import os
import zlib

import pytest

from sortig.io.inputs import SPAN_BYTES, file_crc


@pytest.mark.parametrize("written", [[], [0], [SPAN_BYTES - 1], [SPAN_BYTES], [2 * SPAN_BYTES + 4]])
def test_holes_count_as_zeros(tmp_path, written):
    with (path := tmp_path / "sparse").open("wb") as file:
        file.truncate(2 * SPAN_BYTES + 5)
        for offset in written:
            os.pwrite(file.fileno(), b"x", offset)
    assert file_crc(str(path), 2) == zlib.crc32(path.read_bytes())
