"""Alerts that some topic has not taken yet."""

import time
import uuid
from collections.abc import Iterator

from tfstate_guard.alerts.alert import alert_id
from tfstate_guard.aws import unless_overtaken
from tfstate_guard.ledger.items import INCIDENT_DAYS, between, in_days
from tfstate_guard.settings import OUTBOX
from tfstate_guard.table import Item, Table

_CLAIM_SECONDS = 60  # Both topics can time out within it.


class Outbox:
    def __init__(self, table: Table) -> None:
        self._table = table
        self.added: set[str] = set()  # The keys for which this process has added one.

    def add(self, key: str, alert: str) -> None:
        self.added.add(key)
        # A key can fill a sort key by itself, so its hash stands in.
        place = {"pk": OUTBOX, "sk": f"{alert_id(key)}#{time.time():.6f}#{alert_id(alert)}"}
        self._table.put({**place, "alert": alert, "sent": [], "expires": in_days(INCIDENT_DAYS)})

    def waiting(self, key: str | None) -> Iterator[str]:
        """Their names. Each key's come oldest first."""
        first, last = ("0", "g") if key is None else (f"{alert_id(key)}#", f"{alert_id(key)}$")
        return (item["sk"] for item in between(self._table, OUTBOX, first, last))

    def claim(self, name: str) -> Item | None:
        """So that two invocations don't both send it. None if another has it, or has sent it."""
        now = int(time.time())
        with unless_overtaken():
            return self._table.update(
                {"pk": OUTBOX, "sk": name},
                {"holder": str(uuid.uuid4()), "until": now + _CLAIM_SECONDS},
                "attribute_exists(#alert) AND "
                "(attribute_not_exists(#holder) OR #until < :now OR #holder = :holder)",
                now=now,
            )
        return None

    def put_back(self, claimed: Item, sent: list[str]) -> None:
        with unless_overtaken():
            changes = {"sent": sent, "holder": None, "until": None}
            place = {"pk": OUTBOX, "sk": claimed["sk"]}
            self._table.update(place, changes, "#holder = :holder", holder=claimed["holder"])

    def remove(self, name: str) -> None:
        self._table.delete({"pk": OUTBOX, "sk": name})
