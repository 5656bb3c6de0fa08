"""S3, DynamoDB, SNS, SQS and IAM in memory: as much as the guard calls, and far quicker than moto.

test_cloud.py replays its calls on moto, and compares the answers.
"""

import hashlib
import io
import json
import math
import threading
from bisect import bisect_left, bisect_right, insort
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import format_datetime
from functools import cached_property
from itertools import count, islice
from random import Random

from botocore.exceptions import ClientError, ReadTimeoutError

from tests.simulation.expressions import meets, updated
from tests.support.world import aws_error

BUCKET, LEDGER, LOCK_TABLE = "states", "ledger", "locks"
_NEXT_PAGE = {
    "ContinuationToken": "NextContinuationToken",
    "ExclusiveStartKey": "LastEvaluatedKey",
    "KeyMarker": "NextKeyMarker",
    "VersionIdMarker": "NextVersionIdMarker",
}
THROTTLED = "ProvisionedThroughputExceededException"


@dataclass(eq=False)
class Stored:
    id: str
    time: int
    data: bytes | None  # None for a delete marker.
    content_type: str | None = None
    metadata: dict | None = None

    @cached_property
    def etag(self):
        return f'"{hashlib.md5(self.data).hexdigest()}"'

    @cached_property
    def modified(self):
        return datetime.fromtimestamp(self.time, UTC)

    def listed(self, key, latest):
        item = {"Key": key, "VersionId": self.id, "IsLatest": latest, "LastModified": self.modified}
        return item if self.data is None else item | {"ETag": self.etag, "Size": len(self.data)}


