"""Bringing one key up to date. An event only names the key: the truth is its version list."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial

from tfstate_guard.backend.locks import CurrentLocks
from tfstate_guard.evidence.assess import assess_history
from tfstate_guard.evidence.sources import Sources
from tfstate_guard.evidence.unchecked import UncheckedVersions, unchecked_versions
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.holds import check_hold, check_later
from tfstate_guard.guard.indexing import Indexer
from tfstate_guard.guard.respond import Response
from tfstate_guard.guard.review import review
from tfstate_guard.guard.waiting import Locked, lock_out_of_sight, report_if_stuck, track_table_locks
from tfstate_guard.incident import Request
from tfstate_guard.incidents.notices import notice_bucket
from tfstate_guard.incidents.record import report
from tfstate_guard.ledger.keys import KeyWriter
from tfstate_guard.ledger.lease import RetryLater
from tfstate_guard.problems.erased import erasure
from tfstate_guard.problems.faults import Unversioned
from tfstate_guard.restore.hold import end_broken_hold, reporting_stuck_lock
from tfstate_guard.restore.write import finish_pending
from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.rules.rule import LOUD
from tfstate_guard.state.model import surely_a_state
from tfstate_guard.state.snapshot import NOTHING, Version
from tfstate_guard.telemetry import count, logger

_RESERVE_SECONDS = 90  # What judging and restoring one run can take.
_HURRY_SECONDS = _RESERVE_SECONDS + 20
_INDEX_SECONDS, _INDEX_RESERVE_SECONDS = 15, 30  # An alert waits for the first.
_INDEXED_ON_THE_WAY = 1000
_SHORT_OF_TIME = "This invocation is short of time."


def reconcile(
    guard: GuardedBucket,
    key: str,
    seconds_left: Callable[[], float],
    requests: Mapping[str, Request] | None = None,
) -> None:
    """Raises `RetryLater` if the key needs another look. Its alerts are left in the outbox."""
    with suppress(_NewLockTable):
        return _reconcile(guard, key, seconds_left, requests)
    return _reconcile(guard, key, seconds_left, requests)


class _NewLockTable(RetryLater):
    """The key's locks were read without it."""


def _reconcile(
    guard: GuardedBucket, key: str, seconds_left: Callable[[], float], requests: Mapping[str, Request] | None
) -> None:
    if seconds_left() < _RESERVE_SECONDS:
        raise RetryLater(_SHORT_OF_TIME)
    with guard.lease(key, requests) as writer, _noting_incidents(guard, writer), reporting_stuck_lock(writer):
        record, restored = writer.record, False
        finish_pending(writer)
        # Locks first: a run that ends between the two looks has then written all its snapshots.
        seen = writer.locks.look()
        record.locking |= seen.locking
        if end_broken_hold(writer, seen):
            seen = writer.locks.look()
        unchecked = unchecked_versions(writer, guard.ledger)
        if unchecked.maybe_unversioned and not writer.bucket.versioned():
            logger.warning(Unversioned.reason, key=key)
            notice_bucket(guard.ledger, guard.bucket.name, Unversioned, [], key=key)
            return
        indexer = Indexer(writer, guard.ledger.objects)
        if unchecked.erased:
            _step_back(guard, writer, unchecked, unchecked.erased)
        if unchecked.versions:
            restored = _judge(guard, writer, unchecked, seen, indexer, seconds_left)
        elif isinstance(unchecked.previous, Version):  # The sweep must know a key from before deployment.
            record.cursor = unchecked.previous
        # An alert goes out first. The guard's own write brings another look.
        if not restored:
            has_time = partial(_has_more, seconds_left, _INDEX_RESERVE_SECONDS)
            indexer.finish(has_time)
            seen.entry = writer.indexed.summary.hold if writer.indexed.summary else None
            if record.cursor and seen.hold and not (unchecked.versions or seen.foreign):
                incidents = list(guard.ledger.incidents.of(key))
                if check_hold(guard, writer, seen, record.cursor, incidents):
                    indexer.finish(has_time)
                elif not indexer.arrived and all(a.ended or a.is_held_by(seen.hold) for a in incidents):
                    return  # While the hold stands, none of them can end.
            _review(guard, writer, indexer.arrived, has_time)


@contextmanager
def _noting_incidents(guard: GuardedBucket, writer: KeyWriter) -> Iterator[None]:
    guard.ledger.incidents.just_opened.clear()
    try:
        yield
    finally:
        writer.record.open_incidents |= bool(guard.ledger.incidents.just_opened)


