"""What Lambda's SQS event source mapping does: receive a batch, invoke, delete what succeeded."""

import time
import traceback
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tfstate_guard.settings import BATCH_SIZE, FUNCTION_MEMORY_MB, FUNCTION_TIMEOUT_SECONDS
from tfstate_guard_cli.common.queues import queue_attributes

Handler = Callable[[dict[str, Any], Any], Any]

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


class Mapping:
    def __init__(self, sqs: Any, queue_url: str, handler: Handler) -> None:
        self._sqs, self._url, self._handler = sqs, queue_url, handler
        self._arn = queue_attributes(sqs, queue_url)["QueueArn"]
        self._region, self._account = self._arn.split(":")[3:5]

    def deliver_batch(self) -> None:
        messages = self._sqs.receive_message(
            QueueUrl=self._url,
            MaxNumberOfMessages=BATCH_SIZE,
            WaitTimeSeconds=_POLL_SECONDS,
            MessageSystemAttributeNames=["All"],
        ).get("Messages")
        if not messages or (response := self.invoke({"Records": [*map(self._record, messages)]})) is None:
            return  # If the handler raised, the whole batch returns after its visibility timeout.
        failed = {item["itemIdentifier"] for item in response.get("batchItemFailures") or ()}
        if done := [m for m in messages if m["MessageId"] not in failed]:
            entries = [{"Id": m["MessageId"], "ReceiptHandle": m["ReceiptHandle"]} for m in done]
            self._sqs.delete_message_batch(QueueUrl=self._url, Entries=entries)

    def invoke(self, event: dict[str, Any]) -> Any:
        """None if the handler raised, which Lambda logs."""
        context = Context(f"arn:aws:lambda:{self._region}:{self._account}:function:{Context.function_name}")
        try:
            return self._handler(event, context) or {}
        except Exception:
            traceback.print_exc()
            return None

    def _record(self, message: dict[str, Any]) -> dict[str, Any]:
        return {
            "messageId": message["MessageId"],
            "receiptHandle": message["ReceiptHandle"],
            "body": message["Body"],
            "attributes": message["Attributes"],
            "messageAttributes": {},
            "md5OfBody": message["MD5OfBody"],
            "eventSource": "aws:sqs",
            "eventSourceARN": self._arn,
            "awsRegion": self._region,
        }
