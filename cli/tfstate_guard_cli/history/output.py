"""Results that appear as they are found, with progress beneath them."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from tfstate_guard.text import printable


def say(*lines: str) -> None:
    typer.echo("\n".join(printable(line).rstrip() for line in lines))


def warn(line: str) -> None:
    typer.echo(f"warning: {printable(line)}", err=True)


class Meter:
    """On stderr, and only on a terminal."""

    def __init__(self, doing: str) -> None:
        console = Console(stderr=True)
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._progress.add_task(doing, total=None)
        self._shown = console.file.isatty()

    def __enter__(self) -> "Meter":
        if self._shown:
            self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown:
            self._progress.stop()

    def expect(self, doing: str, total: int) -> None:
        self._progress.update(self._task, description=doing, total=total)

    def advance(self) -> None:
        self._progress.advance(self._task)

    @contextmanager
    def aside(self) -> Iterator[None]:
        self.__exit__()
        yield
        self.__enter__()


class JsonStream:
    """One JSON object, whose list is printed item by item. An early failure leaves stdout empty."""

    def __init__(self, name: str, **fields: object) -> None:
        self._opening: bytes | None = msgspec.json.encode(fields | {name: []}).removesuffix(b"]}")

    def add(self, item: object) -> None:
        typer.echo((self._opening or b",") + msgspec.json.encode(item))
        self._opening = None

    def end(self, **fields: object) -> None:
        typer.echo((self._opening or b"") + b"]," + msgspec.json.encode(fields).removeprefix(b"{"))
