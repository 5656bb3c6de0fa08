"""Invoking the handler as Lambda does."""

import io
import json
import time

import msgspec
import pytest

from tfstate_guard.handler import handler
from tfstate_guard.settings import SETTINGS_VARIABLE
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
