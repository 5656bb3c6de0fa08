"""The catalogue's templates, and the attributes that fill them.

`{name}` stands for an attribute, `{name|last}` for what a function below makes of it, and `{name?}` for one
that may be empty. `{@partition}`, `{@account}` and `{@region}` say where the object is. A value is only ever
put in, never read as a template, so nothing in a state can change the shape of a call.
"""

import functools
import re
from collections.abc import Callable, Mapping

_FIELD = re.compile(r"\{(@?[\w.]+)(?:\|(\w+))?(\?)?\}")


def _part(pattern: str) -> Callable[[str], str]:
    compiled = re.compile(pattern, re.ASCII)
    return lambda value: found[1] if (found := compiled.fullmatch(value)) else ""


# Each gives "" for a value that it can't vouch for.
_FUNCTIONS: dict[str, Callable[[str], str]] = {
    "last": _part(r"(?:.*/)?([^/]+)"),  # The name, from a name, an ARN or a URL.
    "arn": _part(r"(arn:.+)"),
    "allocation": _part(r"(eipalloc-\w+)"),
    "parameter": _part(r"([\w./-]+)"),  # Not an ARN, and nothing that would fail the rest of a batch.
    "owner": _part(r".*/(\d{12})/[^/]+"),  # The account in a queue's URL.
    "account": _part(r"(\d{12})"),  # An owner can also be a canonical user or an alias.
    # The provider tidies a key before it puts the object.
    "key": lambda key: re.sub("/+", "/", key.removeprefix("./").lstrip("/")),
    "balancer": _part(r"(arn:.+:loadbalancer/app/.+)"),
    "table": _part(r"arn:.+:table/([\w.-]+)"),
    "name": _part(r"(?!arn:)(.+)"),
    "suffix": lambda text: text and f"_{text}",
    "self": lambda flag: "_self" if flag == "true" else "",
    "bus": lambda name: name or "default",
    "bus_name": lambda bus: bus.rpartition(":event-bus/")[2] or "default",
    "base_path": lambda path: path or "(none)",
    "qualifier": lambda name: "" if name == "$LATEST" else name,
    "protocol": lambda name: "all" if name == "-1" else name,
    "port": lambda number: "" if number in ("0", "-1") else number,  # Each also stands for none.
    "all": lambda protocol: "all" if protocol in ("-1", "all") else "",
    "scope": lambda arn: "CLOUDFRONT" if ":global/" in arn else "REGIONAL" if ":regional/" in arn else "",
    "function": _part(r"(?:.*:function:)?([\w-]+)(?::[\w$-]+)?"),
    # Not an access point or a directory bucket, which would send the call to another host.
    "bucket": _part(r"(?!.*(?:--x-s3|--xa-s3|--op-s3|-s3alias|--ol-s3|\.mrap)$)(\w[\w.-]+)"),
    "directory": _part(r"([a-z0-9-]+--x-s3)"),
    # Route 53 refuses to delete a zone's own NS and SOA records, and the provider lets that pass.
    "deletable": _part(r"(?!NS$|SOA$)(\w+)"),
}


@functools.cache
def _parse(template: str) -> list[str]:
    """Literal text, then a field's name, function and question mark, then literal text, and so on."""
    return _FIELD.split(template)


def attributes_in(template: str) -> set[str]:
    return {name for name in _parse(template)[1::4] if not name.startswith("@")}


def fill(template: str, values: Mapping[str, str]) -> str:
    """Raises KeyError if a value is missing."""
    parts = _parse(template)
    text = parts[0]
    for start in range(1, len(parts), 4):
        name, function, optional, literal = parts[start : start + 4]
        value = values.get(name, "")
        if function:
            value = _FUNCTIONS[function](value)
        if not value and not optional:
            raise KeyError(name)
        text += value + literal
    return text
