"""A line on stderr that says what a long command is doing now."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from tfstate_guard.text import printable

Say = Callable[[str], None]


@contextmanager
def activity(first: str) -> Iterator[Say]:
    """Only on a terminal."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda _: None
        return
    with console.status(Text(printable(first))) as status:
        yield lambda words: status.update(Text(printable(words)))
