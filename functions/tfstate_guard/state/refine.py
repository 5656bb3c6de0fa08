"""For the objects whose id doesn't tell all: what AWS knows them by, and whether the id is a secret."""

import re
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec.structs import replace

from tfstate_guard.catalogue.attributes import decoded, members_of, text_of
from tfstate_guard.catalogue.sameness import NAMES
from tfstate_guard.catalogue.template import attributes_in, fill
from tfstate_guard.state.formats import marks_any
from tfstate_guard.state.model import Details, StateObject
from tfstate_guard.state.sensitive import marked_values, reveals

_DECODER = msgspec.json.Decoder(dict[str, Any])
_MOST_SECRET_NAMES, _MOST_MEMBERS = 200, 1000
_LONGEST_ID, _LONGEST_NAME = 4096, 100


def refined(objects: list[StateObject], details: list[Details], secret_names: set[str]) -> list[StateObject]:
    """Adds to `secret_names` those of these objects."""
    result = []
    for found, detail in zip(objects, details, strict=True):
        now = _named(found, detail) if found.type in NAMES else found
        if now.names and marks_any(detail.sensitive_paths):
            now = replace(now, marked=True)
        if marks_any(detail.sensitive_paths) and (shown := found.shown_id):
            values = marked_values(detail)
            if len(shown) > _LONGEST_ID or reveals(shown, values):
                now = replace(now, sensitive=True)
                secret_names |= values & {shown.lower(), re.split("[/:]", shown.lower()[-_LONGEST_ID:])[-1]}
            elif found.arn and (len(found.arn) > _LONGEST_ID or reveals(found.arn, values)):
                now = replace(now, secret_arn=True)
        result.append(now)
    return result


def hiding(secret_names: set[str], objects: list[StateObject]) -> list[StateObject]:
    """No mark follows a name through an id: a bucket's policy has the bucket's name for its own id."""
    too_many = len(secret_names) > _MOST_SECRET_NAMES
    names = frozenset(() if too_many else secret_names)
    hidden = (o.sensitive or too_many or reveals(o.shown_id or "", names) for o in objects)
    return [replace(o, sensitive=hide, secret_names=names) for o, hide in zip(objects, hidden, strict=True)]


def _named(found: StateObject, details: Details) -> StateObject:
    attributes, identity = decoded(_DECODER, details.attributes), decoded(_DECODER, details.identity)
    names = frozenset(name for template in NAMES[found.type] for name in _filled(template, attributes))
    place = text_of(identity.get("account_id")), text_of(attributes.get("region"))
    return replace(found, names=names, place=place)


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
