"""The Lambda function that does for the module what the AWS provider can't.

A table that Terraform made would go with `terraform destroy`, no data source reads a bucket's versioning,
and no resource adds to its notifications. Of this project, it can import only what `archive` packs.
"""

import os
import time
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from tfstate_guard.aws import CONFLICTS, DENIED, Clients, ignoring
from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.ledger import Ledger
from tfstate_guard.parallel import in_order
from tfstate_guard.problems.faults import EVENTS_FIX, NoEvents, Unversioned
from tfstate_guard.settings import DEPLOYED_NOTE, HEAD_ATTRIBUTE
from tfstate_guard.table import NO_TABLE, Table
from tfstate_guard.text import VERSIONING_FIX, iso_time
from tfstate_guard_deploy.eventbridge_switch import FLAG, set_delivery

SETUP_VARIABLE = "TFSTATE_GUARD_SETUP"
_DEPLOYMENT_NOTE = "deployment"
_PAUSE_SECONDS, _RETRIES, _AT_ONCE = 3, 15, 16
# The role's policy is seconds old, and DynamoDB takes one change of a table or its tags at a time.
_PASSING = ("403", *DENIED, "LimitExceededException", "ResourceInUseException", *CONFLICTS)
_TURNED_ON = (
    "The module turned on the bucket's events, and kept its other notifications. If an "
    "aws_s3_bucket_notification manages those, add the line `eventbridge = true` to it, or its next apply "
    "turns the events off."
)
_Result = TypeVar("_Result")


class Setup(msgspec.Struct):
    """In the environment, so that the right to invoke is no right to choose these."""

    bucket: str
    account: str
    region: str
    deployment: str  # It lasts from the first apply to the destroy.
    name: str
    table: dict[str, Any]
    expiry: str


class Refused(Exception):
    """The guard would deploy, and guard nothing."""


def handler(event: dict[str, Any], _context: object) -> dict[str, object]:
    aws, setup = Clients(), msgspec.json.decode(os.environ[SETUP_VARIABLE], type=Setup)
    bucket, table = Bucket(aws("s3"), setup.bucket), Table(aws("dynamodb"), setup.name)
    with ignoring("403"):
        _patiently(lambda: _check_bucket(bucket, setup))
        if event.get("task") == "events":
            found: dict[str, object] = {"warning": _turn_on_events(bucket, setup)}
        else:
            found = _patiently(lambda: _set_up(bucket, table, setup, event["tags"]))
        return found | {"time": iso_time(time.time())}
    raise Refused(
        f"The bucket {setup.bucket} must be in the account {setup.account}, "
        "and its policy must admit every role under /tfstate-guard/."
    )


def _patiently(step: Callable[[], _Result]) -> _Result:
    for _ in range(_RETRIES):
        with ignoring(*_PASSING):
            return step()
        time.sleep(_PAUSE_SECONDS)
    return step()


def _set_up(bucket: Bucket, table: Table, setup: Setup, tags: dict[str, str]) -> dict[str, object]:
    _make_ledger(table.dynamodb, setup, tags)
    return {
        "deployed_at": _take_up(table, setup.deployment),
        "warning": "" if bucket.sends_events() else NoEvents.reason,
    }


def _turn_on_events(bucket: Bucket, setup: Setup) -> str:
    """Returns a warning, or nothing. A guard without events is only slower, so a denial stops no apply."""
    target = {"Bucket": bucket.name, "ExpectedBucketOwner": setup.account}
    with ignoring(*DENIED):
        if not _patiently(lambda: set_delivery(bucket.s3, target, on=True)):
            return ""
        notifications = bucket.s3.get_bucket_notification_configuration(Bucket=bucket.name)
        return _TURNED_ON if notifications.keys() - {FLAG, "ResponseMetadata"} else ""
    return f"The module may not turn on the bucket's events (s3:PutBucketNotification). {EVENTS_FIX}"


