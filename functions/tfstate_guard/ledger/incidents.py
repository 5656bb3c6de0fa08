"""Incidents, each stored as its alert, with its status beside it.

Two small items lead to one, so that nobody has to scan the table: one by its id, and one while it is open.
"""

import logging
import time
from collections.abc import Callable, Iterable, Iterator

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tfstate_guard.alerts.advice import add_advice
from tfstate_guard.alerts.alert import Alert, Ending, alert_id, iso_time
from tfstate_guard.alerts.follow_ups import follow_up, reminder
from tfstate_guard.aws import DENIED, ignoring, unless_overtaken
from tfstate_guard.ledger.entries import identifier_term
from tfstate_guard.ledger.items import DAY, INCIDENT_DAYS, Notes, between, in_days, of_key
from tfstate_guard.ledger.objects import hashed
from tfstate_guard.ledger.outbox import Outbox
from tfstate_guard.settings import DRILL_PREFIX, OPEN
from tfstate_guard.stored import NewerFormat, Stored, parse, read, rewritten
from tfstate_guard.table import MOST_GETS, Item, Table, Write

_BY_ID, _ALL_HAVE_STATUS = "incidents", "statuses"
_WATCHED = 25


class Open(Struct, frozen=True):
    """All that a write to another key, or a sweep, needs to know of an open incident."""

    key: str
    id: str
    time: str
    watch: list[str] = []  # The hashed terms of some of its objects.
    remind_at: str | None = None
    quiet: bool = False  # Its end is no news, since an earlier release recorded it long ago.


