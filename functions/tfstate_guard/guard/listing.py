"""What the bucket holds now. A bucket too large for one sweep is covered by several."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from tfstate_guard.backend.lock import LOCK_SUFFIX, Lock, as_lock
from tfstate_guard.backend.lock_tables import TableLocks
from tfstate_guard.backend.versions import listed
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.holds import LAST_CHECK_SECONDS, is_due
from tfstate_guard.ledger.lease import Judged
from tfstate_guard.state.snapshot import Version

_STUCK_SECONDS = 3600
_MARKER_PAGES = 10
_MARKER_DAYS = 14  # Under the time that the ledger keeps a deleted key that was never a state.


@dataclass
class Listing:
    after: str
    until: str = ""  # Empty if it reached the bucket's end.
    heads: dict[str, Version] = field(default_factory=dict)

    def spans(self, key: str) -> bool:
        return self.after < key and (not self.until or key <= self.until)


def list_heads(guard: GuardedBucket, has_time: Callable[[], bool]) -> Listing:
    listing = Listing(guard.ledger.notes.get("listed-until"))
    for page, more in guard.bucket.key_pages(after=listing.after):
        listing.heads.update(page)
        if more and listing.heads and not has_time():
            listing.until = max(listing.heads)
            break
    return listing


def list_deleted(guard: GuardedBucket) -> tuple[dict[str, Version], str]:
    """Recent delete markers, and where to go on next time. Only these show a key that was never seen."""
    bucket, after = guard.bucket, guard.ledger.notes.get("versions-until")
    since = max(guard.ledger.deployed_at, time.time() - _MARKER_DAYS * 24 * 3600)
    deleted: dict[str, Version] = {}
    for _ in range(_MARKER_PAGES):
        # A key marker alone skips the rest of that key's history.
        start: Any = {"KeyMarker": after} if after else {}
        page: Any = bucket.s3.list_object_versions(Bucket=bucket.name, **start)
        markers = {item["Key"]: listed(item) for item in page.get("DeleteMarkers", []) if item["IsLatest"]}
        deleted |= {key: marker for key, marker in markers.items() if marker.time >= since}
        if not page["IsTruncated"]:
            return deleted, ""
        after = max(
            (item["Key"] for kind in ("Versions", "DeleteMarkers") for item in page.get(kind, [])),
            default=after,
        )
    return deleted, after


def recent_holds(
    guard: GuardedBucket, listing: Listing, in_tables: TableLocks, judged: dict[str, Judged]
) -> Iterator[str]:
    """The keys whose hold is due to check itself."""
    since, locks = time.time() - LAST_CHECK_SECONDS, list(in_tables.locks)
    for key, (_, summary) in judged.items():
        if summary and (hold := as_lock(summary.hold)):
            locks.append((key, hold))
    for name, file in listing.heads.items():
        key = name.removesuffix(LOCK_SUFFIX)
        if key != name and file.time >= since and (hold := guard.locks(key).look().hold):
            locks.append((key, hold))
    return (key for key, lock in locks if lock.ours and is_due(lock))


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
