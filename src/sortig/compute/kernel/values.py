"""What an expression may stand for while it is compiled, besides a Scalar, an Array or a tuple of values."""

from dataclasses import dataclass
from typing import Any

from sortig.compute.kernel.language import wrapped
from sortig.compute.kernel.structs import Struct
from sortig.compute.kernel.target import Array, Scalar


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
