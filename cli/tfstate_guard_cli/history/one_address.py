"""`tfstate-guard history KEY ADDRESS`: the versions in which an object arrived, changed or left."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import chain, islice

from msgspec import Struct

from tfstate_guard.parallel import in_order
from tfstate_guard.queries.past import KeyHistory
from tfstate_guard.queries.timeline import Row, row_for
from tfstate_guard.state.address import within
from tfstate_guard.state.diff import diff_states
from tfstate_guard.state.model import Absent, State, StateObject, secrets_of
from tfstate_guard.state.read import read_details
from tfstate_guard.state.snapshot import NOTHING, Snapshot
from tfstate_guard.state.values import differing, staying
from tfstate_guard.text import counted, some_of, with_deposed
from tfstate_guard_cli.common.address import parse_key
from tfstate_guard_cli.common.connect import open_bucket
from tfstate_guard_cli.common.near_keys import hint_for_key
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.resource_addresses import as_meant, resolve
from tfstate_guard_cli.common.terminal import UserError, print_json, say
from tfstate_guard_cli.common.wording import when
from tfstate_guard_cli.history.wording import written_by

_AHEAD, _PATHS_SHOWN = 4, 20


class Event(Struct):
    what: str  # arrived, changed, moved or left.
    address: str
    deposed: str | None
    id: str | None
    paths: list[str] = []
    moved_from: str | None = None


class _Follower:
    def __init__(self, past: KeyHistory, address: str) -> None:
        self._past, self._unquoted = past, address.replace('"', "")
        self.unread, self.newest = 0, list[StateObject]()
        self.secret_ids = set[str | None]()  # One version can show that an id is secret in all.

    def versions(self, meter: Meter) -> Iterator[tuple[Row, list[Event]]]:
        """Newest first. One that can't be read is passed over, so the next has its changes too."""
        past, later = self._past, None
        read, listed = partial(past.bucket.read, past.key), past.bucket.versions(past.key)
        with closing(in_order(read, listed, _AHEAD, lambda version: version.size)) as snapshots:
            for snapshot in chain(snapshots, [NOTHING]):
                meter.advance()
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
                moved_from = was.address if (was.address, was.deposed) != (now.address, now.deposed) else None
                if paths or moved_from:
                    what = "moved" if moved_from else "changed"
                    events.append(Event(what, now.address, now.deposed, now.shown_id, paths, moved_from))
        return events


def _event(what: str, found: StateObject) -> Event:
    return Event(what, found.address, found.deposed, found.shown_id)


def follow_address(text: str, typed: str, limit: int, *, as_json: bool) -> None:
    where, address = parse_key(text), as_meant(typed)
    past = KeyHistory(open_bucket(where.bucket), where.key)
    if past.bucket.head(where.key) is None:
        hint = hint_for_key(past.bucket, where.key)
        raise UserError(f"{where} doesn't exist, and has no earlier versions.{hint}")
    follower = _Follower(past, address)
    with Meter("Reading versions") as meter:
        found = list(islice(follower.versions(meter), limit + 1 if limit else None))
    for event in (event for _, events in found for event in events if event.id in follower.secret_ids):
        event.id = None
    if not found and not follower.newest and follower.unread:
        raise UserError(f"No version of {where} can be read as a state with objects.")
    if not found:
        resolve([address], follower.newest)  # It says what is close.
    more, found = bool(limit and found[limit:]), found[: limit or None]
    if as_json:
        fields = ("time", "version", "serial", "command", "who", "guard_write")
        versions = [
            {name: getattr(row, name) for name in fields} | {"events": events} for row, events in found
        ]
        about = {"bucket": where.bucket, "key": where.key, "address": address}
        return print_json(about | {"versions": versions, "more": more, "unread": follower.unread})
    for row, events in found:
        say(f"{when(row.time)} UTC  {row.version}  written by: {written_by(row)}", *map(_line, events))
    if follower.unread:
        say(f"{counted(follower.unread, 'version')} could not be read.")
    return say("There are earlier changes. --limit 0 lists all.") if more else None


def _line(event: Event) -> str:
    details = [event.id, event.moved_from and f"from {event.moved_from}", some_of(event.paths, _PATHS_SHOWN)]
    return "  ".join(
        [f"  {event.what:7}", with_deposed(event.address, event.deposed), *filter(None, details)]
    )
