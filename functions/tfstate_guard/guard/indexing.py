"""Keeping one key's part of the index equal to its head."""

import time
from collections.abc import Callable

from botocore.exceptions import BotoCoreError, ClientError
from msgspec.structs import replace

from tfstate_guard.guard.cleaning import Cleaner
from tfstate_guard.ledger.entries import Entries, Entry, entries_of, entry_of, slot_of, terms_of
from tfstate_guard.ledger.keys import KeyWriter
from tfstate_guard.ledger.lease import RetryLater
from tfstate_guard.ledger.objects import Objects, Row, Tracking, row_for
from tfstate_guard.state.diff import diff_states, unshared_objects
from tfstate_guard.state.model import State, StateObject, Unreadable, secrets_of
from tfstate_guard.state.snapshot import NOTHING, Snapshot, Version
from tfstate_guard.state.summary import summary_of
from tfstate_guard.state.values import staying

_SMALL_OBJECTS, _MOST_NOTED, _SECONDS_ON_THE_WAY = 1000, 10, 15


class Indexer:
    """Serves one check of one key."""

    def __init__(self, writer: KeyWriter, objects: Objects) -> None:
        self._writer, self._objects = writer, objects
        self._failure: Exception | None = None
        self.runs = list[tuple[Snapshot, Snapshot]]()  # Judged, and still to be indexed.
        self.arrived = set[str]()  # The hashed terms of what the key has gained.

    def note(self, before: Snapshot, after: Snapshot, *, is_last: bool) -> None:
        """A run waits for the end of the check, unless a later alert needs it to know which ids to hide."""
        if not is_last and max(len(before.objects), len(after.objects)) > _SMALL_OBJECTS:
            return  # A later version may be a loss.
        self.runs.append((before, after))
        if not is_last and (len(self.runs) >= _MOST_NOTED or self._may_hide_more(before, after)):
            until = time.monotonic() + _SECONDS_ON_THE_WAY
            self.follow(lambda: time.monotonic() < until)

    def resume(self, writer: KeyWriter) -> None:
        """Under a new lease. The ledger has forgotten where the index stands, if it is behind."""
        if writer.indexed.summary or writer.record.cursor != self._writer.record.cursor:
            self.runs.clear()  # Another check has come between.
        else:
            writer.indexed.summary = self._writer.indexed.summary
        self._writer = writer

    def follow(self, has_time: Callable[[], bool]) -> None:
        """Writes what the runs changed. A failure waits for `finish`, so that it holds up no restore."""
        while self.runs and not self._failure:
            self._follow(*self.runs.pop(0), has_time)
        self.runs.clear()

    def _may_hide_more(self, before: Snapshot, after: Snapshot) -> bool:
        had = self._writer.indexed.summary
        return bool(had and had.hides_more) or _secrets_differ(before, after)

    def _follow(self, before: Snapshot, after: Snapshot, has_time: Callable[[], bool]) -> None:
        try:
            if isinstance(before.content, Unreadable) or isinstance(after.content, Unreadable):
                self.mend(after, has_time)
                return
            if not self._is_at(before.version):
                self.mend(before, has_time)
            if self._may_hide_more(before, after):
                self.mend(after, has_time, before)
                return
            old, new = self._rows(before, after, after), self._rows(after, before, after)
            left = [_left(row, after.version) for name, row in old.items() if name not in new]
            self._write(left, [row for name, row in new.items() if name not in old], has_time)
            self._writer.indexed.summary = replace(summary_of(after), cleaned=True)
        except (BotoCoreError, ClientError, TimeoutError) as error:
            self._failure = error

    def finish(self, has_time: Callable[[], bool]) -> None:
        """Catches up with the last version judged, if the index is elsewhere."""
        self.follow(has_time)
        cursor = self._writer.record.cursor
        try:
            if self._failure:
                raise self._failure
            if not self._is_at(cursor or NOTHING.version):
                self.mend(self._writer.read(cursor) if cursor else NOTHING, has_time)
        except TimeoutError:
            raise RetryLater("The index is not up to date yet.") from None

    def mend(self, head: Snapshot, has_time: Callable[[], bool], before: Snapshot | None = None) -> None:
        """Assumes nothing of the index, and writes only what is wrong. It can be cut off and resumed.

        `before` is the version that the index has, if that is known.
        """
        self._writer.indexed.summary = None
        secrets = secrets_of(head.content, (before or NOTHING).content)
        cleaner, hides_more = Cleaner(self._writer, self._objects, has_time), False
        cleaner.hide(secrets)
        # Of an unreadable one, what the key had is the best guess.
        if not isinstance(head.content, Unreadable):
            entries = entries_of([found.knowing(secrets) for found in head.objects], head.lineage)
            entries = _still_hidden(entries, cleaner.tracked(), head, before)
            own = {e.slot for e in entries if e.hidden}
            hides_more = any(entry_of(o) not in entries for o in head.objects if slot_of(o) in own)
            cleaner.hide_names_of(entries)
            self._make_equal(cleaner.rows, entries, head, has_time, seen=before is not None)
        cleaner.hide_by_history()
        self._writer.indexed.summary = replace(summary_of(head), cleaned=True, hides_more=hides_more)

    def _make_equal(
        self,
        have: dict[str, Row],
        entries: Entries,
        head: Snapshot,
        has_time: Callable[[], bool],
        *,
        seen: bool,
    ) -> None:
        tracked = {name for name, row in have.items() if not row.tracking.left}
        wanted = self._named(entries, head.version, or_earlier=not seen)
        version = head.version if head is not NOTHING else None
        left = [_left(have[n], version, or_earlier=not seen) for n in sorted(tracked - wanted.keys())]
        left = [replace(row, cleaned=row.cleaned or seen) for row in left]
        arrived = [row for name, row in wanted.items() if name not in tracked]
        self._write(left, arrived, has_time)
        written = {row.name: row for row in (*left, *arrived)}
        if not seen:
            self._objects.mend_copies([row for name, row in have.items() if name not in written], has_time)
        have |= written

    def _is_at(self, version: Version) -> bool:
        summary = self._writer.indexed.summary
        return summary is not None and summary.cleaned and summary.version == version.id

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
        self._objects.write([*left, *arrived], has_time)


