"""What a person can decide: to keep a restore, to take it back, or to make one."""

from itertools import islice
from typing import NamedTuple

from botocore.exceptions import BotoCoreError, ClientError

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.lock import Lock
from tfstate_guard.backend.locks import CurrentLocks
from tfstate_guard.ledger.keys import KeyWriter
from tfstate_guard.ledger.lease import RetryLater
from tfstate_guard.restore.hold import take_locks
from tfstate_guard.restore.write import finish_pending, how_to_set_digest, prepare, write
from tfstate_guard.state.snapshot import NOTHING, Version
from tfstate_guard.stored import FORMAT


class CannotRestore(Exception):
    """Its text says why, for a person."""


class Undoable(NamedTuple):
    """The arguments for the `restore` that takes one back."""

    incident: str
    replaced: Version
    restored: Version


class Written(NamedTuple):
    version: Version
    digest: str | None = None  # Only if the key shows no lock.
    by_hand: str | None = None  # What a person may then have to do.


def release(writer: KeyWriter) -> Lock | None:
    """Returns the hold that it ended."""
    finish_pending(writer)
    if hold := writer.locks.look().hold:
        writer.locks.free(hold)
    return hold


def last_restore(bucket: Bucket, key: str) -> Undoable:
    if not (newest := list(islice(bucket.versions(key), 2))):
        raise CannotRestore("it does not exist")
    head = newest[0]
    mark = None if head.deleted else bucket.download(key, head, first_bytes=True)[1].mark
    if mark is None or mark.kind == "undo":
        raise CannotRestore(
            "its latest version is not a restore by the guard, and undo never overwrites later work"
        )
    if mark.format != FORMAT:
        raise CannotRestore("a newer tfstate-guard made that restore. Upgrade this one")
    if mark.over == NOTHING.version.id:
        raise CannotRestore("that restore is its first version, so there is none to go back to")
    if mark.over != newest[-1].id:
        raise CannotRestore("the version that the restore replaced no longer comes just before it")
    return Undoable(mark.incident, newest[-1], head)


def require_unlocked(seen: CurrentLocks) -> None:
    if foreign := seen.foreign:
        who = foreign.brief().who or "someone"
        raise CannotRestore(f"it is locked by {who}. Try again when that run ends")


def restore(
    writer: KeyWriter,
    incident: str,
    source: Version,
    over: Version,
    merged: bytes | None = None,
    kind: str = "manual",
    source_key: str | None = None,
) -> Written:
    finish_pending(writer)
    if not writer.bucket.versioned():
        raise CannotRestore("versioning is off, so a write could erase a version")
    if (writer.bucket.head(writer.key) or NOTHING.version) != over:
        raise CannotRestore("a newer version has just arrived")
    seen = writer.locks.look()
    writer.record.locking |= seen.locking
    require_unlocked(seen)
    head = writer.read(over)  # With no ledger, nothing else saw its serial, or the source's.
    snapshot = writer.bucket.read(source_key, source) if source_key else writer.read(source)
    if kind == "manual" and not snapshot.is_state:
        raise CannotRestore("that version can no longer be read")
    new = prepare(writer, kind, snapshot, merged, head, source_key)
    try:
        pending = take_locks(writer, incident, over, new.metadata, None)
        pending.keep_lock = False  # A person's own write is the decision that a hold waits for.
        version = write(writer, pending, new)
    except RetryLater as wait:
        raise CannotRestore(str(wait).rstrip(".")) from None
    finally:
        _finish(writer)  # No retry will come to free the locks.
    if pending.locking or pending.md5 is None:
        return Written(version)
    advice = f"This key shows no lock. If it uses a lock table, {how_to_set_digest(writer, pending.md5)}."
    return Written(version, pending.md5, advice)


def _finish(writer: KeyWriter) -> None:
    pending = writer.record.pending
    try:
        finish_pending(writer)
    except (BotoCoreError, ClientError) as error:
        digest = ""
        if pending and pending.md5 and pending.locking.tables:
            digest = f"If it was, {how_to_set_digest(writer, pending.md5)}. "
        raise CannotRestore(
            f"it stopped part-way, and may have been written ({error}). {digest}"
            "`tfstate-guard release` frees any lock that is left"
        ) from None
