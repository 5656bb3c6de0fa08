"""One SQS message: look at its key, send its alerts, and decide when the message comes back, if at all.

A message waits by staying in the queue. Lambda would take one that is sent anew for a loop.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord
from botocore.exceptions import BotoCoreError, ClientError

from tfstate_guard.aws import cause
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.events import (
    LISTING,
    SUMMARY,
    SUMMARY_DELAY_SECONDS,
    KeyEvent,
    MalformedEvent,
    in_chain,
    key_event,
    origin_of,
    queue_summary,
)
from tfstate_guard.guard.polling import poll
from tfstate_guard.guard.reconcile import reconcile
from tfstate_guard.guard.trouble import Obstructed, Throttled, attempt, weigh
from tfstate_guard.guard.waiting import Locked
from tfstate_guard.guard.watch import watch
from tfstate_guard.incident import Request
from tfstate_guard.incidents.notices import notice_obstructed_delete
from tfstate_guard.ledger.lease import Busy, DamagedRecord, RetryLater
from tfstate_guard.settings import FAILURES_METRIC, FUNCTION_TIMEOUT_SECONDS, MAX_RECEIVES, SWEEP_MINUTES
from tfstate_guard.telemetry import count, logger, undelivered

_LONGEST_DELAY_SECONDS, _RESERVE_SECONDS = 900, 10
# About two days. Waiting is no failure, so it must stop short of the dead letters.
_MOST_WAITS = MAX_RECEIVES - 50
# A broken lock must show within a minute. After 20 minutes of that, a sweep has sent another message.
_WATCH_SECONDS, _MOST_WATCHES = 15, 90
_MOST_SUMMARY_WAITS = SWEEP_MINUTES * 60 // SUMMARY_DELAY_SECONDS  # By then a sweep has taken over.
_MOST_THROTTLES = 20  # About ten minutes. After that, each counts as a failure.


class Unsent(RetryLater):
    pass


class Worker:
    """Serves one batch."""

    def __init__(
        self, guard: GuardedBucket, seconds_left: Callable[[], float], bodies: Iterable[str] = ()
    ) -> None:
        """`bodies` are those of the whole batch."""
        self._guard, self._seconds_left = guard, seconds_left
        self._requests, self._hops = defaultdict[str, dict[str, Request]](dict), 0
        for body in bodies:
            self._hops = max(self._hops, origin_of(body).hops)
            with suppress(MalformedEvent):
                if event := key_event(body, guard.settings):
                    self._requests[event.key] |= event.requests
        # The whole batch was sent before the first look, so one look serves all its events for a key.
        self._outcomes: dict[tuple[str, str | None], Exception | None] = {}
        self._delivery, self._delivered = guard.delivery(undelivered), set[str]()
        self._summary_waits = self._summary_queued = self._polled = False
        guard.ledger.outbox.added.clear()

    def handle(self, record: SQSRecord) -> None:
        """Raises to keep the message."""
        origin, receives = origin_of(record.body), int(record.attributes.approximate_receive_count)
        with in_chain(max(self._hops, origin.hops)):
            if origin.detail_type == SUMMARY:
                self._summarize(record, receives)
            elif origin.detail_type == LISTING:
                self._poll()
            else:
                self._serve_key(record, receives)

    def _summarize(self, record: SQSRecord, receives: int) -> None:
        """One that waits is enough for a whole batch."""
        if self._summary_waits or attempt(self._guard, self._delivery.summarize) is not False:
            return
        if receives < _MOST_SUMMARY_WAITS:
            self._summary_waits = True
            self._come_back(record, SUMMARY_DELAY_SECONDS)
            raise RetryLater("It is too soon for another summary.")

    def _poll(self) -> None:
        """One that fails isn't kept, since the next is on its way."""
        if not self._polled:
            self._polled = True
            until = FUNCTION_TIMEOUT_SECONDS * 0.6  # The rest of the batch needs its time too.
            attempt(self._guard, partial(poll, self._guard, lambda: self._seconds_left() > until))
            self._deliver(set())

    def _serve_key(self, record: SQSRecord, receives: int) -> None:
        try:
            event = key_event(record.body, self._guard.settings)
        except MalformedEvent as error:
            logger.warning(f"Dropped a malformed event: {error}.", message_id=record.message_id)
            count("MalformedEvents")
            return
        if event is None:
            return
        key = event.key
        if (key, event.journal) not in self._outcomes:
            self._outcomes[key, event.journal] = self._look_at(event)
            self._delivered.discard(key)
        outcome = self._outcomes[key, event.journal]
        if isinstance(outcome, Locked) and (event.from_sweep or event.version in outcome.superseded):
            outcome = None
        if isinstance(outcome, Obstructed) and (event.from_sweep or event.journal):
            outcome = None  # Each sweep sends another.
        # A message that has come back may have left an alert unsent. An ordinary write never has to ask.
        came_back = receives > 1 and not isinstance(outcome, RuntimeError)
        if key in self._deliver({key} if came_back else set()):
            unsent = Throttled if self._delivery.throttled else Unsent
            outcome = outcome or unsent("An alert is not delivered yet.")
        if outcome is None:
            return
        if event.journal and receives >= _MOST_WATCHES:
            return
        # A watch has many receives behind it anyway.
        if isinstance(outcome, Throttled) and receives >= _MOST_THROTTLES and not event.journal:
            logger.error("The guard has been throttled for too long.", key=key)
            count(FAILURES_METRIC)
        if isinstance(outcome, RetryLater) and receives >= _MOST_WAITS:
            logger.warning("Stopped waiting. The next write, unlock or sweep brings the guard back.", key=key)
            return
        longest = _WATCH_SECONDS if event.journal else _LONGEST_DELAY_SECONDS
        self._come_back(record, min(longest, math.ceil(1.3**receives)))
        raise outcome

    def _deliver(self, keys: set[str]) -> set[str]:
        """Returns the keys that have an alert left. A write to one key can end an incident of another."""
        guard, left = self._guard, set[str]()
        for key in sorted((guard.ledger.outbox.added | keys) - self._delivered):
            self._delivered.add(key)
            if not self._delivery.send(key, lambda: self._seconds_left() > _RESERVE_SECONDS):
                left.add(key)
        if self._delivery.kept_for_summary and not (self._summary_waits or self._summary_queued):
            self._summary_queued = True
            attempt(guard, partial(queue_summary, guard.aws, guard.settings))
        return left

    def _come_back(self, record: SQSRecord, seconds: int) -> None:
        try:
            self._guard.aws("sqs").change_message_visibility(
                QueueUrl=self._guard.settings.events_queue_url,
                ReceiptHandle=record.receipt_handle,
                VisibilityTimeout=seconds,
            )
        except (BotoCoreError, ClientError) as error:
            logger.warning("A message will wait for the queue's own timeout.", cause=cause(error))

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
            guard = self._guard
            if isinstance(outcome := weigh(guard, error, key), Obstructed):
                with suppress(BotoCoreError, ClientError, DamagedRecord):
                    notice_obstructed_delete(guard.ledger, guard.bucket, key, str(outcome))
            return outcome
        return None
