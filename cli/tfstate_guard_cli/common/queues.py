"""SQS queues, and the statement that lets a topic deliver to one."""

import hashlib
import json
from typing import Any


def queue_attributes(sqs: Any, url: str) -> dict[str, str]:
    return dict(sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"])


def dead_letters_arn(attributes: dict[str, str]) -> str | None:
    redrive: dict[str, str] = json.loads(attributes.get("RedrivePolicy") or "{}")
    return redrive.get("deadLetterTargetArn")


def statement_id(topic_arn: str) -> str:
    return f"TfstateGuard{hashlib.sha256(topic_arn.encode()).hexdigest()[:16]}"


def queue_statement(queue_arn: str, topic_arn: str) -> dict[str, Any]:
    return {
        "Sid": statement_id(topic_arn),
        "Effect": "Allow",
        "Principal": {"Service": "sns.amazonaws.com"},
        "Action": "sqs:SendMessage",
        "Resource": queue_arn,
        "Condition": {"ArnEquals": {"aws:SourceArn": topic_arn}},
    }
