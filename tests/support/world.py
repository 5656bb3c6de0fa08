"""A guarded bucket in moto, with stand-ins for the people and programs that write to it."""

import base64
import hashlib
import json
import uuid
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import msgspec
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord
from botocore.exceptions import ClientError

from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.reconcile import reconcile
from tfstate_guard.guard.sweep import sweep
from tfstate_guard.guard.worker import Worker
from tfstate_guard.ledger.lease import RetryLater
from tfstate_guard_cli.sandbox.provision import subscribe_queue

SECRET = "hunter2-Zq81"
LINEAGE = "11111111-1111-1111-1111-111111111111"
HOLD_ENTRY = "held_by_tfstate_guard"
FOREIGN = "22222222-2222-2222-2222-222222222222"


def thing(kind, name, attributes, **instance):
    return {"type": kind, "name": name, "instance": {"attributes": attributes, **instance}}


def password(name="db"):
    return thing("random_string", name, {"id": SECRET, "result": SECRET})


def generated(value=SECRET, name="db"):
    return thing(
        "random_password", name, {"id": "none", "result": value}, sensitive_attributes=marks("result")
    )


def leaks(text):
    """Whether it has the canary, plain or encoded."""
    forms = (
        SECRET,
        SECRET.replace("-", "%2D"),
        base64.b64encode(SECRET.encode()).decode(),
        SECRET.encode().hex(),
    )
    return any(form.lower() in text.lower() for form in forms)


def marks(*names):
    return [[{"type": "get_attr", "value": name}] for name in names]


def vm(name, id, /, **attributes):
    return thing("google_compute_instance", name, {"id": id, **attributes})


def at(name, found, **instance):
    """The same object at another address, or with these fields."""
    return found | {"name": name, "instance": found["instance"] | instance}


def unprobeable(count, prefix="vm"):
    return [
        thing("google_compute_instance", f"{prefix}{n}", {"id": f"{prefix}-{n}", "key": SECRET})
        for n in range(count)
    ]


class Sensitive(msgspec.Struct):
    """An output's value."""

    value: object


def _output(value):
    if isinstance(value, Sensitive):
        return {"value": value.value, "type": "string", "sensitive": True}
    return {"value": value, "type": "string"}


def state(things, serial, lineage=LINEAGE, **outputs):
    resources = {}
    for each in things:
        resources.setdefault((each["type"], each["name"]), []).append(each["instance"])
    document = {
        "version": 4,
        "terraform_version": "1.15.5",
        "serial": serial,
        "lineage": lineage,
        "outputs": {name: _output(value) for name, value in outputs.items()},
        "resources": [
            {
                "mode": "managed",
                "type": kind,
                "name": name,
                "provider": f'provider["registry.terraform.io/hashicorp/{kind.split("_")[0]}"]',
                "instances": instances,
            }
            for (kind, name), instances in resources.items()
        ],
    }
    return json.dumps(document, indent=2).encode()


def ids_in(data):
    resources = (r for r in json.loads(data)["resources"] if r["name"] != HOLD_ENTRY)
    return sorted(i["attributes"]["id"] for r in resources for i in r["instances"])


def encrypted(size, serial, lineage=LINEAGE):
    document = {"serial": serial, "lineage": lineage, "meta": {}, "encrypted_data": "A" * size}
    return json.dumps(document | {"encryption_version": "v0"}).encode()


def legacy(serial, names=("vm",)):
    """As Terraform 0.11 wrote it."""
    kind = "google_compute_instance"
    modules = [
        {"path": ["root"], "resources": {f"{kind}.{n}": {"type": kind, "primary": {"id": n}} for n in names}}
    ]
    return json.dumps({"version": 3, "serial": serial, "lineage": LINEAGE, "modules": modules}).encode()


def md5(data):
    return hashlib.md5(data).hexdigest()


def aws_error(code, operation, message=""):
    return ClientError({"Error": {"Code": code, "Message": message}}, operation)


