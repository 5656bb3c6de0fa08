"""A bucket's whole history from one listing. It is kept on disk, so memory doesn't grow with the bucket."""

from collections.abc import Callable, Iterator

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.queries.cached_bucket import CachedBucket
from tfstate_guard.queries.replay.scratch import Scratch
from tfstate_guard.state.snapshot import Version

_CACHED_BYTES = 4 * 1024 * 1024  # Few versions are needed twice.
_OF_KEY = "SELECT id, time, etag, size FROM versions WHERE key = ?"


class VersionListing(CachedBucket):
    def __init__(self, bucket: Bucket, scratch: Scratch, excludes: Callable[[str], bool]) -> None:
        super().__init__(bucket, _CACHED_BYTES)
        self._scratch, self._excludes = scratch, excludes
        scratch.run("CREATE TABLE versions (key, id, time, etag, size, UNIQUE (key, id))")
        scratch.run("CREATE INDEX by_time ON versions (key, time DESC)")

    def add(self, prefix: str, but: str | None = None) -> tuple[int, Iterator[tuple[str, int]]]:
        """Lists the keys under a prefix. Returns their count, and each with its largest version's size."""
        [(known,)] = self._scratch.run("SELECT count(*) FROM versions")
        self._scratch.run_each(
            "INSERT OR IGNORE INTO versions VALUES (?, ?, ?, ?, ?)",
            (
                (key, version.id, version.time, version.etag, version.size)
                for key, version in self.all_versions(prefix)
                if not (self._excludes(key) or (but is not None and key.startswith(but)))
            ),
        )
        [(count,)] = self._scratch.run("SELECT count(DISTINCT key) FROM versions WHERE rowid > ?", known)
        keys = "SELECT key, max(size) FROM versions WHERE rowid > ? GROUP BY key ORDER BY key"
        return count, self._scratch.stream(keys, known)

    def versions(self, key: str, before: Version | None = None) -> Iterator[Version]:
        listed = [Version(*row) for row in self._scratch.run(f"{_OF_KEY} ORDER BY rowid", key)]
        if not listed or any(version.deleted for version in listed):  # Only a key's own listing orders them.
            return Bucket.versions(self, key, before)
        return iter(listed[listed.index(before) + 1 :] if before else listed)

    def version_at(self, key: str, time: float) -> Version | None:
        found = self._scratch.run(f"{_OF_KEY} AND time <= ? ORDER BY time DESC, rowid LIMIT 1", key, time)
        return Version(*found[0]) if found else None
