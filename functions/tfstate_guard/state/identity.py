"""When two entries are the same object."""

import re
from typing import NamedTuple

from tfstate_guard.state.model import StateObject

# Ids that a cloud hands out, or that spell out their account: no two things share one.
GENERATED_ID = re.compile(
    r"[a-z]+(-[a-z]+)?-([0-9a-f]{17}|[0-9a-f]{8})"
    r"|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(arn:|/subscriptions/|projects/|https://sqs\.).+"
)


class AccountRegion(NamedTuple):
    """An account and a region. Either is empty where it isn't known."""

    account: str = ""
    region: str = ""

    def conflicts_with(self, other: "AccountRegion") -> bool:
        return any(mine and theirs and mine != theirs for mine, theirs in zip(self, other, strict=True))


def place_in(arn: str | None) -> AccountRegion:
    parts = (arn or "").split(":", 5)
    return AccountRegion(account=parts[4], region=parts[3]) if len(parts) == 6 else AccountRegion()


def same_object(old: StateObject, new: StateObject) -> bool:
    if old.type != new.type:
        return False
    if old.arn and old.arn == new.arn:
        return True
    if old.id and new.id:
        return old.id == new.id and not (
            old.arn and new.arn and place_in(old.arn).conflicts_with(place_in(new.arn))
        )
    return old.address == new.address and not (old.arn and new.arn)


def has_unique_name(found: StateObject) -> bool:
    """Whether an object of the same id in another state must be this one."""
    return bool(found.arn or (found.id and GENERATED_ID.fullmatch(found.id)))
