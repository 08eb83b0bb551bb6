"""What an expression stands for while it is compiled, and what a backend must spell."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any, Protocol

import numpy as np

from sortig.compute.kernel.language import wrapped
from sortig.compute.kernel.structs import Struct

Scalar = str | int
"""The name of an integer that never changes, or a constant."""
NARROW_OPERATIONS = {"+", "-", "*", "//", "%", "&", "|", "^", "min", "max", "popcount", "<<", ">>"}
COMPARISONS = {"==", "!=", "<", "<=", ">", ">="}
INT32, INT64 = np.dtype(np.int32), np.dtype(np.int64)


class Narrow(str):
    """The name of a value or a variable of 32 bits. Any other name is of an int64."""

    dtype: np.dtype

    @classmethod
    def named(cls, name: str, dtype: np.dtype | None) -> str:
        if dtype is None:
            return name
        (narrow := cls(name)).dtype = dtype
        return narrow


def common_type(*values: Scalar) -> np.dtype | None:
    """The 32-bit type of all the names, if they have one and it holds the constants."""
    types = {value.dtype if isinstance(value, Narrow) else "" for value in values if isinstance(value, str)}
    if len(types) != 1 or isinstance(dtype := types.pop(), str):
        return None
    limits = np.iinfo(dtype)
    return (
        dtype
        if all(limits.min <= value <= limits.max for value in values if isinstance(value, int))
        else None
    )


def result_type(operation: str, dtype: np.dtype | None) -> np.dtype | None:
    return INT32 if dtype is not None and operation in {"popcount", *COMPARISONS} else dtype


@dataclass(frozen=True)
class Array:
    pointer: str
    size: Scalar
    dtype: np.dtype

    @property
    def is_local(self) -> bool:
        return isinstance(self.size, int)


@dataclass(frozen=True)
class Record:
    """A NamedTuple. It takes no memory: each field is a value of its own."""

    fields: dict[str, Any]
    kind: type | None = None


@dataclass(frozen=True)
class StructArray:
    array: Array
    kind: type[Struct]


@dataclass(frozen=True)
class StructAt:
    """The struct whose fields start at index `first`."""

    array: Array
    kind: type[Struct]
    first: Scalar


@dataclass(frozen=True)
class Cell:
    """An array's element or a struct's field, before it is loaded or stored."""

    array: Array
    index: Scalar


def exact(value: Any) -> Scalar:
    """An int. A constant keeps the value that Python gives it, however large."""
    if not isinstance(value, Scalar):
        raise TypeError(f"an int is needed, not {'None' if value is None else type(value).__name__}")
    return value


def scalar(value: Any) -> Scalar:
    """An int as a target takes it."""
    return wrapped(value) if isinstance(value, int) else exact(value)


class Target(Protocol):
    """Collects one kernel's text. Control flow arrives as labels and jumps."""

    checked: bool
    head: list[str]
    body: list[str]
    place: str = ""
    """The source line being written."""
    _numbers: Iterator[int]

    def __init__(self, checked: bool = False) -> None:
        self.checked, self.head, self.body, self._numbers = checked, [], [], count()

    def fresh(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

    def item(self) -> Scalar: ...

    def scalar_parameter(self) -> Scalar: ...

    def array_parameter(self, dtype: np.dtype) -> Array: ...

    def local_array(self, size: int, dtype: np.dtype, *, shared: bool = False) -> Array: ...

    def pointer_at(self, array: Array, index: Scalar) -> str: ...

    def variable(self, dtype: np.dtype | None = None) -> str: ...

    def cast(self, value: Scalar, dtype: np.dtype | None) -> Scalar:
        """To that 32-bit type. None leaves it as it is."""

    def get(self, variable: str) -> Scalar: ...

    def set(self, variable: str, value: Scalar) -> None: ...

    def operate(self, operation: str, *operands: Scalar) -> Scalar:
        """In 32 bits if the operands are; a shift's count may be of any type."""
        typed = operands[:1] if operation in ("<<", ">>") else operands
        is_narrow = operation in NARROW_OPERATIONS | COMPARISONS
        return self.operate_in(common_type(*typed) if is_narrow else None, operation, *operands)

    def operate_in(self, dtype: np.dtype | None, operation: str, *operands: Scalar) -> Scalar: ...

    def require(self, comparison: str, left: Scalar, right: Scalar, failure: str) -> None:
        """If the target is `checked`, stop the kernel unless the comparison holds."""

    def load(self, array: Array, index: Scalar) -> Scalar: ...

    def load_word(self, array: Array, index: Scalar) -> Scalar: ...

    def store(self, array: Array, index: Scalar, value: Scalar) -> None: ...

    def atomic(self, operation: str, array: Array, index: Scalar, *values: Scalar) -> Scalar: ...

    def across_lanes(self, operation: str, *operands: Scalar) -> Scalar: ...

    def prefetch(self, array: Array, index: Scalar) -> None: ...

    def find_byte(self, array: Array, byte: Scalar, start: Scalar, stop: Scalar) -> Scalar: ...

    def label(self, name: str) -> None:
        """Start a block, which the one before falls into."""

    def jump(self, label: str) -> None: ...

    def jump_unless(self, condition: Scalar, label: str) -> None: ...

    def text(self, name: str) -> str: ...
