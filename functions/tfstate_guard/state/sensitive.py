"""What a state marks sensitive."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple

import msgspec

from tfstate_guard.catalogue.attributes import fields_in
from tfstate_guard.json_data import BAD_JSON
from tfstate_guard.state.model import Details

_DEEPEST = 50


class _Step(msgspec.Struct):
    type: Any = None
    value: Any = None

    @property
    def key(self) -> Any:
        return self.value.get("value") if isinstance(self.value, dict) else self.value


class Step(NamedTuple):
    key: str | int
    is_attribute: bool  # Otherwise it picks a member of a map or a list.


Path = tuple[Step, ...]


_PATHS = msgspec.json.Decoder(list[list[_Step]] | None)


def marked_values(details: Details) -> set[str]:
    """In lower case."""
    marked = marked_parts(fields_in(details.attributes), details)
    return {str(value).lower() for value in set(leaves(marked)) if not isinstance(value, float)}


def marked_parts(attributes: dict[str, Any], details: Details) -> list[Any]:
    """Where a path can't be followed, all that is below it counts."""
    try:
        return [_at(attributes, path) for path in _PATHS.decode(details.sensitive_paths) or ()]
    except BAD_JSON:
        return [attributes]


def marked_paths(details: Details) -> Iterator[Path]:
    """Each as far as it can be followed: a set's member is picked by its value."""
    try:
        paths = _PATHS.decode(details.sensitive_paths) or []
    except BAD_JSON:
        return
    for path in paths:
        plain = takewhile(lambda step: type(step.key) in (str, int), path[:_DEEPEST])
        if steps := tuple(Step(step.key, step.type == "get_attr") for step in plain):
            yield steps


def leaves(value: object) -> Iterator[str | float]:
    """Its texts and numbers, at any depth, but for empty texts."""
    waiting, seen = [value], set()
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list):
            if id(value) not in seen:  # Many paths can lead to one value.
                seen.add(id(value))
                waiting += value.values() if isinstance(value, dict) else value
        elif isinstance(value, str | int | float) and not isinstance(value, bool) and value != "":
            yield value


def _at(value: Any, path: list[_Step]) -> Any:
    for step in path:
        key = step.key
        if isinstance(value, dict) and isinstance(key, str):
            value = value.get(key)
        elif isinstance(value, list) and type(key) is int and 0 <= key < len(value):
            value = value[key]
        else:
            break
    return value
