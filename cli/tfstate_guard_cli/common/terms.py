"""What every declaration records besides its content, and how one too large for an item is split."""

import uuid
from collections.abc import Iterable
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, TypeVar

import msgspec

from tfstate_guard import text
from tfstate_guard.aws import Clients

_PART_BYTES = 300_000  # A DynamoDB item holds 400 KB.
_T = TypeVar("_T")


class Terms(NamedTuple):
    who: str
    start: int
    end: int

    @property
    def until(self) -> str:
        return text.iso_time(self.end)

    def for_declaration(self, key: str) -> dict[str, Any]:
        return {"id": uuid.uuid4().hex, "key": key, **self._asdict()}


def terms_from_now(aws: Clients, seconds: int) -> Terms:
    """By AWS's clock, which also dates the writes. A runner's own can be minutes off."""
    caller = aws("sts").get_caller_identity()
    start = int(parsedate_to_datetime(caller["ResponseMetadata"]["HTTPHeaders"]["date"]).timestamp())
    return Terms(caller["Arn"], start, start + seconds)


def in_parts(members: Iterable[_T]) -> list[list[_T]]:
    return text.in_parts(members, _PART_BYTES, lambda member: len(msgspec.json.encode(member)) + 1)
