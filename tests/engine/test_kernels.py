"""The kernel language against Python's own integers, on both backends."""

import random
from typing import NamedTuple

import numpy as np
import pytest

from sortig.compute.cache import cached
from sortig.compute.kernel.language import (
    I8,
    I32,
    I64,
    U8,
    U32,
    U64,
    atomic_add,
    atomic_cas,
    atomic_max,
    atomic_min,
    atomic_or,
    below,
    byte_swap,
    find_byte,
    helper,
    kernel,
    leading_zeros,
    local,
    lsr,
    mulhi,
    popcount,
    trailing_zeros,
    unrolled,
    wrapped,
)
from sortig.compute.kernel.native import call
from sortig.compute.kernel.statements import KernelError

RESULTS = 14
WORD = 2**64


@kernel
def operate(item: int, lefts: I64, rights: U64, out: I64) -> None:
    a, b, at = lefts[item], rights[item], RESULTS * item
    out[at], out[at + 1], out[at + 2] = a * b - ~a, a << (b & 63), a >> (b & 63)
    out[at + 3], out[at + 4], out[at + 5] = lsr(a, b & 63), below(a, b), mulhi(a, b)
    out[at + 6], out[at + 7], out[at + 8] = popcount(a), leading_zeros(a), trailing_zeros(a)
    out[at + 9], out[at + 10], out[at + 11] = byte_swap(a), min(a, b, 7), 0 <= a < b or not b
    out[at + 12], out[at + 13] = lsr(a, 1) // (lsr(b, 20) + 1), lsr(a, 1) % (lsr(b, 20) + 1)


def test_operators_are_pythons_on_wrapping_words(device):
    rng = random.Random(1)
    values = [0, 1, -1, 2**63 - 1, -(2**63), *(wrapped(rng.getrandbits(64)) >> 4 * i for i in range(16))]
    pairs = [(a, b) for a in values for b in values]
    expected = []
    for a, b in pairs:
        ua, ub = a % WORD, b % WORD
        expected += [a * b - ~a, a << (b & 63), a >> (b & 63), ua >> (b & 63), ua < ub, ua * ub >> 64]
        expected += [ua.bit_count(), 64 - ua.bit_length(), (ua & -ua).bit_length() - 1 if a else 64]
        expected += [int.from_bytes(ua.to_bytes(8), "little"), min(a, b, 7), 0 <= a < b or not b]
        expected += divmod(ua >> 1, (ub >> 20) + 1)
    lefts, rights = np.array(pairs, np.int64).T
    out = device.empty(len(expected), np.int64)
    device.run(operate, len(pairs), device.upload(lefts), device.upload(rights.view(np.uint64)), out)
    assert device.download(out).tolist() == list(map(wrapped, expected))


class Walk(NamedTuple):
    steps: I8
    limit: int


@helper
def walk(path: Walk, start: int) -> tuple[int, int]:
    total = 0
    for at in range(start, -1, -1):
        if path.steps[at] == 0:
            continue
        while total > path.limit:
            total -= 7
            if total % 5 == 0:
                break
        if total < -path.limit:
            return at, total
        total += int(path.steps[at]) if at & 1 else -abs(int(path.steps[at])) + 20
    return -1, total


@kernel
def walk_all(item: int, path: Walk, text: U8, out: I32) -> None:
    kept = local(2)
    kept[0], kept[1] = walk(path, item)
    out[item] = kept[0] * 1000 + kept[1] + find_byte(text, 3, item, len(text))


@kernel
def list_digits(item: int, out: I64) -> None:
    left = item
    for place in unrolled(3):
        out[3 * item + place], left = left % 10, left // 10
        if not left:
            return


def test_an_unrolled_loop_runs_in_order_and_may_return(device):
    device.run(list_digits, 1100, out := device.full(3300, -1, np.int64))
    expected = [[*map(int, str(item)[::-1]), -1, -1][:3] for item in range(1100)]
    assert device.download(out).reshape(-1, 3).tolist() == expected


def test_control_flow_is_pythons(device):
    steps = np.random.default_rng(2).integers(-30, 30, 300).astype(np.int8)
    out = device.empty(len(steps), np.int32)
    device.run(walk_all, len(steps), Walk(device.upload(steps), 40), device.upload(steps.view(np.uint8)), out)
    walks = [walk(Walk(steps, 40), item) for item in range(len(steps))]
    threes = [(steps.tobytes() + b"\3").index(3, item) for item in range(len(steps))]
    expected = [at * 1000 + total + three for (at, total), three in zip(walks, threes, strict=True)]
    assert device.download(out).tolist() == expected


@kernel
def contend(item: int, signed: I32, unsigned: U32, wide: U64) -> None:
    atomic_min(signed, 0, 5 - item)
    atomic_max(unsigned, 0, -item)
    atomic_or(wide, 0, 1 << (item & 63))
    atomic_add(wide, 1, item)
    if atomic_cas(signed, 1, -1, item) == -1:
        atomic_add(unsigned, 1, 1)


def test_atomics_respect_the_dtype(device):
    arrays = device.full(2, -1, np.int32), device.zeros(2, np.uint32), device.zeros(2, np.uint64)
    device.run(contend, 100_000, *arrays)
    signed, unsigned, wide = (device.download(array).tolist() for array in arrays)
    assert (signed[0], unsigned, wide) == (5 - 99_999, [2**32 - 1, 1], [WORD - 1, sum(range(100_000))])


def test_arguments_are_checked(device):
    good = device.zeros(2, np.int32), device.zeros(2, np.uint32)
    with pytest.raises(TypeError, match="wide is int64"):
        device.run(contend, 1, *good, device.zeros(2, np.int64))
    with pytest.raises(TypeError, match="contiguous"):
        device.run(contend, 1, *good, device.zeros(4, np.uint64)[::2])


def test_an_index_out_of_range_names_its_line(monkeypatch):
    monkeypatch.setenv("SORTIG_CHECK_BOUNDS", "1")
    with pytest.raises(IndexError, match=r"test_kernels.py:\d+: index out of range"):
        call(contend, np.zeros(2, np.int32), np.zeros(2, np.uint32), np.zeros(1, np.uint64))


@kernel
def halve(item: int, out: I64) -> None:
    out[item] = out[item] / 2


def test_code_outside_the_language_is_refused():
    with pytest.raises(KernelError, match=r"test_kernels.py:\d+"):
        call(halve, np.zeros(1, np.int64))


def test_a_damaged_cache_entry_is_built_again(tmp_path, monkeypatch):
    monkeypatch.setenv("SORTIG_CACHE_DIR", str(tmp_path))
    assert cached("entry", lambda: b"first") == cached("entry", lambda: b"second") == b"first"
    (tmp_path / "entry").write_bytes((tmp_path / "entry").read_bytes()[:-1])
    assert cached("entry", lambda: b"second") == b"second"
