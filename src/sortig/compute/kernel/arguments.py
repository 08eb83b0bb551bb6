"""A kernel's arguments as the flat list of int64 that both backends take: an array is address, length."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from sortig.compute.kernel.language import Kernel, is_record_class, wrapped
from sortig.compute.kernel.structs import Struct, Structs, is_struct_class

Dtypes = tuple[np.dtype, ...]
STRUCT_DTYPES = (np.dtype(np.int64),)


@dataclass(frozen=True)
class Parameter:
    """An array if it has dtypes, a record if it has fields, else an int."""

    name: str
    dtypes: Dtypes = ()
    fields: tuple["Parameter", ...] | None = None
    record: type[tuple[Any, ...]] | None = None
    struct: type[Struct] | None = None
    """What the array holds, if not plain ints."""
    single: bool = False
    """Whether it holds exactly one struct."""

    def arrays(self) -> Iterator["Parameter"]:
        if self.dtypes:
            yield self
        for field in self.fields or ():
            yield from field.arrays()


def _fields(owner: Any) -> tuple[Parameter, ...]:
    hints = get_type_hints(owner, include_extras=True)
    return tuple(_parameter(name, hint) for name, hint in hints.items() if name != "return")


def _parameter(name: str, hint: Any) -> Parameter:
    if hint in (int, bool):
        return Parameter(name)
    if hasattr(hint, "__metadata__"):
        return Parameter(name, dtypes=tuple(map(np.dtype, hint.__metadata__)))
    if is_record_class(hint):
        return Parameter(name, fields=_fields(hint), record=hint)
    if is_struct_class(hint):
        return Parameter(name, STRUCT_DTYPES, struct=hint, single=True)
    if get_origin(hint) is Structs:
        return Parameter(name, STRUCT_DTYPES, struct=get_args(hint)[0])
    raise TypeError(f"{name}: a kernel cannot take {hint}")


@cache
def signature(kernel: Kernel) -> Parameter:
    """Everything after the item's number, as one record."""
    code, fields = kernel.function.__code__, _fields(kernel.function)
    if not fields or len(fields) != code.co_argcount + code.co_kwonlyargcount:
        raise TypeError(f"{kernel.name}: a kernel takes its item first, and annotates every parameter")
    return Parameter(kernel.name, fields=fields[1:])


def flatten(kernel: Kernel, args: tuple[Any, ...], address: Callable[[Any], int]) -> tuple[list[int], Dtypes]:
    """Check the arguments. `address` refuses an array that is not flat or not in the backend's memory."""
    words: list[int] = []
    dtypes: list[np.dtype] = []
    for field, value in _leaves(kernel, signature(kernel).fields or (), args):
        if field.dtypes:
            array = _struct_words(kernel, field, field.struct, value) if field.struct else value
            if array.dtype not in field.dtypes:
                raise TypeError(f"{kernel.name}: {field.name} is {array.dtype}, not {field.dtypes[0]}")
            words.extend((address(array), len(array)))
            dtypes.append(array.dtype)
        else:
            words.append(wrapped(int(value) if isinstance(value, np.bool_) else value.__index__()))
    return words, tuple(dtypes)


def _leaves(
    kernel: Kernel, fields: tuple[Parameter, ...], values: tuple[Any, ...]
) -> Iterator[tuple[Parameter, Any]]:
    """The ints and the arrays, with those of the records."""
    if len(values) != len(fields):
        raise TypeError(f"{kernel.name}: {len(values)} values for {[field.name for field in fields]}")
    for field, value in zip(fields, values, strict=True):
        if not field.record:
            yield field, value
        elif isinstance(value, field.record):
            yield from _leaves(kernel, field.fields or (), value)
        else:
            raise TypeError(f"{kernel.name}: {field.name} is no {field.record.__name__}")


def _struct_words(kernel: Kernel, field: Parameter, struct: type[Struct], value: Any) -> Any:
    array, size = value.words if type(value) is struct else value, len(struct.FIELDS)
    if isinstance(array, Struct) or (len(array) != size if field.single else len(array) % size):
        raise TypeError(f"{kernel.name}: {field.name} does not hold {struct.__name__}, of {size} words")
    return array


def checks_bounds() -> bool:
    """Whether kernels on the CPU check each index of their arrays."""
    return bool(os.environ.get("SORTIG_CHECK_BOUNDS"))