def _secrets_differ(before: Snapshot, after: Snapshot) -> bool:
    """Then an object can be hidden whose own bytes are the same, or that left long ago."""
    one, two = before.content, after.content
    return isinstance(two, State) and before is not NOTHING and not secrets_of(one).same_as(two.secrets)


def _still_hidden(entries: Entries, tracked: list[Entry], head: Snapshot, before: Snapshot | None) -> Entries:
    """An id keeps a password that the state has since dropped or rotated."""
    hidden = {entry.slot: entry for entry in tracked if entry.hidden}
    if before and hidden:
        pairs = staying(before.objects, head.objects, diff_states(before.content, head.content))
        hidden = {slot_of(now): hidden[slot_of(was)] for was, now in pairs if slot_of(was) in hidden}
    kept = [entry.as_hidden_as(hidden[entry.slot]) for entry in entries if entry.slot in hidden]
    return {e: terms for e, terms in entries.items() if e.slot not in hidden} | {e: terms_of(e) for e in kept}


def _perhaps_changed(snapshot: Snapshot, other: Snapshot) -> list[StateObject]:
    one, two = snapshot.content, other.content
    return (
        unshared_objects(one, two) if isinstance(one, State) and isinstance(two, State) else snapshot.objects
    )


def _left(row: Row, version: Version | None, *, or_earlier: bool = False) -> Row:
    when = {"version": version.id, "time": version.time} if version else {}
    return replace(row, tracking=replace(row.tracking, left=True, or_earlier=or_earlier, **when))
