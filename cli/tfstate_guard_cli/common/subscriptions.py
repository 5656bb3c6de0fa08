"""A guard's subscriptions, their filters, and the queues that they deliver to."""

import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.settings import Settings
from tfstate_guard.text import printable

SEVERITIES = ["info", "warning", "critical"]
HIDDEN = "****"  # How SNS lists a password.


class Subscription(Struct):
    topic: str  # text, json or alarms.
    protocol: str
    endpoint: str
    arn: str | None  # SNS lists none until it is confirmed.
    pending: bool
    filter: dict[str, Any] | None = None


def without_password(endpoint: str) -> str:
    return re.sub(r"^(https?://[^/:@]*):[^/]*@", rf"\1:{HIDDEN}@", endpoint)


def topics(settings: Settings) -> dict[str, str]:
    named = {"text": settings.text_topic_arn, "json": settings.json_topic_arn}
    return named | ({"alarms": settings.alarms_topic_arn} if settings.alarms_topic_arn else {})


def list_subscriptions(guard: GuardedBucket) -> list[Subscription]:
    sns, found = guard.aws("sns"), []
    for topic, topic_arn in topics(guard.settings).items():
        pages = sns.get_paginator("list_subscriptions_by_topic").paginate(TopicArn=topic_arn)
        for item in pages.search("Subscriptions[?SubscriptionArn != 'Deleted']"):
            each = Subscription(
                topic, item["Protocol"], without_password(item["Endpoint"]), None, pending=True
            )
            if (arn := item["SubscriptionArn"]).startswith("arn:"):
                each.arn, each.pending = arn, False
                # Only its owner may read a subscription.
                if item.get("Owner") in (None, "", guard.settings.account):
                    attributes = sns.get_subscription_attributes(SubscriptionArn=arn)["Attributes"]
                    each.filter = json.loads(attributes.get("FilterPolicy") or "{}")
            found.append(each)
    return found


def filter_policy(severity: str, prefixes: Sequence[str]) -> dict[str, Any]:
    policy: dict[str, Any] = {"severity": SEVERITIES[SEVERITIES.index(severity) :]}
    if prefixes:  # A notice about the whole bucket names no key, and concerns every prefix.
        policy["key"] = [*({"prefix": printable(prefix)} for prefix in prefixes), {"exists": False}]
    return policy


def in_words(policy: dict[str, Any] | None) -> str:
    if not policy:
        return "filter not shown" if policy is None else "everything"
    prefixes = [
        rule["prefix"] for rule in policy.get("key", []) if isinstance(rule, dict) and "prefix" in rule
    ]
    for severity in SEVERITIES:
        if policy == filter_policy(severity, prefixes):
            return f"{severity} and up" + (f", under {', '.join(prefixes)}" if prefixes else "")
    return json.dumps(policy)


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
