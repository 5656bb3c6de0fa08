"""What the page shows."""

from typing import NamedTuple

from tfstate_guard.alerts.account import Account, account_of, headline
from tfstate_guard.incident import Incident, alert_id
from tfstate_guard.ledger.entries import Entry
from tfstate_guard.queries.replay.keys import Point
from tfstate_guard.queries.standing import Standing
from tfstate_guard.queries.would_have import BacktestFinding
from tfstate_guard.settings import DAY
from tfstate_guard.text import counted
from tfstate_guard_cli.common.address import Address

_MINUTE, _HOUR = 60, 60 * 60
# Each content that has no count: its name on the page, and what that means.
UNCOUNTED = {
    "deleted": ("deleted", "the key was deleted, so Terraform would start afresh"),
    "absent": ("absent", "the key has no version"),
    "zero-bytes": ("zero bytes", "the file is empty, so Terraform would start afresh"),
    "no-state": ("corrupt", "Terraform can't read it as a state"),
    "encrypted": ("encrypted", "OpenTofu encrypted it, so its objects can't be counted"),
    "unreadable": ("unreadable", "it could not be read for this report, so its count is unknown"),
}


class Shown(NamedTuple):
    facts: Incident
    open: bool = False  # As `status` has it, which can be ahead of the guard's record.
    worked_out: BacktestFinding | None = None  # None if a guard recorded it.
    current: str | None = None  # The version that its key has now.

    @property
    def time(self) -> int:
        return self.facts.timestamp

    @property
    def title(self) -> str:
        return self.worked_out.headline if self.worked_out else headline(self.facts)

    @property
    def account(self) -> Account:
        if self.worked_out:
            return self.worked_out.account
        return account_of(self.facts, is_over=not self.open, current=self.current)

    @property
    def anchor(self) -> str:
        return f"incident-{self.facts.id}"


class Restore(NamedTuple):
    point: Point
    by: str
    loss: Shown | None

    def delay(self, loss: Shown) -> str:
        seconds = max(0, self.point.time - loss.time)
        if seconds >= 2 * DAY:
            return counted(round(seconds / DAY), "day")
        if seconds >= 2 * _HOUR:
            return f"{round(seconds / _HOUR)} h"
        if seconds >= 2 * _MINUTE:
            return f"{round(seconds / _MINUTE)} min"
        return f"{seconds} s" if seconds else "under 1 s"


class Story(NamedTuple):
    """One state's."""

    now: Standing
    points: list[Point]  # Oldest first, as are the next two. Empty if every version was erased.
    incidents: list[Shown]
    restores: list[Restore]
    tracked: list[Entry]
    removed: list[Entry]
    denial: str | None

    @property
    def key(self) -> str:
        return self.now.key


class Report(NamedTuple):
    address: Address
    guarded: bool
    open: list[Shown]  # The most urgent first, as are the stories.
    stories: list[Story]

    @property
    def held(self) -> list[Story]:
        return [story for story in self.stories if story.now.hold]

    @property
    def incidents(self) -> int:
        return len(self.open) + sum(not each.open for story in self.stories for each in story.incidents)


def state_anchor(key: str) -> str:
    return f"state-{alert_id(key)}"
