"""Judging a key's new versions run by run, and responding to each."""

from collections.abc import Callable, Iterator
from functools import partial

from tfstate_guard.backend.locks import CurrentLocks
from tfstate_guard.evidence.assess import assess_history
from tfstate_guard.evidence.sources import Sources
from tfstate_guard.evidence.unchecked import UncheckedVersions
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.holds import check_later
from tfstate_guard.guard.indexing import Indexer
from tfstate_guard.guard.respond import Response
from tfstate_guard.guard.waiting import Locked, lock_out_of_sight, report_if_stuck, track_table_locks
from tfstate_guard.incidents.record import report
from tfstate_guard.ledger.keys import KeyWriter
from tfstate_guard.ledger.lease import RetryLater
from tfstate_guard.problems.erased import erasure
from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.rules.rule import LOUD
from tfstate_guard.state.model import surely_a_state
from tfstate_guard.state.snapshot import NOTHING, Version
from tfstate_guard.telemetry import count, logger

_RESERVE_SECONDS = 90  # What judging and restoring one run can take.
_HURRY_SECONDS = _RESERVE_SECONDS + 20


class NewLockTable(RetryLater):
    """The key's locks were read without it."""


def require_time(seconds_left: Callable[[], float]) -> None:
    if seconds_left() < _RESERVE_SECONDS:
        raise RetryLater("This invocation is short of time.")


def step_back(guard: GuardedBucket, writer: KeyWriter, unchecked: UncheckedVersions, erased: Version) -> None:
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


def judge(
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
        track_table_locks(writer.record, seen, unchecked.versions)
    sources = guard.sources(writer, unchecked.versions[0].time)
    assessments = _in_time(sources, unchecked, seconds_left)
    if foreign := seen.foreign or unseen:
        report_if_stuck(writer, incidents, foreign, unchecked.head, assessments)
        raise Locked(frozenset(version.id for version in unchecked.versions[:-1]))
    for found in assessments:
        writer.record.locks_known |= found.after.version == unchecked.head and found.after.metadata.is_a_runs
        if found.verdict.write or found.verdict.hold or found.verdict.severity in LOUD:
            _require_all_locks(guard, writer, seen, [found.before.version, *unchecked.versions])
        response = Response(writer, sources, found, unchecked.after(found.after.version))
        wrote = response.carry_out(incidents, held=seen.hold is not None)
        if response.holds_on_a_probe and not seen.hold:
            check_later(guard, writer.key)
        if wrote:
            break
        indexer.note(found.before, found.after, is_last=found.after.version == unchecked.head)
    writer.record.table_spans = []
    if seen.hold:  # A run that wrote past it may have destroyed what it was for.
        writer.record.hold_checked = 0
        check_later(guard, writer.key)
    return wrote


def _require_all_locks(
    guard: GuardedBucket, writer: KeyWriter, seen: CurrentLocks, versions: list[Version]
) -> None:
    """A lock table can be newer than the last sweep. One that has the key's digest is older than a write."""
    written = max((version.time for version in versions if not version.deleted), default=0)
    if guard.lock_tables.search_since(written) and writer.locks.look().locking != seen.locking:
        raise NewLockTable("The key uses a lock table that is new to the guard.")


def _in_time(
    sources: Sources, unchecked: UncheckedVersions, seconds_left: Callable[[], float]
) -> Iterator[Assessment]:
    start, hurry = partial(unchecked.start, sources.reader.read), lambda: seconds_left() < _HURRY_SECONDS
    for found in assess_history(sources, start(), unchecked.versions, hurry=hurry):
        yield found
        if found.after.version != unchecked.head:
            require_time(seconds_left)
