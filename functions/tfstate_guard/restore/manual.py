"""What a person can decide: to keep a restore, to take it back, or to make one."""

import hashlib
from itertools import islice
from typing import NamedTuple

from tfstate_guard.aws import AWS_ERRORS
from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.lock_tables import in_words
from tfstate_guard.backend.locks import CurrentLocks
from tfstate_guard.evidence.locking import note_digest
from tfstate_guard.ledger.keys import KeyWriter
from tfstate_guard.ledger.lease import RetryLater
from tfstate_guard.restore.hold import take_locks
from tfstate_guard.restore.write import (
    digest_left_to_a_person,
    finish_pending,
    how_to_set_digest,
    prepare,
    write,
)
from tfstate_guard.state.diff import diff_states
from tfstate_guard.state.model import State
from tfstate_guard.state.snapshot import NOTHING, RELEASED, Mark, Snapshot, Version
from tfstate_guard.state.values import differences, outputs_of


class CannotRestore(Exception):
    """Its text says why, for a person."""


class Written(NamedTuple):
    version: Version
    digest: str | None = None  # Only if a person may have to set it.
    by_hand: str | None = None  # What a person may then have to do.


def release(writer: KeyWriter, head: Version) -> Written | None:
    """`head` is the version that the person was told about. Removing a hold entry takes a write."""
    finish_pending(writer)
    _require_head(writer, head)
    if entry := (now := writer.read(head)).hold:
        return restore(writer, entry.incident, head, head, kind=RELEASED)
    if hold := (seen := _look(writer)).hold:
        _catch_up_digest(writer, seen, now)
        writer.locks.free(hold)
    return None


def _look(writer: KeyWriter) -> CurrentLocks:
    seen = writer.locks.look()
    if not seen.locking.tables and (own := writer.locks.used_among(seen.unread)):
        raise CannotRestore(f"its lock table is out of reach. {' '.join(in_words(own)).rstrip('.')}")
    return seen


def _catch_up_digest(writer: KeyWriter, seen: CurrentLocks, head: Snapshot) -> None:
    """A person may reach a table that the guard could not."""
    if seen.digests and head.metadata.mark and head.is_state and not seen.foreign:
        data = writer.bucket.download(writer.key, head.version)[0]
        md5 = hashlib.md5(data, usedforsecurity=False).hexdigest()
        for table, digest in seen.digests.items():
            if digest != md5:
                writer.locks.set_digest(table, md5, replacing=digest)


def last_restore(bucket: Bucket, key: str) -> tuple[str, Version, Version]:
    """Its incident, the version that it replaced, and the current one, which may only have ended its hold."""
    if not (newest := list(islice(bucket.versions(key), 3))):
        raise CannotRestore("it does not exist")
    head, mark = newest[0], _mark_of(bucket, key, newest[0])
    if not (mark and mark.puts_back) and newest[1:] and _only_ends_a_hold(bucket, key, *newest[:2]):
        del newest[0]
        mark = _mark_of(bucket, key, newest[0])
    if not (mark and mark.puts_back):
        raise CannotRestore(
            "its latest version is not a restore by the guard, and undo never overwrites later work"
        )
    if mark.over == NOTHING.version.id:
        raise CannotRestore("that restore is its first version, so there is none to go back to")
    if mark.over != (replaced := newest[:2][-1]).id:
        raise CannotRestore("the version that the restore replaced no longer comes just before it")
    return mark.incident, replaced, head


def _mark_of(bucket: Bucket, key: str, version: Version) -> Mark | None:
    return None if version.deleted else bucket.download(key, version, first_bytes=True)[1].mark


def _only_ends_a_hold(bucket: Bucket, key: str, head: Version, previous: Version) -> bool:
    """By `release`, or by a `state rm` of the entry."""
    if not bucket.metadata(key, previous).mark:
        return False
    held, now = (bucket.read(key, version).content for version in (previous, head))
    if not (isinstance(held, State) and isinstance(now, State) and held.hold and not now.hold):
        return False
    change = diff_states(held, now)
    same = held.lineage == now.lineage and outputs_of(held).keys() == outputs_of(now).keys()
    return same and not (change.departed or change.arrived or change.moved or differences(held, now, change))


def _require_head(writer: KeyWriter, head: Version) -> None:
    if (writer.bucket.head(writer.key) or NOTHING.version) != head:
        raise CannotRestore("a newer version has just arrived")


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
    _require_head(writer, over)
    seen = _look(writer)
    writer.record.locking |= seen.locking
    require_unlocked(seen)
    head = writer.read(over)  # With no ledger, nothing else saw its serial, or the source's.
    if seen.digests:
        note_digest(writer, head)  # For the record, since this write covers that up.
    snapshot = writer.bucket.read(source_key, source) if source_key else writer.read(source)
    if kind == "manual" and not (snapshot.is_state or merged):
        raise CannotRestore("that version can no longer be read")
    new = prepare(writer, kind, snapshot, merged, head, source_key)
    try:
        pending = take_locks(writer, incident, over, new.metadata, None)
        pending.keep_lock = False  # A person's own write is the decision that a hold waits for.
        pending.over_entry = head.hold is not None
        version = write(writer, pending, new)
    except RetryLater as wait:
        raise CannotRestore(str(wait).rstrip(".")) from None
    finally:
        _finish(writer)  # No retry will come to free the locks.
    if pending.keep_lock:
        raise CannotRestore(
            "it was written, but a run with no lock replaced it at once, so the hold stays. "
            "Run `tfstate-guard fix`"
        )
    advice = digest_left_to_a_person(writer, pending)
    return Written(version, pending.md5 if advice else None, advice)


def _finish(writer: KeyWriter) -> None:
    pending = writer.record.pending
    try:
        finish_pending(writer)
    except AWS_ERRORS as error:
        digest = ""
        if pending and pending.md5 and pending.locking.tables:
            digest = f"{how_to_set_digest(writer, pending.md5)} "
        raise CannotRestore(
            f"it stopped part-way, and may have been written ({error}). {digest}"
            "`tfstate-guard release` frees any lock that is left"
        ) from None