class Incidents:
    def __init__(self, table: Table, outbox: Outbox, notes: Notes) -> None:
        self._table, self._outbox, self._notes = table, outbox, notes
        self.just_opened: dict[str, str | None] = {}  # By this process: each one's id and version.

    def report(self, alert: Alert, stored: Stored | None = None) -> None:
        """Records it and leaves it in the outbox, both or neither. Nothing here waits for SNS."""
        if is_denied_state(alert) and self._is_known(alert):
            return
        if alert.key.startswith(DRILL_PREFIX):
            alert.severity = "info"  # A drill pages nobody.
        alert.open = alert.needs_a_person
        add_advice(alert)
        if alert.open:
            self.just_opened[alert.id] = alert.versions.after
        self.record(alert, stored, self._outbox.adding(alert.key, rewritten(stored or {}, alert)))

    def _is_known(self, alert: Alert) -> bool:
        """A denial lasts, and each further write would say the same."""
        earlier = self.alerts_of([each for each in self.open(alert.key) if each.id != alert.id])
        return any(each.open and each.reason == alert.reason for each in earlier)

    def record(self, alert: Alert, stored: Stored | None = None, *message: Write) -> None:
        text = rewritten(stored or {}, replace(alert, action="none") if alert.corrects else alert)
        item = {**_place(alert), "alert": text, "expires": in_days(INCIDENT_DAYS), **_status(alert)}
        self._table.transact([*self._lookups(alert, earlier=False), self._table.putting(item), *message])

    def _lookups(self, alert: Alert, *, earlier: bool) -> Iterator[Write]:
        """A retry records nothing twice. But one that finds more in the same version must say so."""
        expiry = {"expires": in_days(INCIDENT_DAYS)}
        weight = ("info", "warning", "critical").index(alert.severity) + 3 * alert.held + 6 * alert.wrote
        by_id = {"pk": _BY_ID, "sk": alert.id, "key": alert.key, "time": alert.time, "weight": weight}
        if alert.versions.after:
            only_if = "attribute_not_exists(#weight) OR #weight < :weight"
            yield self._table.putting(by_id | expiry, only_if, weight=weight)
        else:
            yield self._table.putting(by_id | expiry, "" if earlier else "attribute_not_exists(#key)")
        if alert.needs_a_person:
            ids = [d.id for d in alert.departed if d.id and d.status in ("alive", "unknown")][:_WATCHED]
            urgent = (alert.held or alert.severity == "critical") and not earlier
            remind_at = iso_time(time.time() + DAY) if urgent else None
            watch = [hashed(identifier_term(each)) for each in ids]
            opened = Open(alert.key, alert.id, alert.time, watch, remind_at, quiet=earlier)
            yield self._table.putting(_open_place(opened) | msgspec.to_builtins(opened) | expiry)

    def have_statuses(self) -> bool:
        """False from an upgrade until its first sweep, and with an earlier guard."""
        return bool(self._notes.get(_ALL_HAVE_STATUS))

    def give_statuses(self, has_time: Callable[[], bool]) -> None:
        """To those of earlier releases. It goes on where it stopped."""
        if self.have_statuses():
            return
        where = "begins_with(sk, :incident) AND attribute_not_exists(#status)"
        for alert in _alerts(self._table.scan(where, consistent=True, incident="incident#")):
            if not has_time():
                return
            self._give_status(alert)
        self._notes.set(_ALL_HAVE_STATUS, "yes")

    def _give_status(self, alert: Alert) -> None:
        status = self._table.updating(_place(alert), _status(alert), _HAS_NO_STATUS)
        self._table.transact([*self._lookups(alert, earlier=True), status])

    def of(self, key: str) -> Iterator[Alert]:
        """Oldest first."""
        return _alerts(between(self._table, f"key#{key}", "incident#", "incident$"))

    def by_version(self, key: str) -> dict[str, Alert]:
        """The guard's last word on each version that it alerted on."""
        in_order = sorted(self.of(key), key=lambda alert: alert.finality)
        return {
            alert.versions.after: alert
            for alert in in_order
            if alert.versions.after and alert.rule != "erased"
        }

    def with_id(self, start: str, prefix: str = "") -> list[Alert]:
        """Those whose id starts so, of the keys that start with the prefix."""
        with ignoring(*DENIED):  # A role that was set up for an earlier release may only scan.
            listed = between(self._table, _BY_ID, start, f"{start}g") if self.have_statuses() else ()
            wanted = [Open(i["key"], i["sk"], i["time"]) for i in listed if i["key"].startswith(prefix)]
            if found := self.alerts_of(wanted):
                return found
        return list({alert.id: alert for alert in self.scan(prefix, start)}.values())

    def scan(self, prefix: str = "", id_start: str = "") -> Iterator[Alert]:
        """Of all keys that start with the prefix, in no order. It reads the whole table."""
        where = "begins_with(pk, :key) AND begins_with(sk, :incident) AND contains(sk, :id)"
        items = self._table.scan(
            where, consistent=True, key=f"key#{prefix}", incident="incident#", id=f"#{id_start}"
        )
        return (alert for alert in _alerts(items) if alert.id.startswith(id_start))

    def open(self, key: str | None = None) -> list[Open]:
        listed = []
        for item in of_key(self._table, OPEN, key):
            try:
                listed.append(msgspec.convert(item, Open))
            except msgspec.ValidationError:
                _leave_out(item)
        return listed

    def alerts_of(self, listed: list[Open]) -> list[Alert]:
        """Oldest first."""
        places = [_place(each) for each in listed]
        batches = (places[start : start + MOST_GETS] for start in range(0, len(places), MOST_GETS))
        found = (alert for batch in batches for alert in _alerts(self._table.get_batch(batch)))
        return sorted(found, key=lambda alert: (alert.time, alert.finality, alert.key))

    def end(self, alert: Alert, ending: Ending, *, tell: bool = True) -> None:
        """With its follow-up, both or neither. The first ending stands."""
        changes = {"status": "ended", "ended": msgspec.json.encode(ending).decode()}
        still_open = "attribute_exists(#alert) AND attribute_not_exists(#ended)"
        writes = [self._table.updating(_place(alert), changes, still_open)]
        if tell:
            text = msgspec.json.encode(follow_up(alert, ending)).decode()
            writes.append(self._outbox.adding(alert.key, text, only_json_as=alert.severity))
        with ignoring(*DENIED):
            self._table.transact([*writes, self._table.deleting(_open_place(alert))])
            return
        self._table.transact(writes)  # A person may not be allowed to delete. The guard then unlists it.

    def unlist(self, incident: Alert | Open) -> None:
        self._table.delete(_open_place(incident))

    def keep_open(self, listed: Open, alert: Callable[[], Alert]) -> None:
        """It was checked, and isn't over."""
        place = _open_place(listed)
        if listed.remind_at and listed.remind_at <= iso_time(time.time()):
            due = self._table.updating(place, {"remind_at": None}, "attribute_exists(#remind_at)")
            text = msgspec.json.encode(reminder(alert())).decode()
            self._table.transact([due, self._outbox.adding(listed.key, text)])
        elif listed.quiet:
            with unless_overtaken():
                self._table.update(place, {"quiet": False}, "attribute_exists(#key)")


_HAS_NO_STATUS = "attribute_exists(#alert) AND attribute_not_exists(#status)"


def _place(incident: Alert | Open) -> Item:
    return {"pk": f"key#{incident.key}", "sk": f"incident#{incident.time}#{incident.id}"}


def _open_place(incident: Alert | Open) -> Item:
    return {"pk": OPEN, "sk": f"{alert_id(incident.key)}#{incident.id}"}


def _status(alert: Alert) -> Item:
    return {"status": "open" if alert.needs_a_person else "closed"}


def _alerts(items: Iterable[Item]) -> Iterator[Alert]:
    for item in items:
        try:
            alert = read(parse(item.get("alert", "")), Alert, "It")
            if alert.corrects:
                alert.action = "undone" if alert.versions.restored else "released"
            alert.ended = msgspec.json.decode(item.get("ended", "null"), type=Ending | None)
            alert.open = alert.needs_a_person and not alert.ended
            yield alert
        except (NewerFormat, msgspec.DecodeError, TypeError):
            _leave_out(item)


def _leave_out(item: Item) -> None:
    logging.getLogger(__name__).warning(
        "warning: %s is left out. A newer tfstate-guard may be able to read it.", item["sk"]
    )


def is_denied_state(alert: Alert) -> bool:
    """Whether all that it says is that a policy or a KMS key keeps the guard from a new version."""
    return alert.rule == "unreadable" and "the new version: GetObject was denied" in alert.reason
