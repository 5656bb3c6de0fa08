"""The real handler, on the events that AWS documents."""

import io
import json
import time

import msgspec
import pytest

from tests.support.world import SECRET, state, unprobeable
from tfstate_guard.guard.events import sweep_event
from tfstate_guard.handler import handler
from tfstate_guard.settings import MAX_RECEIVES, SETTINGS_VARIABLE
from tfstate_guard.telemetry import logger, metrics
from tfstate_guard_cli.sandbox.mapping import Context


def event(bucket, key, detail_type="Object Created"):
    detail = {
        "version": "0",
        "bucket": {"name": bucket},
        "object": {"key": key, "etag": "b1946ac9", "version-id": "IYV3p45BT0ac", "sequencer": "617f0829"},
        "request-id": "N4N7GDK58NMKJ12R",
        "requester": "123456789012",
        "reason": "PutObject" if detail_type == "Object Created" else "DeleteObject",
    }
    return json.dumps({"version": "0", "detail-type": detail_type, "source": "aws.s3", "detail": detail})


class Invoker:
    def __init__(self, world, monkeypatch):
        self.world, self.monkeypatch, self.log = world, monkeypatch, io.StringIO()
        self.sqs = world.aws("sqs")
        self.queue = self.sqs.create_queue(QueueName="by-hand")["QueueUrl"]
        world.configure(events_queue_url=self.queue)
        monkeypatch.setattr(logger.registered_handler, "stream", self.log)

    def __call__(self, *bodies, receives=1, age=60):
        """Returns the bodies of the messages that are kept."""
        metrics.clear_metrics()
        self.monkeypatch.setenv(SETTINGS_VARIABLE, msgspec.json.encode(self.world.settings).decode())
        for body in bodies:
            self.sqs.send_message(QueueUrl=self.queue, MessageBody=body)
        messages = self.sqs.receive_message(
            QueueUrl=self.queue, MaxNumberOfMessages=10, VisibilityTimeout=9999
        )["Messages"]
        records = [
            {
                "messageId": message["MessageId"],
                "receiptHandle": message["ReceiptHandle"],
                "body": message["Body"],
                "attributes": {
                    "ApproximateReceiveCount": str(receives),
                    "SentTimestamp": str(int((time.time() - age) * 1000)),
                },
            }
            for message in messages
        ]
        failed = {
            f["itemIdentifier"] for f in handler({"Records": records}, Context("arn"))["batchItemFailures"]
        }
        return [record["body"] for record in records if record["messageId"] in failed]

    def messages(self):
        return [json.loads(line)["message"] for line in self.log.getvalue().splitlines()]

    def redelivered(self):
        return len(self.sqs.receive_message(QueueUrl=self.queue).get("Messages", []))


@pytest.fixture
def invoke(world, monkeypatch):
    return Invoker(world, monkeypatch)


def metrics_in(capsys):
    return json.loads(capsys.readouterr().out.splitlines()[-1])


def test_one_bad_message_holds_up_no_other(world, invoke, capsys):
    locked, lost = (world.tracking(unprobeable(2), name) for name in ("locked", "lost a+b%20"))
    locked.lock()
    locked.save(state([], 6))
    lost.delete()
    malformed = [
        "not json",
        "[]",
        '{"Event": "s3:TestEvent"}',
        event("another", "k"),
        event(world.bucket, ""),
    ]
    waiting, deleted = event(world.bucket, locked.name), event(world.bucket, lost.name, "Object Deleted")

    assert invoke(*malformed, waiting, deleted, deleted) == [waiting]

    assert len(lost.guard_writes()) == 1
    assert sum(message.startswith("Dropped a malformed event: it is") for message in invoke.messages()) == 5
    assert SECRET not in invoke.log.getvalue()
    emitted = metrics_in(capsys)
    assert (emitted["Restores"], emitted["bucket"], "Failures" in emitted) == ([1], world.bucket, False)


def test_waiting_comes_back_soon_and_never_reaches_the_dead_letters(world, invoke):
    key = world.tracking(unprobeable(2))
    key.lock()
    key.save(state([], 6))
    waiting = event(world.bucket, key.name)

    assert invoke(waiting, receives=MAX_RECEIVES - 1) == []
    assert invoke(waiting) == [waiting]
    world.later(3)
    assert invoke.redelivered() == 1


def test_only_the_latest_write_of_a_long_run_keeps_its_event_waiting(world, invoke):
    key = world.tracking(unprobeable(2))
    key.lock()
    for serial in (6, 7, 8):
        key.save(state(unprobeable(serial), serial))
    events = [event(world.bucket, key.name).replace("IYV3p45BT0ac", version) for version in key.written[1:]]

    assert invoke(*events, sweep_event(world.bucket, key.name)) == events[-1:]


def test_the_function_tells_which_probe_roles_are_missing(world, invoke, monkeypatch):
    world.configure(accounts=("111111111111", "123456789012"))
    monkeypatch.setenv(SETTINGS_VARIABLE, msgspec.json.encode(world.settings).decode())
    assert handler({"task": "check-accounts"}, Context("arn")) == {"missing_roles": []}

    world.deny("AssumeRole")
    assert world.deployment.prober.missing_roles() == ["arn:aws:iam::111111111111:role/tfstate-guard-probe"]


def test_a_failure_is_counted_and_kept_for_the_dead_letters(world, invoke, capsys):
    world.configure(ledger_table="deleted")
    failing = event(world.bucket, "k")

    assert invoke(failing, receives=MAX_RECEIVES - 1) == [failing]

    assert metrics_in(capsys)["Failures"] == [1]
    assert "ResourceNotFoundException" in invoke.log.getvalue()


def test_a_freed_lock_file_brings_a_look_at_its_state(world, invoke):
    key = world.tracking(unprobeable(2))
    key.delete()
    invoke(event(world.bucket, f"{key.name}.tflock"))
    assert key.head() is None
    invoke(event(world.bucket, f"{key.name}.tflock", "Object Deleted"))
    assert key.head()


def test_keys_can_be_left_out(world, invoke):
    world.configure(exclude=("scratch/*",))
    keys = [world.tracking(unprobeable(2), name) for name in ("scratch/a/b", "prod/scratch/a")]
    for key in keys:
        key.delete()
    invoke(*(event(world.bucket, key.name) for key in keys))
    assert [bool(key.head()) for key in keys] == [False, True]


def test_an_object_that_is_no_state_is_logged_with_the_cause(world, invoke):
    world.key("notes").copy_over(SECRET.encode())
    invoke(event(world.bucket, "notes"))
    assert "This object is no state: it is not valid JSON" in invoke.log.getvalue()
    assert SECRET not in invoke.log.getvalue()
