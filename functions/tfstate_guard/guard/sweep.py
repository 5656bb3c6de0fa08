"""One sweep. It judges nothing itself: it queues the keys whose head is unjudged, unindexed or newly held.

Each step is tried by itself, so one that fails stops no other.
"""

import time
from collections.abc import Callable
from functools import partial

from tfstate_guard.backend.lock_tables import KeyLocks
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.drift import mend_some
from tfstate_guard.guard.events import queue_summary, queue_watch
from tfstate_guard.guard.listing import (
    Listing,
    due_holds,
    list_heads,
    list_with_deleted,
    queue_all,
    recently_deleted,
    stuck_locks,
    table_locks,
    unindexed,
    unjudged,
)
from tfstate_guard.guard.polling import plan_listings
from tfstate_guard.guard.review import review
from tfstate_guard.guard.trouble import attempt
from tfstate_guard.incidents.notices import notice_bucket
from tfstate_guard.incidents.record import report
from tfstate_guard.ledger.lease import Judged
from tfstate_guard.problems.faults import Fault, NoEvents, Unversioned
from tfstate_guard.problems.stuck_lock import StuckLock
from tfstate_guard.settings import FUNCTION_TIMEOUT_SECONDS, OPEN_METRIC, SWEEP_MINUTES, SWEEPS_METRIC
from tfstate_guard.telemetry import count, logger, undelivered

_RESERVE_SECONDS, _CHORES_RESERVE_SECONDS = 20, 60
_RECENT_SECONDS = 2 * SWEEP_MINUTES * 60


def sweep(guard: GuardedBucket, seconds_left: Callable[[], float]) -> int:
    """Returns how many keys it queued."""
    return _Sweep(guard, seconds_left).run()


class _Sweep:
    def __init__(self, guard: GuardedBucket, seconds_left: Callable[[], float]) -> None:
        self._guard, self._ledger, self._seconds_left = guard, guard.ledger, seconds_left
        self._delivery, self._in_tables = guard.delivery(undelivered), KeyLocks()
        self._sound = dict[type[Fault], bool]()  # For those that it could check.

    def _more_than(self, seconds: float) -> Callable[[], bool]:
        return lambda: self._seconds_left() > seconds

    def run(self) -> int:
        guard, ledger = self._guard, self._ledger
        ledger.outbox.added.clear()
        attempt(guard, partial(guard.lock_tables.search, afresh=True))
        for fault in Fault.__subclasses__():
            attempt(guard, partial(self._check, fault))
        # Those, and whatever an event or a command has left unsent. The rest could use up the time.
        attempt(guard, partial(self._delivery.send, None, self._more_than(FUNCTION_TIMEOUT_SECONDS * 0.8)))
        for key, journal in attempt(guard, ledger.journals.watched) or ():
            attempt(guard, partial(queue_watch, guard.aws, guard.settings, key, journal), key)

        listing, unseen, queued = self._queue_unseen()
        if listing and listing.whole and self._sound.get(Unversioned, True):
            events_on = self._sound.get(NoEvents, False)
            attempt(guard, partial(plan_listings, guard, len(listing.heads), events_on=events_on))
        has_time = self._more_than(_CHORES_RESERVE_SECONDS)
        attempt(guard, partial(ledger.incidents.give_statuses, has_time))
        for key, lock in stuck_locks(guard, listing, self._in_tables) if listing else ():
            attempt(
                guard,
                partial(report, ledger.incidents, StuckLock.of_a_run(guard.bucket.name, key, lock)),
                key,
            )
        self._send_new_alerts()

        if (opened := attempt(guard, ledger.incidents.open)) is not None:
            count(OPEN_METRIC, len(opened) - len(review(guard, opened, has_time)))
        self._send_new_alerts()
        attempt(guard, self._summarize)
        listed = listing.heads.keys() if listing else set[str]()
        attempt(guard, partial(mend_some, guard, sorted(listed - set(unseen)), has_time))
        self._send_new_alerts()
        logger.info("swept", listed=len(listed), unseen=len(unseen), queued=queued)
        return queued

    def _check(self, fault: type[Fault]) -> None:
        bucket = self._guard.bucket
        notes = fault.check(bucket, self._guard.lock_tables)
        self._sound[fault] = notes is None
        if notes is not None:
            logger.warning(fault.reason)
        notice_bucket(self._ledger, bucket.name, fault, notes)

    def _queue_unseen(self) -> tuple[Listing | None, list[str], int]:
        """Either listing can stand in for the other. Returns it, the keys found, and how many it queued."""
        guard, notes = self._guard, self._ledger.notes

        def place(name: str) -> str:
            return attempt(guard, partial(notes.get, name)) or ""

        has_time = self._more_than(FUNCTION_TIMEOUT_SECONDS * 0.6)
        plain = attempt(guard, partial(list_heads, guard, place("listed-until"), has_time))
        by_versions = attempt(guard, partial(list_with_deleted, guard, place("versions-until")))
        if not (listing := plain or (by_versions and by_versions.without_deleted())):
            return None, [], 0
        deleted = by_versions and attempt(guard, partial(recently_deleted, guard, by_versions))
        heads = Listing(listing.after, listing.until, (deleted or {}) | listing.heads)
        judged = attempt(guard, self._ledger.keys.heads)
        unseen = self._unseen(heads, judged) if self._sound.get(Unversioned, True) else []
        self._in_tables = attempt(guard, partial(table_locks, guard, heads)) or []
        held = attempt(guard, partial(due_holds, guard, listing, self._in_tables, judged or {})) or []
        unseen = list(dict.fromkeys([*held, *unseen]))
        queued = queue_all(guard, unseen, self._more_than(_RESERVE_SECONDS))
        for name, done in (("listed-until", plain), ("versions-until", by_versions)):
            if done:
                attempt(guard, partial(notes.set, name, done.until))
        # Without these the whole bucket is at risk, so if that lasts, the alarm on missed sweeps fires.
        if plain and deleted is not None and judged is not None and (queued or not unseen):
            count(SWEEPS_METRIC)
        return listing, unseen, queued

    def _unseen(self, listing: Listing, judged: dict[str, Judged] | None) -> list[str]:
        guard = self._guard
        if judged is None:  # Any recent write may be unjudged.
            since = time.time() - _RECENT_SECONDS
            return [key for key in unjudged(guard, listing, {}) if listing.heads[key].time >= since]
        keys = list(dict.fromkeys(unjudged(guard, listing, judged) + unindexed(guard, listing, judged)))
        attempt(guard, partial(self._ledger.backlog.note, keys, listing.spans, whole=listing.whole))
        return keys

    def _send_new_alerts(self) -> None:
        if added := self._ledger.outbox.added:
            added.clear()
            attempt(self._guard, partial(self._delivery.send, None, self._more_than(_RESERVE_SECONDS)))

    def _summarize(self) -> None:
        if not self._delivery.summarize():
            queue_summary(self._guard.aws, self._guard.settings)
