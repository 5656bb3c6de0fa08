"""Incidents, each stored as its alert."""

import logging
from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from tfstate_guard.alerts.advice import advise
from tfstate_guard.alerts.alert import Alert
from tfstate_guard.ledger.items import INCIDENT_DAYS, between, in_days
from tfstate_guard.ledger.outbox import Outbox
from tfstate_guard.settings import DRILL_PREFIX
from tfstate_guard.stored import NewerFormat, Stored, parse, read, rewritten
from tfstate_guard.table import Item, Table


class Incidents:
    def __init__(self, table: Table, outbox: Outbox) -> None:
        self._table, self._outbox = table, outbox

    def report(self, alert: Alert, stored: Stored | None = None) -> None:
        """Records it, and leaves it in the outbox. Nothing here waits for SNS."""
        if alert.key.startswith(DRILL_PREFIX):
            alert.severity = "info"  # A drill pages nobody.
        alert.next = [step.command for step in advise(alert)]
        self._outbox.add(alert.key, self.record(alert, stored))

    def record(self, alert: Alert, stored: Stored | None = None) -> str:
        """Tells nobody. Returns the JSON."""
        # The first release's commands fail on a new action. A correction's follows from its other fields.
        text = rewritten(stored or {}, replace(alert, action="none") if alert.corrects else alert)
        key = {"pk": f"key#{alert.key}", "sk": f"incident#{alert.time}#{alert.id}"}
        self._table.put({**key, "alert": text, "expires": in_days(INCIDENT_DAYS)})
        return rewritten(stored or {}, alert) if alert.corrects else text

    def of(self, key: str) -> Iterator[Alert]:
        """Oldest first."""
        return _alerts(between(self._table, f"key#{key}", "incident#", "incident$"))

    def by_version(self, key: str) -> dict[str, Alert]:
        """The guard's last word on each version that it alerted on."""
        in_order = sorted(self.of(key), key=lambda alert: alert.finality)
        return {alert.versions.after: alert for alert in in_order if alert.versions.after}

    def scan(self, prefix: str = "", id_start: str = "") -> Iterator[Alert]:
        """Of all keys that start with the prefix, in no order."""
        where = "begins_with(pk, :key) AND begins_with(sk, :incident) AND contains(sk, :id)"
        items = self._table.scan(
            where, consistent=True, key=f"key#{prefix}", incident="incident#", id=f"#{id_start}"
        )
        return (alert for alert in _alerts(items) if alert.id.startswith(id_start))


def _alerts(items: Iterable[Item]) -> Iterator[Alert]:
    for item in items:
        try:
            alert = read(parse(item.get("alert", "")), Alert, "It")
            if alert.corrects:
                alert.action = "undone" if alert.versions.restored else "released"
            yield alert
        except (NewerFormat, msgspec.DecodeError):
            logging.getLogger(__name__).warning(
                "warning: %s is left out. A newer tfstate-guard may be able to read it.", item["sk"]
            )
