"""The checksum of a file, against zlib's."""

import zlib

import numpy as np
import pytest

from sortig.io import arrays, checksums
from sortig.io.arrays import ArrayWriter
from sortig.io.checksums import SPAN_BYTES, file_crc, written_crc


@pytest.mark.parametrize("size", [0, 1, SPAN_BYTES, 2 * SPAN_BYTES + 5])
def test_a_file_is_read_in_spans(tmp_path, size):
    (path := tmp_path / "file").write_bytes(data := np.random.default_rng(size).bytes(size))
    assert file_crc(str(path), 2) == zlib.crc32(data)


def write_parts(path, device, seed):
    """Arrays of the device and of the host, and holes, in a random order."""
    rng = np.random.default_rng(seed)
    with ArrayWriter(path, np.uint64) as writer:
        ways = lambda own: writer.append(device, device.upload(own)), writer.append_host, writer.skip
        for way in rng.permutation(6) % 3:
            ways[way](rng.integers(0, 2**64, rng.choice([0, 3, 700_001]), np.uint64))


@pytest.mark.parametrize("is_mapped", [False, True])
@pytest.mark.parametrize("name", ["a.npy", "a.int64"])
def test_a_new_array_is_not_read_again(tmp_path, device, monkeypatch, name, is_mapped):
    monkeypatch.setattr(arrays, "maps_huge_pages", lambda _: is_mapped)
    monkeypatch.setattr(arrays, "MAPPED_THREADS", 1)
    monkeypatch.setattr(arrays, "LEAST_MAPPED_BYTES", 1)
    monkeypatch.setattr(checksums, "SPAN_BYTES", -1)
    monkeypatch.setattr(checksums, "file_crc", None)
    for seed in range(8):
        write_parts(tmp_path / name, device, seed)
        moved = (tmp_path / name).rename(tmp_path / "moved")
        assert written_crc(moved, 1) == zlib.crc32(moved.read_bytes())


@pytest.mark.parametrize("change", ["reopened", "joined", "replaced"])
def test_one_that_holds_other_bytes_too_is_read(tmp_path, change):
    path, values = tmp_path / "a.npy", np.arange(SPAN_BYTES // 8 + 1)
    np.save(tmp_path / "other.npy", values + 1)
    with ArrayWriter(path, np.int64) as writer:
        writer.append_host(values)
        if change == "joined":
            writer.append_file(tmp_path / "other.npy")
    if change == "reopened":
        with ArrayWriter(path, np.int64) as writer:
            writer.append_host(values)
    if change == "replaced":
        (tmp_path / "other.npy").replace(path)
    assert written_crc(path, 1) == zlib.crc32(path.read_bytes())
