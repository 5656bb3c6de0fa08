"""The guard's DynamoDB table: how far each key has been judged, who works on it now, and its incidents."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import msgspec

from tfstate_guard.alerts.alert import Alert
from tfstate_guard.aws import unless_overtaken
from tfstate_guard.backend.versions import Version
from tfstate_guard.ledger.declarations import Allowance, DeclaredPlan, Intent
from tfstate_guard.ledger.record import KeyRecord
from tfstate_guard.settings import HEAD_ATTRIBUTE, HEADS_INDEX, LEASE_SECONDS

_DAY = 24 * 60 * 60
_INCIDENT_DAYS = 400
_NON_STATE_DAYS = 30
DELETED, _UNFINISHED = "deleted", "unfinished"


class RetryLater(Exception):
    """No failure: the key must be looked at again later."""


class Busy(RetryLater):
    """Another has the lease."""


class Locked(RetryLater):
    """Terraform holds the lock. The head's own event is enough to wait for it."""

    def __init__(self, superseded: frozenset[str]) -> None:
        super().__init__("Terraform holds the lock.")
        self.superseded = superseded


class Lease:
    """The sole right to judge and write one key."""

    def __init__(self, dynamodb: Any, table: str, key: str) -> None:
        self._dynamodb, self._holder = dynamodb, {":holder": {"S": str(uuid.uuid4())}}
        self._item = {"TableName": table, "Key": {"pk": {"S": f"key#{key}"}, "sk": {"S": "entry"}}}
        now, item = int(time.time()), None
        with unless_overtaken():
            item = dynamodb.update_item(
                **self._item,
                UpdateExpression="SET #holder = :holder, #until = :until",
                # The holder's own clause is for a retry of a call that had taken effect.
                ConditionExpression="attribute_not_exists(#holder) OR #until < :now OR #holder = :holder",
                ExpressionAttributeNames={"#holder": "holder", "#until": "until"},
                ExpressionAttributeValues=self._holder | {":now": _n(now), ":until": _n(now + LEASE_SECONDS)},
                ReturnValues="ALL_NEW",
            )["Attributes"]
        if item is None:
            raise Busy("The guard is already at work on this key.")
        self.entry = msgspec.json.decode(item.get("entry", {}).get("S", "{}"), type=KeyRecord)

    def save(self) -> None:
        """Raises if the lease has passed to another, so it comes before every write."""
        self._store()

    def end(self) -> None:
        with unless_overtaken():
            self._store("holder", "until")

    def _store(self, *removed: str) -> None:
        entry = self.entry
        head = _UNFINISHED if entry.pending else fingerprint(entry.cursor)
        values = {"entry": _json(entry), HEAD_ATTRIBUTE: {"S": head}}
        # Buckets collect plan files. One that is gone leaves nothing to remember.
        if entry.top_serial is None and head == DELETED:
            values["expires"] = _n(time.time() + _NON_STATE_DAYS * _DAY)
        else:
            removed += ("expires",)
        remove = f" REMOVE {', '.join(f'#{name}' for name in removed)}" if removed else ""
        self._dynamodb.update_item(
            **self._item,
            UpdateExpression=f"SET {', '.join(f'#{name} = :{name}' for name in values)}{remove}",
            ConditionExpression="#holder = :holder",
            ExpressionAttributeNames={f"#{name}": name for name in ("holder", *values, *removed)},
            ExpressionAttributeValues=self._holder | {f":{name}": value for name, value in values.items()},
        )


def fingerprint(head: Version | None) -> str:
    """A head as a plain listing shows it, which is without its version id."""
    return DELETED if head is None or head.deleted else f"{head.time} {head.etag}"


class Ledger:
    def __init__(self, dynamodb: Any, table: str) -> None:
        self._dynamodb, self._table = dynamodb, table

    @cached_property
    def deployed_at(self) -> int:
        return int(
            self._dynamodb.describe_table(TableName=self._table)["Table"]["CreationDateTime"].timestamp()
        )

    @contextmanager
    def lease(self, key: str) -> Iterator[Lease]:
        """The entry is saved on every way out, so change it only to say what has happened."""
        lease = Lease(self._dynamodb, self._table, key)
        try:
            yield lease
        finally:
            lease.end()

    def record(self, alert: Alert) -> None:
        self._put(f"key#{alert.key}", f"incident#{alert.time}#{alert.id}", _INCIDENT_DAYS, alert=_json(alert))

    def incidents(self, key: str) -> Iterator[Alert]:
        """Oldest first."""
        items = self._query(f"key#{key}", "incident#", "incident$")
        return (msgspec.json.decode(item["alert"]["S"], type=Alert) for item in items)

    def declare(self, intent: DeclaredPlan | Allowance) -> None:
        # Kept past its end, since a write that it covers can be judged late.
        days = (intent.end - intent.start) // _DAY + _NON_STATE_DAYS
        partition = "prefixes" if isinstance(intent, Allowance) and intent.prefix else f"key#{intent.key}"
        self._put(partition, f"intent#{intent.end}#{intent.id}", days, intent=_json(intent))

    def intents(self, key: str, since: int) -> list[Intent]:
        """Those that bear on a key, and had not ended by `since`."""
        found = [
            msgspec.json.decode(item["intent"]["S"], type=DeclaredPlan | Allowance)
            for partition in (f"key#{key}", "prefixes")
            for item in self._query(partition, f"intent#{since}", "intent$")
        ]
        return [intent for intent in found if key.startswith(intent.key)]

    def _query(self, partition: str, first: str, last: str) -> Iterator[Any]:
        pages = self._dynamodb.get_paginator("query").paginate(
            TableName=self._table,
            KeyConditionExpression="pk = :pk AND sk BETWEEN :first AND :last",
            ExpressionAttributeValues={":pk": {"S": partition}, ":first": {"S": first}, ":last": {"S": last}},
            ConsistentRead=True,
        )
        return (item for page in pages for item in page["Items"])

    def heads(self) -> Iterator[tuple[str, str]]:
        """Each key, with the fingerprint of the last head judged."""
        pages = self._dynamodb.get_paginator("scan").paginate(TableName=self._table, IndexName=HEADS_INDEX)
        return (
            (item["pk"]["S"].removeprefix("key#"), item[HEAD_ATTRIBUTE]["S"])
            for item in pages.search("Items")
        )

    def note(self, name: str) -> str | None:
        """Something that the guard remembers about the bucket as a whole."""
        key = {"pk": {"S": "bucket"}, "sk": {"S": f"note#{name}"}}
        item = self._dynamodb.get_item(TableName=self._table, Key=key, ConsistentRead=True).get("Item")
        return str(item["value"]["S"]) if item else None

    def set_note(self, name: str, value: str, days: int | None = None) -> None:
        self._put("bucket", f"note#{name}", days, value={"S": value})

    def _put(self, partition: str, sort: str, days: int | None, **attributes: Any) -> None:
        expiry = {"expires": _n(time.time() + days * _DAY)} if days else {}
        item = {"pk": {"S": partition}, "sk": {"S": sort}}
        self._dynamodb.put_item(TableName=self._table, Item=item | expiry | attributes)


def _n(number: float) -> dict[str, str]:
    return {"N": str(int(number))}


def _json(value: object) -> dict[str, str]:
    return {"S": msgspec.json.encode(value).decode()}
