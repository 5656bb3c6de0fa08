"""From the outbox to SNS, one topic at a time, and never under a key's lease.

There are two topics because SNS drops the attributes of a message that differs by protocol.
"""

import time
import uuid
from collections.abc import Callable
from contextlib import suppress

from botocore.exceptions import BotoCoreError, ClientError
from msgspec import DecodeError, json
from msgspec.structs import replace

from tfstate_guard.alerts.alert import Alert, Fields, read_alert
from tfstate_guard.alerts.summary import Filter, summaries
from tfstate_guard.alerts.text import body, subject
from tfstate_guard.aws import AWS_ERRORS, DENIED, Clients, cause, ignoring
from tfstate_guard.json_data import json_text
from tfstate_guard.ledger import Ledger
from tfstate_guard.problems.unreadable import Unreadable
from tfstate_guard.settings import DAY, DRILL_PREFIX, Settings
from tfstate_guard.table import Item, throttled
from tfstate_guard.text import printable

# People get alerts on so many keys, of each kind, and the rest in summaries.
_KEYS_IN_FULL, _BURST_SECONDS, _SUMMARY_SECONDS = 4, 900, 180
_PATIENCE_SECONDS = 600


class Delivery:
    """Serves one batch, sweep or command."""

    def __init__(
        self, ledger: Ledger, aws: Clients, settings: Settings, failed: Callable[[str], object]
    ) -> None:
        self._outbox, self._bursts, self._aws, self._failed = ledger.outbox, ledger.bursts, aws, failed
        self._topics = {"text": settings.text_topic_arn, "json": settings.json_topic_arn}
        self._unreachable: set[str] = set()  # Each further try would wait for its timeout too.
        self.kept_for_summary = False
        self.throttled = False  # By the ledger. That is a wait, so `failed` doesn't hear of it.

    def send(self, key: str | None, has_time: Callable[[], bool] = lambda: True) -> bool:
        """Sends what waits for a key or, with None, for any. Returns whether nothing is left."""
        try:
            waiting = [item["sk"] for item in self._outbox.waiting(key) if not _only_for_summary(item)]
            return not [name for name in waiting if not (has_time() and self._send_apart(name))]
        except AWS_ERRORS as error:
            self._ledger_failed(error)
            return False

    def _send_apart(self, name: str) -> bool:
        """What only this alert meets holds up no other."""
        try:
            return self._send(name)
        except Exception as error:
            if isinstance(error, BotoCoreError) or throttled(error):
                raise
            self._failed(f"the {'ledger' if isinstance(error, ClientError) else 'outbox'}: {cause(error)}")
            return False

    def _ledger_failed(self, error: Exception) -> None:
        if throttled(error):
            self.throttled = True
        else:
            self._failed(f"the ledger: {cause(error)}")

    def summarize(self) -> bool:
        """Returns False if it is too soon, and must be asked again. Other failures are left to the sweep."""
        try:
            return self._summarize()
        except AWS_ERRORS as error:
            self._ledger_failed(error)
            return not throttled(error)

    def _summarize(self) -> bool:
        kept = []
        for item in filter(_only_for_summary, self._outbox.waiting(None)):
            with suppress(DecodeError, KeyError, TypeError):
                kept.append((read_alert(item["alert"]), item))
        if not kept:
            return True
        if not self._bursts.take_turn("summary", str(uuid.uuid4()), 1, _SUMMARY_SECONDS):
            return False
        try:
            filters = self._subscribed_filters()
        except AWS_ERRORS as error:
            self._failed(f"the text topic's subscriptions: {cause(error)}")
            # Without the filters each key needs a message of its own, so a passing fault is waited out.
            waited = time.time() - int(kept[0][1].get("added", 0)) / 1e6
            if cause(error) not in ("AuthorizationError", *DENIED) and waited < _PATIENCE_SECONDS:
                return False
            filters = [None]
        items = {id(alert): item for alert, item in kept}  # An alert and its reminder have one `id`.
        for message in summaries([alert for alert, _ in kept], filters):
            if self._publish("text", message.subject, message.body, message.attributes):
                for alert in message.alerts:
                    self._outbox.remove(items[id(alert)])
        return True

    def _subscribed_filters(self) -> list[Filter]:
        sns, filters = self._aws("sns"), list[Filter]()
        for page in sns.get_paginator("list_subscriptions_by_topic").paginate(TopicArn=self._topics["text"]):
            for arn in (each["SubscriptionArn"] for each in page["Subscriptions"]):
                if arn.startswith("arn:"):  # One that is pending or deleted has none, and gets nothing.
                    with ignoring("NotFound"):
                        attributes = sns.get_subscription_attributes(SubscriptionArn=arn)["Attributes"]
                        policy = json.decode(attributes.get("FilterPolicy") or "{}")
                        # No filter on the body passes a message that isn't JSON.
                        filters += [policy] if attributes.get("FilterPolicyScope") != "MessageBody" else []
        return filters

    def _send(self, name: str) -> bool:
        if (item := self._outbox.claim(name)) is None:
            return False
        sent, kept = item.get("sent", []), bool(item.get("for_summary"))
        try:
            alert = read_alert(item["alert"])
        except DecodeError as error:
            self._failed(f"the outbox: {cause(error)}")
        else:
            as_json = item["alert"]
            if alert.about_bucket and alert.key:  # Every prefix gets it, so it may name nobody's key.
                alert = replace(alert, key="")
                as_json = json_text(json.decode(as_json, type=Fields) | {"key": ""})
            filters = _filters(alert) | {"severity": item.get("severity", alert.severity)}
            kept = kept or ("text" not in sent and not self._has_turn(alert))
            for topic in self._topics:
                if topic not in sent and not (kept and topic == "text"):
                    message = as_json if topic == "json" else body(alert)
                    sent += [topic] if self._publish(topic, subject(alert), message, filters) else []
        self.kept_for_summary |= kept
        self._outbox.release(item, sent, done=set(sent) >= set(self._topics), for_summary=kept)
        return "json" in sent and (kept or "text" in sent)

    def _has_turn(self, alert: Alert) -> bool:
        if alert.about_bucket or alert.key.startswith(DRILL_PREFIX):
            return True
        # One KMS key can lock the guard out of many states, which are then written one by one.
        if Unreadable.is_denial(alert) and not self._bursts.take_turn("denied", alert.key, 1, DAY):
            return False
        # Any warning may be a real loss, so each rule has turns that no other can use up.
        is_news = alert.event == "alert" and not alert.corrects
        kind = f"{alert.severity} {alert.rule if is_news else 'follow-up'}"
        kind = alert.severity if is_news and alert.severity == "critical" else kind
        return self._bursts.take_turn(kind, alert.key, _KEYS_IN_FULL, _BURST_SECONDS)

    def _publish(self, topic: str, title: str, message: str, filters: dict[str, str]) -> bool:
        if topic in self._unreachable:
            return False
        try:
            self._aws("sns").publish(
                TopicArn=self._topics[topic],
                Subject=title,
                Message=message,
                MessageAttributes={
                    name: {"DataType": "String", "StringValue": printable(text)}
                    for name, text in filters.items()
                },
            )
        except Exception as error:  # If it escaped, what the other topic got would be sent again.
            self._failed(f"the {topic} topic: {cause(error)}")
            if isinstance(error, BotoCoreError):
                self._unreachable.add(topic)
            return False
        return True


def _only_for_summary(item: Item) -> bool:
    return bool(item.get("for_summary")) and item.get("sent") == ["json"]


def _filters(alert: Alert) -> dict[str, str]:
    action = alert.action if alert.event == "alert" else "none"
    filters = {"verdict": alert.verdict, "action": action, "event": alert.event}
    return filters if alert.about_bucket else filters | {"key": alert.key}  # That concerns every prefix.
