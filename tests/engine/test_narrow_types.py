"""32-bit values and slices in kernels, against NumPy."""

import numpy as np
import pytest
from kernel_text import import_text

from sortig.compute.kernel.cuda_source import CudaSource
from sortig.compute.kernel.native import call
from sortig.compute.kernel.statements import KernelError, lower

SIGNED = [
    "a >> 3",
    "a < b",
    "min(a, b)",
    "max(a, -5)",
    "(a >> 2) - (b >> 2)",
    "a & b | 7",
    "a if a > b else 9",
]
WRAPPING = [
    "a + b",
    "a - b",
    "a * b",
    "a << 9",
    "a // (b | 1)",
    "a % (b | 1)",
    "a >> 3",
    "a < b",
    "max(a, b) ^ 5",
]
NUMPY = {"min": min, "max": max, "popcount": lambda value: (int(value) % 2**32).bit_count()}


def compiled(folder, *lines):
    text = "@kernel\ndef run(item: int, values: I64, out: I64):\n" + "".join(
        f"    {line}\n" for line in lines
    )
    return import_text(folder / "narrow.py", text).run


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(("kind", "forms"), [("int32", SIGNED), ("uint32", WRAPPING)])
def test_operations_equal_numpy_s(device, tmp_path, kind, forms):
    forms = [*forms, "popcount(a)", "int(a) + 2**32 + int(b)", "int(a) << 20"]
    run = compiled(
        tmp_path,
        f"a, b = {kind}(values[2 * item]), {kind}(values[2 * item + 1])",
        f"own = out[item * {len(forms)} :]",
        *(f"own[{at}] = {form}" for at, form in enumerate(forms)),
    )
    values, out = (
        np.random.default_rng(1).integers(-(2**40), 2**40, 200),
        device.empty(100 * len(forms), np.int64),
    )
    device.run(run, 100, device.upload(values), out)
    pairs = values.astype(kind).reshape(-1, 2)
    expected = [int(eval(form, NUMPY | {"a": a, "b": b})) for a, b in pairs for form in forms]
    assert device.download(out).tolist() == expected


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["a = int32(item)", "a += item"], "`a` holds int32"),
        (["out[0] = uint32(item) << 32"], "outside 0 to 31"),
        (["out[0] = local(4)[1:][0]"], "not local"),
        (["out[0] = values[:-1][0]"], "from the end"),
        (["out[0] = int32(values[0]) * 4"], "int32 overflow"),
        (["out[0] = values[1:3][0]"], "slice out of range"),
        (["out[0] = values[:1][1]"], "index out of range"),
    ],
)
def test_what_would_differ_from_python_is_refused_or_checked(tmp_path, lines, message):
    with pytest.raises((KernelError, IndexError, ArithmeticError), match=message):
        call(compiled(tmp_path, *lines), np.full(2, 2**30), np.zeros(1, np.int64))


def test_cuda_names_the_python_line(tmp_path):
    lower(compiled(tmp_path, "out[item] = 7"), (np.dtype(np.int64),) * 2, source := CudaSource())
    line = (tmp_path / "narrow.py").read_text().splitlines().index("    out[item] = 7") + 1
    assert f'#line {line} "{tmp_path}/narrow.py"' in source.text("run")
