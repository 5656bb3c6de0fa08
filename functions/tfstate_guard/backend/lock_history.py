"""Which locks were taken when a version was written."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

from botocore.exceptions import ClientError
from msgspec import Struct

from tfstate_guard.backend.bucket import Bucket, unreadable
from tfstate_guard.backend.lock import Lock, parse_lock
from tfstate_guard.settings import LOCK_SUFFIX
from tfstate_guard.state.snapshot import Version


class Span(Struct):
    """A table's lock leaves no trace, so the ledger remembers those that the guard waited for."""

    lock: Lock
    start: int
    end: int | None = None


class LockHistory:
    """Lists the lock file's versions only as far back as it is asked."""

    def __init__(self, bucket: Bucket, key: str, table_spans: Sequence[Span] = ()) -> None:
        self._bucket, self._key, self._table_spans = bucket, key + LOCK_SUFFIX, table_spans
        self._unlisted: Iterator[Version] | None = None
        self._listed: list[Version] = []  # Newest first. Each ends the one after it.
        self._read: dict[str, Lock] = {}

    def covering(self, version: Version) -> list[Lock]:
        """Newest first. Times count whole seconds, so there can be more than one."""
        spans = (s for s in reversed(self._table_spans) if s.start <= version.time <= (s.end or version.time))
        return self.files_covering(version) or [span.lock for span in spans]

    def files_covering(self, version: Version) -> list[Lock]:
        time, listed = version.time, self._listed
        self._unlisted = self._unlisted or self._bucket.versions(self._key)
        while (not listed or listed[-1].time >= time) and (earlier := next(self._unlisted, None)):
            listed.append(earlier)
        # Those of that very second, and the one before them.
        first, last = (bisect_left(listed, -t, key=lambda file: -file.time) for t in (time, time - 1))
        files = (self._lock(file) for file in listed[first : last + 1] if not file.deleted)
        return [lock for lock in files if not lock.ours]

    def _lock(self, file: Version) -> Lock:
        if file.id not in self._read:
            try:
                self._read[file.id] = parse_lock(self._bucket.download(self._key, file)[0])
            except ClientError as error:
                unreadable(error)
                self._read[file.id] = Lock(id=file.id)
        return self._read[file.id]


def writing_lock(locks: LockHistory, version: Version) -> Lock | None:
    lock = None if version.deleted else next(reversed(locks.covering(version)), None)
    return lock and lock.brief()
