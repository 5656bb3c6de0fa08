"""Putting an earlier version back: record, lock, put, correct the digest, unlock and publish.

Whatever stops it part-way, `settle` ends it: finished if the put took effect, else as if it never began.
"""

import hashlib
import time
from itertools import pairwise

from botocore.exceptions import ClientError

from tfstate_guard.alerts.advice import hold_reason
from tfstate_guard.alerts.alert import Alert
from tfstate_guard.aws import denial, refused_for_good
from tfstate_guard.backend.lock import guard_lock
from tfstate_guard.backend.locks import CurrentLocks, LockKinds
from tfstate_guard.backend.spliced import Pieces
from tfstate_guard.backend.versions import CLOCK_SLACK_SECONDS, Version
from tfstate_guard.ledger.keys import KeyWriter
from tfstate_guard.ledger.ledger import RetryLater
from tfstate_guard.ledger.record import PastRestore, Pending
from tfstate_guard.state.header import with_serial
from tfstate_guard.state.model import State
from tfstate_guard.state.snapshot import TERRAFORM_CONTENT_TYPE, Mark, Snapshot, VersionMetadata, WriteKind

REPEAT_WINDOW_SECONDS = 3600
_BRIEFLY = "tfstate-guard is restoring this state. Try again in a minute."


class Restore:
    def __init__(
        self,
        leased: KeyWriter,
        kind: WriteKind,
        incident: str,
        source: Snapshot,
        over: Version,
        merged: bytes | None = None,
    ) -> None:
        """Puts `source` back whole or, if given, `merged`: a state that holds some of its objects."""
        self._leased, self._like, self._over = leased, source.version, over
        self._mark = Mark(incident, kind, source.version.id, over.id)
        self._data: Pieces | None = None
        self._label, self._serial = source.label, None
        if merged and _protects_as_well(current := leased.bucket.label(leased.key, over), source.label):
            self._like, self._label = over, current
        if isinstance(source.content, State):
            # Above every serial seen, or a plan saved against the lost state would still apply.
            leased.entry.saw_serial(source.content.serial)
            self._serial = (leased.entry.top_serial or 0) + 1
            self._data = with_serial(merged or source.content.data, self._serial)
        elif not source.version.deleted:
            data, self._label = leased.bucket.download(leased.key, source.version)
            self._data = [data]

    def lock(self, alert: Alert | None = None, *, hold: bool = False, deleted: bool = False) -> Pending:
        md5 = None if self._data is None else _md5(self._data)
        reason = hold_reason(alert, restored=True) if alert and hold else None
        pending = _begin(self._leased, self._mark, self._over, reason)
        pending.md5, pending.serial, pending.alert, pending.deleted = md5, self._serial, alert, deleted
        _take_locks(self._leased, pending, self._label)
        return pending

    def write(self) -> Version:
        leased = self._leased
        leased.save()
        if self._data is None:
            leased.bucket.delete_over(leased.key, self._over)
        else:
            leased.bucket.put_over(
                leased.key, self._over, self._data, like=self._like, label=self._label, mark=self._mark
            )
        if written := finish_pending(leased):
            return written
        raise RetryLater("A newer version arrived.")


def _protects_as_well(current: VersionMetadata, source: VersionMetadata) -> bool:
    """A merge holds the secrets of both versions, so it never drops a KMS key."""
    return current.content_type == TERRAFORM_CONTENT_TYPE and (current.under_kms or not source.under_kms)


def _md5(pieces: Pieces) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()


def hold_only(leased: KeyWriter, alert: Alert, label: VersionMetadata, head: Version) -> bool:
    """Returns whether the key has a lock to hold. It stays pending until the caller has told of it."""
    pending = _begin(
        leased, Mark(alert.id, "hold", head.id, head.id), head, hold_reason(alert, restored=False)
    )
    _take_locks(leased, pending, label)
    return bool(pending.locking)


def end_broken_hold(leased: KeyWriter, seen: CurrentLocks) -> bool:
    """`force-unlock` frees only the kinds of lock that its backend names. The guard frees the rest."""
    held = leased.entry.held
    if not seen.hold or seen.holds_all(LockKinds(held.file, leased.locks.known(held.tables))):
        return False
    leased.locks.free(seen.hold)
    return True


