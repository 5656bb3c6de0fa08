"""What a guard consists of, as plain data, for CDK and the sandbox. `permissions` has its IAM statements."""

from typing import Any, NamedTuple

from tfstate_guard import settings

# Every key is a string, and every index projects keys only.
LEDGER_PARTITION_KEY, LEDGER_SORT_KEY, LEDGER_EXPIRY = "pk", "sk", "expires"
LEDGER_INDEXES = {settings.HEADS_INDEX: settings.HEAD_ATTRIBUTE}
# Of the events' queue, and of its dead letters.
QUEUE_SECONDS = {"VisibilityTimeout": settings.VISIBILITY_SECONDS, "MessageRetentionPeriod": 14 * 86400}
SWEEP_EVENT = {"task": "sweep"}
GUARD_DIMENSIONS = {"service": "tfstate-guard", "bucket": "{bucket}"}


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

    @property
    def description(self) -> str:
        return f"tfstate-guard for s3://{{bucket}} {self.fault}. {self.advice}"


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
