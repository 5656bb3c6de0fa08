"""From the outbox to SNS, one topic at a time, and never under a key's lease.

There are two topics because SNS drops the attributes of a message that differs by protocol.
"""

from collections.abc import Callable

from botocore.exceptions import BotoCoreError, ClientError
from msgspec import DecodeError

from tfstate_guard.alerts.alert import Alert
from tfstate_guard.alerts.text import body, subject
from tfstate_guard.aws import Clients, cause
from tfstate_guard.ledger.outbox import Outbox
from tfstate_guard.settings import Settings
from tfstate_guard.stored import NewerFormat, parse, read
from tfstate_guard.text import printable


class Delivery:
    """Serves one batch, sweep or command."""

    def __init__(
        self, outbox: Outbox, aws: Clients, settings: Settings, failed: Callable[[str], object]
    ) -> None:
        self._outbox, self._aws, self._failed = outbox, aws, failed
        self._topics = {"text": settings.text_topic_arn, "json": settings.json_topic_arn}
        self._unreachable: set[str] = set()  # Each further try would wait for its timeout too.

    def send(self, key: str | None, has_time: Callable[[], bool] = lambda: True) -> bool:
        """Sends what waits for a key or, with None, for any. Returns whether nothing is left."""
        try:
            return not [name for name in self._outbox.waiting(key) if not (has_time() and self._send(name))]
        except (BotoCoreError, ClientError) as error:
            self._failed(f"the ledger: {cause(error)}")
            return False

    def _send(self, name: str) -> bool:
        if (item := self._outbox.claim(name)) is None:
            return False
        sent = item.get("sent", [])
        sent += [topic for topic in self._topics if topic not in sent and self._publish(topic, item["alert"])]
        self._outbox.release(item, sent, done=(done := set(sent) >= set(self._topics)))
        return done

    def _publish(self, topic: str, as_json: str) -> bool:
        if topic in self._unreachable:
            return False
        try:
            alert = read(parse(as_json), Alert, "An alert")
            filters = {"severity": alert.severity, "verdict": alert.verdict, "action": alert.action}
            if not alert.about_bucket:  # That concerns those who follow any prefix.
                filters["key"] = alert.key
            self._aws("sns").publish(
                TopicArn=self._topics[topic],
                Subject=subject(alert),
                Message=as_json if topic == "json" else body(alert),
                MessageAttributes={
                    name: {"DataType": "String", "StringValue": printable(text)}
                    for name, text in filters.items()
                },
            )
        except (BotoCoreError, ClientError, DecodeError, NewerFormat) as error:
            self._failed(f"the {topic} topic: {cause(error)}")
            if isinstance(error, BotoCoreError):
                self._unreachable.add(topic)
            return False
        return True
