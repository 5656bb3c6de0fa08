"""The versions in which an object arrived, changed or left."""

from collections.abc import Iterator
from contextlib import closing
from itertools import chain

from msgspec import Struct

from tfstate_guard.queries.asking import Progress
from tfstate_guard.queries.past import KeyHistory
from tfstate_guard.queries.timeline import Row, row_for
from tfstate_guard.state.address import within
from tfstate_guard.state.diff import diff_states
from tfstate_guard.state.model import Absent, Addressed, State, StateObject, secrets_of
from tfstate_guard.state.read import read_details
from tfstate_guard.state.snapshot import NOTHING, Snapshot
from tfstate_guard.state.values import differing, staying


class Event(Struct, Addressed):
    what: str  # arrived, changed, moved or left.
    address: str
    deposed: str | None
    id: str | None
    paths: list[str] = []
    moved_from: str | None = None


class Follower:
    def __init__(self, past: KeyHistory, address: str) -> None:
        self._past, self._unquoted = past, address.replace('"', "")
        self.unread, self.newest = 0, list[StateObject]()
        self.secret_ids = set[str | None]()  # One version can show that an id is secret in all.

    def versions(self, progress: Progress) -> Iterator[tuple[Row, list[Event]]]:
        """Newest first. One that can't be read is passed over, so the next has its changes too."""
        past, later = self._past, None
        with closing(past.bucket.read_all(past.key, past.bucket.versions(past.key))) as snapshots:
            for snapshot in chain(snapshots, [NOTHING]):
                progress.advance()
                if not isinstance(snapshot.content, State | Absent):
                    self.unread += 1
                    continue
                if later and (events := self._events(snapshot, later)):
                    yield row_for(past, snapshot, later), events
                later, self.newest = snapshot, self.newest or snapshot.objects

    def _is_there(self, found: StateObject) -> bool:
        """`a[80]` may be `a["80"]`, less the quotes that the shell took."""
        return within(found.address.replace('"', ""), self._unquoted)

    def _events(self, before: Snapshot, after: Snapshot) -> list[Event]:
        old, new = before.content, after.content
        change, had = diff_states(old, new), list(filter(self._is_there, before.objects))
        events = [_event("left", o) for o in change.departed if self._is_there(o)]
        events += [_event("arrived", o) for o in change.arrived if self._is_there(o)]
        had += [was for was, now in change.moved if self._is_there(now) and not self._is_there(was)]
        secrets, concerned = secrets_of(old, new), [*had, *filter(self._is_there, after.objects)]
        self.secret_ids.update(o.plain_id for o in concerned if secrets.shown_by(o.plain_id))
        if had and isinstance(old, State) and isinstance(new, State):
            was_in, now_in = read_details(old), read_details(new)
            for was, now in staying(had, new.objects, change):
                paths = differing(was_in[was.position], now_in[now.position])
                moved_from = was.address if was.slot != now.slot else None
                if paths or moved_from:
                    what = "moved" if moved_from else "changed"
                    events.append(Event(what, now.address, now.deposed, now.shown_id, paths, moved_from))
        return events


def _event(what: str, found: StateObject) -> Event:
    return Event(what, found.address, found.deposed, found.shown_id)
