import numpy as np

from sortig.compute.device.rows import Rows, downloaded_rows, new_row, set_cell
from sortig.compute.kernel.language import (
    I64,
    int32,
    kernel,
    lane_count,
    lane_number,
    lanes_max,
    lanes_sum,
    max_before_lane,
    shared,
    sum_before_lane,
    sync_lanes,
)


@kernel
def running_maximum(item: int, values: I64, out: I64) -> None:
    best = -1000
    for leading in range(0, len(values), lane_count()):
        at = leading + lane_number()
        out[at] = max_before_lane(values[at], best)
        best = max(best, lanes_max(values[at]))


def test_lanes_share_a_running_maximum(device):
    values, out = (
        np.random.default_rng(1).integers(-900, 100, 320) + 3 * np.arange(320),
        device.empty(320, np.int64),
    )
    device.run(running_maximum, device.lockstep, device.upload(values), out)
    assert device.download(out).tolist() == [-1000, *np.maximum.accumulate(values)[:-1]]


@kernel
def add_up(item: int, values: I64, out: I64) -> None:
    own = 0
    for at in range(lane_number(), len(values), lane_count()):
        own += values[at]
    out[item] = lanes_sum(own)


def test_every_lane_gets_the_sum_of_all(device):
    values, out = np.random.default_rng(2).integers(-900, 100, 333), device.empty(device.lockstep, np.int64)
    device.run(add_up, device.lockstep, device.upload(values), out)
    assert set(device.download(out)) == {values.sum()}


@kernel
def running_sum(item: int, values: I64, out: I64) -> None:
    total = 0
    for at in range(lane_number(), len(values), lane_count()):
        out[at] = total + sum_before_lane(values[at])
        total += lanes_sum(values[at])


def test_lanes_share_a_running_sum(device):
    values, out = np.random.default_rng(3).integers(-900, 100, 320), device.empty(320, np.int64)
    device.run(running_sum, device.lockstep, device.upload(values), out)
    assert device.download(out).tolist() == (values.cumsum() - values).tolist()


@kernel
def repeat_item(item: int, rows: Rows, first: int) -> None:
    for _ in range(first + item):
        set_cell(rows, new_row(rows), 0, first + item)


def test_rows_that_overflow_the_room_come_in_parts(device, monkeypatch):
    monkeypatch.setattr(device, "room", lambda: 1 << 15)
    (found,) = downloaded_rows(device, repeat_item, range(150), 1)
    assert np.bincount(found).tolist() == list(range(150))


@kernel
def reverse_in_shared_memory(item: int, values: I64, out: I64) -> None:
    """For each lane: with its group, reverse 64 values."""
    held, first = shared(64, int32), 64 * (item // lane_count())
    for at in range(lane_number(), 64, lane_count()):
        held[63 - at] = values[first + at]
    sync_lanes()
    for at in range(lane_number(), 64, lane_count()):
        out[first + at] = held[at]


def test_each_group_of_lanes_has_its_own_shared_memory(device):
    values, out = np.arange(64 * 9) - 100, device.empty(64 * 9, np.int64)
    device.run(reverse_in_shared_memory, 9 * device.lockstep, device.upload(values), out)
    assert device.download(out).tolist() == values.reshape(9, 64)[:, ::-1].ravel().tolist()
