"""HTML in which a plain string can only be text."""

import re
from collections.abc import Iterable
from html import escape

from tfstate_guard.text import printable


class Html(str):
    __slots__ = ()


def tag(name: str, /, *children: str | Iterable[str] | None, **attributes: object) -> Html:
    """`class_` stands for `class`, and `data_key` for `data-key`. False and None leave an attribute out."""
    listed = "".join(
        f' {attribute.rstrip("_").replace("_", "-")}="{_text("" if value is True else str(value))}"'
        for attribute, value in attributes.items()
        if value is not None and value is not False
    )
    flat = (each for child in children if child for each in ([child] if isinstance(child, str) else child))
    inside = "".join(each if isinstance(each, Html) else _text(each) for each in flat)
    return Html(f"<{name}{listed}>" if name in ("meta", "input") else f"<{name}{listed}>{inside}</{name}>")


def _text(text: str) -> str:
    return escape(printable(text))


def lines(texts: Iterable[str]) -> Html:
    """The only way to a line break, which in a plain string is shown escaped."""
    return Html("\n".join(map(_text, texts)))


def prose(text: str) -> list[str]:
    """With what stands in backticks as code."""
    return [
        tag("code", part) if number % 2 else part for number, part in enumerate(re.split("`([^`]+)`", text))
    ]
