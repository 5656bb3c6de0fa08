"""What a guard consists of, as plain data, for CDK, Terraform and the sandbox. `permissions` has its IAM."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tfstate_guard import settings

# Every key is a string, and every index projects keys only.
LEDGER_PARTITION_KEY, LEDGER_SORT_KEY, LEDGER_EXPIRY = "pk", "sk", "expires"
LEDGER_INDEXES = {settings.HEADS_INDEX: settings.HEAD_ATTRIBUTE}
# Of the events' queue, and of its dead letters.
QUEUE_SECONDS = {"VisibilityTimeout": settings.VISIBILITY_SECONDS, "MessageRetentionPeriod": 14 * 86400}
SWEEP_EVENT = {"task": "sweep"}
GUARD_DIMENSIONS = {"service": "tfstate-guard", "bucket": "{bucket}"}
# Set on the mapping, because reserved concurrency fails to deploy in a new account.
MAX_CONCURRENCY = 10
LOG_DAYS = 90
TOPIC_DISPLAY_NAME = "tfstate-guard"
SERIOUS = ["warning", "critical"]  # The severities that `emails` and the chats get.
CHATS = {"Slack": "slack_secret", "Teams": "teams_secret"}  # Each with its setting.
DESCRIPTIONS = {
    "settings": "Tells the tfstate-guard command where this bucket's guard is.",
    "keys": "A part of tfstate-guard's setting `keys`.",
    "rule": "Sends a state bucket's writes and deletes to tfstate-guard.",
    "sweep": "Has tfstate-guard look for writes whose events were lost, and for stuck locks.",
    "topics_key": "Encrypts tfstate-guard's alerts.",
    "pipeline": "Lets a pipeline use `tfstate-guard run` and `expect`.",
}


class Function(NamedTuple):
    description: str
    handler: str
    memory_size: int
    timeout: int  # In seconds.


GUARD_FUNCTION = Function(
    "tfstate-guard: judges each write to a state bucket, and restores a lost state.",
    "tfstate_guard.handler.handler",
    settings.FUNCTION_MEMORY_MB,
    settings.FUNCTION_TIMEOUT_SECONDS,
)


def chat_function(service: str) -> Function:
    description = f"tfstate-guard: posts alerts and alarms to {service}."
    return Function(description, "tfstate_guard.chat.handler", 256, 60)


def ledger_table() -> dict[str, Any]:
    """As CreateTable takes it, but for the name."""
    return table(LEDGER_PARTITION_KEY, LEDGER_SORT_KEY, **LEDGER_INDEXES)


def table(*keys: str, **indexes: str) -> dict[str, Any]:
    def schema(*names: str) -> list[dict[str, str]]:
        return [{"AttributeName": a, "KeyType": "RANGE" if n else "HASH"} for n, a in enumerate(names)]

    secondary = [
        {"IndexName": index, "KeySchema": schema(key), "Projection": {"ProjectionType": "KEYS_ONLY"}}
        for index, key in indexes.items()
    ]
    attributes = dict.fromkeys([*keys, *indexes.values()])
    return {
        "KeySchema": schema(*keys),
        "AttributeDefinitions": [{"AttributeName": a, "AttributeType": "S"} for a in attributes],
        "BillingMode": "PAY_PER_REQUEST",
        **({"GlobalSecondaryIndexes": secondary} if secondary else {}),
    }


def event_pattern(bucket: str) -> dict[str, Any]:
    return {
        "source": ["aws.s3"],
        "detail-type": ["Object Created", "Object Deleted"],
        "detail": {"bucket": {"name": [bucket]}},
    }


class Alarm(NamedTuple):
    """Braces stand for the names that a deployment gives its parts."""

    metric: tuple[str, str, dict[str, str]]  # Its namespace, name and dimensions.
    fault: str
    advice: str = "Run: aws logs tail {logs} --since 1h"
    statistic: str = "Sum"

    def named(self, names: Mapping[str, str]) -> dict[str, Any]:
        namespace, metric, dimensions = self.metric
        return {
            "description": f"tfstate-guard for s3://{{bucket}} {self.fault}. {self.advice}".format_map(names),
            "namespace": namespace,
            "metric": metric,
            "statistic": self.statistic,
            "dimensions": {dimension: value.format_map(names) for dimension, value in dimensions.items()},
        }


_ERRORS = "AWS/Lambda", "Errors", {"FunctionName": "{function}"}
# These fire on any count. None watches a message's age: waiting for a lock is no failure.
ALARMS = {
    "Errors": Alarm(_ERRORS, "crashed or timed out, and will try again"),
    "Failures": Alarm(
        (settings.METRICS_NAMESPACE, settings.FAILURES_METRIC, GUARD_DIMENSIONS),
        "failed on a write or an alert",
    ),
    "DeadLetters": Alarm(
        ("AWS/SQS", "ApproximateNumberOfMessagesVisible", {"QueueName": "{dead_letters}"}),
        "gave up on some writes, which are in {dead_letters_url}",
        statistic="Maximum",
    ),
    "FailedDeliveries": Alarm(
        ("AWS/Events", "FailedInvocations", {"RuleName": "{rule}"}),
        "missed writes that EventBridge could not deliver",
        "Check the policy of {queue_url}",
    ),
}
CHAT_ALARM = Alarm(_ERRORS, "could not post to {service}")
# Longer than a retry takes to come round, so that a lasting fault is one alarm and not many.
ALARM_MINUTES = 15
# This one fires when so many sweeps in a row are missing.
MISSED_SWEEPS = 3
SWEEP_ALARM = Alarm(
    (settings.METRICS_NAMESPACE, settings.SWEEPS_METRIC, GUARD_DIMENSIONS),
    "has stopped sweeping, so a lost event stays lost",
)
# A new alarm also judges the time before it existed. That counts as swept, or it would fire at once.
SWEEPS_EXPRESSION = "IF(EPOCH(sweeps) < {deployed_at}, 1, FILL(sweeps, 0))"
