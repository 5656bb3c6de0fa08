"""What a state marks sensitive, and whether an identifier would give it away."""

import re
from collections.abc import Collection
from typing import Any

import msgspec

from tfstate_guard.catalogue.attributes import decoded
from tfstate_guard.state.model import Details

_DECODER = msgspec.json.Decoder(dict[str, Any])
# A shorter value, such as "1" or "db", is in many a name by chance. It counts only as a word of its own.
_TELLING_LENGTH = 8


class _Step(msgspec.Struct):
    value: Any = None


_PATHS = msgspec.json.Decoder(list[list[_Step]] | None)


def marked_values(details: Details) -> set[str]:
    """In lower case. Where a path can't be followed, all that is below it counts."""
    attributes = decoded(_DECODER, details.attributes)
    try:
        waiting = [_at(attributes, path) for path in _PATHS.decode(details.sensitive_paths) or ()]
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        waiting = [attributes]
    values, seen = set(), set()
    while waiting:
        value = waiting.pop()
        if id(value) in seen:  # Many paths can lead to one value.
            continue
        seen.add(id(value))
        if isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value
        elif type(value) in (str, int):
            values.add(str(value).lower())
    return values - {""}


def _at(value: Any, path: list[_Step]) -> Any:
    for step in path:
        key = step.value.get("value") if isinstance(step.value, dict) else step.value
        if isinstance(value, dict) and isinstance(key, str):
            value = value.get(key)
        elif isinstance(value, list) and type(key) is int and 0 <= key < len(value):
            value = value[key]
        else:
            break
    return value


def reveals(identifier: str, values: Collection[str]) -> bool:
    text = identifier.lower()
    return any(
        len(value) >= _TELLING_LENGTH or re.search(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", text)
        for value in values
        if value in text
    )
