"""Work done ahead of its consumer, but only so far ahead that memory stays bounded."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

AT_ONCE, _BYTES_AT_ONCE = 8, 64 * 1024 * 1024

T = TypeVar("T")
R = TypeVar("R")


def in_order(
    work: Callable[[T], R], items: Iterable[T], size: Callable[[T], int] = lambda _: 0, at_once: int = AT_ONCE
) -> Generator[R, None, None]:
    """Unlike `Executor.map`, it takes an item only when there is room for it."""
    started: deque[tuple[Future[R], int]] = deque()
    with ThreadPoolExecutor(at_once) as pool:
        for item in items:
            needed = size(item)
            while started and (
                len(started) == at_once or needed + sum(taken for _, taken in started) > _BYTES_AT_ONCE
            ):
                yield started.popleft()[0].result()
            started.append((pool.submit(work, item), needed))
        while started:
            yield started.popleft()[0].result()
