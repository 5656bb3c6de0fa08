"""Watching an apply's journal until the apply has ended, or is dead."""

import time

from tfstate_guard.backend.lock import Lock
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.incidents.record import report
from tfstate_guard.incidents.unsaved import unsaved_incident
from tfstate_guard.ledger.journals import SAVED, Journal
from tfstate_guard.ledger.lease import RetryLater
from tfstate_guard.telemetry import count, logger

# A run can also lose only its way to the ledger. So with no broken lock to go by, the silence must last.
SILENT_SECONDS, SILENT_UNDER_LOCK_SECONDS = 120, 600
_RUNNING = "The apply is still running."


def watch(guard: GuardedBucket, key: str, journal_id: str) -> None:
    """Raises `RetryLater` until it is over. An alert is left in the outbox."""
    journals = guard.ledger.journals
    if (key, journal_id) not in journals.watched(key):
        return
    journal = journals.get(key, journal_id)
    if journal is None or journal.outcome == SAVED:
        journals.unwatch(key, journal_id)
        return
    lock = _lock_once_dead(guard, journal)
    with guard.lease(key) as writer:
        if (key, journal_id) not in journals.watched(key):  # Several messages can watch one journal.
            return
        if incident := unsaved_incident(writer, journal, list(journals.steps(journal)), lock):
            report(guard.ledger.incidents, incident)
            writer.record.open_incidents = True
            logger.info(incident.rule, key=key, alert=incident.id, severity=incident.severity)
            count("Alerts")
        journals.unwatch(key, journal_id)


def _lock_once_dead(guard: GuardedBucket, journal: Journal) -> Lock | None:
    """The run's lock, if it is still taken. Raises while the run may be alive."""
    now = time.time()
    if journal.is_running(now):
        raise RetryLater(_RUNNING)
    locks = guard.locks(journal.key)
    lock = locks.look().foreign
    if lock and (lock.taken_at or 0) > (journal.locked_by or journal.heartbeat):
        lock = None  # The next run has taken it.
    if journal.outcome:
        return lock
    silence = now - journal.heartbeat
    if lock and (head := guard.bucket.head(journal.key)):
        silence = min(silence, now - head.time)
    shows_its_lock = journal.lock_file or locks.known([journal.lock_table or ""])
    if silence < (SILENT_UNDER_LOCK_SECONDS if lock else 0 if shows_its_lock else SILENT_SECONDS):
        raise RetryLater(_RUNNING)
    return lock
