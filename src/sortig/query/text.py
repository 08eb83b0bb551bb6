"""What the commands share to write text quickly."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from sortig.kernel.language import U8, helper

Chunk = TypeVar("Chunk")

TAB = 9
NEWLINE = 10
ZERO = 48
MAX_DIGITS = 20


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


@helper
def put_number(out: U8, at: int, number: int, separator: int) -> int:
    """Write a number and a separator; returns where the text now ends."""
    last = at
    rest = number // 10
    while rest > 0:
        rest = rest // 10
        last += 1
    rest = number
    for back in range(last - at + 1):
        out[last - back] = ZERO + rest % 10
        rest = rest // 10
    out[last + 1] = separator
    return last + 2
