"""One batch from SQS: check its keys, send their alerts, and decide when each message comes back, if at all.

A message waits by staying in the queue. Lambda would take one that is sent anew for a loop.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from threading import Lock

from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord

from tfstate_guard.aws import AWS_ERRORS, cause
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.crowds import Crowd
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
from tfstate_guard.guard.reconcile import TooLarge, reconcile
from tfstate_guard.guard.trouble import Obstructed, Throttled, attempt, weigh
from tfstate_guard.guard.waiting import Locked
from tfstate_guard.guard.watch import watch
from tfstate_guard.incident import Request
from tfstate_guard.incidents.notices import notice_obstructed_delete
from tfstate_guard.ledger.lease import Busy, DamagedRecord, RetryLater
from tfstate_guard.settings import (
    BATCH_SIZE,
    FAILURES_METRIC,
    FUNCTION_TIMEOUT_SECONDS,
    MAX_RECEIVES,
    SWEEP_MINUTES,
)
from tfstate_guard.telemetry import count, logger, undelivered

_LONGEST_DELAY_SECONDS, _RESERVE_SECONDS = 900, 10
# About two days. Waiting is no failure, so it must stop short of the dead letters.
_MOST_WAITS = MAX_RECEIVES - 50
# A broken lock must show within a minute. After 20 minutes of that, a sweep has sent another message.
_WATCH_SECONDS, _MOST_WATCHES = 15, 90
_MOST_SUMMARY_WAITS = SWEEP_MINUTES * 60 // SUMMARY_DELAY_SECONDS  # By then a sweep has taken over.
_MOST_THROTTLES = 20  # About ten minutes. After that, each counts as a failure.
_KEYS_AT_ONCE = 5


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
        self._events = dict[str, KeyEvent]()  # By body.
        for body in bodies:
            self._hops = max(self._hops, origin_of(body).hops)
            with suppress(MalformedEvent):
                if event := key_event(body, guard.settings):
                    self._requests[event.key] |= event.requests
                    self._events[body] = event
        # The whole batch was sent before the first check, so one check serves all its events for a key.
        self._outcomes: dict[tuple[str, str | None], Exception | None] = {}
        self._delivery, self._sending = guard.delivery(undelivered), Lock()
        self._delivered = dict[str, bool]()  # For each key that was tried, whether nothing is left.
        self._put_back = set[str]()
        self._summary_waits = self._summary_queued = self._polled = False
        guard.ledger.outbox.added.clear()

    def thin_out(self, records: Sequence[SQSRecord], crowd: Crowd) -> None:
        """Of a crowded batch, it puts most back."""
        crowd.next_batch(len(records))
        with ThreadPoolExecutor(BATCH_SIZE) as pool:
            for record, event in self._with_events(records):
                sent = int(record.attributes.get("SentTimestamp") or 0) / 1000
                if seconds := crowd.seconds_to_stand_back(event, _receives(record), sent):
                    self._put_back.add(record.message_id)
                    pool.submit(self._come_back, record, seconds)

    def check_side_by_side(self, records: Sequence[SQSRecord]) -> None:
        """What `handle` would do in turn, so that the waits for their rechecks overlap. Deletes go first."""
        events = sorted((event for _, event in self._with_events(records)), key=lambda e: not e.deleted)
        due = {event.key: event for event in events if not event.journal}
        if len(due) > 1:
            with ThreadPoolExecutor(_KEYS_AT_ONCE) as pool:
                twins = [_twin(self._guard, number) for number in range(len(due))]
                list(pool.map(self._check_beside, twins, due.values()))

    def _with_events(self, records: Sequence[SQSRecord]) -> list[tuple[SQSRecord, KeyEvent]]:
        left = (record for record in records if record.message_id not in self._put_back)
        return [(record, self._events[record.body]) for record in left if record.body in self._events]

    def _check_beside(self, twin: GuardedBucket, event: KeyEvent) -> None:
        with in_chain(self._hops):
            self._check(twin, event)

    def handle(self, record: SQSRecord) -> None:
        """Raises to keep the message."""
        if self._put_back and record.message_id in self._put_back:
            raise RetryLater("The queue is crowded.")
        origin, receives = origin_of(record.body), _receives(record)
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
            self._deliver(self._guard)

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
            self._check(self._guard, event)
        outcome = self._outcomes[key, event.journal]
        if isinstance(outcome, Locked) and (event.from_sweep or event.version in outcome.superseded):
            outcome = None
        if isinstance(outcome, Obstructed) and (event.from_sweep or event.journal):
            outcome = None  # Each sweep sends another.
        # A message that has come back may have left an alert unsent. An ordinary write never has to ask.
        if receives > 1 and not isinstance(outcome, RuntimeError) and key not in self._delivered:
            self._deliver(self._guard, key)
        if not self._delivered.get(key, True):
            self._delivered[key] = True  # One message is enough to bring the guard back for it.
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

    def _deliver(self, guard: GuardedBucket, *keys: str) -> None:
        """With those for which `guard` has added an alert. A write to one key can end another's incident."""
        if not (due := sorted({*guard.ledger.outbox.added, *keys})):
            return
        guard.ledger.outbox.added.clear()
        with self._sending:
            for key in due:
                self._delivered[key] = self._delivery.send(
                    key, lambda: self._seconds_left() > _RESERVE_SECONDS
                )
            if self._delivery.kept_for_summary and not (self._summary_waits or self._summary_queued):
                self._summary_queued = True
                attempt(guard, partial(queue_summary, guard.aws, guard.settings))

    def _come_back(self, record: SQSRecord, seconds: int) -> None:
        try:
            self._guard.aws("sqs").change_message_visibility(
                QueueUrl=self._guard.settings.events_queue_url,
                ReceiptHandle=record.receipt_handle,
                VisibilityTimeout=seconds,
            )
        except AWS_ERRORS as error:
            logger.warning("A message will wait for the queue's own timeout.", cause=cause(error))

    def _check(self, guard: GuardedBucket, event: KeyEvent) -> None:
        outcome = self._outcome_of(guard, event)
        self._deliver(guard)
        if not isinstance(outcome, TooLarge):  # That one is left until it is alone.
            self._outcomes[event.key, event.journal] = outcome

    def _outcome_of(self, guard: GuardedBucket, event: KeyEvent) -> Exception | None:
        key, deliver = event.key, partial(self._deliver, guard)
        try:
            if event.journal:
                watch(guard, key, event.journal)
            else:
                reconcile(
                    guard, key, self._seconds_left, self._requests[key], deliver, alone=guard is self._guard
                )
        except RetryLater as wait:
            # A write and its unlock come as two events, so a busy key is the rule.
            if not (isinstance(wait, Busy | TooLarge) or event.journal):
                logger.info("waiting", key=key, reason=str(wait))
            return wait.with_traceback(None)  # Its frames keep whole states alive.
        except Exception as error:
            if isinstance(outcome := weigh(guard, error, key), Obstructed):
                with suppress(*AWS_ERRORS, DamagedRecord):
                    notice_obstructed_delete(guard.ledger, guard.bucket, key, str(outcome))
            return outcome
        return None


def _receives(record: SQSRecord) -> int:
    return int(record.attributes.approximate_receive_count)


@cache
def _twin(guard: GuardedBucket, number: int) -> GuardedBucket:
    """For one thread. It works as another function would, and shares only what is made for threads."""
    twin = GuardedBucket(guard.aws, guard.bucket.name, guard.settings)
    twin.other_states, twin.prober = guard.other_states, guard.prober
    return twin
