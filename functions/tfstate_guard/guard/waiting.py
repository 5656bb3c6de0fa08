"""What the guard does while another holds the lock."""

import time
from collections.abc import Iterator

from tfstate_guard.backend.lock import Lock
from tfstate_guard.backend.lock_history import Span
from tfstate_guard.backend.locks import CurrentLocks
from tfstate_guard.guard.respond import log_verdict
from tfstate_guard.incident import alert_id
from tfstate_guard.incidents.build import build_incident
from tfstate_guard.incidents.record import report
from tfstate_guard.ledger.incidents import Incidents
from tfstate_guard.ledger.keys import KeyReader, KeyRecord
from tfstate_guard.ledger.lease import RetryLater
from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.rules.plan import Plan
from tfstate_guard.rules.rule import LOUD
from tfstate_guard.state.snapshot import Version

# How long a head may sit under another's lock before the guard says what it sees there.
_LOSS_PATIENCE_SECONDS, _WARNING_PATIENCE_SECONDS = 60, 3600
_UNSEEN_PATIENCE_SECONDS, _MOST_SPANS = 600, 50


class Locked(RetryLater):
    """The head's own event is enough to wait for the lock."""

    def __init__(self, superseded: frozenset[str]) -> None:
        super().__init__("Terraform holds the lock.")
        self.superseded = superseded


def lock_out_of_sight(record: KeyRecord, seen: CurrentLocks, head: Version) -> Lock | None:
    """A run's, in a table that has refused the guard since. Once the run is silent for long, it has ended."""
    is_recent = time.time() - head.time < _UNSEEN_PATIENCE_SECONDS
    if is_recent and seen.in_doubt.keys() & set(record.locking.tables):
        return next((span.lock for span in record.table_spans if span.end is None), None)
    return None


def track_table_locks(record: KeyRecord, seen: CurrentLocks, unchecked: list[Version]) -> None:
    """Every write brings a check, so a lock that has gone covers all up to now, or to the next lock."""
    taken = [lock.brief() for lock in seen.tables.values() if not lock.ours]
    end = min([int(time.time()), *filter(None, (lock.taken_at for lock in taken))])
    # A run writes its digest before it unlocks. If that is of an earlier second, this one is the next run's.
    digested = [v.time for v in unchecked if str(v.etag).strip('"') in seen.digests.values()]
    if taken and digested and max(digested) < end:
        end -= 1
    for span in record.table_spans:
        if span.end is None and span.lock not in taken:
            span.end = end
    for lock in taken:
        if all(span.lock != lock for span in record.table_spans):
            record.table_spans.append(Span(lock, lock.taken_at or unchecked[-1].time))
    del record.table_spans[:-_MOST_SPANS]


def report_if_stuck(
    reader: KeyReader, incidents: Incidents, lock: Lock, head: Version, assessments: Iterator[Assessment]
) -> None:
    """A run can die with the lock taken, and a loss under it must not stay silent."""
    age = time.time() - head.time
    overdue = age >= _WARNING_PATIENCE_SECONDS
    last_check, this_check = f"{head.id} done", f"{head.id} {'done' if overdue else 'early'}"
    if age < _LOSS_PATIENCE_SECONDS or reader.record.checked_under_lock in (this_check, last_check):
        return
    for found in assessments:
        if found.verdict.write or (overdue and found.verdict.severity in LOUD):
            incident, lock = build_incident(reader, found, Plan()), lock.brief()
            incident = incident.with_note(
                f"The lock {lock.id} is still taken by {lock.who or 'someone'}. If that run is dead, free it "
                f"with `{lock.force_unlock}`, and the guard will go on.",
                id=alert_id(incident.id, "blocked"),
                action="blocked",
            )
            report(incidents, incident)
            log_verdict(reader.key, found.verdict, incident)
            this_check = last_check
            break
    reader.record.checked_under_lock = this_check
