"""Taking a key's locks. The ledger knows of a lock before it exists, so a retry can always free it."""

from collections.abc import Iterator
from contextlib import contextmanager

from tfstate_guard.backend.lock import guard_lock
from tfstate_guard.backend.locks import CurrentLocks, LockKinds, StillLocked
from tfstate_guard.incidents.record import report
from tfstate_guard.ledger.keys import KeyWriter, Pending
from tfstate_guard.ledger.lease import RetryLater
from tfstate_guard.problems.stuck_lock import StuckLock
from tfstate_guard.state.snapshot import NOTHING, Mark, Version, VersionMetadata

_BRIEFLY = "tfstate-guard is restoring this state. Try again in a minute."
_TOO_LATE = "Terraform took the lock first."


def take_locks(
    writer: KeyWriter,
    incident: str,
    head: Version,
    like: VersionMetadata,
    hold: str | None,
    *,
    writes: bool = True,
) -> Pending:
    """Raises `RetryLater` if a lock is another's, or if it `writes` and the head is no longer the judged one.

    `hold` is what Terraform will print, if the locks are to stay. A lock file is encrypted as `like` is.
    """
    record, locks = writer.record, writer.locks
    if (seen := locks.look()).foreign:
        raise RetryLater(_TOO_LATE)
    earlier_hold = seen.hold
    record.pending = pending = Pending(
        mark=Mark(incident, "hold", head.id, head.id),
        over=head,
        lock=earlier_hold or guard_lock(locks.path, hold or _BRIEFLY),
        locking=locks.in_use(record.locking),
        was_held=earlier_hold is not None,
        keep_lock=bool(hold or earlier_hold),
        unread=seen.in_doubt,
    )
    record.held = pending.locking
    if not (pending.locking or pending.keep_lock or _shows_its_table(writer, head)):
        pending.in_case = locks.known(locks.tables.names())
    if pending.locking or pending.in_case:
        writer.save()
    others = writer.bucket.other_encryptions(writer.key, like)
    taken = locks.take(pending.lock, pending.locking, like.encryption, others, pending.in_case)
    if not taken or (writes and (writer.bucket.head(writer.key) or NOTHING.version) != head):
        give_up(writer, pending)
        raise RetryLater("A newer version arrived." if taken else _TOO_LATE)
    return pending


def _shows_its_table(writer: KeyWriter, head: Version) -> bool:
    """Only a digest does. `workspace delete` removes that with the state, perhaps before any check."""
    return writer.record.locks_known or writer.metadata(head).is_a_runs


def give_up(writer: KeyWriter, pending: Pending) -> None:
    if not pending.was_held:
        writer.locks.free(pending.lock, pending.locking.tables)
    writer.record.pending = None


def end_broken_hold(writer: KeyWriter, seen: CurrentLocks) -> bool:
    """`force-unlock` frees only the kinds of lock that its backend names. The guard frees the rest."""
    held = writer.record.held
    if not seen.hold or seen.holds_all(LockKinds(held.file, writer.locks.known(held.tables))):
        return False
    writer.locks.free(seen.hold)
    return True


@contextmanager
def reporting_stuck_lock(writer: KeyWriter) -> Iterator[None]:
    """Once for each lock: the sweep takes any lock of the guard's for a hold. The error brings a retry."""
    try:
        yield
    except StillLocked as stuck:
        if writer.incidents:
            report(writer.incidents, StuckLock.of_the_guard(writer.bucket.name, writer.key, stuck))
        raise
