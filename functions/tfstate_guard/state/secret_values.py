"""Which of a state's values no identifier may show. Much is marked sensitive that only names something."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

import msgspec
from msgspec import Raw

from tfstate_guard.catalogue.attributes import fields_in, text_of
from tfstate_guard.json_data import BAD_JSON
from tfstate_guard.state.model import Details, Holder
from tfstate_guard.state.secrets import LONGEST_ID, TELLING_LENGTH, Values, readings, reveals
from tfstate_guard.state.sensitive import leaves, marked_parts

_PARAMETER = "aws_ssm_parameter"
# An old Terraform marks none of these.
SECRET_ATTRIBUTES = {
    "random_password": ("result",),
    "random_string": ("result",),
    "random_bytes": ("base64", "hex"),
    "aws_iam_access_key": ("secret", "ses_smtp_password_v4"),
    "aws_secretsmanager_random_password": ("random_password",),
    "aws_secretsmanager_secret_version": ("secret_string",),
    _PARAMETER: ("value",),
}
_SHORTEST_PASSWORD = 6
_SUFFIX = re.compile(r"[A-Za-z0-9]{0,15}")  # What a `random_string` mostly is, in a name.
_COMMON = re.compile(
    r"admin(istrator)?|root|user|true|false|default|main|app|prod(uction)?|dev(elopment)?|test|staging"
    r"|postgres(ql)?|database|terraform|kubernetes|localhost|internal|external|enabled|disabled|password"
    r"|\d{1,5}|\d{12}|arn:.*"
    r"|[a-z]{2,12}(-gov)?-((north|south)(east|west)?|east|west|central)-?\d(-?[a-z])?"  # Regions and zones.
    r"|[a-z]+(-[a-z]+)?-[0-9a-f]{17}|(vpc|subnet|sg|rtb|igw|acl|eni|ami|vol|i)-[0-9a-f]{8}",
    re.IGNORECASE,
)
_SECRET_LABEL = re.compile(r"pass|pwd|secret|token|key|credential|auth", re.IGNORECASE)
_NAME_LABEL = re.compile(
    r"(name|(?<!secret_)(?<![a-z])id|identifier|arn|bucket|host|endpoint|address|domain|prefix|project|env|environment)s?$",
    re.IGNORECASE,
)
_NAME = re.compile(r"/?[a-z]+([-_./][a-z0-9]+)*")
_URL_PASSWORD = re.compile(r"://[^/:\s]*:([^\s@/]+)@")


def secret_values(holders: Iterable[Holder], outputs: Iterable[Raw], ids: Iterable[str | None]) -> Values:
    """`ids` are those of all the state's objects."""
    values, identifiers, labelled = set[str](), set[str](), list[tuple[str | None, Any]]()
    for holder in holders:
        attributes = fields_in(holder.details.attributes)
        own = own_values(holder.type, holder.details)
        if holder.id and reveals(holder.id, own):
            identifiers.add(holder.id)
            values.update(secret_names(holder.id, own))
        elif holder.arn and reveals(holder.arn, own):
            identifiers.add(holder.arn)
        known = [attributes.get(name) for name in SECRET_ATTRIBUTES.get(holder.type, ())]
        if holder.type == "random_string":
            known = [each for each in known if not _SUFFIX.fullmatch(text_of(each))]
        if holder.type.startswith("random_"):
            values.update(text for each in known if len(text := text_of(each)) >= _SHORTEST_PASSWORD)
        parts = marked_parts(attributes, holder.details)
        if holder.type == _PARAMETER and attributes.get("type") in ("String", "StringList"):
            # Its value is marked even if it is no secret, so its name has to tell.
            parts, known = [part for part in parts if part not in known], []
            labelled.append((text_of(attributes.get("name")), attributes.get("value")))
        labelled += ((None, part) for part in (*parts, *known))
    for output in (output for each in outputs for output in fields_in(each).values()):
        if isinstance(output, dict) and output.get("sensitive"):
            labelled.append((None, output.get("value")))
    names = set(ids) if labelled else set()
    for label, text in _texts(labelled):
        if len(text) >= TELLING_LENGTH and not (_COMMON.fullmatch(text) or _only_names(label, text, names)):
            values.add(text)
    return Values(values, identifiers)


def own_values(kind: str, details: Details) -> set[str]:
    """An object's id can be built from these, so even a short or common one counts there."""
    attributes = fields_in(details.attributes)
    if kind == _PARAMETER:
        attributes.pop("value", None)
    return {str(each) for each in leaves(marked_parts(attributes, details)) if not isinstance(each, float)}


def secret_names(id: str, own: Iterable[str]) -> list[str]:
    """No mark follows a name through an id: a bucket's policy has the bucket's name for its own id."""
    names = {name for each in readings(id[-LONGEST_ID:]) for name in (each, re.split("[/:]", each)[-1])}
    return [value for value in own if value.lower() in names and not _COMMON.fullmatch(value)]


def _only_names(label: str | None, text: str, ids: set[str | None]) -> bool:
    """One secret makes a whole map or output sensitive, with all the names beside it."""
    if label is None:
        return False
    if _NAME_LABEL.search(label[-20:]):
        return True
    return not _SECRET_LABEL.search(label) and text in ids and bool(_NAME.fullmatch(text))


def _texts(waiting: list[tuple[str | None, Any]]) -> Iterator[tuple[str | None, str]]:
    """Each with the key above it, or None if it is marked by itself."""
    seen = dict[int, object]()  # Many paths can lead to one value.
    while waiting:
        label, value = waiting.pop()
        if id(value) in seen:
            continue
        if isinstance(value, dict | list):
            seen[id(value)] = value
            waiting += value.items() if isinstance(value, dict) else ((label or "", each) for each in value)
        elif isinstance(value, str | int):
            if label is None:
                seen[id(value)] = value
            if len(text := str(value).strip()) <= LONGEST_ID:
                yield label, text
                yield from ((None, unquote(password)) for password in _URL_PASSWORD.findall(text))
            if label is None and text[:1] in ("{", "["):  # As Secrets Manager holds a login.
                with suppress(*BAD_JSON):
                    waiting.append(("", msgspec.json.decode(text)))