class Key:
    def __init__(self, world, name, locking, table=None):
        self.world, self.name, self.table = world, name, table or world.lock_table
        self.uses_file, self.uses_table = locking in ("file", "both"), locking in ("table", "both")
        self.s3, self.dynamodb = world.aws("s3"), world.aws("dynamodb")
        self.where = {"Bucket": world.bucket, "Key": name}
        self.lock_file = {"Bucket": world.bucket, "Key": f"{name}.tflock"}
        self.address = f"s3://{world.bucket}/{name}"
        self.written = []

    def _item(self, suffix=""):
        return {"LockID": {"S": f"{self.world.bucket}/{self.name}{suffix}"}}

    def lock(self, operation="OperationTypeApply"):
        created = datetime.now(UTC).isoformat()
        info = json.dumps(
            {"ID": str(uuid.uuid4()), "Operation": operation, "Who": "ci@runner", "Created": created}
        )
        if self.uses_file:
            self.s3.put_object(**self.lock_file, Body=info, IfNoneMatch="*")
        if self.uses_table:
            self.dynamodb.put_item(
                TableName=self.table,
                Item=self._item() | {"Info": {"S": info}},
                ConditionExpression="attribute_not_exists(LockID)",
            )

    def unlock(self):
        if self.uses_file:
            self.s3.delete_object(**self.lock_file)
        if self.uses_table:
            self.dynamodb.delete_item(TableName=self.table, Key=self._item())

    @contextmanager
    def locked(self, operation="OperationTypeApply"):
        self.lock(operation)
        yield
        self.unlock()
        self.world.later(2)

    def save(self, data, **options):
        """One snapshot, as Terraform saves it."""
        self.written.append(
            self.s3.put_object(**self.where, Body=data, ContentType="application/json", **options)[
                "VersionId"
            ]
        )
        if self.uses_table:
            item = self._item("-md5") | {"Digest": {"S": md5(data)}}
            self.dynamodb.put_item(TableName=self.table, Item=item)

    def run(self, *snapshots, operation="OperationTypeApply", **options):
        with self.locked(operation):
            for data in snapshots:
                self.save(data, **options)

    def copy_over(self, data, **options):
        self.written.append(self.s3.put_object(**self.where, Body=data, **options)["VersionId"])
        self.world.later(2)

    def delete(self):
        self.written.append(self.s3.delete_object(**self.where)["VersionId"])
        self.world.later(2)

    def look(self, seconds_left=lambda: 180):
        """Runs the guard on this key, and returns the alerts that it published."""
        reconcile(self.world.deployment, self.name, seconds_left)
        self.world.deliver()
        return self.world.alerts()

    def waits(self):
        try:
            reconcile(self.world.deployment, self.name, lambda: 180)
        except RetryLater:
            return True
        finally:
            self.world.deliver()
        return False

    def head(self):
        with suppress(self.s3.exceptions.NoSuchKey):
            return self.s3.get_object(**self.where)["Body"].read()
        return None

    def ids(self):
        return ids_in(self.head())

    def guard_writes(self):
        page = self.s3.list_object_versions(Bucket=self.world.bucket, Prefix=self.name)
        listed = page.get("Versions", []) + page.get("DeleteMarkers", [])
        return [
            v["VersionId"] for v in listed if v["Key"] == self.name and v["VersionId"] not in self.written
        ]

    def locks(self):
        found = {}
        with suppress(self.s3.exceptions.NoSuchKey):
            found["file"] = json.load(self.s3.get_object(**self.lock_file)["Body"])
        if item := self.dynamodb.get_item(TableName=self.table, Key=self._item()).get("Item"):
            found["table"] = json.loads(item["Info"]["S"])
        return found

    def holds(self):
        """The guard's, by their form."""
        locks = [kind for kind, lock in self.locks().items() if lock["Operation"] == "tfstate-guard"]
        return locks + ["entry"] * (HOLD_ENTRY.encode() in (self.head() or b""))

    def digest(self):
        item = self.dynamodb.get_item(TableName=self.table, Key=self._item("-md5")).get("Item")
        return item and item["Digest"]["S"]


