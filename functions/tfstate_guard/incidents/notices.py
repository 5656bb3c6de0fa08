"""Reporting a condition that lasts: once, until it is put right."""

import time

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.incident import Versions, alert_id
from tfstate_guard.incidents.record import report
from tfstate_guard.ledger import Ledger
from tfstate_guard.problems.faults import Fault
from tfstate_guard.problems.obstructed import GONE_AFTER_SECONDS, Obstructed, ObstructedDelete

_MOST_NOTES = 20


def notice_bucket(
    ledger: Ledger, bucket: str, fault: type[Fault], notes: list[str] | None, key: str = ""
) -> None:
    """The count of changes gives each episode an id of its own.

    A further note, such as of a second table, makes a further alert.
    """
    rule, changes = fault.rules[0], ledger.notes.number(fault.rules[0])
    if notes is None:
        if changes % 2:
            ledger.notes.set(rule, str(changes + 1))
        return
    told = (fault.last_found(ledger) or []) if changes % 2 and notes else []
    if not changes % 2 or (told and not set(notes) <= set(told)):
        changes += changes % 2
        incident = fault.raised(alert_id(bucket, rule, str(changes)), bucket, key, notes=notes[:_MOST_NOTES])
        report(ledger.incidents, incident)
        ledger.notes.set(rule, str(changes + 1))
    if notes != told:
        ledger.notes.set(f"{rule}-notes", "\n".join(notes))


def notice_obstacle(ledger: Ledger, bucket: str, obstacle: str, key: str) -> None:
    note, now = Obstructed.note_on(obstacle), int(time.time())
    if (last_met := ledger.notes.number(note)) < now - GONE_AFTER_SECONDS:
        incident = Obstructed.raised(alert_id(bucket, note, str(last_met)), bucket, key, notes=[obstacle])
        report(ledger.incidents, incident)
    ledger.notes.set(note, str(now))


def notice_obstructed_delete(ledger: Ledger, bucket: Bucket, key: str, obstacle: str) -> None:
    """The obstacle's own notice can be weeks old, and names no key."""
    record = ledger.keys.record(key)
    if record.cursor and record.was_state and next(bucket.keys(key), ("",))[0] != key:
        id = alert_id(bucket.name, ObstructedDelete.rules[0], key, record.cursor.id)
        fields = {"severity": "critical", "notes": [obstacle], "versions": Versions(record.cursor.id)}
        report(ledger.incidents, ObstructedDelete.raised(id, bucket.name, key, **fields))
