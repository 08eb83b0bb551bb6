"""What the threads share that each drive one GPU of a job."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, TypeVar

import numpy as np

from sortig.compute.device.base import Array, Device

Value = TypeVar("Value")


class Abandoned(Exception):
    """Another device of the team has failed."""


class Team:
    def __init__(self, size: int = 1) -> None:
        self.size = size
        self._next, self._turn, self._has_failed = count(), 0, False
        self._changed, self._making = threading.Condition(), threading.Lock()
        self._made: dict[Hashable, Any] = {}

    def claims(self, tasks: int) -> Iterator[int]:
        """The number of the next task that no device has taken, whenever this one is free."""
        while (task := next(self._next)) < tasks:
            if self._has_failed:
                raise Abandoned
            yield task

    @contextmanager
    def turn(self, task: int) -> Iterator[None]:
        """Wait until every earlier task has had its turn."""
        with self._changed:
            self._changed.wait_for(lambda: self._turn == task or self._has_failed)
        if self._has_failed:
            raise Abandoned
        yield
        with self._changed:
            self._turn += 1
            self._changed.notify_all()

    def fail(self) -> None:
        with self._changed:
            self._has_failed = True
            self._changed.notify_all()

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """The first device to ask makes it."""
        with self._making:
            if key not in self._made:
                self._made[key] = make()
            return self._made[key]

    def upload(self, device: Device, values: np.ndarray) -> Array:
        """The first device to ask uploads the values, and the others copy its array. Do not write to it."""
        if self.size == 1:
            return device.upload(values)
        # `values` is kept, so that no other array takes its address.
        key = values.ctypes.data, values.nbytes
        owner, array, _ = self.once(key, lambda: (device, device.upload(values), values))
        return array if owner is device else device.copy_of_peer(array)
