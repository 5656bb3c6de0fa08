"""What a long command is doing now, and how far it has got. On stderr, and only on a terminal."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn

from tfstate_guard.text import printable


class Meter:
    def __init__(self, doing: str, total: int | None = None) -> None:
        console = Console(stderr=True)
        self._progress = Progress(
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            TaskProgressColumn("{task.completed} of {task.total}"),
            TimeElapsedColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            disable=not console.file.isatty(),
        )
        self._task = self._progress.add_task(printable(doing), total=total)

    def __enter__(self) -> "Meter":
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._progress.stop()

    def say(self, doing: str, total: int | None = None, *, restart: bool = False) -> None:
        completed = 0 if restart else None
        self._progress.update(self._task, description=printable(doing), total=total, completed=completed)

    def advance(self, done: int = 1) -> None:
        self._progress.advance(self._task, done)

    @contextmanager
    def aside(self) -> Iterator[None]:
        self.__exit__()
        yield
        self.__enter__()
