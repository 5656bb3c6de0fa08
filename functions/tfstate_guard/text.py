"""Wording shared by alerts and the CLI."""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from os.path import commonprefix
from typing import TypeVar

VERSIONING_FIX = "aws s3api put-bucket-versioning --bucket {bucket} --versioning-configuration Status=Enabled"
_LONGEST_TEXT = 2048

T = TypeVar("T")
Text = TypeVar("Text", str, str | None)


def printable(text: str) -> str:
    """Keys, addresses and lock fields come from users. They must not start a line or drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def clipped(text: Text) -> Text:
    return text if text is None or len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"


def iso_time(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%dT%H:%M:%SZ}"


def command_line(*words: str) -> str:
    return shlex.join(["tfstate-guard", *words])


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def some_of(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def in_parts(items: Iterable[T], room: int, size: Callable[[T], int]) -> list[list[T]]:
    """As few as each fit the room, and at least one, even if it is empty."""
    parts, left = [list[T]()], room
    for item in items:
        if (needed := size(item)) > left and parts[-1]:
            parts.append([])
            left = room
        parts[-1].append(item)
        left -= needed
    return parts


def common_folder(keys: Iterable[str]) -> str:
    start = commonprefix(list(keys))  # noqa: RUF071
    return start[: start.rfind("/") + 1]


def value_line(kind: str, address: str, path: str | None) -> str:
    return f"{kind:<8}  {address}" + (f" at {path}" if path else "")


def when(time: str | float) -> str:
    """In UTC, for people."""
    return (time if isinstance(time, str) else iso_time(time)).replace("T", " ").removesuffix("Z")


def them(number: int) -> str:
    return "it" if number == 1 else "them"


def naturally(text: str) -> list[str]:
    """A key that sorts `web[2]` before `web[10]`."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", text)]
