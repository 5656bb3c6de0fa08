"""One alert, two topics: SNS drops the attributes of a message that differs by protocol."""

from typing import Any

import msgspec

from tfstate_guard.alerts import text as prose
from tfstate_guard.alerts.advice import advise
from tfstate_guard.alerts.alert import Alert
from tfstate_guard.settings import Settings
from tfstate_guard.text import printable


def publish(sns: Any, settings: Settings, alert: Alert) -> None:
    alert.next = [step.command for step in advise(alert)]
    filters = {"severity": alert.severity, "verdict": alert.verdict, "action": alert.action}
    if not alert.about_bucket:  # It concerns those who follow any prefix.
        filters["key"] = alert.key
    attributes = {
        name: {"DataType": "String", "StringValue": printable(text)} for name, text in filters.items()
    }
    for topic, message in (
        (settings.text_topic_arn, prose.body(alert)),
        (settings.json_topic_arn, msgspec.json.encode(alert).decode()),
    ):
        sns.publish(
            TopicArn=topic, Subject=prose.subject(alert), Message=message, MessageAttributes=attributes
        )
