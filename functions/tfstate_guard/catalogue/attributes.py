"""Reading an object's attributes, whether nested (format 4) or flat (formats 1 and 3)."""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

import msgspec

from tfstate_guard.json_data import BAD_JSON

_LONGEST_IDENTIFIER = 2048
_OBJECT = msgspec.json.Decoder(dict[str, Any])


class Reader:
    """Builds only the named attributes. The others, secrets among them, are skipped."""

    def __init__(self, names: Iterable[str]) -> None:
        names = set(names)
        self._nested = {name for name in names if "." in name}  # Such as `table.0.name` or `users.*`.
        self._lists = {name for name in names if name.endswith(".*")}
        self._roots = {name.partition(".")[0] for name in self._nested}
        typed_dict: Any = TypedDict
        fields = dict.fromkeys(names | self._roots, Any)
        self._decoder = msgspec.json.Decoder(typed_dict("Attributes", fields, total=False))

    def __call__(self, raw: msgspec.Raw) -> dict[str, str]:
        found = decoded(self._decoder, raw)
        for name in self._nested:
            found.setdefault(name, _nested_value(found, name))
        texts = {name: text_of(value) for name, value in found.items()}
        texts |= {name: "\n".join(members_of(found, name[:-2])) for name in self._lists}
        return {name: text for name, text in texts.items() if text}


def listed(values: Mapping[str, str], name: str) -> list[str]:
    """The members that a `Reader` found for `name.*`. It finds none in a flat state."""
    return values.get(f"{name}.*", "").splitlines()


def decoded(decoder: msgspec.json.Decoder[dict[str, Any]], raw: msgspec.Raw) -> dict[str, Any]:
    try:
        return decoder.decode(raw)
    except BAD_JSON:
        return {}  # Terraform leaves attributes to the provider, so they can be anything.


def fields_in(raw: msgspec.Raw) -> dict[str, Any]:
    return decoded(_OBJECT, raw)


def text_of(value: object) -> str:
    """A value as a flat state would hold it, or "" if it can't be an identifier."""
    if isinstance(value, str):
        return value if len(value) <= _LONGEST_IDENTIFIER else ""
    return str(value).lower() if isinstance(value, int) else ""


def members_of(attributes: Mapping[str, Any], name: str) -> list[str]:
    """The texts in a list or set."""
    members = attributes.get(name)
    if not isinstance(members, list):
        members = [value for key, value in attributes.items() if key.rstrip("0123456789") == f"{name}."]
    return [text_of(member) for member in members]


def _nested_value(value: Any, name: str) -> object:
    try:
        for step in name.split("."):
            value = value[int(step) if step.isdigit() else step]
    except (LookupError, TypeError):
        return None
    return value
