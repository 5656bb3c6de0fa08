"""What every declaration records besides its content, and how one too large for an item is split."""

import uuid
from collections.abc import Iterable
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, TypeVar

import msgspec

from tfstate_guard.aws import Clients
from tfstate_guard.text import iso_time

_PART_BYTES = 300_000  # A DynamoDB item holds 400 KB.
_T = TypeVar("_T")


class Terms(NamedTuple):
    who: str
    start: int
    end: int

    @property
    def until(self) -> str:
        return iso_time(self.end)

    def for_declaration(self, key: str) -> dict[str, Any]:
        return {"id": uuid.uuid4().hex, "key": key, **self._asdict()}


def terms_from_now(aws: Clients, seconds: int) -> Terms:
    """By AWS's clock, which also dates the writes. A runner's own can be minutes off."""
    caller = aws("sts").get_caller_identity()
    start = int(parsedate_to_datetime(caller["ResponseMetadata"]["HTTPHeaders"]["date"]).timestamp())
    return Terms(caller["Arn"], start, start + seconds)


def in_parts(members: Iterable[_T]) -> list[list[_T]]:
    """At least one part, even if it is empty."""
    parts: list[list[_T]] = [[]]
    size = 0
    for member in members:
        length = len(msgspec.json.encode(member)) + 1
        if parts[-1] and size + length > _PART_BYTES:
            parts.append([])
            size = 0
        parts[-1].append(member)
        size += length
    return parts
