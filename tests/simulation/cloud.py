"""S3, DynamoDB, SNS, SQS and IAM in memory: as much as the guard calls, and far quicker than moto.

test_cloud.py replays its calls on moto, and compares the answers.
"""

import hashlib
import io
import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from random import Random

from botocore.exceptions import ReadTimeoutError

from tests.support.world import aws_error

BUCKET, LEDGER, LOCK_TABLE = "states", "ledger", "locks"
_TERM = re.compile(r"attribute_(not_)?exists\((\S+)\)|(\S+) ([=<]) (\S+)")


@dataclass
class Stored:
    id: str
    time: int
    data: bytes | None  # None for a delete marker.
    content_type: str | None = None
    metadata: dict | None = None

    @property
    def etag(self):
        return f'"{hashlib.md5(self.data).hexdigest()}"'

    def listed(self, key, latest):
        item = {
            "Key": key,
            "VersionId": self.id,
            "IsLatest": latest,
            "LastModified": datetime.fromtimestamp(self.time, UTC),
        }
        return item if self.data is None else item | {"ETag": self.etag, "Size": len(self.data)}


class Cloud:
    def __init__(self):
        self.now = self.deployed = 1_800_000_000.0
        self.objects = defaultdict(list)  # Oldest first.
        self.tables = defaultdict(dict)
        self.topics_down = set()
        self.events, self.published, self.roles = [], [], set()
        self.delayed = []  # Messages, each with when it shows.
        self.lag, self.shown_until = 0, {}  # How long IAM still shows a deleted role.
        # After each of Terraform's writes, this share of probes fails, for so many seconds.
        self.probe_faults, self.faults_until, self.probes = (0, 0), 0, Counter()

    def delete_role(self, name):
        self.roles.discard(name)
        self.shown_until[name] = self.now + self.lag

    def head(self, key):
        versions = self.objects.get(key)
        return versions[-1] if versions and versions[-1].data is not None else None

    def _add(self, key, detail_type, data, *labels):
        stored = Stored(f"v{sum(map(len, self.objects.values()))}", int(self.now), data, *labels)
        self.objects[key].append(stored)
        detail = {"bucket": {"name": BUCKET}, "object": {"key": key, "version-id": stored.id}}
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
        return {"Body": io.BytesIO(found.data), **labels}

    def list_object_versions(self, Prefix="", MaxKeys=1000, KeyMarker="", VersionIdMarker=None, **_):
        listed = [
            version.listed(key, version is versions[-1])
            for key, versions in sorted(self.objects.items())
            if key.startswith(Prefix) and key >= KeyMarker
            for version in reversed(versions)
        ]
        if VersionIdMarker:
            listed = listed[[item["VersionId"] for item in listed].index(VersionIdMarker) + 1 :]
        page = listed[:MaxKeys]
        return {
            "Versions": [item for item in page if "ETag" in item],
            "DeleteMarkers": [item for item in page if "ETag" not in item],
            "IsTruncated": len(listed) > MaxKeys,
        }

    def list_objects_v2(self, **_):
        heads = [head.listed(key, True) for key in sorted(self.objects) if (head := self.head(key))]
        return {"Contents": heads, "IsTruncated": False}

    def get_object_tagging(self, **_):
        return {"TagSet": []}

    def get_bucket_versioning(self, **_):
        return {"Status": "Enabled"}

    def get_bucket_notification_configuration(self, **_):
        return {"EventBridgeConfiguration": {}}

    def _item(self, operation, TableName, key, ConditionExpression=None, **options):
        """The slot for an item, if it meets the condition."""
        names, values = (options.get(f"ExpressionAttribute{part}", {}) for part in ("Names", "Values"))
        slot = tuple(key[name]["S"] for name in ("LockID", "pk", "sk") if name in key)
        item = self.tables[TableName].get(slot, {})

        def holds(term):
            negated, tested, name, comparison, value = _TERM.fullmatch(term).groups()
            found = item.get(names.get(tested or name, tested or name))
            if tested or found is None:
                return bool(tested) and (found is None) == bool(negated)
            return found == values[value] if comparison == "=" else int(found["N"]) < int(values[value]["N"])

        clauses = ConditionExpression.split(" AND ") if ConditionExpression else []
        if not all(any(map(holds, re.sub(r"^\((.*)\)$", r"\1", c).split(" OR "))) for c in clauses):
            raise aws_error("ConditionalCheckFailedException", operation)
        return self.tables[TableName], slot

    def put_item(self, Item, **options):
        table, slot = self._item("PutItem", key=Item, **options)
        table[slot] = Item
        return {}

    def delete_item(self, Key, **options):
        table, slot = self._item("DeleteItem", key=Key, **options)
        table.pop(slot, None)
        return {}

    def update_item(self, Key, UpdateExpression, **options):
        table, slot = self._item("UpdateItem", key=Key, **options)
        names, values = options["ExpressionAttributeNames"], options["ExpressionAttributeValues"]
        setting, _, removing = UpdateExpression.partition("REMOVE ")
        item = table.get(slot, Key) | {
            names[n]: values[v] for n, v in re.findall(r"(#\w+) = (:\w+)", setting)
        }
        removed = [names[name] for name in re.findall(r"#\w+", removing)]
        table[slot] = {name: value for name, value in item.items() if name not in removed}
        return {"Attributes": table[slot]} if "ReturnValues" in options else {}

    def get_item(self, TableName, Key, **_):
        table, slot = self._item("GetItem", TableName, Key)
        return {"Item": table[slot]} if slot in table else {}

    def batch_get_item(self, RequestItems):
        found = {
            table: [self.get_item(table, key) for key in asked["Keys"]]
            for table, asked in RequestItems.items()
        }
        return {"Responses": {table: [a["Item"] for a in answers if a] for table, answers in found.items()}}

    def query(self, TableName, ExpressionAttributeValues, **_):
        pk, first, last = (ExpressionAttributeValues[name]["S"] for name in (":pk", ":first", ":last"))
        return {
            "Items": [
                item
                for (p, s), item in sorted(self.tables[TableName].items())
                if p == pk and first <= s <= last
            ]
        }

    def scan(self, TableName, **_):
        wanted = "head" if TableName == LEDGER else "Info"
        return {"Items": [item for item in self.tables[TableName].values() if wanted in item]}

    def describe_table(self, **_):
        return {"Table": {"CreationDateTime": datetime.fromtimestamp(self.deployed, UTC)}}

    def publish(self, TopicArn, Message, **_):
        if TopicArn in self.topics_down:
            raise aws_error("InternalError", "Publish")
        self.published.append((TopicArn, Message))
        return {}

    def send_message_batch(self, Entries, **_):
        self.events += [entry["MessageBody"] for entry in Entries if "DelaySeconds" not in entry]
        delayed = (entry for entry in Entries if "DelaySeconds" in entry)
        self.delayed += [(entry["MessageBody"], self.now + entry["DelaySeconds"]) for entry in delayed]
        return {}

    def change_message_visibility(self, **_):
        return {}

    def get_role(self, RoleName):
        self.probes[RoleName] += 1  # Probes run in threads, so each role throws dice of its own.
        dice = Random(f"{RoleName} {self.probes[RoleName]} {self.now}")
        if self.now < self.faults_until and dice.random() < self.probe_faults[0]:
            raise dice.choice([aws_error("Throttling", "GetRole"), ReadTimeoutError(endpoint_url="")])
        if RoleName not in self.roles and self.now >= self.shown_until.get(RoleName, 0):
            raise aws_error("NoSuchEntity", "GetRole")
        return {"Role": {"RoleName": RoleName}}


def _bytes(body):
    if isinstance(body, bytes):
        return body
    data = body.read()
    body.seek(0)  # The call may be sent again.
    return data


class _Pages(list):
    def search(self, field):
        return [item for page in self for item in page[field]]


class Client:
    """Stands in for boto3's clients, its paginators and its session. Every call goes to `send`."""

    region_name = "us-east-1"

    def __init__(self, send):
        self._send, self.session = send, self

    def __call__(self, *_):
        return self

    def __getattr__(self, operation):
        return lambda **params: self._send(operation, params)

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
        return _Pages([self.send(self.operation, params)])
