"""Whether Terraform locks a key. A lock that its backend has stopped using would only pretend to hold it."""

import hashlib
from collections.abc import Sequence
from itertools import islice

from tfstate_guard.aws import cause
from tfstate_guard.backend.lock_history import LockHistory
from tfstate_guard.backend.lock_tables import ANY_TABLE, Unread
from tfstate_guard.ledger.keys import KeyReader
from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.settings import LOCK_SUFFIX
from tfstate_guard.state.model import State
from tfstate_guard.state.snapshot import Snapshot, Version

_MOST_READ = 10


def uses_a_lock(reader: KeyReader, found: Assessment, later: Sequence[Version] | None) -> bool:
    """`later` is None for a run of the past. It raises if a table that it failed to list may lock the key."""
    remembered = reader.locks.look().locking if later is None else reader.record.locking
    if found.evidence.lock_file:
        return True
    # A digest tells only of the current version.
    if reader.locks.known(remembered.tables) and (
        later != [] or not digest_is_left_behind(reader, _last_written(found))
    ):
        return True
    if _uses_the_file(reader, found.before, remembered=remembered.file):
        return True
    # Where tables are named, the guard could not use a new one.
    if later is not None and not reader.locks.tables.named and (fault := _search_fault(reader, found, later)):
        raise fault
    return False


def tables_in_doubt(reader: KeyReader, found: Assessment, later: Sequence[Version]) -> Unread:
    """Those that may have the key's digest unseen. A backend can have left the table that has one."""
    if fault := _search_fault(reader, found, later):
        uses_a_lock(reader, found, later)  # If it shows none, a run may be under way in a new table.
    elif not reader.locks.may_miss_some():
        return {}
    seen = reader.locks.look()
    if seen.locking.tables and (later or not digest_is_left_behind(reader, _last_written(found))):
        return seen.in_doubt
    return seen.unread | ({ANY_TABLE: f"ListTables failed ({cause(fault)})"} if fault else {})


def _search_fault(reader: KeyReader, found: Assessment, later: Sequence[Version]) -> Exception | None:
    versions = found.before.version, found.after.version, *later
    return reader.locks.tables.fault_since(max((v.time for v in versions if not v.deleted), default=0))


def _last_written(found: Assessment) -> Snapshot:
    return found.after if found.after.by_terraform else found.before


def digest_is_left_behind(reader: KeyReader, last: Snapshot) -> bool:
    """With a table, Terraform writes a digest after every state, even under `-lock=false`."""
    note_digest(reader, last)
    return last.by_terraform and isinstance(last.content, State) and reader.record.digest_left_behind


def note_digest(reader: KeyReader, last: Snapshot) -> None:
    """The guard writes a digest whether or not the table is in use. After that, only the record tells."""
    is_new = last.metadata.is_a_runs and reader.locks.compared != last.version
    if is_new and isinstance(last.content, State):
        digests, reader.locks.compared = reader.locks.look().digests.values(), last.version
        md5 = hashlib.md5(last.content.data, usedforsecurity=False).hexdigest()
        reader.record.digest_left_behind = bool(digests) and md5 not in digests


def _uses_the_file(reader: KeyReader, before: Snapshot, *, remembered: bool) -> bool:
    bucket, file = reader.bucket, reader.key + LOCK_SUFFIX
    if (latest := reader.locks.latest_file()) is None:
        return remembered
    if not (latest.deleted and (written := _last_by_terraform(reader, before))):
        return True
    # Where the lock file's old versions have expired, nothing shows that it went unused.
    covered = LockHistory(bucket, reader.key).files_covering(written)
    return bool(covered) or bucket.version_at(file, written.time) is None


def _last_by_terraform(reader: KeyReader, before: Snapshot) -> Version | None:
    if before.metadata.is_a_runs:
        return before.version
    earlier = islice(reader.versions(before=before.version), _MOST_READ)
    return next((v for v in earlier if reader.metadata(v).is_a_runs), None)
