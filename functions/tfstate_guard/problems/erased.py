"""The current version was deleted by its id. Only the index still knows what it had."""

import time
from itertools import islice

from msgspec import Raw, json

from tfstate_guard.incident import (
    DEPARTED_BYTES,
    FINDINGS_BYTES,
    Counts,
    Departed,
    Finding,
    Incident,
    Versions,
    alert_id,
    fitting,
)
from tfstate_guard.ledger.entries import LINEAGE, entry_of
from tfstate_guard.ledger.keys import KeyWriter
from tfstate_guard.ledger.objects import Objects
from tfstate_guard.probes.imports import import_id
from tfstate_guard.problems.lost_objects import LostObjects
from tfstate_guard.problems.problem import ACCIDENT, COMES_BACK, Steps, step
from tfstate_guard.state.diff import diff
from tfstate_guard.state.import_blocks import ImportBlocks
from tfstate_guard.state.model import Details, Encrypted, StateObject
from tfstate_guard.state.snapshot import NOTHING, Snapshot, Version
from tfstate_guard.text import counted, iso_time

ERASURE = "erasure of "  # Its event has the same version id as that of the write.
_MOST_READ = 10


class Erased(LostObjects):
    rules, headline, own_advice = ("erased",), "Current version erased", True
    in_a_version, dated = False, "The guard noticed that at"

    def commands(self) -> Steps:
        incident = self.incident
        if incident.versions.before and incident.versions.latest:
            purpose = (
                f"If it was an accident, put back what the newest version with objects had. {COMES_BACK}"
            )
            yield step(purpose, [*incident.go_back, "--missing"], ACCIDENT)
        elif incident.versions.before:
            purpose = f"If it was an accident, go back to the newest version with objects. {COMES_BACK}"
            yield step(purpose, incident.go_back, ACCIDENT)
        if incident.versions.after:
            yield step("See which versions are left", ["history", incident.address])
        else:
            yield step(
                "See all that the erased version tracked", ["show", f"s3://{incident.bucket}", incident.id]
            )


def erasure(
    writer: KeyWriter, index: Objects, erased: Version, left: Snapshot, head: Snapshot
) -> Incident | None:
    """`left` is the newest version that is older. It is the `head`, unless there has been a write since."""
    entries = [row.tracking.entry for row in index.rows_of(writer.key) if not row.tracking.left]
    lineage = next((entry.id for entry in entries if entry.type == LINEAGE), None)
    had = sorted((e.as_object() for e in entries if e.type != LINEAGE), key=lambda o: o.address)
    change = diff(had, _as_indexed(left))
    untracked = diff(change.departed, _as_indexed(head)).departed if head is not left else change.departed
    summary = writer.indexed.summary
    known = bool(summary and summary.version == erased.id and summary.content == "state")
    carried_on = not untracked if known else not untracked and head.is_state and head.lineage == lineage
    if not writer.record.was_state or (head is not left and carried_on):
        return None
    # Erasing a bad write is a way to roll it back.
    harmless = known and change.arrived and not untracked
    remote, blocks = [o for o in untracked if o.remote], ImportBlocks(head.objects)
    now = "No older version was left" if left is NOTHING else "An older version took its place"
    lost = f" That took {counted(len(untracked), 'object')} out of the state." if untracked else ""
    return Incident(
        id=alert_id(writer.bucket.name, writer.key, erased.id, "erased"),
        time=iso_time(time.time()),
        bucket=writer.bucket.name,
        key=writer.key,
        verdict="unverified" if harmless else "lost",
        rule=Erased.rules[0],
        reason=f"Someone deleted the current version for good, so it can't be restored. {now}.{lost}",
        severity="warning" if harmless else "critical",
        notes=[] if known else ["The guard has no full record of what the erased version tracked."],
        counts=Counts(
            departed=len(untracked),
            unknown=len(remote),
            state_only=len(untracked) - len(remote),
            arrived=len(change.arrived),
        ),
        departed=fitting(DEPARTED_BYTES, map(_shown, untracked)),
        findings=fitting(FINDINGS_BYTES, (_orphan(o, blocks) for o in remote)),
        versions=Versions(
            before=_to_go_back_to(writer, head) if head is left else None,
            after=None if head is NOTHING else head.version.id,
            erased=erased.id,
        ),
        lineage=lineage,
        request=writer.requests.get(f"{ERASURE}{erased.id}"),
    )


def _as_indexed(snapshot: Snapshot) -> list[StateObject]:
    return [entry_of(found).as_object() for found in snapshot.objects]


def _shown(found: StateObject) -> Departed:
    status = "unknown" if found.remote else "state-only"
    return Departed(found.address, found.deposed, found.type, found.shown_id, status)


def _orphan(found: StateObject, blocks: ImportBlocks) -> Finding:
    details = Details(Raw(json.encode({"id": found.id, "arn": found.arn})))
    return Finding(
        "orphan", found.address, found.shown_id, import_block=blocks.block(found, import_id(found, details))
    )


def _to_go_back_to(writer: KeyWriter, head: Snapshot) -> str | None:
    """If the erased version was a restore, the loss that it undid is the head again."""
    if head is NOTHING or head.objects or (isinstance(head.content, Encrypted) and not head.content.empty):
        return None
    older = islice(writer.versions(before=head.version), _MOST_READ)
    return next((version.id for version in older if writer.read(version).objects), None)
