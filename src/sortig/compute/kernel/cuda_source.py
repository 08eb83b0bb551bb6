"""Spells a kernel as CUDA C: one thread for each item."""

import json

import numpy as np

from sortig.compute.kernel.language import BLOCK_THREADS
from sortig.compute.kernel.target import (
    COMPARISONS,
    INT64,
    Array,
    Narrow,
    Scalar,
    Target,
    common_type,
    result_type,
)

MULTIPROCESSOR_SHARED_BYTES, RESERVED_SHARED_BYTES, FEW_BLOCKS = 228 << 10, 1 << 10, 6
"""A Hopper card's, and what CUDA takes of them for each block."""
# Arithmetic is unsigned, as signed overflow is undefined in C.
OPERATIONS = {
    **{sign: f"({{u}}){{0}} {sign} ({{u}}){{1}}" for sign in ("+", "-", "*", "%", "&", "|", "^")},
    **{sign: f"({{t}}){{0}} {sign} ({{t}}){{1}}" for sign in COMPARISONS},
    "//": "({u}){0} / ({u}){1}",
    "<<": "({u}){0} << (int){1}",
    ">>": "({t}){0} >> (int){1}",
    "lsr": "(u64){0} >> (int){1}",
    "below": "(u64){0} < (u64){1}",
    "min": "min(({t}){0}, ({t}){1})",
    "max": "max(({t}){0}, ({t}){1})",
    "mulhi": "__umul64hi({0}, {1})",
    "popcount": "sizeof({u}) == 4 ? __popc({0}) : __popcll({0})",
    "leading_zeros": "__clzll({0})",
    "trailing_zeros": "__clzll(__brevll({0}))",
    "byte_swap": "(u64)__byte_perm((u32){0}, 0, 0x123) << 32 | __byte_perm((u64){0} >> 32, 0, 0x123)",
}
TYPES = """\
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long long u64;
"""
LANE_OPERATIONS = {
    "lane_count": "32",
    "lane_number": "threadIdx.x & 31",
    "lanes_max": "lanes_max((int){0})",
    "lanes_sum": "lanes_sum((int){0})",
    "max_before_lane": "max_before_lane((int){0}, (int){1})",
    "sum_before_lane": "sum_before_lane((int){0})",
    "sync_lanes": "(__syncwarp(), 0)",
}
FUNCTIONS = """\
// A GPU loads only aligned words.
__device__ __forceinline__ u64 load_word(const u8* at) {
    int skipped = (u64)at & 3;
    const u32* words = (const u32*)(at - skipped);
    u32 middle = words[1], last = skipped ? words[2] : 0;
    u64 high = __funnelshift_r(middle, last, 8 * skipped);
    return high << 32 | __funnelshift_r(words[0], middle, 8 * skipped);
}
__device__ __forceinline__ int lanes_max(int value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(~0u, value);
#else
    for (int step = 1; step < 32; step *= 2) value = max(value, __shfl_xor_sync(~0u, value, step));
    return value;
#endif
}
__device__ __forceinline__ int lanes_sum(int value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(~0u, value);
#else
    for (int step = 1; step < 32; step *= 2) value += __shfl_xor_sync(~0u, value, step);
    return value;
#endif
}
__device__ __forceinline__ int max_before_lane(int value, int least) {
    for (int step = 1; step < 32; step *= 2) value = max(value, __shfl_up_sync(~0u, value, step));
    value = __shfl_up_sync(~0u, value, 1);
    return threadIdx.x & 31 ? max(value, least) : least;
}
__device__ __forceinline__ int sum_before_lane(int value) {
    int sum = value;
    for (int step = 1; step < 32; step *= 2) {
        int lower = __shfl_up_sync(~0u, sum, step);
        if ((threadIdx.x & 31) >= step) sum += lower;
    }
    return sum - value;
}
"""


def _type(dtype: np.dtype) -> str:
    return f"{dtype.kind}{8 * dtype.itemsize}"


def _spell(value: Scalar) -> str:
    return f"((i64){value})" if isinstance(value, str) else f"((i64){value % 2**64}ULL)"


