"""Alerts that some topic has not taken yet."""

import time
import uuid

from tfstate_guard.aws import unless_overtaken
from tfstate_guard.incident import alert_id
from tfstate_guard.json_data import json_text
from tfstate_guard.ledger.items import INCIDENT_DAYS, in_days, of_key
from tfstate_guard.settings import OUTBOX
from tfstate_guard.table import Item, Table, Write

_CLAIM_SECONDS = 60  # Both topics can time out within it.


class Outbox:
    def __init__(self, table: Table) -> None:
        self._table = table
        self.added: set[str] = set()  # The keys for which this process has added one.

    def adding(self, key: str, fields: Item, only_json_as: str | None = None) -> Write:
        """For the transaction that records what it tells. A key can be too long, so its hash stands in."""
        self.added.add(key)
        alert = json_text(fields)
        item: Item = {"pk": OUTBOX, "sk": f"{alert_id(key)}#{alert_id(alert)}", "alert": alert, "sent": []}
        if only_json_as:  # The severity that subscriptions filter it by.
            item |= {"sent": ["text"], "severity": only_json_as}
        times = {"added": int(time.time() * 1e6), "expires": in_days(INCIDENT_DAYS)}
        return self._table.putting(item | times)

    def waiting(self, key: str | None) -> list[Item]:
        """Oldest first."""
        items = of_key(self._table, OUTBOX, key)
        return sorted(items, key=lambda item: str(item.get("added", 0)).zfill(20))  # Even if it is no number.

    def claim(self, name: str) -> Item | None:
        """So that two invocations don't both send it. None if another has it, or has sent it."""
        now = int(time.time())
        claim = {"holder": str(uuid.uuid4()), "until": now + _CLAIM_SECONDS}
        with unless_overtaken():
            item = self._table.update(
                {"pk": OUTBOX, "sk": name},
                claim,
                "attribute_exists(#alert) AND "
                "(attribute_not_exists(#holder) OR #until < :now OR #holder = :holder)",
                now=now,
            )
            return item | claim
        return None

    def release(self, claimed: Item, sent: list[str], *, done: bool, for_summary: bool) -> None:
        """It notes what was sent first, so that an item that can't be deleted is not sent again."""
        place = {"pk": OUTBOX, "sk": claimed["sk"]}
        changes = {"sent": sent, "for_summary": for_summary or None, "holder": None, "until": None}
        with unless_overtaken():
            self._table.update(place, changes, "#holder = :holder", holder=claimed["holder"])
        if done:
            self.remove(claimed)

    def remove(self, item: Item) -> None:
        self._table.delete({"pk": OUTBOX, "sk": item["sk"]})
