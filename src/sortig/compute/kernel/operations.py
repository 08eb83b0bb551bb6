"""Compiles operators and builtins, whose operands are already values."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, cast

import numpy as np

from sortig.compute.kernel.language import Builtin, wrapped
from sortig.compute.kernel.structs import Struct, is_struct_class
from sortig.compute.kernel.target import (
    INT64,
    Array,
    Cell,
    Narrow,
    Scalar,
    StructArray,
    StructAt,
    Target,
    common_type,
    exact,
    scalar,
)

IN_PYTHON: dict[str, Callable[[int, int], int]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "//": operator.floordiv, "%": operator.mod,
    "**": operator.pow, "<<": operator.lshift, ">>": operator.rshift, "&": operator.and_, "|": operator.or_,
    "^": operator.xor, "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le,
    ">": operator.gt, ">=": operator.ge, "min": min, "max": max,
}  # fmt: skip
SIGNED = {"//", "%", ">>", "<", "<=", ">", ">=", "min", "max"}
"""The operations whose result changes when an operand wraps."""
SHIFTS = {"<<", ">>", "lsr"}
LANE_OPERANDS = {
    "lane_count": 0, "lane_number": 0, "lanes_max": 1, "lanes_sum": 1, "max_before_lane": 2,
    "sum_before_lane": 1, "sync_lanes": 0,
}  # fmt: skip


def operate(target: Target, operation: str, left: Any, right: Any) -> Scalar:
    """Constants are folded as Python would, and refused where a variable would give another answer."""
    for operand in exact(left), exact(right):
        if operation in SIGNED and operand != scalar(operand):
            raise TypeError(f"{operand:#x} is no int64, which `{operation}` needs; see `lsr` and `below`")
    if isinstance(left, int) and isinstance(right, int) and operation in IN_PYTHON:
        if operation in ("==", "!=") and left != right and wrapped(left) == wrapped(right):
            raise TypeError(f"{left:#x} and {right:#x} are the same int64")
        return operator.index(IN_PYTHON[operation](left, right))
    if operation == "**":
        raise TypeError("`**` takes only constants")
    bits = 64 if operation == "lsr" or common_type(left) is None else 32
    if operation in SHIFTS and isinstance(right, int) and not 0 <= right < bits:
        raise TypeError(f"the shift count {right} is outside 0 to {bits - 1}")
    if operation in ("//", "%") and (_is_under(left, 0) or _is_under(right, 1)):
        raise TypeError(f"`{operation}` takes no negative operand, and no divisor of 0")
    return target.operate(operation, scalar(left), scalar(right))


def _is_under(value: Scalar, least: int) -> bool:
    return isinstance(value, int) and value < least


def element(target: Target, owner: Any, index: Scalar) -> Cell | StructAt:
    if _is_under(index, 0):
        raise TypeError("an index does not count from the end")
    match owner:
        case Array():
            return Cell(owner, index)
        case StructArray(array, kind):
            return StructAt(array, kind, operate(target, "*", index, len(kind.FIELDS)))
    raise TypeError("only an array takes an index")


def part(target: Target, whole: Any, start: Scalar, stop: Scalar | None) -> Array | StructArray:
    """A slice shares its array's memory, and unlike Python's it is not cut to fit."""
    if isinstance(whole, StructArray):
        words = len(whole.kind.FIELDS)
        stop = None if stop is None else operate(target, "*", stop, words)
        return StructArray(
            cast(Array, part(target, whole.array, operate(target, "*", start, words), stop)), whole.kind
        )
    if not isinstance(whole, Array) or whole.is_local:
        raise TypeError("only an array that is not local takes a slice")
    stop = whole.size if stop is None else stop
    if _is_under(start, 0) or _is_under(stop, 0):
        raise TypeError("an index does not count from the end")
    for low, high in (0, start), (start, stop), (stop, whole.size):
        target.require("<=", low, high, "slice out of range")
    return Array(target.pointer_at(whole, start), target.operate("-", stop, start), whole.dtype)


def field(target: Target, struct: StructAt, name: str) -> Cell:
    return Cell(struct.array, operate(target, "+", struct.first, struct.kind.index_of(name)))


def new_struct(target: Target, kind: type[Struct], values: dict[str, Any]) -> StructAt:
    struct = StructAt(target.local_array(len(kind.FIELDS), INT64), kind, 0)
    for name, value in (dict.fromkeys(kind.FIELDS, 0) | values).items():
        target.store(struct.array, kind.index_of(name), scalar(value))
    return struct


def copy_struct(target: Target, to: Any, source: Any) -> None:
    if not (isinstance(to, StructAt) and isinstance(source, StructAt) and to.kind is source.kind):
        raise TypeError("only a struct of the same class can be copied to a struct")
    for name in to.kind.FIELDS:
        value = target.load(source.array, field(target, source, name).index)
        target.store(to.array, field(target, to, name).index, value)


def call_python_builtin(target: Target, callee: Any, arguments: list[Any]) -> Scalar:
    match callee.__name__ if callee in (len, int, bool, abs, min, max) else None, arguments:
        case "len", [Array(size=size)]:
            return size
        case "len", [StructArray(array, kind)]:
            return operate(target, "//", array.size, len(kind.FIELDS))
        case "int", [Narrow() as value]:
            return target.operate_in(None, "+", value, 0)
        case "int", [value]:
            return exact(value)
        case "bool", [value]:
            return operate(target, "!=", value, 0)
        case "abs", [value]:
            return operate(target, "max", value, operate(target, "-", 0, value))
        case (("min" | "max") as name, [_, _, *_]):
            return reduce(partial(operate, target, name), arguments)
        case None, _:
            raise TypeError(f"cannot call {callee}: it is no helper")
    raise TypeError(f"`{callee.__name__}` cannot take these arguments")


def call_builtin(target: Target, callee: Builtin, arguments: list[Any]) -> Any:
    if arguments and isinstance(cell := arguments[0], Cell):
        arguments = [cell.array, cell.index, *arguments[1:]]
    match callee.name, arguments:
        case "local", [int(size)] if size > 0:
            return target.local_array(size, INT64)
        case (("local" | "shared") as name, [int(size), Builtin(dtype)]) if size > 0:
            return target.local_array(size, np.dtype(dtype), shared=name == "shared")
        case (("int32" | "uint32") as name, [value]):
            return target.cast(scalar(value), np.dtype(name))
        case "local", [int(size), kind] if size > 0 and is_struct_class(kind):
            return StructArray(target.local_array(size * len(kind.FIELDS), INT64), kind)
        case (("lsr" | "below" | "mulhi") as name, [left, right]):
            return operate(target, name, left, right)
        case (("popcount" | "leading_zeros" | "trailing_zeros" | "byte_swap") as name, [value]):
            return target.operate(name, scalar(value))
        case name, values if LANE_OPERANDS.get(name) == len(values):
            return target.cast(target.across_lanes(name, *map(scalar, values)), common_type(*values))
        case "prefetch", [Array() as array, index]:
            target.prefetch(array, scalar(index))
            return None
        case "load_word", [Array() as array, index] if array.dtype == np.uint8:
            return target.load_word(array, scalar(index))
        case "find_byte", [Array() as array, byte, start, stop] if array.dtype == np.uint8:
            return target.find_byte(array, scalar(byte), scalar(start), scalar(stop))
        case name, [Array() as array, index, *values] if callee.is_atomic:
            if array.is_local or array.dtype.itemsize < 4:
                raise TypeError(f"`{name}` needs an array of 32 or 64 bits that is not local")
            if len(values) == (2 if name == "atomic_cas" else 1) and not _is_under(scalar(index), 0):
                return target.atomic(name.removeprefix("atomic_"), array, scalar(index), *map(scalar, values))
    raise TypeError(f"`{callee.name}` cannot take these arguments")
