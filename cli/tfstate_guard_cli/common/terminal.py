"""How every command prints, asks and fails."""

import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

import msgspec
import typer

from tfstate_guard.errors import UserError
from tfstate_guard.text import printable

DRY_RUN = "Dry run: nothing changed."


@contextmanager
def clear_errors() -> Iterator[None]:
    """Turn what a user can cause into one line on stderr, and exit code 2."""
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except (UserError, BotoCoreError, ClientError) as error:
        _fail(str(error))
    except UnicodeEncodeError as error:
        _fail(f"An argument has a character that is not valid {error.encoding.upper()}.")
    except ValueError as error:
        if not str(error).startswith("Invalid endpoint"):  # botocore has no class for it.
            raise
        _fail(f"{error}. An endpoint is a URL, starting with https:// or http://.")


def in_words(error: Exception) -> str:
    """For a warning. Of an error that nobody expected it gives only the kind: its text could quote a plan."""
    from botocore.exceptions import BotoCoreError, ClientError

    if isinstance(error, ClientError):
        return f"AWS answered {error.operation_name} with {error.response.get('Error', {}).get('Code')}."
    if isinstance(error, UserError | BotoCoreError | OSError):
        return f"{str(error).rstrip('.')}."
    return f"tfstate-guard failed with {type(error).__name__}."


def _fail(cause: str) -> NoReturn:
    typer.echo(f"error: {printable(cause)}", err=True)
    raise typer.Exit(2) from None


def as_text(lines: Iterable[str]) -> str:
    """No line can break in two, or drive the terminal."""
    return "\n".join(map(printable, lines))


def say(*lines: str) -> None:
    typer.echo("\n".join(printable(line).rstrip() for line in lines))


def warn(line: str) -> None:
    with suppress(OSError):  # A terminal that has closed must not end the work.
        typer.echo(f"warning: {printable(line)}", err=True)


def print_json(value: object) -> None:
    typer.echo(msgspec.json.encode(value))


def print_result(data: object, *lines: str, as_json: bool) -> None:
    """A command's last word, for a program or for a person."""
    typer.echo(msgspec.json.encode(data) if as_json else as_text(lines))


def answer_to(*question: str) -> str:
    """The line as it was typed. Empty at the end of the input."""
    typer.echo(as_text(question), nl=False, err=True)
    answer = sys.stdin.readline()
    typer.echo(err=True, nl=not sys.stdin.isatty())
    return answer


class Manner(NamedTuple):
    """The three flags of every command that changes something."""

    yes: bool
    dry_run: bool
    as_json: bool

    def confirm(self, plan: Iterable[str], *, asks: bool = True) -> None:
        """Show what is about to be written, and ask. Only a yes goes on."""
        typer.echo(as_text(plan), err=True)
        if self.yes or self.dry_run or not asks:
            return
        answer = answer_to("Go on? [y/N]: ")
        if not (answer or sys.stdin.isatty()):
            raise UserError("Nobody is there to answer, so nothing was changed. Add --yes.")
        if answer.strip().lower() not in ("y", "yes"):
            raise typer.Abort

    def report(self, data: object, *lines: str) -> None:
        print_result(data, *lines, as_json=self.as_json)


class JsonStream:
    """One JSON object, whose list is printed item by item. An early failure leaves stdout empty."""

    def __init__(self, name: str, **fields: object) -> None:
        self._opening: bytes | None = msgspec.json.encode(fields | {name: []}).removesuffix(b"]}")

    def add(self, item: object) -> None:
        typer.echo((self._opening or b",") + msgspec.json.encode(item))
        self._opening = None

    def end(self, **fields: object) -> None:
        typer.echo((self._opening or b"") + b"]," + msgspec.json.encode(fields).removeprefix(b"{"))


@contextmanager
def ending_like_ctrl_c() -> Iterator[None]:
    """SIGTERM, or a terminal that closes, would otherwise skip every `finally`."""
    endings = (number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP"))
    heard = (number for number in endings if signal.getsignal(number) != signal.SIG_IGN)  # As by nohup.
    usual = {number: signal.signal(number, signal.default_int_handler) for number in heard}
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


@contextmanager
def writing_new(out: Path) -> Iterator[None]:
    try:
        yield
    except FileExistsError:
        raise UserError(f"{out} already exists. Remove it, or name another file with --out.") from None
    except OSError as error:
        raise UserError(f"Can't write {out}: {error.strerror}.") from None
