"""Incidents, each stored as its alert, with its status beside it.

Two small items lead to one, so that nobody has to scan the table: one by its id, and one while it is open.
Each change is one transaction with its message, so no message is lost, and none is queued twice.
"""

import time
from collections.abc import Callable, Iterator

import msgspec
from msgspec import Struct

from tfstate_guard.aws import DENIED, ignoring, unless_overtaken
from tfstate_guard.grouping import batched
from tfstate_guard.incident import Ending, Incident, alert_id
from tfstate_guard.json_data import json_text
from tfstate_guard.ledger.entries import identifier_term
from tfstate_guard.ledger.items import INCIDENT_DAYS, Notes, between, in_days, of_key
from tfstate_guard.ledger.objects import hashed
from tfstate_guard.ledger.outbox import Outbox
from tfstate_guard.ledger.upgrade import incidents_in, leave_out, without_a_status
from tfstate_guard.rules.rule import SEVERITIES
from tfstate_guard.settings import DAY, OPEN
from tfstate_guard.table import MOST_GETS, Item, Table, Write
from tfstate_guard.text import iso_time

_BY_ID, _ALL_HAVE_STATUS = "incidents", "statuses"
_WATCHED = 25


class Open(Struct, frozen=True):
    """All that a write to another key, or a sweep, needs to know of an open incident."""

    key: str
    id: str
    time: str
    watch: list[str] = []  # The hashed terms of some of its objects.
    remind_at: str | None = None
    quiet: bool = False  # Its end is no news: the first release recorded it, and it was never checked.


class Incidents:
    def __init__(self, table: Table, outbox: Outbox, notes: Notes) -> None:
        self._table, self._outbox, self._notes = table, outbox, notes
        self.just_opened: dict[str, str | None] = {}  # By this process: each one's id and version.

    def record(self, incident: Incident, alert: Item, *, tell: bool) -> None:
        """A retry records nothing twice. But one that finds more in the same version must say so."""
        if incident.open:
            self.just_opened[incident.id] = incident.versions.after
        writes = [
            self._table.putting(
                _place(incident) | {"alert": json_text(alert)} | _status(incident) | _expiry()
            ),
            *self._lookups(incident, quiet=False),
            *([self._outbox.adding(incident.key, alert)] if tell else []),
        ]
        self._table.transact(writes)

    def _lookups(self, incident: Incident, *, quiet: bool) -> Iterator[Write]:
        weight = SEVERITIES.index(incident.severity) + 3 * incident.held + 6 * incident.wrote
        by_id = {"pk": _BY_ID, "sk": incident.id, "key": incident.key, "time": incident.time} | _expiry()
        if incident.versions.after:
            heavier = "attribute_not_exists(#weight) OR #weight < :weight"
            yield self._table.putting(by_id | {"weight": weight}, heavier, weight=weight)
        else:
            yield self._table.putting(by_id, "" if quiet else "attribute_not_exists(#key)")
        if incident.open:
            ids = [d.id for d in incident.departed if d.id and d.status in ("alive", "unknown")][:_WATCHED]
            urgent = (incident.held or incident.severity == "critical") and not quiet
            remind_at = iso_time(time.time() + DAY) if urgent else None
            watch = [hashed(identifier_term(each)) for each in ids]
            opened = Open(incident.key, incident.id, incident.time, watch, remind_at, quiet)
            yield self._table.putting(_open_place(opened) | msgspec.to_builtins(opened) | _expiry())

    def end(self, incident: Incident, ending: Ending, follow_up: Item | None) -> None:
        """The first ending stands."""
        changes = {"status": "ended", "ended": json_text(ending)}
        still_open = "attribute_exists(#alert) AND attribute_not_exists(#ended)"
        writes = [self._table.updating(_place(incident), changes, still_open)]
        if follow_up:
            writes.append(self._outbox.adding(incident.key, follow_up, only_json_as=incident.severity))
        with ignoring(*DENIED):
            self._table.transact([*writes, self._table.deleting(_open_place(incident))])
            return
        self._table.transact(writes)  # A person may not be allowed to delete. The guard then unlists it.

    def unlist(self, listed: Open) -> None:
        self._table.delete(_open_place(listed))

    def keep_open(self, listed: Open, reminder: Callable[[], Item]) -> None:
        """It was checked, and isn't over."""
        place = _open_place(listed)
        if listed.remind_at and listed.remind_at <= iso_time(time.time()):
            due = self._table.updating(place, {"remind_at": None}, "attribute_exists(#remind_at)")
            self._table.transact([due, self._outbox.adding(listed.key, reminder())])
        elif listed.quiet:
            with unless_overtaken():
                self._table.update(place, {"quiet": False}, "attribute_exists(#key)")

    def unlisted(self) -> Iterator[Incident]:
        """Those of the first release, from an upgrade until a sweep has listed them."""
        return iter(()) if self._notes.get(_ALL_HAVE_STATUS) else without_a_status(self._table)

    def give_statuses(self, has_time: Callable[[], bool]) -> None:
        """It goes on where it stopped."""
        if self._notes.get(_ALL_HAVE_STATUS):
            return
        for incident in without_a_status(self._table):
            if not has_time():
                return
            has_none = "attribute_exists(#alert) AND attribute_not_exists(#status)"
            status = self._table.updating(_place(incident), _status(incident), has_none)
            self._table.transact([status, *self._lookups(incident, quiet=True)])
        self._notes.set(_ALL_HAVE_STATUS, "yes")

    def of(self, key: str) -> Iterator[Incident]:
        """Oldest first."""
        return incidents_in(between(self._table, f"key#{key}", "incident#", "incident$"))

    def with_id(self, start: str, prefix: str = "") -> list[Incident]:
        """Those whose id starts so, of the keys that start with the prefix."""
        listed = between(self._table, _BY_ID, start, f"{start}g")
        found = self.behind([Open(item["key"], item["sk"], item["time"]) for item in listed])
        return [i for i in (*found, *self.unlisted()) if i.id.startswith(start) and i.key.startswith(prefix)]

    def open(self, key: str | None = None) -> list[Open]:
        listed = []
        for item in of_key(self._table, OPEN, key):
            try:
                listed.append(msgspec.convert(item, Open))
            except msgspec.ValidationError:
                leave_out(item)
        return listed

    def behind(self, listed: list[Open]) -> list[Incident]:
        """Oldest first."""
        batches = batched([_place(each) for each in listed], MOST_GETS)
        found = (incident for batch in batches for incident in incidents_in(self._table.get_batch(batch)))
        return sorted(found, key=lambda incident: (incident.time, incident.finality, incident.key))


def _place(incident: Incident | Open) -> Item:
    return {"pk": f"key#{incident.key}", "sk": f"incident#{incident.time}#{incident.id}"}


def _open_place(incident: Incident | Open) -> Item:
    return {"pk": OPEN, "sk": f"{alert_id(incident.key)}#{incident.id}"}


def _status(incident: Incident) -> Item:
    return {"status": "open" if incident.open else "closed"}


def _expiry() -> Item:
    return {"expires": in_days(INCIDENT_DAYS)}
