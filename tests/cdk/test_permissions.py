"""moto enforces no policy. So the real handler is led down every path, and its calls are held to the role."""

import json
import re
import time
from contextlib import contextmanager
from pathlib import Path

import boto3
import msgspec
import pytest

from tests.cdk.needs import PROBES, Need, grants_in, missing, needs, spare, table_arn
from tests.cdk.synthesized import Synthesized, unbundled_app
from tests.support.declared import expect
from tests.support.handler import Invoker, event
from tests.support.journals import CREATED, Apply
from tests.support.world import FOREIGN, aws_error, state, thing, unprobeable
from tfstate_guard import handler
from tfstate_guard.aws import Clients
from tfstate_guard.catalogue.known import CATALOGUE
from tfstate_guard.guard.events import summary_event
from tfstate_guard.settings import SETTINGS_VARIABLE
from tfstate_guard_cdk.__main__ import GuardStack
from tfstate_guard_cli.sandbox.cloud import ACCOUNT, REGION
from tfstate_guard_cli.sandbox.mapping import Context
from tfstate_guard_deploy.options import Options

OTHER = "222222222222"
# What AWS does in the function's name, by action and the start of the resource.
ON_ITS_BEHALF = {
    ("logs:CreateLogStream", "GuardHandlerLogs"): "Lambda opens the function's log.",
    ("logs:PutLogEvents", "GuardHandlerLogs"): "Lambda writes the log, and with it the metrics.",
    ("sqs:ReceiveMessage", "http"): "Lambda polls the queue.",
    ("sqs:DeleteMessage", "http"): "Lambda deletes the events that were handled.",
    ("sqs:GetQueueAttributes", "http"): "Lambda checks the queue when it starts to poll.",
    ("kms:Decrypt", "GuardTopicsKey"): "SNS decrypts the data key of an alert.",
    ("kms:GenerateDataKey", "GuardTopicsKey"): "SNS encrypts an alert.",
    ("kms:Decrypt", "arn:aws:kms"): "S3 decrypts a state, and DynamoDB a lock table.",
}


