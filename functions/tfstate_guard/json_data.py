"""JSON as the guard stores it. What it reads back may be damaged, or another program's."""

from typing import TypeVar

import msgspec

BAD_JSON = (msgspec.DecodeError, UnicodeError, RecursionError)
T = TypeVar("T")


def json_text(value: object) -> str:
    return msgspec.json.encode(value).decode()


def from_json(data: bytes | str | None, kind: type[T]) -> T | None:
    """None if it is missing, or of another form."""
    try:
        return msgspec.json.decode(data, type=kind) if isinstance(data, bytes | str) else None
    except BAD_JSON:
        return None
