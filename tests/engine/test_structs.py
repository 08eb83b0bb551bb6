from typing import NamedTuple

import numpy as np
import pytest

from sortig.compute.kernel.language import I64, atomic_add, atomic_max, helper, kernel, local
from sortig.compute.kernel.native import call
from sortig.compute.kernel.structs import Struct, Structs


class Span(Struct):
    start: int
    length: int


class Totals(Struct):
    spans: int
    longest: int
    unused: int


class Table(NamedTuple):
    spans: Structs[Span]
    totals: Totals


@helper
def stretch(span: Span, by: int) -> None:
    span.length += by


@kernel
def fill_spans(item: int, table: Table, sums: I64) -> None:
    own = local(3, Span)
    for index in range(len(own)):
        own[index] = Span(start=item + index)
    for index in range(len(own)):
        span = own[index]
        stretch(span, by=2 * span.start)
    table.spans[item].copy_from(own[2])
    sums[item] = own[0].length + own[1].start + len(table.spans)
    atomic_add(table.totals.spans, 1)
    atomic_max(table.totals.longest, table.spans[item].length)


def test_fields_are_read_and_written_in_place(device):
    table = Table(device.empty(2 * 500, np.int64), device.upload(Totals(unused=7).words))
    sums = device.empty(500, np.int64)
    device.run(fill_spans, 500, table, sums)
    totals = Totals.from_words(device.download(table.totals))
    assert device.download(table.spans).tolist() == [n * (item + 2) for item in range(500) for n in (1, 2)]
    assert device.download(sums).tolist() == [3 * item + 501 for item in range(500)]
    assert (totals.spans, totals.longest, totals.unused) == (500, 1002, 7)


def test_python_shares_a_struct_with_a_kernel_on_its_thread():
    totals = Totals(longest=3)
    totals.spans += 10
    call(fill_spans, Table(np.zeros(2, np.int64), totals), np.zeros(1, np.int64))
    assert (totals.spans, totals.longest) == (11, 4)


@pytest.mark.parametrize(
    "table",
    [
        Table(np.zeros(3, np.int64), Totals()),
        Table(np.zeros(2, np.int64), Span()),
        Table(np.zeros(2, np.int64), np.zeros(6, np.int64)),
        Table(np.zeros(2, np.int32), Totals()),
        (np.zeros(2, np.int64), Totals()),
    ],
)
def test_arguments_of_another_shape_are_refused(table):
    with pytest.raises(TypeError, match="fill_spans: "):
        call(fill_spans, table, np.zeros(1, np.int64))


def test_a_field_takes_no_default():
    with pytest.raises(TypeError, match="no default"):

        class Defaulted(Struct):
            size: int = 3
