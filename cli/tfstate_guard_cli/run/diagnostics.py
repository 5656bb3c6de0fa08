"""An error or a warning of `apply -json`, laid out as Terraform itself would."""

import os
import sys
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import typer

_WIDTH_WITH_NO_TERMINAL = 78


def laid_out(diagnostic: dict[str, Any], *, colour: bool, brief: bool) -> str:
    """Terraform draws its frame only in colour."""
    error = diagnostic.get("severity") == "error"
    kind, summary = "Error: " if error else "Warning: ", diagnostic.get("summary", "")
    width = _columns(error=error) - (3 if colour else 1)
    lines = [] if brief else ["", *_source(diagnostic), *_wrapped(diagnostic.get("detail", ""), width)]
    if not colour:
        return "\n".join(["", kind + summary, *lines])
    tone = "red" if error else "yellow"
    top, side, bottom = (typer.style(part, fg=tone) for part in "╷│╵")
    text = "\n".join([typer.style(kind, fg=tone, bold=True) + typer.style(summary, bold=True), *lines])
    return "\n".join([top, *(f"{side} {line}" for line in text.split("\n")), bottom])


def _columns(*, error: bool) -> int:
    columns = 0
    with suppress(OSError, ValueError):
        columns = os.get_terminal_size((sys.stderr if error else sys.stdout).fileno()).columns
    return columns or _WIDTH_WITH_NO_TERMINAL


def _wrapped(detail: str, width: int) -> Iterator[str]:
    """An indented line is a quote, and stays whole."""
    for line in detail.split("\n") if detail else ():
        if line.startswith(" ") or len(line) <= width or width < 1:
            yield line
        else:
            yield from textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False)


def _source(diagnostic: dict[str, Any]) -> Iterator[str]:
    place, snippet = diagnostic.get("range"), diagnostic.get("snippet") or {}
    if address := diagnostic.get("address"):
        yield f"  with {address},"
    if place:
        context = f", in {snippet['context']}" if snippet.get("context") else ""
        yield f"  on {place['filename']} line {place['start']['line']}{context}:"
    for number, code in enumerate(snippet.get("code", "").splitlines(), snippet.get("start_line", 1)):
        yield f"{number:4}: {code}"
    if values := sorted(snippet.get("values") or (), key=lambda value: value["traversal"]):
        yield f"    ├{'─' * 16}"
        yield from (f"    │ {value['traversal']} {value['statement']}" for value in values)
    if address or place:
        yield ""
