"""A kernel's arguments as the flat list of int64 that both backends take: an array is address, length."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, get_type_hints

import numpy as np

from sortig.kernel.language import Kernel, wrapped

Dtypes = tuple[np.dtype, ...]


@dataclass(frozen=True)
class Parameter:
    """An array if it has dtypes, a record if it has fields, else an int."""

    name: str
    dtypes: Dtypes = ()
    fields: tuple["Parameter", ...] = ()

    def arrays(self) -> Iterator["Parameter"]:
        if self.dtypes:
            yield self
        for field in self.fields:
            yield from field.arrays()


def _fields(owner: Any) -> tuple[Parameter, ...]:
    hints = get_type_hints(owner, include_extras=True)
    return tuple(_parameter(name, hint) for name, hint in hints.items() if name != "return")


def _parameter(name: str, hint: Any) -> Parameter:
    if hint in (int, bool):
        return Parameter(name)
    if hasattr(hint, "__metadata__"):
        return Parameter(name, dtypes=tuple(map(np.dtype, hint.__metadata__)))
    if hasattr(hint, "_fields"):
        return Parameter(name, fields=_fields(hint))
    raise TypeError(f"{name}: a kernel cannot take {hint}")


@cache
def signature(kernel: Kernel) -> Parameter:
    """Everything after the item's number, as one record."""
    return Parameter(kernel.name, fields=_fields(kernel.function)[1:])


def flatten(kernel: Kernel, args: tuple[Any, ...], address: Callable[[Any], int]) -> tuple[list[int], Dtypes]:
    """Check the arguments. `address` refuses an array that is not flat or not in the backend's memory."""
    words: list[int] = []
    dtypes: list[np.dtype] = []

    def add(record: Parameter, values: tuple[Any, ...]) -> None:
        if len(values) != len(record.fields):
            raise TypeError(f"{kernel.name}: {len(values)} values for {[f.name for f in record.fields]}")
        for field, value in zip(record.fields, values, strict=True):
            if field.fields:
                add(field, value)
            elif not field.dtypes:
                words.append(wrapped(int(value) if isinstance(value, np.bool_) else value.__index__()))
            elif value.dtype in field.dtypes:
                words.extend((address(value), len(value)))
                dtypes.append(value.dtype)
            else:
                raise TypeError(f"{kernel.name}: {field.name} is {value.dtype}, not {field.dtypes[0]}")

    add(signature(kernel), args)
    return words, tuple(dtypes)