class Tour:
    """Each path ends with a check that it was really taken."""

    def __init__(self, world, monkeypatch):
        self.world, self.monkeypatch, self.needed, self.sent = world, monkeypatch, set(), set()
        self.invoker, self.refuse = Invoker(world, monkeypatch), None
        self.kms_key = world.aws("kms").create_key()["KeyMetadata"]["Arn"]
        world.configure(accounts=(OTHER,), lock_tables=(world.lock_table,))

    @contextmanager
    def recording(self):
        def record(model, params, **_):
            calls.append((model.service_model.service_name, model.name, dict(params)))
            if self.refuse and self.refuse(model.name, params):
                raise aws_error("AccessDenied", model.name)

        calls, recorded = [], Clients()
        recorded.session.events.register("provide-client-params", record)
        self.monkeypatch.setattr(handler, "Clients", lambda: recorded)
        handler._wire.cache_clear()
        yield
        handler._wire.cache_clear()
        self.needed |= {need for call in calls for need in needs(*call)}
        self.sent |= {operation for _, operation, _ in calls}

    def look(self, key):
        assert self.invoker(event(self.world.bucket, key.name)) == []
        return [(alert["verdict"], alert["action"], alert["held"]) for alert in self.world.alerts()]

    def task(self, name):
        self.monkeypatch.setenv(SETTINGS_VARIABLE, msgspec.json.encode(self.world.settings).decode())
        return handler.handler({"task": name}, Context("arn"))

    def restore_a_tagged_encrypted_state_under_both_locks(self):
        stored = {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": self.kms_key, "Tagging": "team=a"}
        key = self.world.tracking(unprobeable(2, "a"), "a", "both", **stored)
        key.copy_over(b"{")
        assert self.look(key) == [("corrupt", "restored", False)]
        assert key.s3.head_object(**key.where)["SSEKMSKeyId"] == self.kms_key
        key.delete()
        assert [action for _, action, _ in self.look(key)] == ["restored"]

    def meet_a_policy_that_is_newer_than_the_state(self):
        key = self.world.tracking(unprobeable(2, "d"), "older")
        key.delete()
        self.refuse = lambda operation, params: (
            operation == "PutObject" and "ServerSideEncryption" not in params
        )
        assert [action for _, action, _ in self.look(key)] == ["restored"]
        self.refuse = None

    def hold_a_wipe(self):
        key = self.world.tracking(self.world.roles("held"), "held", "both")
        key.run(state([], 6))
        assert self.look(key) == [("lost", "restored", True)]

    def repair_what_a_plan_did_not_declare(self):
        key = self.world.tracking(things := unprobeable(3, "b"), "repaired", "both")
        expect(self.world, key, b0="delete")
        key.run(state(things[2:], 6))
        assert self.look(key) == [("lost", "repaired", True)]

    def follow_a_move(self):
        key = self.world.tracking(roles := self.world.roles("moved"), "source")
        self.world.key("target").run(state(roles, 1, FOREIGN))
        key.run(state([], 6))
        assert self.look(key) == [("moved", "none", False)]

    def ask_another_account(self):
        assert self.task("check-accounts") == {"missing_roles": []}
        role = {"id": "far", "name": "far", "arn": f"arn:aws:iam::{OTHER}:role/far"}
        given = self.world.aws("sts").assume_role(RoleArn=role["arn"], RoleSessionName="test")["Credentials"]
        there = boto3.Session(given["AccessKeyId"], given["SecretAccessKey"], given["SessionToken"])
        there.client("iam").create_role(RoleName="far", AssumeRolePolicyDocument="{}")
        key = self.world.tracking([thing("aws_iam_role", "far", role)], "far")
        key.run(state([], 6))
        assert self.look(key) == [("lost", "restored", True)]

    def wait_for_a_lock(self):
        key = self.world.tracking(unprobeable(2, "c"), "locked", "table")
        key.lock()
        key.save(state(unprobeable(3, "c"), 6))
        assert self.invoker(event(self.world.bucket, key.name))

    def watch_a_journal(self):
        key = self.world.tracking(unprobeable(2, "e"), "killed")
        Apply(key, CREATED).beat(outcome="died")
        (message,) = (
            m for m in self.world.drain(self.world.settings.events_queue_url) if "Journal" in m.values()
        )
        assert self.invoker(json.dumps(message)) == []
        assert [alert["rule"] for alert in self.world.alerts()] == ["unsaved"]

    def sweep_and_give_notice(self):
        self.world.later(4000)
        self.world.aws("s3").put_bucket_notification_configuration(
            Bucket=self.world.bucket, NotificationConfiguration={}
        )
        assert self.task("sweep")["queued"]
        assert {alert["rule"] for alert in self.world.alerts()} == {"no-events", "stuck-lock"}

    def summarize(self):
        inbox = self.world.inbox()
        keys = [self.world.tracking(unprobeable(1, f"burst{n}"), f"burst/{n}") for n in range(5)]
        for key in keys:
            key.delete()
            self.look(key)
        self.world.later(180)
        assert self.invoker(summary_event(self.world.bucket)) == []
        assert "more alert" in self.world.drain(inbox)[-1]["Subject"]

    def granted(self, folder):
        """The role's grants, with this world's names in place of the stack's references."""
        settings = self.world.settings
        options = Options(
            bucket=settings.bucket,
            lock_tables=settings.lock_tables,
            accounts=settings.accounts,
            kms_keys=(self.kms_key,),
        )
        made = Synthesized(GuardStack(unbundled_app(folder), options))
        references, text = json.loads(made.one("AWS::SSM::Parameter")["Value"]), json.dumps(made.statements())
        names = {"AWS::Region": REGION, "AWS::AccountId": ACCOUNT}
        names[references["ledger_table"]] = table_arn(settings.ledger_table)
        for part in ("events_queue_url", "text_topic_arn", "json_topic_arn"):
            names[references[part]] = getattr(settings, part)
        for reference, name in names.items():
            text = text.replace(reference, name)
        return grants_in(json.loads(text))


def operations_in_the_source(aws):
    """Those that the runtime names, apart from the probes', which come from the catalogue."""
    files = (path for path in Path(handler.__file__).parent.rglob("*.py") if "catalogue" not in path.parts)
    source = "".join(path.read_text(encoding="utf-8") for path in files)
    called = set(re.findall(r'(?:\.|(?<=get_paginator\()")(\w+)[(",]', source))
    methods = [aws(name).meta.method_to_api_mapping for name in ("s3", "dynamodb", "sqs", "sns", "sts")]
    return {by_name[name] for by_name in methods for name in called & by_name.keys()}


def test_the_role_allows_all_that_the_handler_sends_and_nothing_else(world, monkeypatch, tmp_path):
    tour = Tour(world, monkeypatch)
    with tour.recording():
        tour.restore_a_tagged_encrypted_state_under_both_locks()
        tour.meet_a_policy_that_is_newer_than_the_state()
        tour.hold_a_wipe()
        tour.repair_what_a_plan_did_not_declare()
        tour.follow_a_move()
        tour.ask_another_account()
        tour.wait_for_a_lock()
        tour.watch_a_journal()
        tour.sweep_and_give_notice()
        tour.summarize()
    # A call that is added to the runtime needs a stop on the tour.
    written = operations_in_the_source(world.aws)
    assert written - tour.sent == set()
    assert tour.sent - written <= {operation for _, operation in PROBES}
    granted, needed = tour.granted(tmp_path), tour.needed
    calls = [call for kind in CATALOGUE.values() for call in kind.calls]
    needed |= {Need(p.action, p.iam_resource.replace("{@partition}", "aws")) for p in calls}

    assert missing(needed, granted) == set()
    unused = {(grant.action, grant.resource) for grant in spare(needed, granted)}
    explained = {
        (action, resource): reason
        for (known, start), reason in ON_ITS_BEHALF.items()
        for action, resource in unused
        if action == known and resource.startswith(start)
    }
    assert unused - explained.keys() == set()
    assert set(explained.values()) == set(ON_ITS_BEHALF.values())

    # The comparison can fail, both ways.
    for action in ("s3:GetObjectVersion", "s3:PutObjectTagging", "dynamodb:Scan", "kms:GenerateDataKey"):
        narrower = {grant for grant in granted if grant.action != action}
        assert {need.action for need in missing(needed, narrower)} == {action}
    erasing = grants_in([{"Effect": "Allow", "Action": "s3:DeleteObjectVersion", "Resource": "*"}])
    assert spare(needed, granted | erasing) - spare(needed, granted) == erasing
    elsewhere = {"TableName": world.lock_table, "Key": {"LockID": {"S": "another-bucket/key"}}}
    assert missing(needs("dynamodb", "DeleteItem", elsewhere), granted)


@pytest.mark.parametrize("locking", ["file", "table"])
def test_a_restore_works_under_object_lock_and_every_put_has_a_checksum(world, locking):
    retention = {"DefaultRetention": {"Mode": "COMPLIANCE", "Days": 1}}
    s3, bucket = world.aws("s3"), "write-once"
    s3.create_bucket(Bucket=bucket, ObjectLockEnabledForBucket=True)
    s3.put_object_lock_configuration(
        Bucket=bucket, ObjectLockConfiguration={"ObjectLockEnabled": "Enabled", "Rule": retention}
    )
    world.bucket = bucket
    world.configure(bucket=bucket)
    checksums = []

    def note_checksum(request, **_):
        checksums.append(any("checksum" in name.lower() for name in request.headers))

    guard_events = world.guard_aws("s3").meta.events
    key = world.tracking(unprobeable(2), locking=locking)
    key.copy_over(b"{")
    guard_events.register("before-send.s3.PutObject", note_checksum)
    try:
        assert [alert["action"] for alert in key.look()] == ["restored"]
    finally:
        guard_events.unregister("before-send.s3.PutObject", note_checksum)

    assert (json.loads(key.head()), key.locks()) == (json.loads(state(unprobeable(2), 6)), {})
    assert checksums == [True] * (2 if locking == "file" else 1)
    assert s3.head_object(**key.where)["ObjectLockRetainUntilDate"].timestamp() > time.time()
