"""Reading and rewriting JSON that another release, earlier or later, may have stored."""

from typing import Any, TypeVar

import msgspec

FORMAT = 1

T = TypeVar("T")
Stored = dict[str, Any]


class NewerFormat(Exception):
    pass


def parse(text: str) -> Stored:
    return msgspec.json.decode(text, type=Stored)


def read(stored: Stored, kind: type[T], what: str) -> T:
    """A format goes up only when an earlier release would misread it. New fields and values don't count."""
    if stored.get("format", stored.get("schema", FORMAT)) != FORMAT:
        raise NewerFormat(f"{what} was stored by a newer tfstate-guard. Upgrade this one.")
    return msgspec.convert(stored, kind)


def rewritten(stored: Stored, value: msgspec.Struct) -> str:
    """Unknown fields stay, but not within a part that has changed, since they described its old value."""
    fields = dict(stored)
    as_read = msgspec.to_builtins(msgspec.convert(stored, type(value))) if stored else {}
    for name, now in msgspec.to_builtins(value).items():
        if name in stored and isinstance(now, list) and now != as_read[name]:
            fields[name] = [stored[name][as_read[name].index(x)] if x in as_read[name] else x for x in now]
        elif name not in stored or now != as_read[name]:
            fields[name] = now
    return msgspec.json.encode(fields).decode()
