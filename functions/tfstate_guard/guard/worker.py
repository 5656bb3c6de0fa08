"""One SQS message: look at its key, and decide when the message comes back, if at all."""

import math
from collections.abc import Callable

from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord

from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.events import MalformedEvent, key_event
from tfstate_guard.guard.reconcile import reconcile
from tfstate_guard.ledger.ledger import Busy, Locked, RetryLater
from tfstate_guard.settings import FAILURES_METRIC, MAX_RECEIVES
from tfstate_guard.telemetry import count, logger

_LONGEST_DELAY_SECONDS = 900
# About two days. Waiting is no failure, so it must stop short of the dead letters.
_MOST_WAITS = MAX_RECEIVES - 50


class Worker:
    """Serves one batch."""

    def __init__(self, deployment: GuardedBucket, seconds_left: Callable[[], float]) -> None:
        self._deployment, self._seconds_left = deployment, seconds_left
        # The whole batch was sent before the first look, so one look serves all its events for a key.
        self._outcomes: dict[str, Exception | None] = {}

    def handle(self, record: SQSRecord) -> None:
        """Raises to keep the message."""
        try:
            look = key_event(record.body, self._deployment.settings)
        except MalformedEvent as error:
            logger.warning(f"Dropped a malformed event: {error}.", message_id=record.message_id)
            count("MalformedEvents")
            return
        if look is None:
            return
        key = look.key
        if key not in self._outcomes:
            self._outcomes[key] = self._look_at(key)
        if (outcome := self._outcomes[key]) is None:
            return
        if isinstance(outcome, Locked) and (look.from_sweep or look.version in outcome.superseded):
            return
        receives = int(record.attributes.approximate_receive_count)
        if isinstance(outcome, RetryLater) and receives >= _MOST_WAITS:
            logger.warning("Stopped waiting. The next write, unlock or sweep brings the guard back.", key=key)
            return
        self._deployment.aws("sqs").change_message_visibility(
            QueueUrl=self._deployment.settings.events_queue_url,
            ReceiptHandle=record.receipt_handle,
            VisibilityTimeout=min(_LONGEST_DELAY_SECONDS, math.ceil(1.3**receives)),
        )
        raise outcome

    def _look_at(self, key: str) -> Exception | None:
        try:
            reconcile(self._deployment, key, self._seconds_left)
        except RetryLater as wait:
            if not isinstance(wait, Busy):  # A write and its unlock come as two events, so that is the rule.
                logger.info("waiting", key=key, reason=str(wait))
            return wait.with_traceback(None)  # Its frames keep whole states alive.
        except Exception as error:
            logger.exception("Could not finish with this key, and will try again.", key=key)
            count(FAILURES_METRIC)
            return RuntimeError(type(error).__name__)
        return None
