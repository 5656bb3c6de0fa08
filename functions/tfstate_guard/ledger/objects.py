"""The index: which key tracks what, and what has left it. It can lag, so it is only ever a hint.

Each entry has a row in its key's partition, and a copy in the partition of each of its terms. Rows are
written first, so the rows alone show all that a crash can have left to mend.
"""

import hashlib
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import TypeVar

import msgspec
from msgspec import Struct

from tfstate_guard.grouping import batched
from tfstate_guard.json_data import from_json, json_text
from tfstate_guard.ledger.entries import Entry
from tfstate_guard.ledger.items import INCIDENT_DAYS, between
from tfstate_guard.parallel import AT_ONCE, in_order
from tfstate_guard.settings import DAY, INDEX_PARTITIONS
from tfstate_guard.table import MOST_GETS, MOST_PUTS, Item, Table

# In write units. Together they stay within the 1,000 that a partition takes in any one second.
_UNITS_AT_ONCE, _UNITS_PER_SECOND, _UNIT_BYTES = 200, 750, 1024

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
            _write(self._table.put_batch, items, has_time)

    def note_cleaned(self, rows: Sequence[Row], has_time: Callable[[], bool]) -> None:
        items = [_own_item(row) | {"cleaned": True} for row in rows]
        _write(self._table.put_batch, items, has_time)

    def erase(self, rows: Sequence[Row], has_time: Callable[[], bool]) -> None:
        """The copies go first, since only its row leads to them."""
        for items in (_copies(rows), [_own_item(row) for row in rows]):
            _write(lambda batch: self._table.delete_batch(_places(batch)), items, has_time)

    def mend_copies(self, rows: Sequence[Row], has_time: Callable[[], bool]) -> None:
        def wrong(wanted: Sequence[Item]) -> list[Item]:
            found = self._table.get_batch(_places(wanted))
            have = {(item["pk"], item["sk"], item.get("tracking")) for item in found}
            return [item for item in wanted if (item["pk"], item["sk"], item["tracking"]) not in have]

        found = _in_batches(wrong, batched(_copies(rows), MOST_GETS), has_time)
        _write(self._table.put_batch, [item for items in found for item in items], has_time)

    def _rows(self, partition: str) -> Iterator[Row]:
        for item in between(self._table, INDEX_PARTITIONS + partition, "0", "g"):
            if tracking := from_json(item.get("tracking"), Tracking):
                yield Row(item["sk"], tracking, item.get("terms", []), bool(item.get("cleaned")))


def hashed(value: object) -> str:
    """An identifier can be longer than DynamoDB lets a key be."""
    return hashlib.blake2b(msgspec.json.encode(value), digest_size=12).hexdigest()


def _item(partition: str, row: Row) -> Item:
    tracking = row.tracking
    expiry = {"expires": tracking.time + INCIDENT_DAYS * DAY} if tracking.left else {}
    text = json_text(tracking)
    return {"pk": INDEX_PARTITIONS + partition, "sk": row.name, "tracking": text, **expiry}


def _own_item(row: Row) -> Item:
    return _item(f"key#{row.tracking.key}", row) | {"terms": row.terms, "cleaned": row.cleaned}


def _copies(rows: Iterable[Row]) -> list[Item]:
    return [_item(f"term#{term}", row) for row in rows for term in row.terms]


def _places(items: Iterable[Item]) -> list[Item]:
    return [{"pk": item["pk"], "sk": item["sk"]} for item in items]


def _write(
    work: Callable[[Sequence[Item]], None], items: Sequence[Item], has_time: Callable[[], bool]
) -> None:
    _in_batches(work, batched(items, MOST_PUTS), has_time, _paced)


def _paced(batches: Iterable[Sequence[Item]]) -> Iterator[Sequence[Item]]:
    """All of a key's rows go to one partition. Other invocations aren't counted, so a throttle can remain."""
    paid_off_at = dict[str, float]()
    for batch in batches:
        units, now = Counter[str](), time.time()
        for item in batch:
            units[item["pk"]] += math.ceil(len(msgspec.json.encode(item)) / _UNIT_BYTES)
        for partition, number in units.items():
            paid_off_at[partition] = max(paid_off_at.get(partition, 0), now) + number / _UNITS_PER_SECOND
        if (pause := max(paid_off_at[each] for each in units) - now - _UNITS_AT_ONCE / _UNITS_PER_SECOND) > 0:
            time.sleep(min(pause, 1))  # The clock can be set back.
        yield batch


def _in_batches(
    work: Callable[[Sequence[Item]], T],
    batches: list[Sequence[Item]],
    has_time: Callable[[], bool],
    pace: Callable[[list[Sequence[Item]]], Iterable[Sequence[Item]]] = iter,
) -> list[T]:
    due, results = pace(batches), []
    done = in_order(work, due) if len(batches) > AT_ONCE else (work(batch) for batch in due)
    with closing(done):
        for _ in batches:
            if not has_time():
                raise TimeoutError
            results.append(next(done))
    return results
