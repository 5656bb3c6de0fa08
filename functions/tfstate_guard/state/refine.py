"""For the objects whose id doesn't tell all: what AWS knows them by, and which have secrets."""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

from msgspec.structs import replace

from tfstate_guard.catalogue.attributes import fields_in, members_of, text_of
from tfstate_guard.catalogue.sameness import NAMES
from tfstate_guard.catalogue.template import attributes_in, fill
from tfstate_guard.state.formats import marks_any
from tfstate_guard.state.model import Details, Holder, StateObject
from tfstate_guard.state.secret_values import SECRET_ATTRIBUTES

_MOST_MEMBERS, _LONGEST_NAME = 1000, 100


def refined(objects: list[StateObject], details: list[Details]) -> list[StateObject]:
    pairs = zip(objects, details, strict=True)
    return [_named(found, detail) if found.type in NAMES else found for found, detail in pairs]


def holders_among(objects: list[StateObject], details: list[Details]) -> dict[int, Holder]:
    """By their index."""
    return {
        n: Holder(found.type, detached(detail), found.plain_id, found.arn)
        for n, (found, detail) in enumerate(zip(objects, details, strict=True))
        if has_secrets(found.type, detail)
    }


def has_secrets(kind: str, details: Details) -> bool:
    return marks_any(details.sensitive_paths) or kind in SECRET_ATTRIBUTES


def detached(details: Details) -> Details:
    """A slice would keep all that it was cut from in memory."""
    return Details(details.attributes.copy(), sensitive_paths=details.sensitive_paths.copy())


def _named(found: StateObject, details: Details) -> StateObject:
    attributes, identity = fields_in(details.attributes), fields_in(details.identity)
    names = frozenset(name for template in NAMES[found.type] for name in _filled(template, attributes))
    place = text_of(identity.get("account_id")), text_of(attributes.get("region"))
    return replace(found, names=names, place=place, marked=bool(names) and marks_any(details.sensitive_paths))


def _filled(template: str, attributes: dict[str, Any]) -> Iterator[str]:
    values = {name: text_of(attributes.get(name)) for name in sorted(attributes_in(template))}
    unset = (name for name, value in values.items() if not value)
    members = [{name: member} for name in unset for member in members_of(attributes, name)[:_MOST_MEMBERS]]
    for member in members or [{}]:
        try:
            name = fill(template, values | member)
        except KeyError:
            continue
        # A few bytes in a list must not each cost as much memory as the longest other value.
        yield name if len(name) <= _LONGEST_NAME else blake2b(name.encode(), digest_size=16).hexdigest()