class CudaSource(Target):
    def __init__(self) -> None:
        super().__init__()
        self._parameters = ["i64 items"]
        self._shared_bytes = 0

    def _add(self, statement: str) -> None:
        """Under its Python line, which errors and profiles then name."""
        file, _, line = self.place.rpartition(":")
        self.body.append(f"#line {line} {json.dumps(file, ensure_ascii=False)}\n{statement}")

    def _keep(self, expression: str, dtype: np.dtype | None = None) -> str:
        # Declared at the top, since a goto may not pass an initialisation.
        self._add(f"{(name := self.variable(dtype))} = {expression};")
        return name

    def item(self) -> Scalar:
        return "item"

    def scalar_parameter(self) -> Scalar:
        self._parameters.append(f"i64 {(name := self.fresh('p'))}")
        return name

    def array_parameter(self, dtype: np.dtype) -> Array:
        self._parameters.append(f"{_type(dtype)}* {(name := self.fresh('p'))}")
        return Array(name, self.scalar_parameter(), dtype)

    def local_array(self, size: int, dtype: np.dtype, *, shared: bool = False) -> Array:
        self._shared_bytes += shared * size * dtype.itemsize * BLOCK_THREADS // 32
        array = f"{_type(dtype)} {(name := self.fresh('local'))}"
        self.head.append(
            f"__shared__ {array}[{BLOCK_THREADS // 32}][{size}];" if shared else f"{array}[{size}];"
        )
        return Array(f"{name}[threadIdx.x >> 5]" if shared else name, size, dtype)

    def pointer_at(self, array: Array, index: Scalar) -> str:
        self.head.append(f"{_type(array.dtype)}* {(name := self.fresh('part'))};")
        # Opaque, or the compiler would add the slice's start to every index again, in 64 bits.
        opaque = f'asm("" : "+l"({name})); __builtin_assume(__isGlobal({name}));'
        self._add(f"{name} = {array.pointer} + {_spell(index)}; {opaque}")
        return name

    def variable(self, dtype: np.dtype | None = None) -> str:
        self.head.append(f"{_type(INT64 if dtype is None else dtype)} {(name := self.fresh('v'))};")
        return Narrow.named(name, dtype)

    def get(self, variable: str) -> Scalar:
        return self._keep(variable, common_type(variable))

    def cast(self, value: Scalar, dtype: np.dtype | None) -> Scalar:
        return value if dtype is None else self._keep(_spell(value), dtype)

    def set(self, variable: str, value: Scalar) -> None:
        self._add(f"{variable} = {_spell(value)};")

    def operate_in(self, dtype: np.dtype | None, operation: str, *operands: Scalar) -> Scalar:
        own = _type(INT64 if dtype is None else dtype)
        expression = OPERATIONS[operation].format(*map(_spell, operands), t=own, u=f"u{own[1:]}")
        return self._keep(expression, result_type(operation, dtype))

    def require(self, comparison: str, left: Scalar, right: Scalar, failure: str) -> None:
        """Only the CPU checks."""

    def load(self, array: Array, index: Scalar) -> Scalar:
        return self._keep(f"{array.pointer}[{_spell(index)}]")

    def load_word(self, array: Array, index: Scalar) -> Scalar:
        return self._keep(f"load_word({array.pointer} + {_spell(index)})")

    def store(self, array: Array, index: Scalar, value: Scalar) -> None:
        self.set(f"{array.pointer}[{_spell(index)}]", value)

    def atomic(self, operation: str, array: Array, index: Scalar, *values: Scalar) -> Scalar:
        # Only min and max depend on the sign, and CUDA has the others for unsigned words alone.
        word = _type(array.dtype) if operation in ("min", "max") else f"u{8 * array.dtype.itemsize}"
        function = "atomicCAS" if operation == "cas" else f"atomic{operation.title()}"
        operands = ", ".join(f"({word}){_spell(value)}" for value in values)
        address = f"({word}*){array.pointer} + {_spell(index)}"
        return self._keep(f"({_type(array.dtype)}){function}({address}, {operands})")

    def across_lanes(self, operation: str, *operands: Scalar) -> Scalar:
        return self._keep(LANE_OPERATIONS[operation].format(*map(_spell, operands)))

    def prefetch(self, array: Array, index: Scalar) -> None:
        """Other threads hide the latency."""

    def find_byte(self, array: Array, byte: Scalar, start: Scalar, stop: Scalar) -> Scalar:
        at, end = self._keep(f"min({_spell(start)}, {_spell(stop)})"), _spell(stop)
        self._add(f"while ({at} < {end} && {array.pointer}[{at}] != {_spell(byte)}) {at}++;")
        return at

    def label(self, name: str) -> None:
        self._add(f"{name}:;")

    def jump(self, label: str) -> None:
        self._add(f"goto {label};")

    def jump_unless(self, condition: Scalar, label: str) -> None:
        self._add(f"if (!{_spell(condition)}) goto {label};")

    def text(self, name: str) -> str:
        # Where shared memory admits few blocks at once, registers must not admit fewer.
        blocks = MULTIPROCESSOR_SHARED_BYTES // (self._shared_bytes + RESERVED_SHARED_BYTES)
        bounds = f"__launch_bounds__({BLOCK_THREADS}, {blocks}) " * (blocks <= FEW_BLOCKS)
        opening = [
            TYPES,
            FUNCTIONS,
            f'extern "C" __global__ void {bounds}{name}({", ".join(self._parameters)}) {{',
            "i64 item = (i64)blockIdx.x * blockDim.x + threadIdx.x;",
            "if (item >= items) return;",
        ]
        return "\n".join([*opening, *self.head, *self.body, "}"])
