"""Bringing one key up to date. An event only names the key: the truth is its version list."""

from collections.abc import Callable, Iterator

from tfstate_guard.backend.lock_history import LockHistory
from tfstate_guard.backend.versions import Version
from tfstate_guard.evidence.assess import Inquiry, Sources
from tfstate_guard.evidence.runs import runs_in
from tfstate_guard.evidence.unchecked import UncheckedVersions, backlog_of
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.respond import respond
from tfstate_guard.guard.waiting import report_if_stuck, track_table_locks
from tfstate_guard.incidents.notices import notice_bucket
from tfstate_guard.ledger.keys import KeyReader
from tfstate_guard.ledger.ledger import Locked, RetryLater
from tfstate_guard.restore.write import end_broken_hold, finish_pending

_RESERVE_SECONDS = 70  # What judging and restoring one run can take.
_HURRY_SECONDS = _RESERVE_SECONDS + 20
_SHORT_OF_TIME = "This invocation is short of time."


def reconcile(deployment: GuardedBucket, key: str, seconds_left: Callable[[], float]) -> None:
    """Raises `Wait` if the key needs another look."""
    if seconds_left() < _RESERVE_SECONDS:
        raise RetryLater(_SHORT_OF_TIME)
    with deployment.lease(key) as leased:
        finish_pending(leased)
        # Locks first: a run that ends between the two looks has then written all its snapshots.
        seen = leased.locks.look()
        leased.entry.locking |= seen.locking
        if end_broken_hold(leased, seen):
            seen = leased.locks.look()
        backlog = backlog_of(leased, deployment.ledger)
        if backlog.maybe_unversioned and not leased.bucket.versioned():
            notice_bucket(deployment, "unversioned", wrong=True, key=key)
            return
        if not backlog.versions:
            if isinstance(backlog.previous, Version):  # So that the sweep knows a key from before deployment.
                leased.entry.cursor = backlog.previous
            return
        track_table_locks(leased.entry, seen, backlog.head)
        inquiries = _inquiries(leased, deployment.witnesses, backlog, seconds_left)
        if foreign := seen.foreign:
            report_if_stuck(leased, foreign, backlog.head, inquiries)
            raise Locked(frozenset(version.id for version in backlog.versions[:-1]))
        for inquiry in inquiries:
            if respond(leased, inquiry, backlog, held=seen.hold is not None):
                break
        leased.entry.table_spans = []


def _inquiries(
    leased: KeyReader, witnesses: Sources, backlog: UncheckedVersions, seconds_left: Callable[[], float]
) -> Iterator[Inquiry]:
    locks = LockHistory(leased.bucket, leased.key, backlog.versions[0].time, leased.entry.table_spans)

    def hurry() -> bool:
        return seconds_left() < _HURRY_SECONDS

    for run in runs_in(backlog.start(leased.read), backlog.versions, leased.read, locks.covering, hurry):
        yield Inquiry(leased, witnesses, locks, run)
        if run.after.version != backlog.head and seconds_left() < _RESERVE_SECONDS:
            raise RetryLater(_SHORT_OF_TIME)
