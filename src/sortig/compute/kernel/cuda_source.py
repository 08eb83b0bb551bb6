"""Spells a kernel as CUDA C: one thread for each item."""

import numpy as np

from sortig.compute.kernel.target import Array, Scalar, Target

# Arithmetic is unsigned, as signed overflow is undefined in C.
OPERATIONS = {
    **{sign: f"(u64){{0}} {sign} (u64){{1}}" for sign in ("+", "-", "*", "%", "&", "|", "^")},
    **{sign: f"{{0}} {sign} {{1}}" for sign in ("==", "!=", "<", "<=", ">", ">=")},
    "//": "(u64){0} / (u64){1}",
    "<<": "(u64){0} << (int){1}",
    ">>": "{0} >> (int){1}",
    "lsr": "(u64){0} >> (int){1}",
    "below": "(u64){0} < (u64){1}",
    "min": "min({0}, {1})",
    "max": "max({0}, {1})",
    "mulhi": "__umul64hi({0}, {1})",
    "popcount": "__popcll({0})",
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
    "sync_lanes": "(__syncwarp(), 0)",
}
LANE_FUNCTIONS = """\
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
"""


def _type(dtype: np.dtype) -> str:
    return f"{dtype.kind}{8 * dtype.itemsize}"


def _spell(value: Scalar) -> str:
    return value if isinstance(value, str) else f"((i64){value % 2**64}ULL)"


class CudaSource(Target):
    def __init__(self) -> None:
        super().__init__()
        self._parameters = ["i64 items"]

    def _keep(self, expression: str) -> str:
        # Declared at the top, since a goto may not pass an initialisation.
        self.body.append(f"{(name := self.variable())} = {expression};")
        return name

    def item(self) -> Scalar:
        return "item"

    def scalar_parameter(self) -> Scalar:
        self._parameters.append(f"i64 {(name := self.fresh('p'))}")
        return name

    def array_parameter(self, dtype: np.dtype) -> Array:
        self._parameters.append(f"{_type(dtype)}* {(name := self.fresh('p'))}")
        return Array(name, self.scalar_parameter(), dtype)

    def local_array(self, size: int) -> Array:
        self.head.append(f"i64 {(name := self.fresh('local'))}[{size}];")
        return Array(name, size, np.dtype(np.int64))

    def pointer_at(self, array: Array, index: Scalar) -> str:
        self.head.append(f"{_type(array.dtype)}* {(name := self.fresh('part'))};")
        self.body.append(f"{name} = {array.pointer} + {_spell(index)};")
        return name

    def variable(self) -> str:
        self.head.append(f"i64 {(name := self.fresh('v'))};")
        return name

    def get(self, variable: str) -> Scalar:
        return self._keep(variable)

    def set(self, variable: str, value: Scalar) -> None:
        self.body.append(f"{variable} = {_spell(value)};")

    def operate(self, operation: str, *operands: Scalar) -> Scalar:
        return self._keep(OPERATIONS[operation].format(*map(_spell, operands)))

    def require(self, comparison: str, left: Scalar, right: Scalar, failure: str) -> None:
        """Only the CPU checks."""

    def load(self, array: Array, index: Scalar) -> Scalar:
        return self._keep(f"{array.pointer}[{_spell(index)}]")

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
        self.body.append(f"while ({at} < {end} && {array.pointer}[{at}] != {_spell(byte)}) {at}++;")
        return at

    def label(self, name: str) -> None:
        self.body.append(f"{name}:;")

    def jump(self, label: str) -> None:
        self.body.append(f"goto {label};")

    def jump_unless(self, condition: Scalar, label: str) -> None:
        self.body.append(f"if (!{_spell(condition)}) goto {label};")

    def text(self, name: str) -> str:
        opening = [
            TYPES,
            LANE_FUNCTIONS,
            f'extern "C" __global__ void {name}({", ".join(self._parameters)}) {{',
            "i64 item = (i64)blockIdx.x * blockDim.x + threadIdx.x;",
            "if (item >= items) return;",
        ]
        return "\n".join([*opening, *self.head, *self.body, "}"])
