"""Output values as Terraform prints them. `terraform output` would take a second, to hash the providers."""

import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

_COLLECTIONS = ("list", "set", "map")


def output_lines(outputs: dict[str, Any]) -> Iterator[str]:
    for name, output in sorted(outputs.items()):
        shown = "<sensitive>" if output["sensitive"] else _value(output.get("value"), output["type"], "")
        yield f"{name} = {shown}"


def _parts(kind: Any) -> tuple[str, Any]:
    """A type's name, and the types of its members."""
    return (kind[0], kind[1]) if isinstance(kind, list) else (kind, None)


def _value(value: Any, kind: Any, indent: str) -> str:
    name, members = _parts(kind)
    inner = indent + "  "

    def member(key: str | int) -> str:
        return _value(value[key], members if name in _COLLECTIONS else members[key], inner)

    if value is None:
        return _null(name, members)
    if isinstance(value, dict):
        lines, brackets = [f"{_text(key, inner)} = {member(key)}" for key in sorted(value)], "{}"
    elif isinstance(value, list):
        lines, brackets = [f"{member(number)}," for number in range(len(value))], "[]"
    elif isinstance(value, str):
        return _text(value, indent)
    else:
        return f"{value:f}" if isinstance(value, Decimal) else json.dumps(value)
    body = "".join(f"\n{inner}{line}" for line in lines) + (f"\n{indent}" if lines else "")
    return (f"to{name}(%s)" if name in _COLLECTIONS else "%s") % (brackets[0] + body + brackets[1])


def _text(text: str, indent: str) -> str:
    if "\n" not in text:
        return json.dumps(text, ensure_ascii=False)
    lines, end = text.split("\n"), "EOT"
    while end in map(str.strip, lines):
        end += "_"
    return f"\n{indent}".join([f"<<{'-' * bool(indent)}{end}", *lines, end])


def _null(name: str, members: Any) -> str:
    if name in _COLLECTIONS:
        return f"to{name}(null) /* of {_type_name(members)} */"
    return "null" if name == "dynamic" else f"to{name}(null)" if members is None else f"null /* {name} */"


def _type_name(kind: Any) -> str:
    name, members = _parts(kind)
    return f"{name} of {_type_name(members)}" if name in _COLLECTIONS else name
