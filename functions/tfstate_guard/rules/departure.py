"""One object that left a state, and all that is known of it."""

from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum
from typing import Literal

from msgspec import Struct

from tfstate_guard.state.identity import AccountRegion
from tfstate_guard.state.model import StateObject
from tfstate_guard.state.snapshot import Version


class Status(StrEnum):
    ALIVE = "alive"
    GONE = "gone"
    UNKNOWN = "unknown"  # Any doubt.
    KEPT = "kept"  # A real destroy leaves it in place, so it is evidence of nothing.
    STATE_ONLY = "state-only"  # Nothing remote is behind it.
    MOVED = "moved"  # Another state tracks it.
    DECLARED = "declared"  # A plan or a person said that it would depart, so AWS wasn't asked.


class Why(StrEnum):
    """Why an object is unknown."""

    NO_PROBE = "no-probe"  # For its type, or none that can show it alive.
    NO_ACCOUNT = "no-account"  # The state doesn't say where it is, or no setting allows asking there.
    DENIED = "denied"
    THROTTLED = "throttled"  # Or timed out, or AWS failed: asking again can help.
    UNCLEAR = "unclear"
    UNSAMPLED = "unsampled"


# "unsure": the plan found it deleted, or may change its id. That is neither declared nor surely a loss.
PlannedAction = Literal["delete", "forget", "unsure"]


class ProbeTarget(Struct, frozen=True, gc=False):
    """Where an object lives, and the few values that its probe needs."""

    object: StateObject
    place: AccountRegion
    values: Mapping[str, str] = {}
    kept: bool = False
    made_by: datetime | None = None  # Whatever has its name and was created later is another object.

    def __repr__(self) -> str:
        return f"ProbeTarget({self.object.address!r}, {self.place})"


class Departure(Struct, frozen=True, gc=False):
    target: ProbeTarget
    last_seen: Version
    status: Status = Status.UNKNOWN
    why: Why | None = None  # Only if it is unknown.
    planned: PlannedAction | None = None
    tracked_by: str | None = None  # The key that tracks it now.
    still_tracked_by: str | None = None  # Another key, although it was destroyed.
    created_during_run: bool = False  # So the version before the run doesn't have it.

    @property
    def object(self) -> StateObject:
        return self.target.object

    @property
    def explained(self) -> bool:
        return self.status in (Status.DECLARED, Status.GONE, Status.MOVED)
