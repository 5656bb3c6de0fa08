"""Sorting things into lists."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

K = TypeVar("K")
T = TypeVar("T")


def grouped(items: Iterable[T], key: Callable[[T], K]) -> defaultdict[K, list[T]]:
    return collected((key(item), item) for item in items)


def collected(pairs: Iterable[tuple[K, T]]) -> defaultdict[K, list[T]]:
    groups = defaultdict[K, list[T]](list)
    for key, item in pairs:
        groups[key].append(item)
    return groups


def batched(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
