"""Arrays that are written through a mapping have the bytes of those that are not."""

import errno
import os

import numpy as np
import pytest

from sortig.io import arrays
from sortig.io.arrays import HUGE_PAGE, ArrayWriter, map_for_writing, maps_huge_pages


@pytest.fixture
def mapped(monkeypatch):
    """Every array from a device is mapped, whatever the file system. Gives the sizes of the mappings."""
    sizes = []

    def record(descriptor, offset, size):
        sizes.append(size)
        return map_for_writing(descriptor, offset, size)

    monkeypatch.setattr(arrays, "map_for_writing", record)
    monkeypatch.setattr(arrays, "maps_huge_pages", lambda _: True)
    monkeypatch.setattr(arrays, "MAPPED_THREADS", 1)
    monkeypatch.setattr(arrays, "LEAST_MAPPED_BYTES", 1)
    monkeypatch.setattr(arrays, "MOST_MAPPED_BYTES", 3 * HUGE_PAGE)
    return sizes


def test_mapped_and_plain_parts_join_to_what_numpy_saves(tmp_path, device, mapped):
    rng = np.random.default_rng(1)
    parts = [rng.integers(1, 2**64, size, np.uint64) for size in (3, HUGE_PAGE // 2, 5, HUGE_PAGE, 0, 77)]
    parts[3][:] = parts[5][:-1] = 0
    with ArrayWriter(tmp_path / "ours.npy", np.uint64) as writer:
        writer.append(device, device.upload(parts[0]))
        writer.append(device, device.upload(parts[1]))
        writer.append_host(parts[2])
        writer.skip(parts[3])
    with ArrayWriter(tmp_path / "ours.npy", np.uint64) as writer:
        writer.append(device, device.upload(parts[4]))
        writer.append(device, device.upload(parts[5]))
    np.save(tmp_path / "theirs.npy", np.concatenate(parts))
    assert (tmp_path / "ours.npy").read_bytes() == (tmp_path / "theirs.npy").read_bytes()
    assert mapped == [3 * 8, 3 * HUGE_PAGE, HUGE_PAGE, 77 * 8]


def refuse(code):
    def refused(*_, **__):
        raise OSError(code, os.strerror(code))

    return refused


def test_a_full_disk_is_an_error_that_names_the_file(tmp_path, device, mapped, monkeypatch):
    monkeypatch.setattr(os, "posix_fallocate", refuse(errno.ENOSPC))
    with (
        pytest.raises(OSError, match=r"No space.*a\.npy"),
        ArrayWriter(tmp_path / "a.npy", np.int64) as writer,
    ):
        writer.append(device, device.arange(10))


def test_a_file_system_that_cannot_map_gets_plain_writes(tmp_path, monkeypatch):
    monkeypatch.setattr("mmap.mmap", refuse(errno.ENODEV))
    assert not maps_huge_pages(tmp_path)
    assert not list(tmp_path.iterdir())


def test_so_does_one_that_maps_small_pages(tmp_path, monkeypatch):
    monkeypatch.setattr("mmap.MADV_HUGEPAGE", arrays.mmap.MADV_RANDOM)
    assert not maps_huge_pages(tmp_path)
