"""Copies from a device that go on beside its next kernels."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress

from sortig.compute.device.base import Device


class Backlog(AbstractContextManager["Backlog"]):
    """It holds one piece of work at a time, and so at most one batch of arrays."""

    def __init__(self) -> None:
        self._waits: list[Callable[[], None]] = []

    def __exit__(self, failure: object, *_: object) -> None:
        with suppress(Exception) if failure else nullcontext():
            self.wait()

    def add(self, device: Device, work: Callable[[], None]) -> None:
        """`work` launches no kernel, and no later kernel may change the arrays that it copies."""
        self.wait()
        self._waits.append(device.start_copies(work))

    def wait(self) -> None:
        while self._waits:
            self._waits.pop()()
