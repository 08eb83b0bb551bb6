import numpy as np
import pytest

from sortig.compute.device.base import TRANSFER_BYTES
from sortig.errors import OutOfMemoryError

SIZES = [0, 1, 2, 255, 4096, 4097, 70_001, 1_300_000]


def skewed_keys(rng, size, low_bit, high_bit):
    keys = rng.integers(0, 2**64, size, dtype=np.uint64)
    keys[rng.random(size) < 0.3] = 2**64 - 1
    keys[rng.random(size) < 0.3] >>= np.uint64(40)
    used = (1 << high_bit) - (1 << low_bit)
    return keys & np.uint64(used) | np.uint64(0x9E3779B97F4A7C15 & ~used)


@pytest.mark.parametrize("bits", [(0, 64), (2, 61), (40, 64), (63, 64), (7, 9)])
@pytest.mark.parametrize("dtype", [None, np.uint32, np.uint64])
def test_sort_is_numpys_stable_sort(device, bits, dtype):
    rng = np.random.default_rng(1)
    for size in SIZES:
        keys = skewed_keys(rng, size, *bits)
        values = dtype and device.arange(size, dtype)
        sorted_keys, order = device.sort(device.upload(keys), values, *bits)
        assert np.array_equal(device.download(sorted_keys), np.sort(keys))
        if dtype:
            assert np.array_equal(device.download(order), np.argsort(keys, kind="stable"))


@pytest.mark.parametrize("depth", [2, 30, 300, 3000])
def test_copies_of_a_key_among_its_variants_sort_stably(device, depth):
    rng = np.random.default_rng(depth)
    keys = rng.choice(rng.integers(0, 2**64, 200_000 // depth, dtype=np.uint64), 200_000)
    keys ^= (rng.random(len(keys)) < 0.1).astype(np.uint64) << rng.integers(0, 64, len(keys), dtype=np.uint64)
    alone, _ = device.sort(device.upload(keys.copy()))
    _, order = device.sort(device.upload(keys.copy()), device.arange(len(keys), np.uint32))
    assert np.array_equal(device.download(alone), np.sort(keys))
    assert np.array_equal(device.download(order), np.argsort(keys, kind="stable"))


@pytest.mark.parametrize(
    ("least", "span", "size"),
    [(2**63 - 1, 2, 20_000), (2**64 - 2, 2, 20_000), (2**63 - 12_345, 2**40, 1 << 23)],
    ids=["across the sign bit", "the greatest keys", "the most buckets"],
)
def test_keys_in_a_range_that_starts_anywhere_sort(device, least, span, size):
    keys = np.random.default_rng(5).integers(least, least + span, size, dtype=np.uint64)
    keys[:2] = least + span - 1, least
    sorted_keys, _ = device.sort(device.upload(keys.copy()))
    assert np.array_equal(device.download(sorted_keys), np.sort(keys))


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.uint32, np.int64])
def test_offsets_and_nonzero(device, dtype):
    rng = np.random.default_rng(2)
    for size in [*SIZES, 1 << 14]:
        counts = (rng.integers(-100, 100, size) * rng.integers(0, 2, size)).astype(dtype)
        offsets, total = device.offsets(device.upload(counts))
        assert np.array_equal(device.download(offsets), np.cumsum([0, *counts.tolist()]))
        assert total == counts.sum(dtype=np.int64)
        assert np.array_equal(device.download(device.nonzero(device.upload(counts))), np.flatnonzero(counts))


def test_copies_larger_than_the_pinned_buffers(device):
    values = np.random.default_rng(3).integers(0, 2**32, 5 * TRANSFER_BYTES // 4 + 3, dtype=np.uint32)
    assert np.array_equal(device.download(device.concatenate([device.upload(values)])[1:]), values[1:])


def test_pinned_values_upload_again_and_again(device):
    values = np.random.default_rng(4).integers(0, 2**64, TRANSFER_BYTES // 4 + 3, dtype=np.uint64)
    pinned = device.pin(values.copy())
    for start in 0, 5:
        assert np.array_equal(device.download(device.upload(pinned[start:])), values[start:])


def test_arrays_count_against_the_budget_while_they_live(device):
    before = device.available()
    part = device.empty(1 << 20, np.uint8)[:10]
    assert device.available() == before - (1 << 20)
    del part
    assert device.available() == before


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["gpu"], indirect=True)
def test_the_gpu_budget_is_a_limit(device):
    device.empty(device.budget // 8, np.uint8)
    held = device.empty(device.budget - (1 << 20), np.uint8)
    with pytest.raises(OutOfMemoryError, match="gpu_memory"):
        device.empty(2 << 20, np.uint8)
    assert held.nbytes <= device.memory.take_peak() <= device.budget
