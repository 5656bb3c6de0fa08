"""What Lambda's SQS event source mapping does: receive a batch, invoke, delete what succeeded."""

import time
import traceback
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tfstate_guard.settings import BATCH_SIZE, FUNCTION_MEMORY_MB, FUNCTION_TIMEOUT_SECONDS
from tfstate_guard_cli.common.subscriptions import queue_attributes

# A long poll costs moto nothing while the queue is empty. It must end before the client's read timeout.
_POLL_SECONDS = 10


@dataclass
class Context:
    invoked_function_arn: str
    function_name: str = "tfstate-guard"
    memory_limit_in_mb: int = FUNCTION_MEMORY_MB
    aws_request_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    _started: float = field(default_factory=time.monotonic)

    def get_remaining_time_in_millis(self) -> int:
        return max(0, int((self._started + FUNCTION_TIMEOUT_SECONDS - time.monotonic()) * 1000))


def deliver_batch(sqs: Any, url: str, handler: Callable[[dict[str, Any]], Any]) -> None:
    """If the handler raises or gives None, the whole batch returns after its visibility timeout."""
    messages = sqs.receive_message(
        QueueUrl=url,
        MaxNumberOfMessages=BATCH_SIZE,
        WaitTimeSeconds=_POLL_SECONDS,
        MessageSystemAttributeNames=["All"],
    ).get("Messages")
    if not messages:
        return
    arn, response = queue_attributes(sqs, url)["QueueArn"], None
    try:
        response = handler({"Records": [_record(message, arn) for message in messages]})
    except Exception:
        traceback.print_exc()
    if response is None:
        return
    failed = {item["itemIdentifier"] for item in response.get("batchItemFailures") or ()}
    if done := [m for m in messages if m["MessageId"] not in failed]:
        entries = [{"Id": m["MessageId"], "ReceiptHandle": m["ReceiptHandle"]} for m in done]
        sqs.delete_message_batch(QueueUrl=url, Entries=entries)


def _record(message: dict[str, Any], queue_arn: str) -> dict[str, Any]:
    return {
        "messageId": message["MessageId"],
        "receiptHandle": message["ReceiptHandle"],
        "body": message["Body"],
        "attributes": message["Attributes"],
        "messageAttributes": {},
        "md5OfBody": message["MD5OfBody"],
        "eventSource": "aws:sqs",
        "eventSourceARN": queue_arn,
        "awsRegion": queue_arn.split(":")[3],
    }