def _review(guard: GuardedBucket, writer: KeyWriter, arrived: set[str], has_time: Callable[[], bool]) -> None:
    """This key's open incidents, and those of other keys that miss what has arrived here."""
    record, just_now = writer.record, guard.ledger.incidents.just_opened
    if not (record.open_incidents or just_now or arrived):
        return
    listed = guard.ledger.incidents.open(None if arrived else writer.key)
    own = [each for each in listed if each.key == writer.key]
    others = [each for each in listed if each.key != writer.key and not arrived.isdisjoint(each.watch)]
    due = [each for each in own if just_now.get(each.id, "") != (record.cursor and record.cursor.id)]
    just_now.clear()
    ended = review(guard, due + others, has_time, at_work_on=writer.key)
    record.open_incidents = any(each.id not in ended for each in own)


def _step_back(
    guard: GuardedBucket, writer: KeyWriter, unchecked: UncheckedVersions, erased: Version
) -> None:
    """Later versions are compared with the newest one that is left."""
    left = unchecked.start(writer.read)
    head = writer.read(unchecked.head) if unchecked.versions else left
    if incident := erasure(writer, guard.ledger.objects, erased, left, head):
        report(guard.ledger.incidents, incident)
        logger.info("erased", key=writer.key, alert=incident.id, severity=incident.severity)
        count("Alerts")
    # With no cursor, all versions since the deployment would count as new.
    writer.record.cursor = Version(left.version.id, erased.time) if left is NOTHING else left.version
    writer.record.was_state = surely_a_state(left.content)
    writer.save()


def _judge(
    guard: GuardedBucket,
    writer: KeyWriter,
    unchecked: UncheckedVersions,
    seen: CurrentLocks,
    indexer: Indexer,
    seconds_left: Callable[[], float],
) -> bool:
    """Returns whether it wrote a version."""
    incidents, wrote = guard.ledger.incidents, False
    if not (unseen := lock_out_of_sight(writer.record, seen, unchecked.head)):
        track_table_locks(writer.record, seen, unchecked.head)
    sources = guard.sources(writer, unchecked.versions[0].time)
    assessments = _in_time(sources, unchecked, seconds_left)
    if foreign := seen.foreign or unseen:
        report_if_stuck(writer, incidents, foreign, unchecked.head, assessments)
        raise Locked(frozenset(version.id for version in unchecked.versions[:-1]))
    for found in assessments:
        if found.verdict.write or found.verdict.hold or found.verdict.severity in LOUD:
            _require_all_locks(guard, writer, seen, [found.before.version, *unchecked.versions])
        response = Response(writer, sources, found, unchecked.after(found.after.version))
        wrote = response.carry_out(incidents, held=seen.hold is not None)
        if response.holds_on_a_probe:
            check_later(guard, writer.key)
        if wrote:
            break
        is_large = max(len(found.before.objects), len(found.after.objects)) > _INDEXED_ON_THE_WAY
        if is_large and found.after.version != unchecked.head:
            continue  # A later version may be a loss.
        until = max(seconds_left() - _INDEX_SECONDS, _INDEX_RESERVE_SECONDS)
        indexer.follow(found.before, found.after, partial(_has_more, seconds_left, until))
    writer.record.table_spans = []
    return wrote


def _require_all_locks(
    guard: GuardedBucket, writer: KeyWriter, seen: CurrentLocks, versions: list[Version]
) -> None:
    """A lock table can be newer than the last sweep. One that has the key's digest is older than a write."""
    written = max((version.time for version in versions if not version.deleted), default=0)
    if guard.lock_tables.search_since(written) and writer.locks.look().locking != seen.locking:
        raise _NewLockTable("The key uses a lock table that is new to the guard.")


def _has_more(seconds_left: Callable[[], float], than: float) -> bool:
    return seconds_left() > than


def _in_time(
    sources: Sources, unchecked: UncheckedVersions, seconds_left: Callable[[], float]
) -> Iterator[Assessment]:
    start, hurry = partial(unchecked.start, sources.reader.read), lambda: seconds_left() < _HURRY_SECONDS
    for found in assess_history(sources, start(), unchecked.versions, hurry=hurry):
        yield found
        if found.after.version != unchecked.head and seconds_left() < _RESERVE_SECONDS:
            raise RetryLater(_SHORT_OF_TIME)
