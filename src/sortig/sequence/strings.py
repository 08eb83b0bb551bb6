"""Reads many Python strings where they lie. With `len` and `str.join` that takes longer than aligning them.

The two loops are LLVM text, since a kernel can neither call Python's C API nor follow an address.
"""

import ctypes
from collections.abc import Sequence

import numpy as np

from sortig.compute.kernel.jit import function_address

LOCATE = """
define void @locate_strings(ptr %item_of, ptr %release, ptr %text_of,
                            ptr %list, i64 %count, ptr %kept, ptr %texts, ptr %sizes) {
entry:
  br label %test
test:
  %at = phi i64 [0, %entry], [%next, %body]
  %more = icmp slt i64 %at, %count
  br i1 %more, label %fetch, label %done
fetch:
  %item = call ptr %item_of(ptr %list, i64 %at)
  %gone = icmp eq ptr %item, null
  br i1 %gone, label %done, label %body
body:
  %kept_at = getelementptr ptr, ptr %kept, i64 %at
  %none = load ptr, ptr %kept_at
  call void %release(ptr %none)
  store ptr %item, ptr %kept_at
  %size_at = getelementptr i64, ptr %sizes, i64 %at
  %text = call ptr %text_of(ptr %item, ptr %size_at)
  %text_at = getelementptr ptr, ptr %texts, i64 %at
  store ptr %text, ptr %text_at
  %next = add i64 %at, 1
  %failed = icmp eq ptr %text, null
  br i1 %failed, label %done, label %test
done:
  ret void
}
"""
JOIN = """
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
define void @join_strings(i64 %count, ptr %texts, ptr %sizes, ptr %out) {
entry:
  br label %test
test:
  %at = phi i64 [0, %entry], [%next, %body]
  %to = phi ptr [%out, %entry], [%after, %body]
  %more = icmp slt i64 %at, %count
  br i1 %more, label %body, label %done
body:
  %text_at = getelementptr ptr, ptr %texts, i64 %at
  %text = load ptr, ptr %text_at
  %size_at = getelementptr i64, ptr %sizes, i64 %at
  %size = load i64, ptr %size_at
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %text, i64 %size, i1 false)
  %after = getelementptr i8, ptr %to, i64 %size
  %next = add i64 %at, 1
  br label %test
done:
  ret void
}
"""
POINTER, COUNT = ctypes.c_void_p, ctypes.c_int64
# A PYFUNCTYPE keeps the GIL, and raises the error that the C API has set. A CFUNCTYPE releases the GIL.
Locate = ctypes.PYFUNCTYPE(
    None, POINTER, POINTER, POINTER, ctypes.py_object, COUNT, POINTER, POINTER, POINTER
)
Join = ctypes.CFUNCTYPE(None, COUNT, POINTER, POINTER, POINTER)


class Strings:
    """Their UTF-8, end to end."""

    def __init__(self, strings: Sequence[object]) -> None:
        """Raises a TypeError or a UnicodeError unless each is a `str` with UTF-8."""
        # The loop puts a reference to each string here, since an address holds only while its string lives.
        self._kept = np.empty(len(strings), object)
        self._texts, self.sizes = np.empty((2, len(self._kept)), np.int64)
        api = (
            ctypes.pythonapi.PySequence_GetItem,
            ctypes.pythonapi.Py_DecRef,
            ctypes.pythonapi.PyUnicode_AsUTF8AndSize,
        )
        arrays = (own.ctypes.data for own in (self._kept, self._texts, self.sizes))
        locate = Locate(function_address("locate_strings", LOCATE))
        locate(*api, strings, len(self.sizes), *arrays)
        self._join = Join(function_address("join_strings", JOIN))
        self.bounds = np.zeros(len(self.sizes) + 1, np.int64)
        np.cumsum(self.sizes, out=self.bounds[1:])

    def owner(self, offset: int) -> int:
        """The string that holds this byte."""
        return int(self.bounds.searchsorted(offset, "right")) - 1

    def read_into(self, offset: int, out: np.ndarray) -> None:
        """`out` is contiguous uint8. Several threads may read at once."""
        first, end = self.owner(offset), self.bounds.searchsorted(offset + len(out))
        edges = self.bounds[first : end + 1].clip(offset, offset + len(out))
        texts, sizes = self._texts[first:end] + (edges[:-1] - self.bounds[first:end]), np.diff(edges)
        self._join(len(sizes), texts.ctypes.data, sizes.ctypes.data, out.ctypes.data)
