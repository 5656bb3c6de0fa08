"""Bringing one key up to date. An event only names the key: the truth is its version list."""

from collections.abc import Callable, Iterator
from functools import partial

from tfstate_guard.alerts.notices import NOTICES
from tfstate_guard.evidence.assess import assess_history
from tfstate_guard.evidence.sources import Sources
from tfstate_guard.evidence.unchecked import UncheckedVersions, unchecked_versions
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.holds import check_hold, check_later, is_due
from tfstate_guard.guard.respond import Response
from tfstate_guard.guard.waiting import Locked, report_if_stuck, track_table_locks
from tfstate_guard.incidents.notices import notice_bucket
from tfstate_guard.ledger.lease import RetryLater
from tfstate_guard.restore.hold import end_broken_hold, reporting_stuck_lock
from tfstate_guard.restore.write import finish_pending
from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.state.snapshot import Version
from tfstate_guard.telemetry import logger

_RESERVE_SECONDS = 90  # What judging and restoring one run can take.
_HURRY_SECONDS = _RESERVE_SECONDS + 20
_SHORT_OF_TIME = "This invocation is short of time."


def reconcile(guard: GuardedBucket, key: str, seconds_left: Callable[[], float]) -> None:
    """Raises `RetryLater` if the key needs another look. Its alerts are left in the outbox."""
    if seconds_left() < _RESERVE_SECONDS:
        raise RetryLater(_SHORT_OF_TIME)
    with guard.lease(key) as writer, reporting_stuck_lock(writer):
        record, incidents = writer.record, guard.ledger.incidents
        finish_pending(writer)
        # Locks first: a run that ends between the two looks has then written all its snapshots.
        seen = writer.locks.look()
        record.locking |= seen.locking
        if end_broken_hold(writer, seen):
            seen = writer.locks.look()
        unchecked = unchecked_versions(writer, guard.ledger)
        if unchecked.maybe_unversioned and not writer.bucket.versioned():
            logger.warning(NOTICES["unversioned"].reason, key=key)
            notice_bucket(guard.ledger, guard.bucket.name, "unversioned", [], key=key)
            return
        if not unchecked.versions:
            if isinstance(unchecked.previous, Version):  # The sweep must know a key from before deployment.
                record.cursor = unchecked.previous
                if seen.hold and not seen.foreign and is_due(seen.hold):
                    check_hold(guard, writer, seen.hold, unchecked.previous)
            return
        track_table_locks(record, seen, unchecked.head)
        sources = guard.sources(writer, unchecked.versions[0].time)
        assessments = _in_time(sources, unchecked, seconds_left)
        if foreign := seen.foreign:
            report_if_stuck(writer, incidents, foreign, unchecked.head, assessments)
            raise Locked(frozenset(version.id for version in unchecked.versions[:-1]))
        for found in assessments:
            response = Response(writer, sources, found, unchecked.after(found.after.version))
            wrote = response.carry_out(incidents, held=seen.hold is not None)
            if response.holds_on_a_probe:
                check_later(guard, key)
            if wrote:
                break
        record.table_spans = []


def _in_time(
    sources: Sources, unchecked: UncheckedVersions, seconds_left: Callable[[], float]
) -> Iterator[Assessment]:
    start, hurry = partial(unchecked.start, sources.reader.read), lambda: seconds_left() < _HURRY_SECONDS
    for found in assess_history(sources, start(), unchecked.versions, hurry=hurry):
        yield found
        if found.after.version != unchecked.head and seconds_left() < _RESERVE_SECONDS:
            raise RetryLater(_SHORT_OF_TIME)
