"""The BGZF that sortig writes, against Python's gzip."""

import gzip
import io
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from sortig.compute.device.cpu import CpuDevice
from sortig.io import bgzf


def written(text):
    with CpuDevice(2**28, 1) as device, bgzf.BgzfWriter(file := io.BytesIO()) as writer:
        writer.append(device, np.frombuffer(text, np.uint8))
    return file.getvalue()


@pytest.mark.parametrize("size", [0, 1, 2, 9, 300, 2**16 - 1, 2**16, 2**16 + 1, 200_000])
@pytest.mark.parametrize("letters", [b"\0", b"A", b"ACGT", b"\0\0\0\xff"])
def test_gzip_reads_it_back(size, letters):
    text = bytes(random.Random(size).choices(letters, k=size))
    assert gzip.decompress(written(text)) == text


def test_the_bytes_do_not_depend_on_where_the_compressor_lies_in_memory(monkeypatch):
    """Each block repeats its start, which is what a stray entry in a hash table would find."""
    monkeypatch.setattr(bgzf, "BLOCK_BYTES", 1024)
    starts = np.random.default_rng(1).integers(1, 256, (20_000, 16), np.uint8)
    text = np.hstack([starts, np.zeros((len(starts), 8), np.uint8), starts[:, 2:]])
    text = np.pad(text, ((0, 0), (0, 1024 - text.shape[1]))).tobytes()
    with ThreadPoolExecutor(2) as pool:
        assert len(set(pool.map(written, [text] * 2))) == 1