class World:
    def __init__(self, aws, guard_aws, clock, sandbox):
        self.aws, self.guard_aws, self.clock = aws, guard_aws, clock
        self.sandbox = sandbox
        self.bucket, self.lock_table = self.sandbox.settings.bucket, self.sandbox.lock_table
        self.calls = guard_aws.calls
        self.settings = self.sandbox.settings
        self._endings = []
        self.configure()
        self.later(2)

    def configure(self, **changes):
        self.settings = msgspec.structs.replace(self.settings, **changes)
        self.deployment = GuardedBucket(self.guard_aws, self.settings.bucket, self.settings)

    def later(self, seconds):
        self.clock.shift(seconds)

    def key(self, name="prod/terraform.tfstate", locking="file", table=None):
        return Key(self, name, locking, table)

    def tracking(self, things, name="prod/terraform.tfstate", locking="file", **options):
        """A key whose first state, at serial 5, the guard has seen."""
        key = self.key(name, locking)
        key.run(state(things, 5), **options)
        assert key.look() == []
        self.calls.clear()
        return key

    def roles(self, *names):
        made = [self.aws("iam").create_role(RoleName=n, AssumeRolePolicyDocument="{}")["Role"] for n in names]
        return [
            thing(
                "aws_iam_role",
                role["RoleName"],
                {"id": role["RoleName"], "name": role["RoleName"], "arn": role["Arn"], "description": SECRET},
            )
            for role in made
        ]

    def destroy(self, roles):
        for role in roles:
            self.aws("iam").delete_role(RoleName=role["instance"]["attributes"]["id"])

    def deliver(self):
        """As the worker does after a look that has left something in the outbox."""
        outbox = self.deployment.ledger.outbox
        if outbox.added:
            assert self.deployment.delivery(print).send(None)
            outbox.added.clear()

    def queue_message(self, key, text):
        """In the outbox, with no incident behind it."""
        self.aws("dynamodb").put_item(
            **self.deployment.ledger.outbox.adding(key, msgspec.Raw(text.encode()))["Put"]
        )

    def alerts(self):
        bodies = self.drain(self.sandbox.alerts_queue_url)
        assert not leaks(json.dumps(bodies))
        self._endings += [body for body in bodies if body.get("event") == "ended"]
        return [body for body in bodies if body.get("event") != "ended"]

    def endings(self):
        """The follow-ups since the last call. There must be no other message."""
        assert self.alerts() == []
        endings, self._endings = self._endings, []
        return endings

    def sweep(self):
        """With the looks that it queues. Returns the alerts."""
        sweep(self.deployment, lambda: 180)
        for event in self.drain(self.settings.events_queue_url):
            if key := event.get("detail", {}).get("object", {}).get("key"):
                with suppress(RetryLater):
                    reconcile(self.deployment, key.removesuffix(".tflock"), lambda: 180)
        self.deliver()
        return self.alerts()

    def serve(self, seconds=0):
        """As the function serves its queue, now and for so long. Returns the alerts."""
        sqs, url = self.aws("sqs"), self.settings.events_queue_url
        asking = {"QueueUrl": url, "MessageSystemAttributeNames": ["All"]}
        for second in range(seconds + 1):
            self.later(bool(second))
            while messages := sqs.receive_message(**asking).get("Messages"):
                body, receipt, attributes = (messages[0][n] for n in ("Body", "ReceiptHandle", "Attributes"))
                record = SQSRecord({"body": body, "receiptHandle": receipt, "attributes": attributes})
                with suppress(RetryLater):
                    Worker(self.deployment, lambda: 180).handle(record)
                    sqs.delete_message(QueueUrl=url, ReceiptHandle=receipt)
        return self.alerts()

    def inbox(self):
        """A queue for what people get."""
        return subscribe_queue(self.aws, "people", self.settings.text_topic_arn, raw=False)

    def drain(self, url):
        sqs, bodies = self.aws("sqs"), []
        while messages := sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10).get("Messages"):
            for message in messages:
                bodies.append(json.loads(message["Body"]))
                sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
        return bodies

    def ledger(self):
        return self.aws("dynamodb").scan(TableName=self.settings.ledger_table)["Items"]

    def before(self, operation, action, *, when=lambda params: True, once=True):
        """Runs `action` just before the guard makes such a call. It may raise in AWS's place."""

        def hook(name, params):
            if name == operation and when(params):
                if once:
                    self.guard_aws.before.remove(hook)
                action()

        self.guard_aws.before.append(hook)

    def deny(self, operation, code="AccessDenied", message="", **options):
        def refuse():
            raise aws_error(code, operation, message)

        self.before(operation, refuse, **{"once": False, **options})
