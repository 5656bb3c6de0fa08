"""Whether Terraform locks a key. A lock that its backend has stopped using would only pretend to hold it."""

import hashlib
from collections.abc import Sequence
from itertools import islice

from tfstate_guard.backend.lock import LOCK_SUFFIX
from tfstate_guard.backend.lock_history import LockHistory
from tfstate_guard.backend.lock_tables import Unread
from tfstate_guard.ledger.keys import KeyReader
from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.state.model import State
from tfstate_guard.state.snapshot import TERRAFORM_CONTENT_TYPE, Snapshot, Version, VersionMetadata

_MOST_READ = 10


def uses_a_lock(reader: KeyReader, found: Assessment, later: Sequence[Version] | None) -> bool:
    """`later` is None for a run of the past."""
    remembered = reader.locks.look().locking if later is None else reader.record.locking
    if found.evidence.lock_file:
        return True
    # A digest tells only of the current version.
    if reader.locks.known(remembered.tables) and (
        later != [] or not digest_is_left_behind(reader, _last_written(found))
    ):
        return True
    return _uses_the_file(reader, found.before, remembered=remembered.file)


def tables_in_doubt(reader: KeyReader, found: Assessment, later: Sequence[Version]) -> Unread:
    """Those that may have the key's digest unseen. A backend can have left the table that has one."""
    if not reader.locks.may_miss_some():
        return {}
    seen = reader.locks.look()
    return seen.unread if not later and digest_is_left_behind(reader, _last_written(found)) else seen.in_doubt


def _last_written(found: Assessment) -> Snapshot:
    return found.after if found.after.by_terraform else found.before


def digest_is_left_behind(reader: KeyReader, last: Snapshot) -> bool:
    """With a table, Terraform writes a digest after every state, even under `-lock=false`.

    So does the guard, whether or not the table is still in use. For its own versions, the record tells.
    """
    if not (last.by_terraform and isinstance(last.content, State)):
        return False
    if not last.metadata.mark:
        digests = reader.locks.look().digests.values()
        md5 = hashlib.md5(last.content.data, usedforsecurity=False).hexdigest()
        reader.record.digest_left_behind = bool(digests) and md5 not in digests
    return reader.record.digest_left_behind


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
    def is_its_own(metadata: VersionMetadata) -> bool:
        return metadata.content_type == TERRAFORM_CONTENT_TYPE and metadata.mark is None

    if is_its_own(before.metadata):
        return before.version
    earlier = islice(reader.bucket.versions(reader.key, before=before.version), _MOST_READ)
    return next((v for v in earlier if is_its_own(reader.bucket.metadata(reader.key, v))), None)
