"""Checks of the bucket's own settings, and of the lock tables beside it."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from tfstate_guard.aws import DENIED, ignoring
from tfstate_guard.errors import UserError
from tfstate_guard.problems.faults import ADMIT_TO_TABLE, EVENTS_FIX, UnreadableLockTable, Unversioned
from tfstate_guard.table import NO_TABLE, decoded, encoded
from tfstate_guard.text import VERSIONING_FIX, counted, some_of
from tfstate_guard_cli.doctor.facts import BucketFacts
from tfstate_guard_cli.doctor.finding import Finding, Status, attempt

_ARCHIVES = ("GLACIER", "DEEP_ARCHIVE")
# The guard waits up to two days for a lock, and a loss that it only warned of can go unnoticed for months.
_NEEDED_DAYS, _WISE_DAYS = 3, 90
_MOST_SCANNED_PAGES = 20


def versioning(facts: BucketFacts) -> Iterator[Finding]:
    if not facts.bucket.versioned():
        fix = VERSIONING_FIX.format(bucket=facts.bucket.name)
        yield Finding("problem", Unversioned.reason, fix)


def events(facts: BucketFacts) -> Iterator[Finding]:
    if not facts.bucket.sends_events():
        yield Finding(
            "problem",
            "The bucket sends no events to EventBridge, so the guard doesn't hear of writes.",
            EVENTS_FIX,
        )


def lifecycle(facts: BucketFacts) -> Iterator[Finding]:
    found = facts.setting("get_bucket_lifecycle_configuration", "NoSuchLifecycleConfiguration")
    for rule in found.get("Rules", []):
        scope = rule.get("Filter", {})
        scope = scope.get("And", scope)
        prefix = scope.get("Prefix") or rule.get("Prefix") or ""
        harms = list(_harms(rule)) if rule["Status"] == "Enabled" else []
        if not harms or (prefix and not any(key.startswith(prefix) for key in facts.state_keys)):
            continue
        narrowed = bool(scope.keys() - {"Prefix"})
        where = (f" under {prefix}" if prefix else "") + (", if their tags or size match" if narrowed else "")
        for status, harm, fix in harms:
            detail = f"The rule {rule.get('ID', 'with no name')} {harm}{where}."
            yield Finding("warning" if narrowed else status, detail, fix)


def _harms(rule: Any) -> Iterator[tuple[Status, str, str]]:
    if rule.get("Expiration", {}).keys() & {"Days", "Date"}:
        yield "problem", "deletes current states", "Remove its expiration, or confine it to other keys."
    if any(move["StorageClass"] in _ARCHIVES for move in rule.get("Transitions", [])):
        yield (
            "problem",
            "archives current states",
            "Use a class that can be read at once, such as GLACIER_IR.",
        )
    moves = rule.get("NoncurrentVersionTransitions", [])
    actions = [("archives", move) for move in moves if move["StorageClass"] in _ARCHIVES]
    for verb, action in [("erases", rule.get("NoncurrentVersionExpiration", {})), *actions]:
        if (days := action.get("NoncurrentDays", _WISE_DAYS)) < _WISE_DAYS:
            kept = action.get("NewerNoncurrentVersions")
            but = f" (but for the newest {kept})" if kept else ""
            yield (
                "problem" if days < _NEEDED_DAYS and not kept else "warning",
                f"{verb} old versions{but} after {counted(days, 'day')}",
                f"Only they can be restored. Set noncurrent_days to {_WISE_DAYS} or more.",
            )


def lock_tables(facts: BucketFacts) -> Iterator[Finding]:
    known = facts.guard.settings.lock_tables
    with ignoring(*DENIED):  # Only the guard can tell what refuses its role.
        for note in UnreadableLockTable.last_found(facts.guard.ledger) or ():
            yield Finding("problem", note, ADMIT_TO_TABLE)
    if not known:
        return
    for table in known:
        yield from attempt(_table(facts, table), f"{table}: ")
    for table in facts.aws("dynamodb").get_paginator("list_tables").paginate().search("TableNames"):
        if table not in known:
            yield from attempt(_table(facts, table), f"{table}: ")


def _table(facts: BucketFacts, table: str) -> Iterator[Finding]:
    schema = []
    with ignoring(NO_TABLE):
        schema = facts.aws("dynamodb").describe_table(TableName=table)["Table"]["KeySchema"]
    holds_locks, known = [key["AttributeName"] for key in schema] == ["LockID"], facts.policy.lock_tables
    if table in known and not holds_locks:
        yield Finding(
            "problem",
            f"{table} is no lock table in {facts.region}, so the guard can't lock a state there.",
            f"Correct the setting `lock_tables`, and {facts.redeploy}.",
        )
    elif holds_locks and table not in known:
        yield from _unknown_table(facts, table)


def _unknown_table(facts: BucketFacts, table: str) -> Iterator[Finding]:
    start = f"{facts.bucket.name}/"
    scan = facts.aws("dynamodb").get_paginator("scan")
    ours = {
        "FilterExpression": "begins_with(LockID, :s)",
        "ExpressionAttributeValues": encoded({":s": start}),
    }
    pages = scan.paginate(TableName=table, ProjectionExpression="LockID", **ours)
    page = {}
    for page in islice(pages, _MOST_SCANNED_PAGES):
        keys = {decoded(item)["LockID"].removeprefix(start).removesuffix("-md5") for item in page["Items"]}
        if guarded := sorted(key for key in keys if not facts.policy.excludes(key)):
            yield Finding(
                "problem",
                f"The guard may not use the table {table}, which locks {some_of(guarded)}. It would restore "
                "under a running apply, and Terraform could refuse the result.",
                f"Add {table} to the setting `lock_tables`, or empty that setting, and {facts.redeploy}.",
            )
            return
    if "LastEvaluatedKey" in page:
        raise UserError(f"Only its first {_MOST_SCANNED_PAGES} MB were read.")
