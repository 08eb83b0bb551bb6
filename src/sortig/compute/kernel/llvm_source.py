"""Spells a kernel as LLVM IR: `i64 name(i64* words)`, which any number of threads may enter at once.

`words` starts with the next unclaimed item, the items to claim at a time, and the number of items; the
arguments follow. The result is 0, or the number of a failed check.
"""

import numpy as np

from sortig.compute.kernel.target import INT32, INT64, Array, Narrow, Scalar, Target, common_type, result_type

ARITHMETIC = {
    "+": "add", "-": "sub", "*": "mul", "//": "udiv", "%": "urem", "&": "and", "|": "or", "^": "xor",
    "<<": "shl", ">>": "ashr", "lsr": "lshr",
}  # fmt: skip
COMPARISONS = {"==": "eq", "!=": "ne", "<": "slt", "<=": "sle", ">": "sgt", ">=": "sge", "below": "ult"}
INTRINSICS = {
    "min": "smin.i64(i64 {}, i64 {})",
    "max": "smax.i64(i64 {}, i64 {})",
    "popcount": "ctpop.i64(i64 {})",
    "leading_zeros": "ctlz.i64(i64 {}, i1 0)",
    "trailing_zeros": "cttz.i64(i64 {}, i1 0)",
    "byte_swap": "bswap.i64(i64 {})",
}
FRAME = """\
declare i64 @llvm.smin.i64(i64, i64)
declare i64 @llvm.smax.i64(i64, i64)
declare i32 @llvm.smin.i32(i32, i32)
declare i32 @llvm.smax.i32(i32, i32)
declare i64 @llvm.ctpop.i64(i64)
declare i64 @llvm.ctlz.i64(i64, i1)
declare i64 @llvm.cttz.i64(i64, i1)
declare i64 @llvm.bswap.i64(i64)
declare void @llvm.prefetch.p0(ptr, i32, i32, i32)
declare ptr @memchr(ptr, i32, i64)
define i64 @{name}(ptr %words) nounwind {{
{head}
br label %claim
claim:
%start = atomicrmw add ptr %words, i64 {stride} monotonic
%full = add i64 %start, {stride}
%stop = call i64 @llvm.smin.i64(i64 %full, i64 {items})
%any = icmp slt i64 %start, %stop
br i1 %any, label %body, label %done
body:
%item = phi i64 [%start, %claim], [%following, %advance]
{body}
br label %advance
advance:
%following = add nsw i64 %item, 1
%more = icmp slt i64 %following, %stop
br i1 %more, label %body, label %claim
done:
ret i64 0
}}"""


def _type(array: Array) -> str:
    return f"i{8 * array.dtype.itemsize}"


def _alone(variable: str) -> Array:
    return Array(variable, 1, variable.dtype if isinstance(variable, Narrow) else INT64)


