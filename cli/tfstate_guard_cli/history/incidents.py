"""What a deployed guard has recorded about a whole bucket, and which of it still needs a person."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from tfstate_guard.alerts.alert import Alert
from tfstate_guard.backend.locks import CurrentLocks
from tfstate_guard.backend.table_locks import scan_tables
from tfstate_guard.backend.versions import Version
from tfstate_guard.guard.bucket import GuardedBucket


def scan_incidents(guard: GuardedBucket, prefix: str = "", id_start: str = "") -> Iterator[Alert]:
    """In no order. The ledger holds other kinds of item, and a later release may add more."""
    pages: Any = (
        guard.aws("dynamodb")
        .get_paginator("scan")
        .paginate(
            TableName=guard.settings.ledger_table,
            FilterExpression="begins_with(pk, :key) AND begins_with(sk, :incident) AND contains(sk, :id)",
            ExpressionAttributeValues={
                ":key": {"S": f"key#{prefix}"},
                ":incident": {"S": "incident#"},
                ":id": {"S": f"#{id_start}"},
            },
            ConsistentRead=True,
        )
    )
    for stored in pages.search("Items[].alert.S"):
        with suppress(msgspec.DecodeError):
            if (alert := msgspec.json.decode(stored, type=Alert)).id.startswith(id_start):
                yield alert


def still_open(alerts: list[Alert], head: Version | None, seen: CurrentLocks) -> list[Alert]:
    """Of one key's incidents: the one that it is held for, and a warning that its latest version drew."""
    alerts = sorted(alerts, key=lambda alert: (alert.time, alert.action != "blocked"))
    held = [alert for alert in alerts if alert.held and seen.hold]
    on_head = [alert for alert in alerts if head and alert.versions.after == head.id]
    stuck = [a for a in alerts if a.rule == "stuck-lock" and seen.foreign and seen.foreign.id in a.reason]
    wanted = [
        *([alert for alert in held if seen.hold and alert.id in seen.hold.info] or held[-1:]),
        *(alert for alert in on_head[-1:] if alert.severity != "info" and not alert.wrote),
        *stuck[-1:],
    ]
    return [alert for alert in alerts if alert in wanted]


def still_wrong(guard: GuardedBucket, alerts: list[Alert]) -> list[Alert]:
    """Of the incidents about the bucket as a whole: the latest on each fault that lasts."""
    latest = {alert.rule: alert for alert in sorted(alerts, key=lambda alert: alert.time)}

    def tables_exist() -> bool:
        tables = guard.settings.lock_tables
        return not scan_tables(guard.aws("dynamodb"), tables, guard.bucket.name).missing_tables

    in_order = {
        "unversioned": guard.bucket.versioned,
        "no-events": guard.bucket.sends_events,
        "no-lock-table": tables_exist,
    }
    return [alert for rule, alert in latest.items() if rule in in_order and not in_order[rule]()]
