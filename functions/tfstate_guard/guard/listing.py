"""What the bucket holds now. A bucket too large for one sweep is covered by several."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from tfstate_guard.backend.lock import Lock, as_lock
from tfstate_guard.backend.lock_tables import KeyLocks
from tfstate_guard.backend.locks import CurrentLocks
from tfstate_guard.backend.versions import listed
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.events import queue_looks
from tfstate_guard.guard.holds import is_due
from tfstate_guard.guard.trouble import attempt
from tfstate_guard.ledger.lease import DELETED, Judged, fingerprint
from tfstate_guard.settings import BATCH_SIZE, DAY, LOCK_SUFFIX, SWEEP_MINUTES
from tfstate_guard.state.snapshot import Version

_STUCK_SECONDS, _IN_A_TURN = 3600, 200
_MARKER_PAGES = 10
_MARKER_DAYS = 14  # Under the time that the ledger keeps a deleted key that was never a state.
_AT_ONCE, _PER_SECOND, _LONGEST_DELAY = 500, 25, 900


@dataclass
class Listing:
    after: str
    until: str = ""  # Empty if it reached the bucket's end.
    heads: dict[str, Version] = field(default_factory=dict)

    def spans(self, key: str) -> bool:
        return self.after < key and (not self.until or key <= self.until)

    @property
    def whole(self) -> bool:
        return not (self.after or self.until)

    def without_deleted(self) -> "Listing":
        return Listing(self.after, self.until, {key: h for key, h in self.heads.items() if not h.deleted})


def list_heads(guard: GuardedBucket, after: str, has_time: Callable[[], bool]) -> Listing:
    listing = Listing(after)
    for page, more in guard.bucket.key_pages(after=after):
        listing.heads.update(page)
        if more and listing.heads and not has_time():
            listing.until = max(listing.heads)
            break
    return listing


def list_with_deleted(guard: GuardedBucket, after: str) -> Listing:
    """By versions, so it gets less far. Only its delete markers show a key that was never seen."""
    bucket, listing = guard.bucket, Listing(after)
    for _ in range(_MARKER_PAGES):
        # A key marker alone skips the rest of that key's history.
        start: Any = {"KeyMarker": after} if after else {}
        page: Any = bucket.s3.list_object_versions(Bucket=bucket.name, **start)
        items = [*page.get("Versions", []), *page.get("DeleteMarkers", [])]
        listing.heads |= {item["Key"]: listed(item) for item in items if item["IsLatest"]}
        if not page["IsTruncated"]:
            return listing
        after = max((item["Key"] for item in items), default=after)
    listing.until = after
    return listing


def recently_deleted(guard: GuardedBucket, listing: Listing) -> dict[str, Version]:
    since = max(guard.ledger.deployed_at, time.time() - _MARKER_DAYS * DAY)
    return {key: head for key, head in listing.heads.items() if head.deleted and head.time >= since}


def unjudged(guard: GuardedBucket, listing: Listing, judged: dict[str, Judged]) -> list[str]:
    """Those that have vanished first, then the latest writes."""
    heads = listing.heads
    absent = (key for key in judged if listing.spans(key) and key not in heads)
    vanished = [key for key in absent if judged[key].fingerprint != DELETED]
    changed = (
        key for key in heads if key not in judged or judged[key].fingerprint != fingerprint(heads[key])
    )
    return _guarded(guard, vanished + sorted(changed, key=lambda key: heads[key].time, reverse=True))


def unindexed(guard: GuardedBucket, listing: Listing, judged: dict[str, Judged]) -> list[str]:
    """The latest writes first."""
    heads = listing.heads
    due = (key for key in judged if judged[key].due and (key in heads or listing.spans(key)))
    return _guarded(guard, sorted(due, key=lambda key: heads[key].time if key in heads else 0, reverse=True))


def _guarded(guard: GuardedBucket, keys: list[str]) -> list[str]:
    return [key for key in keys if not guard.settings.excludes(key)]


def queue_all(guard: GuardedBucket, keys: list[str], has_time: Callable[[], bool]) -> int:
    """Returns how many it queued. The next listing finds the rest again."""

    def queue(start: int) -> int:
        # A first sweep finds every key new, and a real loss must not queue up behind them all.
        delay = min(max(start - _AT_ONCE, 0) // _PER_SECOND, _LONGEST_DELAY)
        queue_looks(guard.aws, guard.settings, batch := keys[start : start + BATCH_SIZE], delay)
        return len(batch)

    starts = (start for start in range(0, len(keys), BATCH_SIZE) if has_time())
    return sum(attempt(guard, partial(queue, start)) or 0 for start in starts)


def table_locks(guard: GuardedBucket, listing: Listing) -> KeyLocks:
    """Asking by key uses up a table's capacity, which Terraform needs. So idle keys take turns."""
    now, keys = time.time(), _guarded(guard, sorted(listing.heads))
    lately = [key for key in keys if listing.heads[key].time >= now - 2 * _STUCK_SECONDS]
    turn = int(now / (SWEEP_MINUTES * 60)) % max(math.ceil(len(keys) / _IN_A_TURN), 1)
    asked = dict.fromkeys([*lately, *keys[turn * _IN_A_TURN : (turn + 1) * _IN_A_TURN]])
    return guard.lock_tables.locks(list(asked))


def due_holds(
    guard: GuardedBucket, listing: Listing, in_tables: KeyLocks, judged: dict[str, Judged]
) -> list[str]:
    """The keys whose hold is due to check itself."""
    locks = list(in_tables)
    for key, (_, summary) in judged.items():
        if summary and (hold := as_lock(summary.hold)):
            locks.append((key, hold))
    for name in listing.heads:
        key = name.removesuffix(LOCK_SUFFIX)
        if key != name and (hold := _locks_of(guard, key).hold):
            locks.append((key, hold))
    held = (
        (k, lock, attempt(guard, partial(guard.ledger.keys.record, k), k)) for k, lock in locks if lock.ours
    )
    return [key for key, lock, record in held if record and is_due(lock, record)]


def stuck_locks(guard: GuardedBucket, listing: Listing, in_tables: KeyLocks) -> Iterator[tuple[str, Lock]]:
    """A hold is left out: it was reported when it was taken."""
    long_ago = time.time() - _STUCK_SECONDS

    def quiet(key: str) -> bool:
        head = listing.heads.get(key)
        return listing.spans(key) and not guard.settings.excludes(key) and (not head or head.time < long_ago)

    for name, file in listing.heads.items():
        key = name.removesuffix(LOCK_SUFFIX)
        if key != name and file.time < long_ago and quiet(key):
            seen = _locks_of(guard, key)
            if seen.file and not seen.file.ours and seen.file_etag == file.etag:
                yield key, seen.file
    for key, lock in in_tables:
        is_old = not lock.ours and (lock.taken_at or 0) < long_ago and quiet(key)
        if is_old and lock in _locks_of(guard, key).locks:  # Not if the backend has left that table.
            yield key, lock


def _locks_of(guard: GuardedBucket, key: str) -> CurrentLocks:
    seen = None if guard.settings.excludes(key) else attempt(guard, lambda: guard.locks(key).look(), key)
    return seen or CurrentLocks()
