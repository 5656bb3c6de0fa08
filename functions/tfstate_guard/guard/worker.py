"""One SQS message: look at its key, send its alerts, and decide when the message comes back, if at all."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress

from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord

from tfstate_guard.alerts.alert import Request
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.events import KeyEvent, MalformedEvent, key_event, queue_summary, summary_event
from tfstate_guard.guard.reconcile import reconcile
from tfstate_guard.guard.waiting import Locked
from tfstate_guard.guard.watch import watch
from tfstate_guard.ledger.lease import Busy, RetryLater
from tfstate_guard.settings import FAILURES_METRIC, MAX_RECEIVES
from tfstate_guard.telemetry import count, logger, undelivered

_LONGEST_DELAY_SECONDS, _RESERVE_SECONDS = 900, 10
# About two days. Waiting is no failure, so it must stop short of the dead letters.
_MOST_WAITS = MAX_RECEIVES - 50
# A broken lock must show within a minute. After 20 minutes of that, a sweep has sent another message.
_WATCH_SECONDS, _MOST_WATCHES = 15, 90


class Unsent(RetryLater):
    pass


class Worker:
    """Serves one batch."""

    def __init__(
        self, guard: GuardedBucket, seconds_left: Callable[[], float], bodies: Iterable[str] = ()
    ) -> None:
        """`bodies` are those of the whole batch."""
        self._guard, self._seconds_left = guard, seconds_left
        self._requests, self._summary_queued = defaultdict[str, dict[str, Request]](dict), False
        for body in bodies:
            with suppress(MalformedEvent):
                if event := key_event(body, guard.settings):
                    self._requests[event.key] |= event.requests
        # The whole batch was sent before the first look, so one look serves all its events for a key.
        self._outcomes: dict[tuple[str, str | None], Exception | None] = {}
        self._delivery, self._delivered = guard.delivery(undelivered), set[str]()
        guard.ledger.outbox.added.clear()

    def handle(self, record: SQSRecord) -> None:
        """Raises to keep the message."""
        if record.body == summary_event(self._guard.settings.bucket):
            if not (self._summary_queued or self._delivery.summarize()):
                self._queue_summary()
            return
        try:
            event = key_event(record.body, self._guard.settings)
        except MalformedEvent as error:
            logger.warning(f"Dropped a malformed event: {error}.", message_id=record.message_id)
            count("MalformedEvents")
            return
        if event is None:
            return
        key, receives = event.key, int(record.attributes.approximate_receive_count)
        if (key, event.journal) not in self._outcomes:
            self._outcomes[key, event.journal] = self._look_at(event)
            self._delivered.discard(key)
        outcome = self._outcomes[key, event.journal]
        if isinstance(outcome, Locked) and (event.from_sweep or event.version in outcome.superseded):
            outcome = None
        # A message that has come back may have left an alert unsent. An ordinary write never has to ask.
        came_back = receives > 1 and not isinstance(outcome, RuntimeError)
        # A write to one key can end an incident of another.
        for each in sorted(
            (self._guard.ledger.outbox.added | ({key} if came_back else set())) - self._delivered
        ):
            self._delivered.add(each)
            if not self._delivery.send(each, lambda: self._seconds_left() > _RESERVE_SECONDS) and each == key:
                outcome = outcome or Unsent("An alert is not delivered yet.")
        if self._delivery.kept_for_summary:
            self._queue_summary()
        if outcome is None:
            return
        if event.journal and receives >= _MOST_WATCHES:
            return
        if isinstance(outcome, RetryLater) and receives >= _MOST_WAITS:
            logger.warning("Stopped waiting. The next write, unlock or sweep brings the guard back.", key=key)
            return
        longest = _WATCH_SECONDS if event.journal else _LONGEST_DELAY_SECONDS
        self._guard.aws("sqs").change_message_visibility(
            QueueUrl=self._guard.settings.events_queue_url,
            ReceiptHandle=record.receipt_handle,
            VisibilityTimeout=min(longest, math.ceil(1.3**receives)),
        )
        raise outcome

    def _queue_summary(self) -> None:
        if not self._summary_queued:
            queue_summary(self._guard.aws, self._guard.settings)
            self._summary_queued = True

    def _look_at(self, event: KeyEvent) -> Exception | None:
        key = event.key
        try:
            if event.journal:
                watch(self._guard, key, event.journal)
            else:
                reconcile(self._guard, key, self._seconds_left, self._requests[key])
        except RetryLater as wait:
            # A write and its unlock come as two events, so a busy key is the rule.
            if not (isinstance(wait, Busy) or event.journal):
                logger.info("waiting", key=key, reason=str(wait))
            return wait.with_traceback(None)  # Its frames keep whole states alive.
        except Exception as error:
            logger.exception("Could not finish with this key, and will try again.", key=key)
            count(FAILURES_METRIC)
            return RuntimeError(type(error).__name__)
        return None
