"""The versions of a key that have not been judged yet."""

import time
from collections.abc import Callable

from msgspec import Struct

from tfstate_guard.backend.bucket import ERASED
from tfstate_guard.ledger import Ledger
from tfstate_guard.ledger.keys import KeyReader
from tfstate_guard.settings import DAY
from tfstate_guard.state.model import Absent
from tfstate_guard.state.snapshot import CLOCK_SLACK_SECONDS, NOTHING, UNVERSIONED, Snapshot, Version


class UncheckedVersions(Struct, frozen=True):
    versions: list[Version]  # Oldest first.
    previous: Version | Snapshot  # A snapshot stands in for a version that isn't there to read.
    maybe_unversioned: bool
    erased: Version | None = None  # The last one judged. `previous` is the newest that is older and left.

    @property
    def head(self) -> Version:
        return self.versions[-1]

    def start(self, read: Callable[[Version], Snapshot]) -> Snapshot:
        return read(self.previous) if isinstance(self.previous, Version) else self.previous

    def after(self, version: Version) -> list[Version]:
        return self.versions[self.versions.index(version) + 1 :]


def unchecked_versions(reader: KeyReader, ledger: Ledger) -> UncheckedVersions:
    cursor = reader.record.cursor
    since = cursor.time - CLOCK_SLACK_SECONDS if cursor else ledger.deployed_at
    head, previous, fresh = None, None, list[Version]()
    for version in reader.versions():
        head = head or version
        if version == cursor or version.time < since:
            previous = version
            break
        fresh.append(version)
    fresh.reverse()
    unversioned = head is None or head.id == UNVERSIONED
    if cursor is None or previous == cursor:
        return UncheckedVersions(fresh, previous or NOTHING, unversioned)
    if not (fresh or head) and cursor.deleted:
        return UncheckedVersions([], cursor, unversioned)
    newer = [v for v in fresh if v.time > cursor.time]
    older = next((v for v in reversed(fresh) if v.time <= cursor.time), previous)
    # A lifecycle rule takes the oldest first, and none that was the current one within a day.
    if not cursor.deleted and (older or not newer or newer[0].time > time.time() - DAY):
        return UncheckedVersions(newer, older or NOTHING, unversioned, cursor)
    # The last judged version has expired, or was a delete marker that someone removed.
    fresh = [v for v in fresh if v.time >= cursor.time] or [head or cursor]
    erased = Snapshot(cursor, Absent.DELETED if cursor.deleted else ERASED)
    return UncheckedVersions(fresh, erased, unversioned)
