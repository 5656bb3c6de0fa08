"""Keeping one key's part of the index equal to its head."""

from collections.abc import Callable

from botocore.exceptions import BotoCoreError, ClientError
from msgspec.structs import replace

from tfstate_guard.ledger.entries import Entries, entries_of
from tfstate_guard.ledger.keys import KeyWriter
from tfstate_guard.ledger.lease import RetryLater
from tfstate_guard.ledger.objects import Objects, Row, Tracking, row_for
from tfstate_guard.state.diff import unshared_objects
from tfstate_guard.state.model import State, StateObject, Unreadable
from tfstate_guard.state.snapshot import NOTHING, Snapshot, Version
from tfstate_guard.state.summary import summary_of


class Indexer:
    """Serves one look at one key."""

    def __init__(self, writer: KeyWriter, objects: Objects) -> None:
        self._writer, self._objects = writer, objects
        self._failure: Exception | None = None
        self.arrived = set[str]()  # The hashed terms of what the key has gained.

    def follow(self, before: Snapshot, after: Snapshot, has_time: Callable[[], bool]) -> None:
        """Writes what changed. A failure waits for `finish`, so that it holds up no restore."""
        if self._failure:
            return
        try:
            if isinstance(before.content, Unreadable) or isinstance(after.content, Unreadable):
                self.mend(after, has_time)
                return
            if not self._is_at(before.version):
                self.mend(before, has_time)
            old, new = self._rows(before, after, after), self._rows(after, before, after)
            left = [_left(row, after.version) for name, row in old.items() if name not in new]
            self._write(left, [row for name, row in new.items() if name not in old], has_time)
            self._writer.indexed.summary = summary_of(after)
        except (BotoCoreError, ClientError, TimeoutError) as error:
            self._failure = error

    def finish(self, has_time: Callable[[], bool]) -> None:
        """Catches up with the last version judged, if the index is elsewhere."""
        cursor = self._writer.record.cursor
        try:
            if self._failure:
                raise self._failure
            if not self._is_at(cursor or NOTHING.version):
                self.mend(self._writer.read(cursor) if cursor else NOTHING, has_time)
        except TimeoutError:
            raise RetryLater("The index is not up to date yet.") from None

    def mend(self, head: Snapshot, has_time: Callable[[], bool]) -> None:
        """Assumes nothing of the index, and writes only what is wrong. It can be cut off and resumed."""
        if not isinstance(head.content, Unreadable):  # Otherwise what the key had is the best guess.
            self._writer.indexed.summary = None
            have = {row.name: row for row in self._objects.rows_of(self._writer.key)}
            tracked = {name for name, row in have.items() if not row.tracking.left}
            wanted = self._named(entries_of(head.objects, head.lineage), head.version, or_earlier=True)
            version = head.version if head is not NOTHING else None
            left = [_left(have[n], version, or_earlier=True) for n in sorted(tracked - wanted.keys())]
            arrived = [row for name, row in wanted.items() if name not in tracked]
            self._write(left, arrived, has_time)
            written = {row.name for row in (*left, *arrived)}
            self._objects.mend_copies([row for name, row in have.items() if name not in written], has_time)
        self._writer.indexed.summary = summary_of(head)

    def _is_at(self, version: Version) -> bool:
        summary = self._writer.indexed.summary
        return summary is not None and summary.version == version.id

    def _rows(self, snapshot: Snapshot, other: Snapshot, written: Snapshot) -> dict[str, Row]:
        entries = entries_of(_perhaps_changed(snapshot, other), snapshot.lineage)
        return self._named(entries, written.version)

    def _named(self, entries: Entries, version: Version, *, or_earlier: bool = False) -> dict[str, Row]:
        key = self._writer.key
        rows = (
            row_for(Tracking(key, entry, version.id, version.time, or_earlier=or_earlier), terms)
            for entry, terms in entries.items()
        )
        return {row.name: row for row in rows}

    def _write(self, left: list[Row], arrived: list[Row], has_time: Callable[[], bool]) -> None:
        self._writer.indexed.summary = None
        self.arrived.update(term for row in arrived for term in row.terms)
        self._objects.write([*self._without_new_secrets(left, arrived), *arrived], has_time)

    def _without_new_secrets(self, left: list[Row], arrived: list[Row]) -> list[Row]:
        """An id that has only now been marked sensitive must not live on as one that left."""
        hidden = {entry.address for row in arrived if (entry := row.tracking.entry).hidden}
        secrets = {e.id or e.arn for row in left if (e := row.tracking.entry).address in hidden} - {None}
        if not secrets:
            return left
        earlier = (row for row in self._objects.rows_of(self._writer.key) if row.tracking.left)
        rows = {row.name: row for row in (*(row for row in earlier if _has(row, secrets)), *left)}
        return [_blanked(row) if _has(row, secrets) else row for row in rows.values()]


def _has(row: Row, identifiers: set[str | None]) -> bool:
    return (row.tracking.entry.id or row.tracking.entry.arn) in identifiers


def _blanked(row: Row) -> Row:
    blank = replace(row.tracking.entry, id=None, arn=None, hidden=True)
    return replace(row, tracking=replace(row.tracking, entry=blank))


def _perhaps_changed(snapshot: Snapshot, other: Snapshot) -> list[StateObject]:
    """A new secret name can hide an object whose own bytes are the same."""
    one, two = snapshot.content, other.content
    if isinstance(one, State) and isinstance(two, State) and _secrets(one) == _secrets(two):
        return unshared_objects(one, two)
    return snapshot.objects


def _secrets(state: State) -> set[str]:
    return set().union(*(chunk.secret_names for chunk in state.chunks))


def _left(row: Row, version: Version | None, *, or_earlier: bool = False) -> Row:
    when = {"version": version.id, "time": version.time} if version else {}
    return replace(row, tracking=replace(row.tracking, left=True, or_earlier=or_earlier, **when))
