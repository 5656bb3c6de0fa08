"""The simulation's cloud answers as moto does."""

import json
from collections import defaultdict
from itertools import cycle, repeat

from botocore.exceptions import ClientError

from tests.simulation.cloud import BUCKET, LEDGER, LOCK_TABLE
from tests.simulation.stage import Schedule

S3 = {"put_object", "delete_object", "get_object", "list_object_versions"}
DYNAMODB = {
    "put_item",
    "delete_item",
    "update_item",
    "get_item",
    "batch_get_item",
    "batch_write_item",
    "query",
    "transact_write_items",
}
REFUSALS = {
    "NoSuchKey",
    "PreconditionFailed",
    "ConditionalCheckFailedException",
    "TransactionCanceledException",
}
WRITES = ("put_object", "delete_object", "put_item", "delete_item", "update_item", "transact_write_items")


def renamed(value, names):
    if isinstance(value, dict):
        return {names.get(key, key): renamed(inner, names) for key, inner in value.items()}
    if isinstance(value, list):
        return [renamed(inner, names) for inner in value]
    return names.get(value, value) if isinstance(value, str) else value


def gist(answer, names):
    if isinstance(answer, ClientError):
        reasons = [reason["Code"] for reason in answer.response.get("CancellationReasons", ())]
        return answer.response["Error"]["Code"], reasons
    listed = [
        [names.get(v["VersionId"], v["VersionId"]) for v in answer.get(kind, [])]
        for kind in ("Versions", "DeleteMarkers")
    ]
    items = [item for found in answer.get("Responses", {}).values() for item in found]
    items = sorted(json.dumps(item, sort_keys=True) for item in items), answer.get("Items")
    return listed, answer.get("IsTruncated"), items, answer.get("Attributes"), answer.get("Item")


def with_every_refusal():
    """A restore under both locks, each of whose writes is sent twice, beside a run that meets its hold."""
    schedule = Schedule(0, "both")

    def lose():
        schedule.scheduler.fault = lambda operation: (
            "retried after effect" if next(turns[operation]) else None
        )
        schedule.terraform.do("delete")
        schedule.scheduler.sleep(60)
        schedule.terraform.do("add")

    turns = defaultdict(lambda: repeat(False), {name: cycle([True, False]) for name in WRITES})
    assert schedule.play({"terraform": lose}, {"operator": lambda: schedule.decide("undo")}) == []
    return schedule


def test_a_schedules_calls_get_the_same_answers_from_moto(world):
    names = {BUCKET: world.bucket, LEDGER: world.settings.ledger_table, LOCK_TABLE: world.lock_table}
    refusals = set()

    for *_, operation, params, expected in with_every_refusal().scheduler.trace:
        if operation in S3 | DYNAMODB:
            try:
                answer = getattr(world.aws("s3" if operation in S3 else "dynamodb"), operation)(
                    **renamed(params, names)
                )
            except ClientError as error:
                answer = error
                refusals.add(gist(error, {})[0])
            if operation in ("put_object", "delete_object") and isinstance(answer, dict):
                names[expected["VersionId"]] = answer["VersionId"]
            assert gist(answer, {}) == gist(expected, names), (operation, params)

    assert refusals == REFUSALS