class LlvmSource(Target):
    def __init__(self, checked: bool) -> None:
        super().__init__(checked)
        self.checks: list[str] = []
        """What failed, by the number that the kernel returns less one."""
        self._words = 1
        self._stride, self._items = self.scalar_parameter(), self.scalar_parameter()

    def _keep(self, instruction: str, lines: list[str] | None = None) -> str:
        (self.body if lines is None else lines).append(f"{(name := self.fresh('%v'))} = {instruction}")
        return name

    def _parameter(self, kind: str) -> str:
        address = self._keep(f"getelementptr i64, ptr %words, i64 {self._words}", self.head)
        self._words += 1
        return self._keep(f"load {kind}, ptr {address}", self.head)

    def require(self, comparison: str, left: Scalar, right: Scalar, failure: str) -> None:
        if self.checked:
            self.checks.append(f"{self.place}: {failure}")
            holds = self._keep(f"icmp {COMPARISONS[comparison]} i64 {left}, {right}")
            passed, failed = self.fresh("passed"), self.fresh("failed")
            self.body.append(f"br i1 {holds}, label %{passed}, label %{failed}")
            self.body += [f"{failed}:", f"ret i64 {len(self.checks)}", f"{passed}:"]

    def _address(self, array: Array, index: Scalar) -> str:
        self.require("below", index, array.size, "index out of range")
        return self._keep(f"getelementptr inbounds {_type(array)}, ptr {array.pointer}, i64 {index}")

    def _widen(self, array: Array, value: str) -> str:
        extend = "zext" if array.dtype.kind == "u" else "sext"
        return value if _type(array) == "i64" else self._keep(f"{extend} {_type(array)} {value} to i64")

    def _narrow(self, array: Array, value: Scalar) -> str:
        narrow = value if _type(array) == "i64" else self._keep(f"trunc i64 {value} to {_type(array)}")
        return f"{_type(array)} {narrow}"

    def item(self) -> Scalar:
        return "%item"

    def scalar_parameter(self) -> Scalar:
        return self._parameter("i64")

    def array_parameter(self, dtype: np.dtype) -> Array:
        return Array(self._parameter("ptr"), self.scalar_parameter(), dtype)

    def local_array(self, size: int, dtype: np.dtype, *, shared: bool = False) -> Array:
        """Aligned, so that no vector spans two cache lines."""
        return Array(self._keep(f"alloca [{size} x i{8 * dtype.itemsize}], align 64", self.head), size, dtype)

    def pointer_at(self, array: Array, index: Scalar) -> str:
        return self._keep(f"getelementptr {_type(array)}, ptr {array.pointer}, i64 {index}")

    def variable(self, dtype: np.dtype | None = None) -> str:
        return Narrow.named(self._keep(f"alloca {'i64' if dtype is None else 'i32'}", self.head), dtype)

    def get(self, variable: str) -> Scalar:
        return Narrow.named(self._load(_alone(variable), variable), common_type(variable))

    def set(self, variable: str, value: Scalar) -> None:
        self.body.append(f"store {self._narrow(_alone(variable), value)}, ptr {variable}")

    def cast(self, value: Scalar, dtype: np.dtype | None) -> Scalar:
        """Every name is of an i64. LLVM narrows an operation whose operands are extended from 32 bits."""
        if dtype is None:
            return value
        low = self._keep(f"trunc i64 {value} to i32")
        return Narrow.named(self._widen(Array(low, 1, dtype), low), dtype)

    def operate_in(self, dtype: np.dtype | None, operation: str, *operands: Scalar) -> Scalar:
        if dtype is not None and operation in ("<<", ">>"):
            self.require("below", operands[1], 32, "shift count outside 0 to 31")
        if dtype is not None and operation == "popcount":
            operands = (self.cast(operands[0], np.dtype(np.uint32)),)
        is_signed = dtype is not None and dtype == INT32
        if is_signed and operation in ("+", "-", "*"):
            if self.checked:
                whole = self._operate(operation, *operands)
                self.require("==", whole, self.cast(whole, dtype), "int32 overflow")
            # Only an index that cannot wrap lets a loop vectorise.
            return self._in_32_bits(INT32, f"{ARITHMETIC[operation]} nsw i32 {{}}, {{}}", operands)
        if is_signed and operation in ("min", "max"):
            return self._in_32_bits(INT32, f"call i32 @llvm.s{operation}.i32(i32 {{}}, i32 {{}})", operands)
        if dtype is not None and operation == "<<":
            return self._in_32_bits(dtype, "shl i32 {}, {}", operands)
        return self.cast(self._operate(operation, *operands), result_type(operation, dtype))

    def _in_32_bits(self, dtype: np.dtype, form: str, operands: tuple[Scalar, ...]) -> Scalar:
        """For the operations that LLVM does not narrow by itself."""
        result = self._keep(form.format(*(self._keep(f"trunc i64 {own} to i32") for own in operands)))
        return Narrow.named(self._widen(Array(result, 1, dtype), result), dtype)

    def _operate(self, operation: str, *operands: Scalar) -> Scalar:
        if operation in INTRINSICS:
            return self._keep(f"call i64 @llvm.{INTRINSICS[operation].format(*operands)}")
        left, right = operands
        if operation in COMPARISONS:
            holds = self._keep(f"icmp {COMPARISONS[operation]} i64 {left}, {right}")
            return self._keep(f"zext i1 {holds} to i64")
        if operation == "mulhi":
            left, right = (self._keep(f"zext i64 {operand} to i128") for operand in operands)
            high = self._keep(f"lshr i128 {self._keep(f'mul i128 {left}, {right}')}, 64")
            return self._keep(f"trunc i128 {high} to i64")
        if operation in ("<<", ">>", "lsr"):
            self.require("below", right, 64, "shift count outside 0 to 63")
        elif operation in ("//", "%"):
            self.require(">=", left, 0, "negative dividend")
            self.require(">", right, 0, "divisor below 1")
        return self._keep(f"{ARITHMETIC[operation]} i64 {left}, {right}")

    def load(self, array: Array, index: Scalar) -> Scalar:
        return self._load(array, self._address(array, index))

    def _load(self, array: Array, address: str) -> str:
        return self._widen(array, self._keep(f"load {_type(array)}, ptr {address}"))

    def load_word(self, array: Array, index: Scalar) -> Scalar:
        self.require("<=", self._operate("+", index, 8), array.size, "index out of range")
        return self._keep(f"load i64, ptr {self._address(array, index)}, align 1")

    def store(self, array: Array, index: Scalar, value: Scalar) -> None:
        self.body.append(f"store {self._narrow(array, value)}, ptr {self._address(array, index)}")

    def atomic(self, operation: str, array: Array, index: Scalar, *values: Scalar) -> Scalar:
        operands = ", ".join([self._address(array, index), *(self._narrow(array, value) for value in values)])
        if operation == "cas":
            pair = self._keep(f"cmpxchg ptr {operands} monotonic monotonic")
            return self._widen(array, self._keep(f"extractvalue {{{_type(array)}, i1}} {pair}, 0"))
        if operation in ("min", "max") and array.dtype.kind == "u":
            operation = f"u{operation}"
        return self._widen(array, self._keep(f"atomicrmw {operation} ptr {operands} monotonic"))

    def across_lanes(self, operation: str, *operands: Scalar) -> Scalar:
        """An item is its own only lane."""
        for operand in operands:
            self.require("below", self._operate("+", operand, 2**31), 2**32, "lanes share a value past int32")
        return operands[-1] if operands and operation != "sum_before_lane" else int(operation == "lane_count")

    def prefetch(self, array: Array, index: Scalar) -> None:
        address = self.pointer_at(array, index)
        self.body.append(f"call void @llvm.prefetch.p0(ptr {address}, i32 0, i32 3, i32 1)")

    def find_byte(self, array: Array, byte: Scalar, start: Scalar, stop: Scalar) -> Scalar:
        self.require("below", byte, 256, "byte outside 0 to 255")
        self.require(">=", start, 0, "search starts before the array")
        self.require("<=", stop, array.size, "search ends past the array")
        size = self._operate("max", self._operate("-", stop, start), 0)
        first = self._keep(f"getelementptr i8, ptr {array.pointer}, i64 {start}")
        wanted = self._keep(f"trunc i64 {byte} to i32")
        found = self._keep(f"call ptr @memchr(ptr {first}, i32 {wanted}, i64 {size})")
        index = self.operate("-", *(self._keep(f"ptrtoint ptr {at} to i64") for at in (found, array.pointer)))
        return self._keep(f"select i1 {self._keep(f'icmp eq ptr {found}, null')}, i64 {stop}, i64 {index}")

    def label(self, name: str) -> None:
        self.body += [f"br label %{name}", f"{name}:"]

    def jump(self, label: str) -> None:
        self.body += [f"br label %{label}", f"{self.fresh('unreached')}:"]

    def jump_unless(self, condition: Scalar, label: str) -> None:
        holds, then = self._keep(f"icmp ne i64 {condition}, 0"), self.fresh("then")
        self.body += [f"br i1 {holds}, label %{then}, label %{label}", f"{then}:"]

    def text(self, name: str) -> str:
        head, body = "\n".join(self.head), "\n".join(self.body)
        return FRAME.format(name=name, head=head, body=body, stride=self._stride, items=self._items)
