"""What a long question needs of whoever asks it."""

from collections.abc import Callable
from typing import Protocol

Warn = Callable[[str], object]


class Progress(Protocol):
    def say(self, doing: str, total: int | None = None, *, restart: bool = False) -> None: ...

    def advance(self) -> None: ...