class Cloud:
    def __init__(self):
        self.now = self.deployed = 1_800_000_000.0
        self.objects = defaultdict(list)  # Oldest first.
        self.tables = defaultdict(dict)
        self._keys, self._partitions, self._numbers = [], defaultdict(set), count()
        self.topics_down = set()
        self.events, self.published, self.roles = [], [], set()
        self.delayed = []  # Messages, each with when it shows.
        self.hidden_until = {}  # By receipt handle.
        self.sends_events, self.events_from = True, 0
        # What a partition of the ledger takes in a second. The benchmarks stop the clock, so they set none.
        self.write_units, self._units_used, self.throttles = None, defaultdict(list), 0
        self._metering = threading.Lock()
        self.lag, self.shown_until = 0, {}  # How long IAM still shows a deleted role.
        # After each of Terraform's writes, this share of probes fails, for so many seconds.
        self.probe_faults, self.faults_until, self.probes = (0, 0), 0, Counter()
        self.not_shown_gone = set()  # The roles whose last probe found them, or failed.

    def delete_role(self, name):
        self.roles.discard(name)
        self.shown_until[name] = self.now + self.lag

    def head(self, key):
        versions = self.objects.get(key)
        return versions[-1] if versions and versions[-1].data is not None else None

    def _add(self, key, detail_type, data, *labels):
        stored = Stored(f"v{next(self._numbers)}", int(self.now), data, *labels)
        if not self.objects.get(key):
            insort(self._keys, key)
        self.objects[key].append(stored)
        detail = {"bucket": {"name": BUCKET}, "object": {"key": key, "version-id": stored.id}}
        if self.sends_events and self.now >= self.events_from:
            self.events.append(json.dumps({"detail-type": detail_type, "detail": detail}))
        return {"VersionId": stored.id}

    def _check(self, operation, key, if_match, if_none_match=None):
        head = self.head(key)
        if if_match and not head:
            raise aws_error("NoSuchKey", operation)
        if (if_match and head.etag != if_match) or (if_none_match and head):
            raise aws_error("PreconditionFailed", operation)

    def put_object(self, Key, Body, IfMatch=None, IfNoneMatch=None, ContentType=None, Metadata=None, **_):
        self._check("PutObject", Key, IfMatch, IfNoneMatch)
        return self._add(Key, "Object Created", _bytes(Body), ContentType, Metadata)

    def delete_object(self, Key, IfMatch=None, VersionId=None, **_):
        assert VersionId is None, "a version was erased"
        self._check("DeleteObject", Key, IfMatch)
        return self._add(Key, "Object Deleted", None)

    def get_object(self, Key, VersionId=None, **_):
        found = next(v for v in self.objects[Key] if v.id == VersionId) if VersionId else self.head(Key)
        if not found:
            raise aws_error("NoSuchKey", "GetObject")
        labels = {"ETag": found.etag, "ContentType": found.content_type, "Metadata": found.metadata or {}}
        version = {"VersionId": found.id, "LastModified": found.modified, "ContentLength": len(found.data)}
        return {"Body": io.BytesIO(found.data), **labels, **version}

    def list_object_versions(self, Prefix="", MaxKeys=1000, KeyMarker="", VersionIdMarker=None, **_):
        start = bisect_left(self._keys, max(Prefix, KeyMarker))
        listed = (
            version.listed(key, version is self.objects[key][-1])
            for key in self._keys_from(start, Prefix)
            if key != KeyMarker or VersionIdMarker
            for version in reversed(self.objects[key])
        )
        if VersionIdMarker:
            next(item for item in listed if item["VersionId"] == VersionIdMarker)
        page, more = list(islice(listed, MaxKeys)), next(listed, None) is not None
        after = (
            {"NextKeyMarker": page[-1]["Key"], "NextVersionIdMarker": page[-1]["VersionId"]} if more else {}
        )
        return {
            "Versions": [item for item in page if "ETag" in item],
            "DeleteMarkers": [item for item in page if "ETag" not in item],
            "IsTruncated": more,
            **after,
        }

    def list_objects_v2(self, Prefix="", StartAfter="", ContinuationToken="", **_):
        start = max(
            bisect_right(self._keys, ContinuationToken or StartAfter), bisect_left(self._keys, Prefix)
        )
        heads = (head.listed(key, True) for key in self._keys_from(start, Prefix) if (head := self.head(key)))
        page, more = list(islice(heads, 1000)), next(heads, None) is not None
        return {"Contents": page, "IsTruncated": more, "NextContinuationToken": more and page[-1]["Key"]}

    def _keys_from(self, start, prefix):
        while start < len(self._keys) and self._keys[start].startswith(prefix):
            yield self._keys[start]
            start += 1

    def get_object_tagging(self, **_):
        return {"TagSet": []}

    def get_bucket_versioning(self, **_):
        return {"Status": "Enabled"}

    def get_bucket_notification_configuration(self, **_):
        return {"EventBridgeConfiguration": {}} if self.sends_events else {}

    def turn_events_on(self):
        """S3 takes about five minutes to start."""
        self.sends_events, self.events_from = True, self.now + 300

    def _has_room(self, table, item):
        """Takes a write unit for each KB, if the item's partition has them left in the last second."""
        if self.write_units is None or table != LEDGER:
            return True
        with self._metering:
            used, units = self._units_used[item["pk"]["S"]], math.ceil(_size(item) / 1024)
            del used[: bisect_right(used, self.now - 1)]
            if fits := len(used) + units <= self.write_units:
                used += [self.now] * units
            self.throttles += not fits
            return fits

    def _take_room(self, operation, table, item):
        if ("pk" in item) != (table == LEDGER):
            raise aws_error("ValidationException", operation)
        if not self._has_room(table, item):
            raise aws_error(THROTTLED, operation)

    def _item(self, operation, key, request):
        """The slot for an item, if it meets the request's condition."""
        table = self.tables[request["TableName"]]
        slot = (key["pk"]["S"], key["sk"]["S"]) if "pk" in key else (key["LockID"]["S"],)
        if condition := request.get("ConditionExpression"):
            names, values = (
                request.get("ExpressionAttributeNames", {}),
                request.get("ExpressionAttributeValues"),
            )
            if not meets(table.get(slot, {}), condition, names, values):
                raise aws_error("ConditionalCheckFailedException", operation)
        if operation != "GetItem":
            self._partitions[request["TableName"], slot[0]].add(slot)
        return table, slot

    def put_item(self, Item, **options):
        self._take_room("PutItem", options["TableName"], Item)
        table, slot = self._item("PutItem", Item, options)
        table[slot] = Item
        return {}

    def batch_write_item(self, RequestItems):
        """It returns what was throttled, but raises if that is everything."""
        [(name, requests)], left = RequestItems.items(), []
        items = [
            r["PutRequest"]["Item"] if "PutRequest" in r else r["DeleteRequest"]["Key"] for r in requests
        ]
        assert len({(item["pk"]["S"], item["sk"]["S"]) for item in items}) == len(requests) <= 25
        for request, item in zip(requests, items, strict=True):
            table, slot = self._item("BatchWriteItem", item, {"TableName": name})
            if not self._has_room(name, item):
                left.append(request)
            elif "PutRequest" in request:
                table[slot] = item
            else:
                table.pop(slot, None)
        if len(left) == len(requests):
            raise aws_error(THROTTLED, "BatchWriteItem")
        return {"UnprocessedItems": {name: left} if left else {}}

    def delete_item(self, Key, **options):
        self._take_room("DeleteItem", options["TableName"], Key)
        table, slot = self._item("DeleteItem", Key, options)
        table.pop(slot, None)
        return {}

    def update_item(self, Key, UpdateExpression, **options):
        self._take_room("UpdateItem", options["TableName"], Key)
        table, slot = self._item("UpdateItem", Key, options)
        names, values = options["ExpressionAttributeNames"], options.get("ExpressionAttributeValues")
        before = table.get(slot)
        table[slot] = updated(before or Key, UpdateExpression, names, values)
        return {"Attributes": before} if before and "ReturnValues" in options else {}

    def transact_write_items(self, TransactItems):
        writes = [(kind, request) for write in TransactItems for kind, request in write.items()]
        keys = [request.get("Item") or request["Key"] for _, request in writes]
        assert len({(key["pk"]["S"], key["sk"]["S"]) for key in keys}) == len(writes)
        reasons = [self._objection(key, request) for key, (_, request) in zip(keys, writes, strict=True)]
        if any(reasons):
            error = aws_error("TransactionCanceledException", "TransactWriteItems")
            error.response["CancellationReasons"] = [{"Code": str(reason)} for reason in reasons]
            raise error
        units, self.write_units = self.write_units, None  # They have been taken.
        for kind, request in writes:
            getattr(Cloud, f"{kind.lower()}_item")(self, **request)
        self.write_units = units
        return {}

    def _objection(self, key, request):
        if not all(self._has_room(request["TableName"], key) for _ in range(2)):  # It costs double.
            return "ThrottlingError"
        try:
            self._item("TransactWriteItems", key, request)
        except ClientError:
            return "ConditionalCheckFailed"
        return None

    def get_item(self, TableName, Key, **_):
        table, slot = self._item("GetItem", Key, {"TableName": TableName})
        return {"Item": table[slot]} if slot in table else {}

    def batch_get_item(self, RequestItems):
        found = {
            table: [self.get_item(table, key) for key in asked["Keys"]]
            for table, asked in RequestItems.items()
        }
        return {"Responses": {table: [a["Item"] for a in answers if a] for table, answers in found.items()}}

    def query(self, TableName, ExpressionAttributeValues, ExclusiveStartKey=0, **_):
        values, table = ExpressionAttributeValues, self.tables[TableName]
        first, last = values[":first"]["S"], values[":last"]["S"]
        slots = self._partitions.get((TableName, values[":pk"]["S"]), ())
        found = sorted([slot for slot in slots if first <= slot[1] <= last and slot in table])
        return _page([table[slot] for slot in found], ExclusiveStartKey)

    def scan(self, TableName, IndexName=None, FilterExpression="", ExclusiveStartKey=0, **_):
        items = self.tables[TableName].values()
        if IndexName:
            heads = [{name: item[name] for name in ("pk", "sk", "head")} for item in items if "head" in item]
            return _page(heads, ExclusiveStartKey)
        page = _page(list(items), ExclusiveStartKey)
        if TableName != LEDGER:
            return page | {"Items": [item for item in page["Items"] if "Info" in item]}
        incidents = (item for item in page["Items"] if item["sk"]["S"].startswith("incident#"))
        return page | {
            "Items": [i for i in incidents if not ("#status" in FilterExpression and "status" in i)]
        }

    def list_tables(self):
        return {"TableNames": [LEDGER, LOCK_TABLE]}

    def describe_table(self, TableName):
        keys = [{"AttributeName": name} for name in (["pk", "sk"] if TableName == LEDGER else ["LockID"])]
        return {"Table": {"CreationDateTime": datetime.fromtimestamp(self.deployed, UTC), "KeySchema": keys}}

    def publish(self, TopicArn, Message, **_):
        if TopicArn in self.topics_down:
            raise aws_error("InternalError", "Publish")
        self.published.append((TopicArn, Message))
        return {}

    def list_subscriptions_by_topic(self, TopicArn):
        if TopicArn in self.topics_down:
            raise aws_error("InternalError", "ListSubscriptionsByTopic")
        return {"Subscriptions": []}

    def send_message_batch(self, Entries, **_):
        self.events += [entry["MessageBody"] for entry in Entries if "DelaySeconds" not in entry]
        delayed = (entry for entry in Entries if "DelaySeconds" in entry)
        self.delayed += [(entry["MessageBody"], self.now + entry["DelaySeconds"]) for entry in delayed]
        return {}

    def change_message_visibility(self, ReceiptHandle, VisibilityTimeout, **_):
        self.hidden_until[ReceiptHandle] = self.now + VisibilityTimeout
        return {}

    def get_caller_identity(self):
        date = format_datetime(datetime.fromtimestamp(self.now, UTC))
        return {
            "Arn": "arn:aws:iam::123456789012:role/ci",
            "ResponseMetadata": {"HTTPHeaders": {"date": date}},
        }

    def get_role(self, RoleName):
        self.probes[RoleName] += 1  # Probes come in no order, so each role throws dice of its own.
        if self.now < self.faults_until:
            dice = Random(f"{RoleName} {self.probes[RoleName]} {self.now}")
            if dice.random() < self.probe_faults[0]:
                self.not_shown_gone.add(RoleName)
                raise dice.choice([aws_error("Throttling", "GetRole"), ReadTimeoutError(endpoint_url="")])
        if RoleName not in self.roles and self.now >= self.shown_until.get(RoleName, 0):
            self.not_shown_gone.discard(RoleName)
            raise aws_error("NoSuchEntity", "GetRole")
        self.not_shown_gone.add(RoleName)
        return {"Role": {"RoleName": RoleName}}


