"""What all of the ledger's items share."""

import time
from collections.abc import Iterator

from tfstate_guard.table import Item, Table

DAY = 24 * 60 * 60
INCIDENT_DAYS, SPARE_DAYS = 400, 30


def in_days(days: int) -> int:
    """For the attribute `expires`."""
    return int(time.time()) + days * DAY


def between(table: Table, partition: str, first: str, last: str) -> Iterator[Item]:
    return table.query("pk = :pk AND sk BETWEEN :first AND :last", pk=partition, first=first, last=last)
