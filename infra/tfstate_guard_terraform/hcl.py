"""Plain data as HCL, laid out as `terraform fmt` would.

The functions that give CDK its data are called with placeholders, as CDK calls them with tokens. Here each
placeholder becomes a Terraform expression.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from textwrap import indent
from typing import NamedTuple

_REFERENCE, _EACH, _ARN = re.compile("«(.+?)»"), re.compile(r"«\*(.+?)»"), "arn:«»"


class Within(NamedTuple):
    """An expression that holds a value, in the place of its %s."""

    expression: str
    value: object


def ref(expression: str) -> str:
    return f"«{expression}»"


def each(collection: str) -> str:
    """The item of the nearest list that holds this is repeated for each in the collection."""
    return f"«*{collection}»"


def as_arn(placeholder: str) -> str:
    """The same, for code that asks whether a value starts like an ARN."""
    return _ARN + placeholder


def block(header: str, attributes: Mapping[str, object], *blocks: str) -> str:
    body = "\n\n".join(filter(None, ["\n".join(_attributes(attributes)), *blocks]))
    return _enclosed(f"{header} {{", body, "}")


def expression(value: object) -> str:
    match value:
        case Within():
            return value.expression.replace("%s", expression(value.value))
        case str():
            return _text(_EACH.sub(ref("item"), value.replace(_ARN, "")))
        case Mapping() if value:
            return _enclosed("{", "\n".join(_attributes(value)), "}")
        case Sequence() if value:
            return _list(value)
    return json.dumps(value)


def _text(text: str) -> str:
    def literal(part: str) -> str:
        return re.sub(r"([$%]){", r"\1\1{", json.dumps(part)[1:-1])

    parts = _REFERENCE.split(text)
    if len(parts) == 3 and not parts[0] and not parts[2]:
        return parts[1]
    return '"' + "".join(f"${{{part}}}" if n % 2 else literal(part) for n, part in enumerate(parts)) + '"'


def _list(items: Sequence[object]) -> str:
    lists = []
    for collection, run in groupby(items, _repeated_over):
        written = [expression(item) for item in run]
        if collection:
            lists += [f"[for item in {collection} : {item}]" for item in written]
        elif len(written) == 1 and "\n" not in written[0]:
            lists.append(f"[{written[0]}]")
        else:
            lists.append(_enclosed("[", _one_per_line(written), "]"))
    return lists[0] if len(lists) == 1 else _enclosed("concat(", _one_per_line(lists), ")")


def _repeated_over(value: object) -> str | None:
    if isinstance(value, Mapping):
        return next(filter(None, map(_repeated_over, value.values())), None)
    return found[1] if isinstance(value, str) and (found := _EACH.search(value)) else None


def _attributes(attributes: Mapping[str, object]) -> Iterator[str]:
    """Neighbours that take one line each have their equals signs aligned."""
    pairs = [(n if n.isidentifier() else json.dumps(n), expression(v)) for n, v in attributes.items()]
    for long, group in groupby(pairs, lambda pair: "\n" in pair[1]):
        run = list(group)
        width = 0 if long else max(len(name) for name, _ in run)
        yield from (f"{name:<{width}} = {value}" for name, value in run)


def _one_per_line(items: list[str]) -> str:
    return "\n".join(f"{item}," for item in items)


def _enclosed(opening: str, body: str, closing: str) -> str:
    return f"{opening}\n{indent(body, '  ')}\n{closing}"
