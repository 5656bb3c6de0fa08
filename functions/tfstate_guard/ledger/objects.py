"""The index: which key tracks what, and what has left it. It can lag, so it is only ever a hint.

Each entry has a row in its key's partition, and a copy in the partition of each of its terms. Rows are
written first, so the rows alone show all that a crash can have left to mend.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from typing import TypeVar

import msgspec
from msgspec import Struct

from tfstate_guard.ledger.entries import Entry
from tfstate_guard.ledger.items import DAY, INCIDENT_DAYS, between
from tfstate_guard.parallel import in_order
from tfstate_guard.settings import INDEX_PARTITIONS
from tfstate_guard.table import MOST_GETS, MOST_PUTS, Item, Table

_AT_ONCE = 8

T = TypeVar("T")


class Tracking(Struct, frozen=True, omit_defaults=True, gc=False):
    """The last thing that happened to an entry in one key."""

    key: str
    entry: Entry
    version: str
    time: int
    left: bool = False  # Otherwise it arrived.
    or_earlier: bool = False  # The index didn't see the write itself.


class Row(Struct, frozen=True, gc=False):
    name: str
    tracking: Tracking
    terms: list[str]  # Hashed.
    cleaned: bool = True  # An earlier release may have left a secret in it.


def row_for(tracking: Tracking, terms: Iterable[str]) -> Row:
    hashes = [hashed(term) for term in terms]
    return Row(hashed([tracking.key, tracking.entry, hashes]), tracking, hashes)


class Objects:
    def __init__(self, table: Table) -> None:
        self._table = table

    def under(self, term: str) -> list[Tracking]:
        return [row.tracking for row in self._rows(f"term#{hashed(term)}")]

    def rows_of(self, key: str) -> list[Row]:
        return list(self._rows(f"key#{key}"))

    def write(self, rows: Sequence[Row], has_time: Callable[[], bool]) -> None:
        """Like the next, it raises `TimeoutError` if it could not finish."""
        for items in ([_own_item(row) for row in rows], _copies(rows)):
            _in_batches(self._table.put_batch, items, MOST_PUTS, has_time)

    def note_cleaned(self, rows: Sequence[Row], has_time: Callable[[], bool]) -> None:
        items = [_own_item(row) | {"cleaned": True} for row in rows]
        _in_batches(self._table.put_batch, items, MOST_PUTS, has_time)

    def erase(self, rows: Sequence[Row], has_time: Callable[[], bool]) -> None:
        """The copies go first, since only its row leads to them."""
        for items in (_copies(rows), [_own_item(row) for row in rows]):
            places = [{"pk": item["pk"], "sk": item["sk"]} for item in items]
            _in_batches(self._table.delete_batch, places, MOST_PUTS, has_time)

    def mend_copies(self, rows: Sequence[Row], has_time: Callable[[], bool]) -> None:
        def mend(wanted: Sequence[Item]) -> None:
            found = self._table.get_batch([{"pk": item["pk"], "sk": item["sk"]} for item in wanted])
            have = {(item["pk"], item["sk"], item.get("tracking")) for item in found}
            wrong = [item for item in wanted if (item["pk"], item["sk"], item["tracking"]) not in have]
            _in_batches(self._table.put_batch, wrong, MOST_PUTS, has_time)

        _in_batches(mend, _copies(rows), MOST_GETS, has_time)

    def _rows(self, partition: str) -> Iterator[Row]:
        for item in between(self._table, INDEX_PARTITIONS + partition, "0", "g"):
            with suppress(msgspec.DecodeError):
                tracking = msgspec.json.decode(item.get("tracking", ""), type=Tracking)
                yield Row(item["sk"], tracking, item.get("terms", []), bool(item.get("cleaned")))


def hashed(value: object) -> str:
    """An identifier can be longer than DynamoDB lets a key be."""
    return hashlib.blake2b(msgspec.json.encode(value), digest_size=12).hexdigest()


def _item(partition: str, row: Row) -> Item:
    tracking = row.tracking
    expiry = {"expires": tracking.time + INCIDENT_DAYS * DAY} if tracking.left else {}
    text = msgspec.json.encode(tracking).decode()
    return {"pk": INDEX_PARTITIONS + partition, "sk": row.name, "tracking": text, **expiry}


def _own_item(row: Row) -> Item:
    return _item(f"key#{row.tracking.key}", row) | {"terms": row.terms, "cleaned": row.cleaned}


def _copies(rows: Iterable[Row]) -> list[Item]:
    return [_item(f"term#{term}", row) for row in rows for term in row.terms]


def _in_batches(
    work: Callable[[Sequence[T]], object], items: Sequence[T], size: int, has_time: Callable[[], bool]
) -> None:
    batches = [items[start : start + size] for start in range(0, len(items), size)]
    done = in_order(work, batches, _AT_ONCE) if len(batches) > _AT_ONCE else (work(b) for b in batches)
    with closing(done):
        for _ in batches:
            if not has_time():
                raise TimeoutError
            next(done)
