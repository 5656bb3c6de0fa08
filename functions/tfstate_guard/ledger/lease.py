"""Each key's item: its record, and who may work on it now."""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from tfstate_guard.aws import unless_overtaken
from tfstate_guard.errors import UserError
from tfstate_guard.json_data import from_json, json_text
from tfstate_guard.ledger.items import SPARE_DAYS, between, in_days
from tfstate_guard.ledger.keys import Indexed, KeyRecord
from tfstate_guard.settings import HEAD_ATTRIBUTE, HEADS_INDEX, LEASE_SECONDS
from tfstate_guard.state.snapshot import NOTHING, Version
from tfstate_guard.state.summary import Summary
from tfstate_guard.table import Item, Table

DELETED, _UNFINISHED = "deleted", "unfinished"
_LONGEST_HEAD = 2048  # As a key of the table's index.


class RetryLater(Exception):
    """No failure: the key must be looked at again."""


class Busy(RetryLater):
    """Another has the lease."""


class DamagedRecord(UserError):
    """To start anew would judge the key's whole history again, so the guard leaves that key alone."""


class Judged(NamedTuple):
    """The last head that the guard judged."""

    fingerprint: str
    summary: Summary | None  # None until the index has that head.

    @property
    def due(self) -> bool:
        """Whether the index has work to do on it."""
        return not (self.summary and self.summary.cleaned)


def is_indexed(judged: Judged | None, head: Version | None) -> bool:
    return bool(judged and judged.summary and judged.fingerprint == fingerprint(head))


class Keys:
    def __init__(self, table: Table) -> None:
        self._table = table

    @contextmanager
    def lease(self, key: str) -> Iterator[tuple[KeyRecord, Indexed, Callable[[], object]]]:
        """The sole right to judge and write one key: its record, and a function that saves it.

        Saving raises if the lease has passed to another, so it comes before every write. The record is also
        saved on every way out, so change it only to say what has happened.
        """
        place, holder, now = {"pk": f"key#{key}", "sk": "entry"}, str(uuid.uuid4()), int(time.time())
        item, record = None, None
        with unless_overtaken():
            # The holder's own clause is for a retry of a call that had taken effect.
            free = "attribute_not_exists(#holder) OR #until < :now OR #holder = :holder"
            item = self._table.update(place, {"holder": holder, "until": now + LEASE_SECONDS}, free, now=now)
        if item is None:
            raise Busy("The guard is already at work on this key.")
        # A holder that died may have left the index half written.
        died = item.get("holder", holder) != holder
        indexed = Indexed(None if died else _judged(item.get(HEAD_ATTRIBUTE, "")).summary)

        def save(**more: None) -> None:
            changes: Item = _attributes(record, indexed.summary) if record else {}
            self._table.update(place, changes | more, "#holder = :holder", holder=holder)

        try:
            record = _record(key, item)
            yield record, indexed, save
        finally:
            with unless_overtaken():
                save(holder=None, until=None)

    def judged(self, key: str) -> Judged | None:
        return _judged(item.get(HEAD_ATTRIBUTE, "")) if (item := self._item(key)) else None

    def record(self, key: str) -> KeyRecord:
        """As it was last saved. It takes no lease."""
        return _record(key, self._item(key))

    def _item(self, key: str) -> Item:
        return next(between(self._table, f"key#{key}", "entry", "entry"), {})

    def heads(self) -> dict[str, Judged]:
        """It can be a moment out of date."""
        items = self._table.scan(index=HEADS_INDEX)
        return {item["pk"].removeprefix("key#"): _judged(item[HEAD_ATTRIBUTE]) for item in items}


def fingerprint(head: Version | None) -> str:
    """A head as a plain listing shows it, which is without its version id."""
    return DELETED if head is None or head.deleted else f"{head.time} {head.etag}"


def _record(key: str, item: Item) -> KeyRecord:
    if (record := from_json(item.get("entry", "{}"), KeyRecord)) is None:
        raise DamagedRecord(f"The ledger's record of {key} is damaged.")
    return record


def _judged(head: str) -> Judged:
    mark, _, summary = head.partition("\n")
    return Judged(mark, from_json(summary, Summary))


def _attributes(record: KeyRecord, indexed: Summary | None) -> Item:
    head = _UNFINISHED if record.pending else fingerprint(record.cursor)
    # Buckets collect plan files. One that is gone leaves nothing to remember.
    expires = in_days(SPARE_DAYS) if record.top_serial is None and head == DELETED else None
    if indexed and not record.pending and indexed.version == (record.cursor or NOTHING.version).id:
        head = f"{head}\n{json_text(indexed)}".encode()[:_LONGEST_HEAD].decode(errors="ignore")
    return {"entry": json_text(record), HEAD_ATTRIBUTE: head, "expires": expires}
