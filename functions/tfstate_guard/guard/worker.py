"""One SQS message: look at its key, send its alerts, and decide when the message comes back, if at all."""

import math
from collections.abc import Callable

from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord

from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.events import MalformedEvent, key_event
from tfstate_guard.guard.reconcile import reconcile
from tfstate_guard.guard.waiting import Locked
from tfstate_guard.ledger.lease import Busy, RetryLater
from tfstate_guard.settings import FAILURES_METRIC, MAX_RECEIVES
from tfstate_guard.telemetry import count, logger, undelivered

_LONGEST_DELAY_SECONDS, _RESERVE_SECONDS = 900, 10
# About two days. Waiting is no failure, so it must stop short of the dead letters.
_MOST_WAITS = MAX_RECEIVES - 50


class Unsent(RetryLater):
    pass


class Worker:
    """Serves one batch."""

    def __init__(self, guard: GuardedBucket, seconds_left: Callable[[], float]) -> None:
        self._guard, self._seconds_left = guard, seconds_left
        # The whole batch was sent before the first look, so one look serves all its events for a key.
        self._outcomes: dict[str, Exception | None] = {}
        self._delivery, self._delivered = guard.delivery(undelivered), set[str]()
        guard.ledger.outbox.added.clear()

    def handle(self, record: SQSRecord) -> None:
        """Raises to keep the message."""
        try:
            event = key_event(record.body, self._guard.settings)
        except MalformedEvent as error:
            logger.warning(f"Dropped a malformed event: {error}.", message_id=record.message_id)
            count("MalformedEvents")
            return
        if event is None:
            return
        key, receives = event.key, int(record.attributes.approximate_receive_count)
        if key not in self._outcomes:
            self._outcomes[key] = self._look_at(key)
        outcome = self._outcomes[key]
        if isinstance(outcome, Locked) and (event.from_sweep or event.version in outcome.superseded):
            outcome = None
        # A message that has come back may have left an alert unsent. An ordinary write never has to ask.
        came_back = receives > 1 and not isinstance(outcome, RuntimeError)
        if key not in self._delivered and (came_back or key in self._guard.ledger.outbox.added):
            self._delivered.add(key)
            if not self._delivery.send(key, lambda: self._seconds_left() > _RESERVE_SECONDS):
                outcome = outcome or Unsent("An alert is not delivered yet.")
        if outcome is None:
            return
        if isinstance(outcome, RetryLater) and receives >= _MOST_WAITS:
            logger.warning("Stopped waiting. The next write, unlock or sweep brings the guard back.", key=key)
            return
        self._guard.aws("sqs").change_message_visibility(
            QueueUrl=self._guard.settings.events_queue_url,
            ReceiptHandle=record.receipt_handle,
            VisibilityTimeout=min(_LONGEST_DELAY_SECONDS, math.ceil(1.3**receives)),
        )
        raise outcome

    def _look_at(self, key: str) -> Exception | None:
        try:
            reconcile(self._guard, key, self._seconds_left)
        except RetryLater as wait:
            if not isinstance(wait, Busy):  # A write and its unlock come as two events, so that is the rule.
                logger.info("waiting", key=key, reason=str(wait))
            return wait.with_traceback(None)  # Its frames keep whole states alive.
        except Exception as error:
            logger.exception("Could not finish with this key, and will try again.", key=key)
            count(FAILURES_METRIC)
            return RuntimeError(type(error).__name__)
        return None