def _check_bucket(bucket: Bucket, setup: Setup) -> None:
    region = None
    with ignoring("404"):
        region = bucket.s3.head_bucket(Bucket=bucket.name, ExpectedBucketOwner=setup.account)["BucketRegion"]
    if region is None:
        raise Refused(f"The bucket {bucket.name} doesn't exist.")
    if region != setup.region:
        raise Refused(f"The bucket {bucket.name} is in {region}. Give the module a provider of that region.")
    if not bucket.versioned():
        raise Refused(f"{Unversioned.reason} Run: {VERSIONING_FIX.format(bucket=bucket.name)}")


def _described(dynamodb: Any, name: str) -> Any:
    with ignoring(NO_TABLE):
        return dynamodb.describe_table(TableName=name)["Table"]


def _make_ledger(dynamodb: Any, setup: Setup, tags: dict[str, str]) -> None:
    """Each step can be repeated. Its waits end with the function's timeout."""
    named, listed = {"TableName": setup.name}, [{"Key": key, "Value": value} for key, value in tags.items()]
    if not _described(dynamodb, setup.name):
        dynamodb.create_table(**named, **setup.table, **({"Tags": listed} if listed else {}))
    for index in setup.table["GlobalSecondaryIndexes"]:
        present = _when_ready(dynamodb, setup.name).get("GlobalSecondaryIndexes", [])
        if index["IndexName"] not in [each["IndexName"] for each in present]:
            dynamodb.update_table(
                **named,
                AttributeDefinitions=setup.table["AttributeDefinitions"],
                GlobalSecondaryIndexUpdates=[{"Create": index}],
            )
    resource = {"ResourceArn": _when_ready(dynamodb, setup.name)["TableArn"]}
    if dynamodb.describe_time_to_live(**named)["TimeToLiveDescription"]["TimeToLiveStatus"] == "DISABLED":
        expiry = {"Enabled": True, "AttributeName": setup.expiry}
        dynamodb.update_time_to_live(**named, TimeToLiveSpecification=expiry)
    while not _turn_on_recovery(dynamodb, setup.name):
        time.sleep(_PAUSE_SECONDS)
    found = dynamodb.get_paginator("list_tags_of_resource").paginate(**resource).search("Tags")
    had = {tag["Key"]: tag["Value"] for tag in found if not tag["Key"].startswith("aws:")}
    if dropped := sorted(had.keys() - tags.keys()):
        dynamodb.untag_resource(**resource, TagKeys=dropped)
    if tags.items() - had.items():
        dynamodb.tag_resource(**resource, Tags=listed)


def _when_ready(dynamodb: Any, name: str) -> Any:
    """A new table can at first be reported missing."""
    while True:
        table = _described(dynamodb, name) or {}
        indexes = [index["IndexStatus"] for index in table.get("GlobalSecondaryIndexes", [])]
        if {table.get("TableStatus"), *indexes} == {"ACTIVE"}:
            return table
        time.sleep(_PAUSE_SECONDS)


def _turn_on_recovery(dynamodb: Any, name: str) -> bool:
    with ignoring("ContinuousBackupsUnavailableException"):  # For a while after a table is made.
        recovery = {"PointInTimeRecoveryEnabled": True}
        dynamodb.update_continuous_backups(TableName=name, PointInTimeRecoverySpecification=recovery)
        return True
    return False


def _take_up(table: Table, deployment: str) -> int:
    """Returns since when this deployment has had the ledger.

    An earlier guard's incidents stay, but not its place in each key's history. With that, the new one would
    judge all that was done while the bucket had no guard, and bring back states that were deleted on purpose.
    """
    ledger = Ledger(table)
    if ledger.notes.get(_DEPLOYMENT_NOTE) != deployment:
        heads = ledger.keys.heads()

        def forget(key: str) -> None:
            # A head without its summary has the sweep look at the key anew.
            changes = {"entry": None, HEAD_ATTRIBUTE: heads[key].fingerprint}
            table.update({"pk": f"key#{key}", "sk": "entry"}, changes, "")

        list(in_order(forget, list(heads), at_once=_AT_ONCE))
        ledger.notes.set(DEPLOYED_NOTE, str(int(time.time())))
        ledger.notes.set(_DEPLOYMENT_NOTE, deployment)
    return int(ledger.notes.get(DEPLOYED_NOTE))