def _size(item):
    size = 0
    for name, value in item.items():
        size += len(name) + len(value.get("S") or str(*value.values()))
    return size


def _page(items, start):
    """DynamoDB reads a megabyte at a time."""
    if len(items) - start <= 3:  # An item has at most 400 KB.
        return {"Items": items[start:]}
    end, room = start, 1024 * 1024
    while end < len(items) and room > 0:
        room -= _size(items[end])
        end += 1
    return {"Items": items[start:end]} | ({"LastEvaluatedKey": end} if end < len(items) else {})


def _bytes(body):
    if isinstance(body, bytes):
        return body
    data = body.read()
    body.seek(0)  # The call may be sent again.
    return data


class Client:
    """Stands in for boto3's clients, its paginators and its session. Every call goes to `send`."""

    region_name = "us-east-1"

    def __init__(self, send):
        self._send, self.session = send, self

    def __call__(self, *_):
        return self

    def __getattr__(self, operation):
        send = self._send
        vars(self)[operation] = call = lambda **params: send(operation, params)
        return call

    def client(self, *_, **__):
        return self

    def get_paginator(self, operation):
        return _Paginator(self._send, operation)

    def get_partition_for_region(self, _):
        return "aws"

    def get_available_regions(self, *_):
        return []


@dataclass
class _Paginator:
    send: object
    operation: str

    def paginate(self, **params):
        after = {}
        while True:
            yield (page := self.send(self.operation, params | after))
            if not (after := {sent: page[given] for sent, given in _NEXT_PAGE.items() if page.get(given)}):
                return
