"""The steps of one check of a key, in their order. An event only names the key: the truth is its versions."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from tfstate_guard.evidence.unchecked import unchecked_versions
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.holds import check_hold
from tfstate_guard.guard.indexing import Indexer
from tfstate_guard.guard.judging import NewLockTable, judge, require_time, step_back
from tfstate_guard.guard.review import noting_incidents, review_after_check
from tfstate_guard.incident import Request
from tfstate_guard.incidents.notices import notice_bucket
from tfstate_guard.ledger.lease import RetryLater
from tfstate_guard.problems.faults import Unversioned
from tfstate_guard.restore.hold import end_broken_hold, reporting_stuck_lock
from tfstate_guard.restore.write import finish_pending
from tfstate_guard.state.snapshot import Version
from tfstate_guard.telemetry import logger

_INDEX_RESERVE_SECONDS = 30
_SMALL_BYTES = 8 * 1024 * 1024


class TooLarge(RetryLater):
    """The function has memory for only one such state at a time."""


def reconcile(
    guard: GuardedBucket,
    key: str,
    seconds_left: Callable[[], float],
    requests: Mapping[str, Request] | None = None,
    deliver: Callable[[], object] = lambda: None,
    *,
    alone: bool = True,
) -> None:
    """Raises `RetryLater` if the key needs another check. Its alerts are left in the outbox.

    Where an alert would wait for the index, it gives up the lease and calls `deliver` first.
    """

    def has_time() -> bool:
        return seconds_left() > _INDEX_RESERVE_SECONDS

    check = partial(_check, guard, key, seconds_left, has_time, requests, alone=alone)
    with suppress(NewLockTable):
        return _finish(guard, key, check(), deliver, has_time)
    return _finish(guard, key, check(), deliver, has_time)


def _check(
    guard: GuardedBucket,
    key: str,
    seconds_left: Callable[[], float],
    has_time: Callable[[], bool],
    requests: Mapping[str, Request] | None,
    *,
    alone: bool,
) -> tuple[Indexer, bool] | None:
    """If work is left for after the alert, it returns the indexer and whether it wrote a version."""
    require_time(seconds_left)
    with guard.lease(key, requests) as writer, noting_incidents(guard, writer), reporting_stuck_lock(writer):
        record, indexer = writer.record, Indexer(writer, guard.ledger.objects)
        finish_pending(writer)
        # Locks first: a run that ends between the two calls has then written all its snapshots.
        seen = writer.locks.look()
        record.locking |= seen.locking
        if end_broken_hold(writer, seen):
            seen = writer.locks.look()
        unchecked = unchecked_versions(writer, guard.ledger)
        versions = (unchecked.previous, *unchecked.versions)
        if not alone and any(isinstance(each, Version) and each.size > _SMALL_BYTES for each in versions):
            raise TooLarge
        if unchecked.maybe_unversioned and not writer.bucket.versioned():
            logger.warning(Unversioned.reason, key=key)
            notice_bucket(guard.ledger, guard.bucket.name, Unversioned, [], key=key)
            return None
        if unchecked.erased:
            step_back(guard, writer, unchecked, unchecked.erased)
        if unchecked.versions:
            if judge(guard, writer, unchecked, seen, indexer, seconds_left):
                return (indexer, True) if indexer.runs else None
        elif isinstance(unchecked.previous, Version):  # The sweep must know a key from before deployment.
            record.cursor = unchecked.previous
        if key in guard.ledger.outbox.added:
            return indexer, False
        indexer.finish(has_time)
        seen.entry = writer.indexed.summary.hold if writer.indexed.summary else None
        if record.cursor and seen.hold and not (unchecked.versions or seen.foreign):
            incidents = list(guard.ledger.incidents.of(key))
            record.open_incidents |= any(each.open for each in incidents)  # A crash can lose that hint.
            if check_hold(guard, writer, seen, record.cursor, incidents):
                return indexer, False
            corrected = {each.corrects for each in incidents}
            waits = (i.ended or (i.is_held_by(seen.hold) and i.id not in corrected) for i in incidents)
            if not indexer.arrived and all(waits):
                return None  # While the hold stands, none of them can end.
        review_after_check(guard, writer, indexer.arrived, has_time)
    return None


def _finish(
    guard: GuardedBucket,
    key: str,
    left: tuple[Indexer, bool] | None,
    deliver: Callable[[], object],
    has_time: Callable[[], bool],
) -> None:
    if left is None:
        return
    indexer, wrote = left
    deliver()
    with guard.lease(key) as writer:
        indexer.resume(writer)
        if wrote:  # That write brings another check.
            indexer.follow(has_time)
        else:
            indexer.finish(has_time)
            review_after_check(guard, writer, indexer.arrived, has_time)
