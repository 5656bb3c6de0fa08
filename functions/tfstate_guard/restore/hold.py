"""Taking a key's locks. The ledger knows of a lock before it exists, so a retry can always free it."""

from tfstate_guard.backend.lock import guard_lock
from tfstate_guard.backend.locks import CurrentLocks, LockKinds
from tfstate_guard.ledger.keys import KeyWriter, Pending
from tfstate_guard.ledger.lease import RetryLater
from tfstate_guard.state.snapshot import Mark, Version, VersionMetadata

_BRIEFLY = "tfstate-guard is restoring this state. Try again in a minute."


def take_locks(
    writer: KeyWriter, incident: str, head: Version, like: VersionMetadata, hold: str | None
) -> Pending:
    """Raises `RetryLater` if a lock is another's, or if the head is no longer the one that was judged.

    `hold` is what Terraform will print, if the locks are to stay. A lock file is encrypted as `like` is.
    """
    record, locks = writer.record, writer.locks
    earlier_hold = locks.look().hold
    record.pending = pending = Pending(
        mark=Mark(incident, "hold", head.id, head.id),
        over=head,
        lock=earlier_hold or guard_lock(locks.path, hold or _BRIEFLY),
        locking=locks.in_use(record.locking),
        was_held=earlier_hold is not None,
        keep_lock=bool(hold or earlier_hold),
    )
    record.held = pending.locking
    writer.save()
    taken = locks.take(pending.lock, pending.locking, like.encryption)
    if not taken or writer.bucket.head(writer.key) != head:
        give_up(writer, pending)
        raise RetryLater("A newer version arrived." if taken else "Terraform took the lock first.")
    return pending


def give_up(writer: KeyWriter, pending: Pending) -> None:
    if not pending.was_held:
        writer.locks.free(pending.lock)
    writer.record.pending = None


def end_broken_hold(writer: KeyWriter, seen: CurrentLocks) -> bool:
    """`force-unlock` frees only the kinds of lock that its backend names. The guard frees the rest."""
    held = writer.record.held
    if not seen.hold or seen.holds_all(LockKinds(held.file, writer.locks.known(held.tables))):
        return False
    writer.locks.free(seen.hold)
    return True
