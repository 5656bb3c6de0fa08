"""The topics' right to deliver to a queue or a function. Every other statement there stays as it is."""

import json

from tfstate_guard.aws import Clients, ignoring
from tfstate_guard.errors import UserError
from tfstate_guard_cli.common.subscriptions import queue_attributes, queue_statement, statement_id
from tfstate_guard_cli.subscribe.target import Target

_SNS = "sns.amazonaws.com"
_NO_POLICY = '{"Version": "2012-10-17"}'
_MISSING = ("AWS.SimpleQueueService.NonExistentQueue", "QueueDoesNotExist", "ResourceNotFoundException")


class QueueGrants:
    def __init__(self, aws: Clients, target: Target) -> None:
        self._sqs, self._arn = aws("sqs", target.region), target.endpoint
        self._url = self._sqs.get_queue_url(QueueName=self._arn.split(":")[5])["QueueUrl"]

    def warnings(self) -> list[str]:
        if not (key := queue_attributes(self._sqs, self._url).get("KmsMasterKeyId")):
            return []
        if key.endswith("alias/aws/sqs"):
            raise UserError(
                "SNS can't deliver to a queue under alias/aws/sqs. Use SSE-SQS, or a key of your own."
            )
        return [f"The queue's key {key} must allow {_SNS} kms:Decrypt and kms:GenerateDataKey."]

    def set(self, topic_arn: str, *, granted: bool) -> bool:
        """Returns whether that changed anything."""
        ours = [queue_statement(self._arn, topic_arn)] if granted else []
        policy = json.loads(queue_attributes(self._sqs, self._url).get("Policy") or _NO_POLICY)
        before = found if isinstance(found := policy.get("Statement", []), list) else [found]
        others = [each for each in before if each.get("Sid") != statement_id(topic_arn)]
        if len(statements := [*others, *ours]) == len(before):
            return False
        text = json.dumps(policy | {"Statement": statements}) if statements else ""
        self._sqs.set_queue_attributes(QueueUrl=self._url, Attributes={"Policy": text})
        return True


class FunctionGrants:
    def __init__(self, aws: Clients, target: Target) -> None:
        self._lambda, parts = aws("lambda", target.region), target.endpoint.split(":")
        self._function = {"FunctionName": parts[6]} | ({"Qualifier": parts[7]} if parts[7:] else {})
        self._lambda.get_function_configuration(**self._function)

    def warnings(self) -> list[str]:
        return []

    def set(self, topic_arn: str, *, granted: bool) -> bool:
        if self._has(topic_arn) == granted:
            return False
        ours = self._function | {"StatementId": statement_id(topic_arn)}
        if granted:
            self._lambda.add_permission(
                **ours, Action="lambda:InvokeFunction", Principal=_SNS, SourceArn=topic_arn
            )
        else:
            self._lambda.remove_permission(**ours)
        return True

    def _has(self, topic_arn: str) -> bool:
        with ignoring(*_MISSING):  # It has no policy.
            policy = json.loads(self._lambda.get_policy(**self._function)["Policy"])
            return any(each.get("Sid") == statement_id(topic_arn) for each in policy["Statement"])
        return False


def grants_of(aws: Clients, target: Target) -> QueueGrants | FunctionGrants | None:
    """None if the queue or function doesn't exist."""
    with ignoring(*_MISSING):
        return QueueGrants(aws, target) if target.protocol == "sqs" else FunctionGrants(aws, target)
    return None
