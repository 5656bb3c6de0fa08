"""A bucket's whole history from one listing, and its states as they stood at any time."""

import threading
from collections.abc import Callable, Iterator
from functools import partial

import msgspec

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.lock import LOCK_SUFFIX
from tfstate_guard.backend.versions import Version
from tfstate_guard.evidence.other_states import OtherState, OtherStates, describe
from tfstate_guard.parallel import in_order
from tfstate_guard.state.read import SIZE_LIMIT
from tfstate_guard.state.snapshot import VersionMetadata
from tfstate_guard_cli.common.cached_bucket import ReadOnce
from tfstate_guard_cli.history.scratch import Scratch

_neighbour = msgspec.msgpack.Decoder(OtherState | None)


class VersionListing(ReadOnce):
    def __init__(self, bucket: Bucket, scratch: Scratch, excludes: Callable[[str], bool]) -> None:
        super().__init__(bucket, scratch)
        self._excludes = excludes
        self._listing, self._listed = threading.Lock(), set[str]()
        scratch.run("CREATE TABLE versions (key, id, time, etag, size, UNIQUE (key, id))")
        scratch.run("CREATE INDEX by_time ON versions (key, time DESC)")
        scratch.run("CREATE TABLE keys (key PRIMARY KEY, largest)")

    def list_under(self, prefix: str) -> None:
        with self._listing:
            if prefix in self._listed:
                return
            known = tuple(self._listed)
            pages = self.s3.get_paginator("list_object_versions").paginate(Bucket=self.name, Prefix=prefix)
            for page in pages:
                rows = (
                    (key, v["VersionId"], int(v["LastModified"].timestamp()), v.get("ETag"), v.get("Size", 0))
                    for v in (*page.get("Versions", []), *page.get("DeleteMarkers", []))
                    if not (
                        (key := v["Key"]).endswith(LOCK_SUFFIX)
                        or key.startswith(known)
                        or self._excludes(key)
                    )
                )
                self.scratch.run_each("INSERT OR IGNORE INTO versions VALUES (?, ?, ?, ?, ?)", rows)
            self.scratch.run("INSERT OR IGNORE INTO keys SELECT key, max(size) FROM versions GROUP BY key")
            self._listed.add(prefix)

    def count(self) -> int:
        return int(self.scratch.run("SELECT count(*) FROM keys")[0][0])

    def keys(self, prefix: str) -> Iterator[tuple[str, int]]:
        """Each with the size of its largest version."""
        return self.scratch.stream(
            "SELECT key, largest FROM keys WHERE substr(key, 1, ?) = ? ORDER BY key", len(prefix), prefix
        )

    def versions(self, key: str) -> Iterator[Version]:
        rows = self.scratch.run("SELECT id, time, etag, size FROM versions WHERE key = ? ORDER BY rowid", key)
        listed = [Version(*row) for row in rows]
        # A bucket's listing doesn't show where among its versions a key's deletes came.
        return iter(listed) if listed and not any(v.deleted for v in listed) else super().versions(key)

    def heads_at(self, time: int) -> Iterator[tuple[str, Version]]:
        """Of the whole bucket, newest first."""
        self.list_under("")
        rows = self.scratch.stream(
            """SELECT v.* FROM keys JOIN versions v ON v.rowid = (
                SELECT rowid FROM versions WHERE key = keys.key AND time <= ?
                ORDER BY time DESC, rowid LIMIT 1
            ) ORDER BY v.time DESC""",
            time,
        )
        return ((key, Version(*rest)) for key, *rest in rows)

    def download(
        self, key: str, version: Version, *, first_bytes: bool = False
    ) -> tuple[bytes, VersionMetadata]:
        """The whole version is needed sooner or later, and shows all that its first bytes do."""
        return super().download(key, version, first_bytes=first_bytes and version.size > SIZE_LIMIT)


class PastNeighbours(OtherStates):
    """The other states as they stood at one time. It has no deadline, and any thread may ask."""

    def __init__(self, catalogue: VersionListing, time: int, at_once: int) -> None:
        super().__init__(catalogue)
        self._catalogue, self._time, self._at_once = catalogue, time, at_once

    def of(self, key: str, seconds: float) -> Iterator[OtherState]:
        heads = (
            (other, version)
            for other, version in self._catalogue.heads_at(self._time)
            if other != key and 0 < version.size <= SIZE_LIMIT
        )
        return filter(None, in_order(self._recall, heads, self._at_once, lambda head: head[1].size))

    def _recall(self, head: tuple[str, Version]) -> OtherState | None:
        key, version = head
        name = f"neighbour {version.id} {key}"
        return _neighbour.decode(self._catalogue.scratch.once(name, partial(self._describe, key, version)))

    def _describe(self, key: str, version: Version) -> bytes:
        return msgspec.msgpack.encode(describe(key, version.time, self._catalogue.read(key, version).content))
