"""The topics' right to deliver to a queue or a function. Every other statement there stays as it is."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from botocore.exceptions import ClientError

from tfstate_guard.aws import Clients, error_code
from tfstate_guard_cli.common.terminal import UserError
from tfstate_guard_cli.subscribe.target import Target

_SNS = "sns.amazonaws.com"
_MISSING = ("AWS.SimpleQueueService.NonExistentQueue", "QueueDoesNotExist", "ResourceNotFoundException")


def _statement_id(topic_arn: str) -> str:
    return f"TfstateGuard{hashlib.sha256(topic_arn.encode()).hexdigest()[:16]}"


def queue_statement(queue_arn: str, topic_arn: str) -> dict[str, Any]:
    return {
        "Sid": _statement_id(topic_arn),
        "Effect": "Allow",
        "Principal": {"Service": _SNS},
        "Action": "sqs:SendMessage",
        "Resource": queue_arn,
        "Condition": {"ArnEquals": {"aws:SourceArn": topic_arn}},
    }


def _statements(policy: dict[str, Any]) -> list[dict[str, Any]]:
    found = policy.get("Statement", [])
    return found if isinstance(found, list) else [found]


class QueueGrants:
    def __init__(self, aws: Clients, target: Target) -> None:
        self._sqs, self._arn = aws("sqs", target.region), target.endpoint
        self._url = self._sqs.get_queue_url(QueueName=self._arn.split(":")[5])["QueueUrl"]

    def warnings(self) -> list[str]:
        if (key := self._attribute("KmsMasterKeyId")) and key.endswith("alias/aws/sqs"):
            raise UserError(
                "SNS can't deliver to a queue under alias/aws/sqs. Use SSE-SQS, or a key of your own."
            )
        return (
            [f"The queue's key {key} must allow {_SNS} kms:Decrypt and kms:GenerateDataKey."] if key else []
        )

    def add(self, topic_arn: str) -> bool:
        return self._set(topic_arn, [queue_statement(self._arn, topic_arn)])

    def remove(self, topic_arn: str) -> bool:
        return self._set(topic_arn, [])

    def _set(self, topic_arn: str, ours: Sequence[dict[str, Any]]) -> bool:
        policy = json.loads(self._attribute("Policy") or '{"Version": "2012-10-17"}')
        others = [each for each in _statements(policy) if each.get("Sid") != _statement_id(topic_arn)]
        if len(statements := [*others, *ours]) == len(_statements(policy)):
            return False
        text = json.dumps(policy | {"Statement": statements}) if statements else ""
        self._sqs.set_queue_attributes(QueueUrl=self._url, Attributes={"Policy": text})
        return True

    def _attribute(self, name: str) -> str:
        found = self._sqs.get_queue_attributes(QueueUrl=self._url, AttributeNames=["All"])
        return str(found["Attributes"].get(name) or "")


class FunctionGrants:
    def __init__(self, aws: Clients, target: Target) -> None:
        self._lambda, parts = aws("lambda", target.region), target.endpoint.split(":")
        self._function = {"FunctionName": parts[6]} | ({"Qualifier": parts[7]} if parts[7:] else {})
        self._lambda.get_function_configuration(**self._function)

    def warnings(self) -> list[str]:
        return []

    def add(self, topic_arn: str) -> bool:
        if self._has(topic_arn):
            return False
        self._lambda.add_permission(
            **self._function,
            StatementId=_statement_id(topic_arn),
            Action="lambda:InvokeFunction",
            Principal=_SNS,
            SourceArn=topic_arn,
        )
        return True

    def remove(self, topic_arn: str) -> bool:
        if had := self._has(topic_arn):
            self._lambda.remove_permission(**self._function, StatementId=_statement_id(topic_arn))
        return had

    def _has(self, topic_arn: str) -> bool:
        with suppress(self._lambda.exceptions.ResourceNotFoundException):  # It has no policy.
            policy = json.loads(self._lambda.get_policy(**self._function)["Policy"])
            return any(each.get("Sid") == _statement_id(topic_arn) for each in _statements(policy))
        return False


def grants_of(aws: Clients, target: Target) -> QueueGrants | FunctionGrants | None:
    """None if the queue or function doesn't exist."""
    try:
        return QueueGrants(aws, target) if target.protocol == "sqs" else FunctionGrants(aws, target)
    except ClientError as error:
        if error_code(error) not in _MISSING:
            raise
        return None
