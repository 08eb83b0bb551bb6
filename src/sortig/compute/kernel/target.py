"""What a backend must spell for a kernel to be written in its language."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import count

import numpy as np

Scalar = str | int
"""The name of an int64 that never changes, or a constant."""


@dataclass(frozen=True)
class Array:
    pointer: str
    size: Scalar
    dtype: np.dtype

    @property
    def is_local(self) -> bool:
        return isinstance(self.size, int)


class Target(ABC):
    """Collects one kernel's text. Control flow arrives as labels and jumps."""

    def __init__(self, checked: bool = False) -> None:
        self.checked = checked
        self.head: list[str] = []
        self.body: list[str] = []
        self.place = ""
        """The source line being written."""
        self._numbers = count()

    def fresh(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

    @abstractmethod
    def item(self) -> Scalar: ...

    @abstractmethod
    def scalar_parameter(self) -> Scalar: ...

    @abstractmethod
    def array_parameter(self, dtype: np.dtype) -> Array: ...

    @abstractmethod
    def local_array(self, size: int) -> Array: ...

    @abstractmethod
    def variable(self) -> str: ...

    @abstractmethod
    def get(self, variable: str) -> Scalar: ...

    @abstractmethod
    def set(self, variable: str, value: Scalar) -> None: ...

    @abstractmethod
    def operate(self, operation: str, *operands: Scalar) -> Scalar: ...

    @abstractmethod
    def require(self, comparison: str, left: Scalar, right: Scalar, failure: str) -> None:
        """If the target is `checked`, stop the kernel unless the comparison holds."""

    @abstractmethod
    def load(self, array: Array, index: Scalar) -> Scalar: ...

    @abstractmethod
    def store(self, array: Array, index: Scalar, value: Scalar) -> None: ...

    @abstractmethod
    def atomic(self, operation: str, array: Array, index: Scalar, *values: Scalar) -> Scalar: ...

    @abstractmethod
    def across_lanes(self, operation: str, *operands: Scalar) -> Scalar: ...

    @abstractmethod
    def prefetch(self, array: Array, index: Scalar) -> None: ...

    @abstractmethod
    def find_byte(self, array: Array, byte: Scalar, start: Scalar, stop: Scalar) -> Scalar: ...

    @abstractmethod
    def label(self, name: str) -> None:
        """Start a block, which the one before falls into."""

    @abstractmethod
    def jump(self, label: str) -> None: ...

    @abstractmethod
    def jump_unless(self, condition: Scalar, label: str) -> None: ...

    @abstractmethod
    def text(self, name: str) -> str: ...
