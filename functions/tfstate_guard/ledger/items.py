"""What all of the ledger's items share, and the plainest of them: notes about the bucket as a whole."""

import time
from collections.abc import Iterator
from typing import TypeVar

from tfstate_guard.incident import alert_id
from tfstate_guard.json_data import from_json, json_text
from tfstate_guard.settings import DAY
from tfstate_guard.table import Item, Table

INCIDENT_DAYS, SPARE_DAYS = 400, 30

T = TypeVar("T")


def in_days(days: int) -> int:
    """For the attribute `expires`."""
    return int(time.time()) + days * DAY


def between(table: Table, partition: str, first: str, last: str) -> Iterator[Item]:
    return table.query("pk = :pk AND sk BETWEEN :first AND :last", pk=partition, first=first, last=last)


def of_key(table: Table, partition: str, key: str | None) -> Iterator[Item]:
    """In a partition whose sort keys start with a key's hash. None stands for every key."""
    first, last = ("0", "g") if key is None else (f"{alert_id(key)}#", f"{alert_id(key)}$")
    return between(table, partition, first, last)


class Notes:
    def __init__(self, table: Table) -> None:
        self._table = table

    def get(self, name: str) -> str:
        """By a query, which is all that a person who reads incidents is allowed."""
        found = between(self._table, "bucket", f"note#{name}", f"note#{name}")
        return next((str(item.get("value", "")) for item in found), "")

    def number(self, name: str) -> int:
        """0 if there is no such note, or it is damaged."""
        return int(text) if (text := self.get(name)).isdecimal() else 0

    def read(self, name: str, kind: type[T]) -> T | None:
        """For one that is JSON. None if there is no such note, or it is damaged."""
        return from_json(self.get(name), kind)

    def write(self, name: str, value: object) -> None:
        self.set(name, json_text(value))

    def set(self, name: str, value: str) -> None:
        self._table.put({"pk": "bucket", "sk": f"note#{name}", "value": value})
