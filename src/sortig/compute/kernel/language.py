"""The subset of Python that kernels are written in.

    @kernel
    def double(item: int, values: U32, out: I64) -> None:
        out[item] = 2 * values[item]

A kernel runs once for each item, in parallel and in any order. A scalar wraps at 64 bits unless cast: loads
widen, stores truncate, shift counts are 0 to 63, and `//` and `%` take no negative operand. Arguments are
ints, flat arrays, structs, and records (NamedTuples) of those. `docs/kernels.md` is the manual.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeAlias, TypeVar

I8: TypeAlias = Annotated[Any, "int8"]
U8: TypeAlias = Annotated[Any, "uint8"]
I16: TypeAlias = Annotated[Any, "int16"]
U16: TypeAlias = Annotated[Any, "uint16"]
I32: TypeAlias = Annotated[Any, "int32"]
U32: TypeAlias = Annotated[Any, "uint32"]
I64: TypeAlias = Annotated[Any, "int64"]
U64: TypeAlias = Annotated[Any, "uint64"]
# A kernel is compiled for each dtype that it meets.
UInt: TypeAlias = Annotated[Any, "uint32", "uint64"]
AnyInt: TypeAlias = Annotated[Any, "uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"]

BLOCK_THREADS = 128
MAX_ATTRIBUTES = 3
"""How many dots may follow a module's name. The cache key looks no deeper for constants and helpers."""

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(eq=False)
class Kernel:
    function: Any
    compiled: dict[Any, Any] = field(default_factory=dict)
    """Its loaded code, by backend and dtypes."""

    @property
    def name(self) -> str:
        return self.function.__name__


def kernel(function: Callable[..., None]) -> Kernel:
    return Kernel(function)


def helper(function: Function) -> Function:
    """A function that kernels may call; it is always inlined."""
    function.__dict__["is_helper"] = True
    return function


def is_helper(value: object) -> bool:
    return getattr(value, "is_helper", None) is True


def is_record_class(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, tuple) and hasattr(value, "_fields")


def wrapped(value: int) -> int:
    """The int64 with the same low 64 bits."""
    return (value + 2**63) % 2**64 - 2**63


@dataclass(frozen=True)
class Builtin:
    """An operation that each backend spells in its own way."""

    name: str

    @property
    def is_atomic(self) -> bool:
        return self.name.startswith("atomic_")

    def __call__(self, *args: Any) -> Any:
        raise TypeError(f"{self.name} exists only inside kernels")


int32 = Builtin("int32")  # (value): its low 32 bits. With its like and with constants it stays an int32.
uint32 = Builtin("uint32")
local = Builtin(
    "local"
)  # (constant size[, struct class or int32]): an uninitialised array of this item's own
shared = Builtin("shared")  # (constant size, int32 or uint32): the same, of this item's group of lanes
unrolled = Builtin("unrolled")  # (constant count): a `range` whose loop is written out, with no `break`
lsr = Builtin("lsr")  # (value, count): logical shift right
below = Builtin("below")  # (a, b): unsigned a < b
mulhi = Builtin("mulhi")  # (a, b): the high word of the unsigned product
popcount = Builtin("popcount")
leading_zeros = Builtin("leading_zeros")  # 64 for 0
trailing_zeros = Builtin("trailing_zeros")  # 64 for 0
byte_swap = Builtin("byte_swap")
prefetch = Builtin("prefetch")  # (array, index): a hint, so the index may be out of range
load_word = Builtin("load_word")  # (array of bytes, index): eight of them, the first lowest
find_byte = Builtin("find_byte")  # (array, byte, start, stop): the first index that holds it, else stop

# (array, index, value) on 32-bit and 64-bit arrays, or (struct.field, value); each returns the old value.
atomic_add = Builtin("atomic_add")
atomic_min = Builtin("atomic_min")
atomic_max = Builtin("atomic_max")
atomic_or = Builtin("atomic_or")
atomic_xor = Builtin("atomic_xor")
atomic_cas = Builtin("atomic_cas")  # (array, index, expected, value)

# Lanes are the items that run in lockstep: a GPU's warp, or one item on the CPU. All of a group must reach a
# call together. Values are within int32.
lane_count = Builtin("lane_count")
lane_number = Builtin("lane_number")
lanes_max = Builtin("lanes_max")  # (value): the greatest of any lane
lanes_sum = Builtin("lanes_sum")  # (value): the sum over the lanes, which is within int32 too
max_before_lane = Builtin("max_before_lane")  # (value, least): the greatest of `least` and the lower lanes'
sum_before_lane = Builtin("sum_before_lane")  # (value): the sum over the lower lanes
sync_lanes = Builtin("sync_lanes")  # Each lane then sees what the others have stored.
