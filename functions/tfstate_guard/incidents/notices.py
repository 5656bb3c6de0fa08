"""Reporting a condition that lasts: once, until it is put right."""

import time
from collections.abc import Callable

from tfstate_guard.alerts.alert import Alert, Counts, Versions, alert_id, iso_time
from tfstate_guard.alerts.notices import NOTICES, OBSTRUCTED_DELETE, UNREADABLE_TABLE
from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.lock import Lock
from tfstate_guard.backend.lock_tables import LockTables, in_words
from tfstate_guard.ledger import Ledger
from tfstate_guard.ledger.items import INCIDENT_DAYS
from tfstate_guard.rules.assessment import Writer

_MOST_NOTES = 20
# Each gives the notes for its alert, or None if all is well.
CHECKS: dict[str, Callable[[Bucket, LockTables], list[str] | None]] = {
    "unversioned": lambda bucket, _: None if bucket.versioned() else [],
    "no-events": lambda bucket, _: None if bucket.sends_events() else [],
    "no-lock-table": lambda _, tables: [f"Missing: {name}." for name in tables.missing()] or None,
    UNREADABLE_TABLE: lambda _, tables: in_words(tables.refusing()) or None,
}


def notice_bucket(ledger: Ledger, bucket: str, rule: str, notes: list[str] | None, key: str = "") -> None:
    """The count of changes is odd while it is wrong, and gives each episode an id of its own.

    A further note, such as of a second table, makes a further alert.
    """
    changes = int(ledger.notes.get(rule) or 0)
    if notes is None:
        if changes % 2:
            ledger.notes.set(rule, str(changes + 1))
        return
    told = _noted(ledger, rule) if changes % 2 and notes else []
    if not changes % 2 or (told and not set(notes) <= set(told)):
        changes += changes % 2
        alert = _notice(alert_id(bucket, rule, str(changes)), bucket, rule, key)
        alert.notes = notes[:_MOST_NOTES]
        ledger.incidents.report(alert)
        ledger.notes.set(rule, str(changes + 1))
    if notes != told:
        ledger.notes.set(f"{rule}-notes", "\n".join(notes))


def lasting_notes(ledger: Ledger, rule: str) -> list[str] | None:
    """What the guard's last sweep found, or None if all was well."""
    return _noted(ledger, rule) if int(ledger.notes.get(rule) or 0) % 2 else None


def _noted(ledger: Ledger, rule: str) -> list[str]:
    return ledger.notes.get(f"{rule}-notes").splitlines()


def stuck_lock_id(bucket: str, key: str, lock: Lock) -> str:
    return alert_id(bucket, "stuck-lock", f"{key} {lock.brief().id}")


def notice_stuck_lock(ledger: Ledger, bucket: str, key: str, lock: Lock) -> bool:
    """Returns whether it is new."""
    alert, lock = _notice(stuck_lock_id(bucket, key, lock), bucket, "stuck-lock", key), lock.brief()
    if is_new := not ledger.notes.get(alert.id):
        alert.reason, alert.writer = alert.reason.format(lock=lock.id), Writer(lock.who, lock.operation)
        ledger.incidents.report(alert)
        ledger.notes.set(alert.id, "sent", days=INCIDENT_DAYS)
    return is_new


def notice_obstructed_delete(ledger: Ledger, bucket: Bucket, key: str, obstacle: str) -> None:
    """The obstacle's own notice can be weeks old, and names no key."""
    record = ledger.keys.record(key)
    if not (record.cursor and record.was_state) or next(bucket.keys(key), ("",))[0] == key:
        return
    alert = _notice(
        alert_id(bucket.name, OBSTRUCTED_DELETE, key, record.cursor.id), bucket.name, OBSTRUCTED_DELETE, key
    )
    if not ledger.notes.get(alert.id):
        alert.severity, alert.notes, alert.versions.before = "critical", [obstacle], record.cursor.id
        ledger.incidents.report(alert)
        ledger.notes.set(alert.id, "sent", days=INCIDENT_DAYS)


def _notice(incident: str, bucket: str, rule: str, key: str) -> Alert:
    return Alert(
        id=incident,
        time=iso_time(time.time()),
        bucket=bucket,
        key=key,
        verdict="unverified",
        rule=rule,
        reason=NOTICES[rule].reason,
        severity="warning",
        counts=Counts(),
        versions=Versions(),
    )
