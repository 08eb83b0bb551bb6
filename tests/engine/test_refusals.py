"""Code that would not do what Python does is refused, and no change to a kernel goes unnoticed."""

import numpy as np
import pytest
from kernel_text import import_text

from sortig.compute.kernel.native import call
from sortig.compute.kernel.statements import KernelError
from sortig.compute.kernel.symbols import symbol

HELPERS = """
import numpy as np
ALL = 2**64 - 1
class Point(Struct):
    x: int
class Other(Struct):
    x: int
class Pair(NamedTuple):
    low: int
    high: int
@helper
def same(value, *, extra=0): return value
@helper
def sometimes(value):
    if value: return 1
@helper
def uneven(value):
    if value: return 1
    return (2,)
@helper
def again(value): return again(value - 1) if value else 0
@helper
def many(*values): return 0
@helper
def scaled(value, by=0.5): return value * by
def outer(ALL):
    @helper
    def inner(): return ALL
    return inner
nested = outer(1)
"""


def kernel_of(tmp_path, body):
    lines = body.replace("; ", "\n    ")
    return import_text(
        tmp_path / "case.py", f"{HELPERS}@kernel\ndef run(n: int, out: I64):\n    {lines}\n"
    ).run


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("out[0] = sometimes(n)", "same kind of value"),
        ("out[0] = uneven(n)", "same kind of value"),
        ("a, b = 1, 2, 3", "needs 2 values"),
        ("out[0] = prefetch(out, 0)", "not None"),
        ("again(n)", "calls itself"),
        ("for at in unrolled(n): out[at] = 0", "takes a constant"),
        ("for at in unrolled(2): break", "no `break`"),
        ("many(1)", "name each"),
        ("scaled(n)", "must be an int"),
        ("nested()", "top level"),
        ("same(n, 1)", "too many positional"),
        ("same(n, value=1)", "multiple values"),
        ("same = 1; same(n)", "local name"),
        ("min = 1; min(n, 2)", "local name"),
        ("range = 1; for i in range(2): pass", "cannot compile"),
        ("np.abs(n)", "no helper"),
        ("min(n)", "cannot take"),
        ("max(n, 1, key=n)", "no keywords"),
        ("popcount(n, 1)", "cannot take"),
        ("atomic_add(out, 0, 1, 2)", "cannot take"),
        ("atomic_add(local(1), 0, 1)", "not local"),
        ("find_byte(out, 1, 0, 1)", "cannot take"),
        ("local(n)", "cannot take"),
        ("while n: pass; else: pass", "no `else`"),
        ("for i in range(n): pass; else: pass", "no `else`"),
        ("for i in range(0, n, 0): pass", "step of a range"),
        ("for i in range(0, n, 1, 1): pass", "cannot compile"),
        ("for i in range(ALL): pass", "fit an int64"),
        ("if n: a = 1; out[0] = a", "not assigned on every path"),
        ("for i in range(n): pass; out[0] = i", "not assigned on every path"),
        ("if n: a = out; else: a = local(1); a[0] = 1", "different arrays"),
        ("a = out; a = local(1)", "assigned again"),
        ("out[-1] = 0", "from the end"),
        ("out[0] = n << 64", "shift count"),
        ("out[0] = n // -2", "negative operand"),
        ("out[0] = n**2", "only constants"),
        ("out[0] = ALL >> n", "no int64"),
        ("out[0] = ALL > 0", "no int64"),
        ("out[0] = ALL == -1", "same int64"),
        ("out[0] = n in (1, 2)", "lack the operator"),
        ("pair = Pair(1, 2); pair.low = 3", "cannot assign"),
        ("Point(y=1)", "no field `y`"),
        ("Point().copy_from(Other())", "same class"),
        ("a = local(2, Point); a[0], a[1] = a[1], a[0]", "copy_from"),
    ],
)
def test_refused_with_its_line(tmp_path, body, reason):
    with pytest.raises(KernelError, match=rf"case\.py:\d+: .*{reason}"):
        call(kernel_of(tmp_path, body), np.zeros(1, np.int64))


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("for i in range(0, 5, n): pass", "step is 0"),
        ("for i in range(n, 2**63 - 1, 2**62): pass", "past int64"),
        ("out[0] = (n - 1) // 2", "negative dividend"),
        ("out[0] = 1 << n - 1", "shift count"),
        ("out[n - 1] = 0", "out of range"),
        ("local(2, Point)[n + 2].x = 0", "out of range"),
    ],
)
def test_stopped_when_checked(tmp_path, monkeypatch, body, reason):
    monkeypatch.setenv("SORTIG_CHECK_BOUNDS", "1")
    with pytest.raises(IndexError, match=reason):
        call(kernel_of(tmp_path, body), np.zeros(1, np.int64))


def test_a_file_edited_since_its_import_is_refused(tmp_path):
    run = kernel_of(tmp_path, "out[0] = 1001")
    kernel_of(tmp_path, "out[0] = 20002")
    with pytest.raises(KernelError, match="has changed since"):
        call(run, np.zeros(1, np.int64))


@pytest.mark.parametrize(
    ("definition", "use"),
    [
        ("LIMIT = {}", "LIMIT"),
        ("class Limits: LOW = {}", "Limits.LOW"),
        ("import types; limits = types.ModuleType('limits'); limits.LOW = {}", "limits.LOW"),
        ("@helper\ndef f(value={}): return value", "f()"),
        ("@helper\ndef f(*, value={}): return value", "f()"),
        ("@helper\ndef f(): return {}\nclass Tools: g = f", "Tools.g()"),
        ("class Pair(NamedTuple): low: int = {}", "Pair().low"),
        ("class Point(Struct):\n    x{}: int\n    y: int", "Point().y"),
        ("pick = (None, min, max)[{}]", "pick(3, 4)"),
    ],
)
def test_the_cache_key_covers_all_that_a_helper_names(tmp_path, definition, use):
    def name_with(value):
        text = f"{definition.format(value)}\n@helper\ndef inner(): return {use}\n"
        text += "@kernel\ndef run(n: int, out: I64): out[0] = inner()\n"
        run = import_text(tmp_path / "case.py", text).run
        call(run, out := np.full(1, -1, np.int64))
        assert out[0] >= 0
        return symbol(run)

    assert name_with(1) == name_with(1) != name_with(2)