def _begin(leased: KeyWriter, mark: Mark, over: Version, hold: str | None) -> Pending:
    earlier_hold = leased.locks.look().hold
    return Pending(
        mark=mark,
        over=over,
        lock=earlier_hold or guard_lock(leased.locks.path, hold or _BRIEFLY),
        locking=leased.locks.in_use(leased.entry.locking),
        was_held=earlier_hold is not None,
        # A person's own write is the decision that a hold waits for.
        keep_lock=bool(hold or earlier_hold) and mark.kind not in ("undo", "manual"),
    )


def _take_locks(leased: KeyWriter, pending: Pending, label: VersionMetadata) -> None:
    """Raises `Wait` if a lock is another's, or if the head is no longer the one that was judged."""
    leased.entry.pending, leased.entry.held = pending, pending.locking
    leased.save()
    if not leased.locks.take(pending.lock, pending.locking, label.encryption):
        finish_pending(leased)
        raise RetryLater("Terraform took the lock first.")
    if leased.bucket.head(leased.key) != pending.over:
        finish_pending(leased)
        raise RetryLater("A newer version arrived.")


def finish_pending(leased: KeyWriter) -> Version | None:
    """Ends the pending write. Returns its version, if it took effect."""
    entry = leased.entry
    if (pending := entry.pending) is None:
        return None
    if (written := _find_written(leased, pending)) is None:
        if not pending.was_held:
            leased.locks.free(pending.lock)
        entry.pending = None
        return None
    digest_note = _correct_digest(leased, pending, written)
    if not pending.keep_lock:
        leased.locks.free(pending.lock)
    if alert := pending.alert:
        _report(alert, pending, written, digest_note)
        leased.announce(alert)
        now = int(time.time())
        recent = [past for past in entry.restores if now - past.time < REPEAT_WINDOW_SECONDS]
        entry.restores = [*recent, PastRestore(written.time, alert.rule, pending.deleted)]
    entry.saw_serial(pending.serial)
    entry.cursor, entry.was_state, entry.pending = written, not written.deleted, None
    leased.save()
    return written


def _find_written(leased: KeyWriter, pending: Pending) -> Version | None:
    if pending.mark.kind == "hold":
        return None
    for version, predecessor in pairwise(leased.bucket.versions(leased.key)):
        if version.id == pending.over.id or version.time < pending.over.time - CLOCK_SLACK_SECONDS:
            break
        if pending.md5 is None:  # A delete marker can carry no mark.
            if version.deleted and predecessor.id == pending.over.id:
                return version
        elif leased.bucket.label(leased.key, version).mark == pending.mark:
            return version
    return None


def _correct_digest(leased: KeyWriter, pending: Pending, written: Version) -> str | None:
    """Returns what a person must still do, if anything."""
    by_hand = f"set Digest to {pending.md5} in the item {leased.locks.path}-md5, or Terraform will refuse it."
    if not pending.locking:
        return (
            "This key shows no lock, so there is none to hold. If it uses a lock table that the guard wasn't "
            f"told of, {by_hand}"
        )
    try:
        # Terraform writes the state and then the digest, so read them in the other order.
        digests = leased.locks.look().digests if pending.locking.tables else {}
        for table in leased.locks.known(pending.locking.tables):
            if leased.bucket.head(leased.key) == written:
                leased.locks.set_digest(table, pending.md5, replacing=digests.get(table))
    except ClientError as error:
        if not (pending.alert and refused_for_good(error)):
            raise
        return f"The state is back, but {denial(error)}. In the lock table, {by_hand}"
    return None


def _report(alert: Alert, pending: Pending, written: Version, digest_note: str | None) -> None:
    alert.action = "repaired" if pending.mark.kind == "repair" else "restored"
    alert.held = pending.keep_lock and bool(pending.locking)
    alert.versions.restored = written.id
    if digest_note and digest_note not in alert.notes:
        alert.notes.append(digest_note)
        alert.digest = pending.md5
