"""`release` or `undo` on one key: what it would mean, and doing it. Either is a person's last word."""

from typing import ClassVar

from msgspec import Struct

from tfstate_guard.backend.locks import CurrentLocks
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.incident import Incident
from tfstate_guard.ledger.keys import KeyWriter
from tfstate_guard.restore import manual
from tfstate_guard.restore.at_risk import AtRisk, at_risk, came_back, restores_under
from tfstate_guard.state.diff import diff
from tfstate_guard.state.merge import Draft, mergeable
from tfstate_guard.state.model import Absent, StateObject, is_corrupt
from tfstate_guard.state.snapshot import Version
from tfstate_guard_cli.common.connect import lease
from tfstate_guard_cli.common.ending import end_decided


class Decision(Struct, frozen=True):
    """By itself, a release."""

    key: str
    risk: AtRisk
    seen: CurrentLocks
    head: Version  # It holds only for this one: a later restore may bring back more than was named.
    ending: ClassVar[str] = "A person released the hold."

    @property
    def lines(self) -> list[str]:
        return risk_lines(self.risk)

    def settles(self, incident: Incident) -> bool:
        """What a repair left, or a later loss under the same hold, is still to be put right."""
        decided = not incident.findings if incident.wrote else incident.action == "held"
        return decided and incident.is_held_by(self.seen.hold)


class Undo(Decision, frozen=True):
    incident: str
    source: Version  # The version that the restore replaced or, to keep later work, the current one.
    leaving: list[str]  # What else came back under the hold, and is taken out of that version.
    merged: bytes | None
    ending: ClassVar[str] = "A person undid the restore."

    @property
    def deed(self) -> str:
        if self.source == self.head:
            return "keeps the current version"
        return "deletes it again" if self.source.deleted else f"puts version {self.source.id} back"

    @property
    def lines(self) -> list[str]:
        heading = ["These came back under the hold, and leave the state again:"] * bool(self.leaving)
        return [*heading, *(f"  {address}" for address in self.leaving), *risk_lines(self.risk)]

    def settles(self, incident: Incident) -> bool:
        return incident.id == self.incident or (incident.wrote and incident.is_held_by(self.seen.hold))


def addresses_in(objects: list[StateObject]) -> list[str]:
    return [found.label for found in objects]


def risk_fields(risk: AtRisk) -> dict[str, object]:
    return {"at_risk": addresses_in(risk.objects), "at_risk_unlisted": risk.unseen}


def risk_lines(risk: AtRisk) -> list[str]:
    """Every object, however many: none may be destroyed unannounced."""
    lines = []
    if risk.objects:
        these = "this object if it has" if len(risk.objects) == 1 else "each of these that has"
        lines = [f"The next apply DESTROYS {these} no block in the configuration:"]
        lines += [f"  {address}" for address in addresses_in(risk.objects)]
    if risk.unseen:
        lines.append(
            "What came back can't be listed, since the state is encrypted or can't be read. The next apply "
            "DESTROYS each object that has no block in the configuration."
        )
    return lines


def plan_release(guard: GuardedBucket, key: str) -> Decision:
    head, seen = guard.as_it_is(key)
    return Decision(key, at_risk(guard.bucket, key, seen.hold, head, head), seen, head.version)


def plan_undo(guard: GuardedBucket, key: str) -> Undo:
    """Raises `CannotRestore` if there is nothing to undo. Under a hold, it takes back every restore."""
    bucket = guard.bucket
    head, seen = guard.as_it_is(key)
    restores = (restores_under(bucket, key, seen.hold) if seen.hold else None) or []
    try:
        incident, replaced, restored = manual.last_restore(bucket, key)
        if restored != head.version:
            raise manual.CannotRestore("a newer version has just arrived")
        base, restores = bucket.read(key, replaced), [each for each in restores if each.over != replaced]
        if restores and is_corrupt(base.content):
            base = head
    except manual.CannotRestore:
        marks = (bucket.metadata(key, each.written).mark for each in restores)
        mark = next((mark for mark in marks if mark and mark.puts_back), None)
        if not (mark and (mergeable(head.content) or isinstance(head.content, Absent))):
            raise
        incident, base = mark.incident, head
    leaving, merged = list[StateObject](), None
    if mergeable(base.content) and (leaving := came_back(bucket, key, restores, base)):
        draft = Draft(base.content)
        draft.remove(leaving)
        merged = draft.encode()
    risk = at_risk(bucket, key, seen.hold, head, base)
    risk = risk._replace(objects=diff(risk.objects, leaving).departed)
    return Undo(key, risk, seen, head.version, incident, base.version, addresses_in(leaving), merged)


def undoable(guard: GuardedBucket, key: str) -> Undo | None:
    try:
        return plan_undo(guard, key)
    except manual.CannotRestore:
        return None


def enact(guard: GuardedBucket, decision: Decision) -> manual.Written | None:
    with lease(guard, decision.key) as writer:
        if isinstance(decision, Undo):
            written = carry_out_undo(writer, decision)
        else:
            written = manual.release(writer, decision.head)
    end_decided(guard, decision.key, decision.settles, decision.ending)
    return written


def carry_out_undo(writer: KeyWriter, undo: Undo) -> manual.Written | None:
    if undo.source == undo.head and not undo.merged:  # They have left again already.
        return manual.release(writer, undo.head)
    return manual.restore(writer, undo.incident, undo.source, undo.head, undo.merged, kind="undo")
