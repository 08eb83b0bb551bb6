"""What the commands share to write text quickly."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Chunk = TypeVar("Chunk")


def usable_threads(threads: int | None) -> int:
    return threads or len(os.sched_getaffinity(0))


def render_in_order(
    render: Callable[[Chunk], memoryview], chunks: Iterable[Chunk], threads: int
) -> Iterator[memoryview]:
    """Render on several threads, but only a few chunks ahead of the reader."""
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[memoryview]] = deque()
        for chunk in chunks:
            pending.append(pool.submit(render, chunk))
            if len(pending) > threads:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()
