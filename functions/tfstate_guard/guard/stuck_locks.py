"""Locks that have outlived their run."""

import time
from collections.abc import Iterator

from tfstate_guard.backend.lock import LOCK_SUFFIX, Lock
from tfstate_guard.backend.table_locks import TableLocks
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.listing import Listing

_STUCK_SECONDS = 3600


def stuck_locks(guard: GuardedBucket, listing: Listing, in_tables: TableLocks) -> Iterator[tuple[str, Lock]]:
    """A hold is left out: it was reported when it was taken."""
    long_ago = time.time() - _STUCK_SECONDS

    def quiet(key: str) -> bool:
        head = listing.heads.get(key)
        return listing.spans(key) and not guard.settings.excludes(key) and (not head or head.time < long_ago)

    for name, file in listing.heads.items():
        key = name.removesuffix(LOCK_SUFFIX)
        if key != name and file.time < long_ago and quiet(key):
            seen = guard.locks(key).look()
            if seen.file and not seen.file.ours and seen.file_etag == file.etag:
                yield key, seen.file
    for key, lock in in_tables.locks:
        if not lock.ours and (lock.taken_at or 0) < long_ago and quiet(key):
            yield key, lock
