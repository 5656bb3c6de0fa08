"""A cache in memory that any thread may use. The least recently used goes first."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Cache(Generic[K, V]):
    def __init__(self, capacity: int, weight: Callable[[V], int]) -> None:
        self._room, self._weight, self._turn = capacity, weight, threading.Lock()
        self._kept: OrderedDict[K, V] = OrderedDict()

    def get(self, key: K) -> V | None:
        with self._turn:
            if key in self._kept:
                self._kept.move_to_end(key)
            return self._kept.get(key)

    def put(self, key: K, value: V) -> V:
        """Returns what it has for the key, which is an earlier value if there was one."""
        with self._turn:
            if key not in self._kept:
                self._kept[key] = value
                self._room -= self._weight(value)
            value = self._kept[key]
            while self._room < 0:
                self._room += self._weight(self._kept.popitem(last=False)[1])
        return value
