"""The simulation's cloud answers as moto does."""

import json

from botocore.exceptions import ClientError

from tests.simulation.cloud import BUCKET, LEDGER, LOCK_TABLE
from tests.simulation.schedule import play

S3 = {"put_object", "delete_object", "get_object", "list_object_versions"}
DYNAMODB = {
    "put_item",
    "delete_item",
    "update_item",
    "get_item",
    "batch_get_item",
    "batch_write_item",
    "query",
}
REFUSALS = {"NoSuchKey", "PreconditionFailed", "ConditionalCheckFailedException"}


def refusals_in(schedule):
    return {
        gist(answer, {}) for *_, answer in schedule.scheduler.trace if isinstance(answer, ClientError)
    } - {"NoSuchEntity"}


def renamed(value, names):
    if isinstance(value, dict):
        return {names.get(key, key): renamed(inner, names) for key, inner in value.items()}
    return names.get(value, value) if isinstance(value, str) else value


def gist(answer, names):
    if isinstance(answer, ClientError):
        return answer.response["Error"]["Code"]
    listed = [
        [names.get(v["VersionId"], v["VersionId"]) for v in answer.get(kind, [])]
        for kind in ("Versions", "DeleteMarkers")
    ]
    items = [item for found in answer.get("Responses", {}).values() for item in found]
    items = sorted(json.dumps(item, sort_keys=True) for item in items), answer.get("Items")
    return listed, answer.get("IsTruncated"), items, answer.get("Attributes"), answer.get("Item")


def test_a_schedules_calls_get_the_same_answers_from_moto(world):
    names = {BUCKET: world.bucket, LEDGER: world.settings.ledger_table, LOCK_TABLE: world.lock_table}
    schedules = (schedule for kind, schedule, _ in map(play, range(2000)) if kind == "chaos")
    both = (s for s in schedules if s.terraform.uses_file and s.terraform.uses_table and s.promises.writes)
    richest = next(s for s in both if refusals_in(s) == REFUSALS)
    refusals = set()

    for *_, operation, params, expected in richest.scheduler.trace:
        if operation in S3 | DYNAMODB:
            try:
                answer = getattr(world.aws("s3" if operation in S3 else "dynamodb"), operation)(
                    **renamed(params, names)
                )
            except ClientError as error:
                answer = error
                refusals.add(gist(error, {}))
            if operation in ("put_object", "delete_object") and isinstance(answer, dict):
                names[expected["VersionId"]] = answer["VersionId"]
            assert gist(answer, {}) == gist(expected, names), (operation, params)

    assert refusals == REFUSALS
