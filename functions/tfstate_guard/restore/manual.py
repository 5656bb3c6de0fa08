"""What a person can decide: to keep a restore, to take it back, or to make one."""

from itertools import islice
from typing import NamedTuple

from botocore.exceptions import BotoCoreError, ClientError

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.lock import Lock
from tfstate_guard.backend.locks import CurrentLocks
from tfstate_guard.backend.versions import Version
from tfstate_guard.ledger.keys import KeyWriter
from tfstate_guard.ledger.ledger import RetryLater
from tfstate_guard.restore.write import Restore, finish_pending
from tfstate_guard.state.snapshot import WriteKind


class CannotRestore(Exception):
    """Its text says why, for a person."""


class Undoable(NamedTuple):
    incident: str
    restored: Version
    replaced: Version


class Written(NamedTuple):
    version: Version
    digest: str | None = None  # Only if the key shows no lock.
    by_hand: str | None = None  # What a person may then have to do.


def release(leased: KeyWriter) -> Lock | None:
    """Returns the hold that it ended."""
    finish_pending(leased)
    if hold := leased.locks.look().hold:
        leased.locks.free(hold)
    return hold


def last_restore(bucket: Bucket, key: str) -> Undoable:
    newest = list(islice(bucket.versions(key), 2))
    if not newest:
        raise CannotRestore("it does not exist")
    head = newest[0]
    mark = None if head.deleted else bucket.download(key, head, first_bytes=True)[1].mark
    if mark is None or mark.kind == "undo":
        raise CannotRestore(
            "its latest version is not a restore by the guard, and undo never overwrites later work"
        )
    if mark.over != newest[-1].id:
        raise CannotRestore("the version that the restore replaced no longer comes just before it")
    return Undoable(mark.incident, head, newest[-1])


def require_unlocked(seen: CurrentLocks) -> None:
    if foreign := seen.foreign:
        raise CannotRestore(
            f"it is locked by {foreign.brief().who or 'someone'}. Try again when that run ends"
        )


def undo(leased: KeyWriter, undoable: Undoable) -> Written:
    """Ends any hold too."""
    return _write(leased, "undo", undoable.incident, undoable.replaced, undoable.restored)


def restore(
    leased: KeyWriter, incident: str, source: Version, over: Version, merged: bytes | None
) -> Written:
    """Ends any hold too."""
    return _write(leased, "manual", incident, source, over, merged)


def _write(
    leased: KeyWriter,
    kind: WriteKind,
    incident: str,
    source: Version,
    over: Version,
    merged: bytes | None = None,
) -> Written:
    finish_pending(leased)
    if not leased.bucket.versioned():
        raise CannotRestore("versioning is off, so a write could erase a version")
    if leased.bucket.head(leased.key) != over:
        raise CannotRestore("a newer version has just arrived")
    seen = leased.locks.look()
    leased.entry.locking |= seen.locking
    require_unlocked(seen)
    leased.read(over)  # With no ledger, nothing else has seen its serial.
    snapshot = leased.read(source)
    if kind == "manual" and not snapshot.is_state:
        raise CannotRestore("that version can no longer be read")
    writing = Restore(leased, kind, incident, snapshot, over, merged)
    try:
        pending = writing.lock()
        version = writing.write()
    except RetryLater as wait:
        raise CannotRestore(str(wait).rstrip(".")) from None
    finally:
        _finish(leased)  # No retry will come to free the locks.
    if pending.locking or pending.md5 is None:
        return Written(version)
    advice = f"This key shows no lock. If it uses a lock table, {_set_digest(leased, pending.md5)}."
    return Written(version, pending.md5, advice)


def _finish(leased: KeyWriter) -> None:
    pending = leased.entry.pending
    try:
        finish_pending(leased)
    except (BotoCoreError, ClientError) as error:
        digest = ""
        if pending and pending.md5 and pending.locking.tables:
            digest = f"If it was, {_set_digest(leased, pending.md5)}. "
        raise CannotRestore(
            f"it stopped part-way, and may have been written ({error}). {digest}"
            "`tfstate-guard release` frees any lock that is left"
        ) from None


def _set_digest(leased: KeyWriter, md5: str) -> str:
    return f"set Digest to {md5} in the item {leased.locks.path}-md5, or Terraform will refuse the state"
