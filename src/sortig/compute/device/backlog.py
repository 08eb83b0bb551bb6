"""Copies from a device that go on beside its next kernels."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager

from sortig.compute.device.base import Device


class Backlog(AbstractContextManager["Backlog"]):
    """It holds one piece of work at a time, and so at most one batch of arrays."""

    def __init__(self, device: Device) -> None:
        self._device, self._thread = device, ThreadPoolExecutor(1)
        self._pending: list[Future[None]] = []

    def __exit__(self, failure: object, *_: object) -> None:
        self._thread.shutdown()
        if failure is None:
            self.wait()

    def add(self, work: Callable[[], None]) -> None:
        """`work` launches no kernel, and no later kernel may change the arrays that it copies."""
        self.wait()
        self._pending.append(self._thread.submit(self._device.detached(work)))

    def wait(self) -> None:
        while self._pending:
            self._pending.pop().result()
