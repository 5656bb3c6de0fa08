"""What a restore would do to one key. It holds no attribute but identifiers, except in states to write."""

from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.lock import Lock
from tfstate_guard.restore.at_risk import AtRisk
from tfstate_guard.state.diff import diff
from tfstate_guard.state.model import (
    Absent,
    Addressed,
    Encrypted,
    State,
    StateObject,
    Unreadable,
    secrets_of,
    surely_a_state,
)
from tfstate_guard.state.rewrite import rewritten
from tfstate_guard.state.snapshot import Snapshot, Version
from tfstate_guard.text import counted
from tfstate_guard_cli.restore.request import Aside

Outcome = Literal["planned", "restored", "unchanged", "skipped", "failed"]


class Listed(Struct, Addressed):
    address: str
    deposed: str | None
    id: str | None
    warning: str | None

    @classmethod
    def of(cls, found: StateObject, warning: str | None = None) -> "Listed":
        return cls(found.address, found.deposed, found.shown_id, warning)


class LeftOut(Struct):
    address: str
    id: str | None
    reason: str
    import_block: str | None = None


class Overwritten(Struct):
    address: str
    attributes: list[str]


@dataclass
class SetAside:
    to: Aside
    objects: list[Listed]
    state: bytes = field(repr=False)
    written: bool = False


@dataclass
class Plan:
    key: str
    head: Version
    source: Version | None = None
    source_key: str | None = None  # If the source is no version of this key.
    outcome: Outcome = "planned"
    reason: str | None = None  # Why that version, or why nothing is written.
    comes_back: list[Listed] = field(default_factory=list)
    dropped: list[Listed] = field(default_factory=list)
    overwritten: list[Overwritten] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    set_aside: SetAside | None = None
    left_out: list[LeftOut] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    merged: bytes | None = field(default=None, repr=False)
    hold: Lock | None = None
    under_hold: AtRisk | None = None
    other_lineage: bool = False
    sealed: bool = False  # The source is encrypted, so what comes back can't be listed.
    written: Version | None = None
    digest: str | None = None  # Only if a person may have to set it.
    aftermath: list[str] = field(default_factory=list)  # Warnings that only the write brought.

    @property
    def writes_state(self) -> bool:
        return self.merged is not None or self.set_aside is None

    @property
    def at_risk(self) -> AtRisk:
        """What the guard put back under its hold, which this write ends, and which stays in the state."""
        objects, unseen = self.under_hold or ([], False)
        dropped = {o.slot for o in self.dropped}
        return AtRisk([o for o in objects if o.slot not in dropped], unseen)

    def leave(self, reason: str, outcome: Outcome = "unchanged") -> None:
        self.outcome, self.reason = outcome, reason


def why_no_state(snapshot: Snapshot) -> str | None:
    if isinstance(content := snapshot.content, Absent):
        return "it is a delete marker" if content is Absent.DELETED else "it has zero bytes"
    if isinstance(content, State | Encrypted):
        return None if surely_a_state(content) else "it is JSON with no lineage and no objects"
    return content.cause


def plan_whole(bucket: Bucket, plan: Plan, source: Snapshot, head: Snapshot) -> None:
    if _same_but_for_serial(bucket, plan, source, head):
        plan.leave("The current version already has that content.")
        return
    was, now = source.content, head.content
    if isinstance(was, Encrypted):
        plan.sealed = True
        plan.warnings.append(
            "That version is encrypted: it goes back byte for byte, with its old serial, and what it "
            "brings back or drops can't be shown."
        )
        return
    if isinstance(now, Encrypted | Unreadable):
        plan.warnings.append(f"What this drops from the current version can't be shown: {now.cause}.")
    change = diff(head.objects, source.objects)
    plan.comes_back = [Listed.of(o.knowing(secrets_of(now))) for o in change.arrived]
    plan.dropped = [Listed.of(o.knowing(secrets_of(was))) for o in change.departed]
    if change.moved:
        plan.warnings.append(f"This puts {counted(len(change.moved), 'object')} back at an earlier address.")
    if isinstance(was, State) and isinstance(now, State) and was.lineage != now.lineage:
        plan.other_lineage = True
        plan.warnings.append("The current version is of another lineage.")


def _same_but_for_serial(bucket: Bucket, plan: Plan, source: Snapshot, head: Snapshot) -> bool:
    was, now = source.content, head.content
    if source.version == head.version:
        return True
    if isinstance(was, State) and isinstance(now, State):
        if was.hold or now.hold:  # Both are laid out anew, so that neither the entry nor spacing counts.
            one, other = (b"".join(rewritten(each.data, 0, had_entry=True)) for each in (was, now))
            return one == other
        return b"".join(rewritten(was.data, now.serial, had_entry=False)) == now.data
    return was == now and (
        bucket.download(plan.source_key or plan.key, source.version)[0]
        == bucket.download(plan.key, head.version)[0]
    )
