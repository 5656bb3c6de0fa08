"""What an error means. Each step and each key meets its own, and the others go on.

A throttle is a wait. A denial lasts until a person acts, so it gets one notice. Only the rest is a failure.
"""

import time
import uuid
from collections.abc import Callable
from typing import TypeVar

from botocore.exceptions import BotoCoreError, ClientError

from tfstate_guard.alerts.alert import Alert, Counts, Versions, alert_id, iso_time
from tfstate_guard.alerts.notices import NOTICES
from tfstate_guard.aws import cause, denial, refused_for_good
from tfstate_guard.backend.locks import StillLocked
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.ledger.lease import DamagedRecord, RetryLater
from tfstate_guard.settings import FAILURES_METRIC
from tfstate_guard.table import throttled
from tfstate_guard.telemetry import count, logger

OBSTRUCTED = "obstructed"
# Each sweep meets an obstacle again, or queues a look that does. That can be delayed, and a sweep can fail.
_GONE_AFTER_SECONDS, _CLAIM_SECONDS = 3600, 60

T = TypeVar("T")


class Throttled(RetryLater):
    pass


class Obstructed(RetryLater):
    pass


def attempt(guard: GuardedBucket, work: Callable[[], T], key: str = "", *, tell: bool = True) -> T | None:
    """None if it failed."""
    try:
        return work()
    except Exception as error:
        weigh(guard, error, key, tell=tell)
        return None


def weigh(guard: GuardedBucket, error: Exception, key: str, *, tell: bool = True) -> Exception:
    """Reports it. Returns what to keep a message with, which holds no state alive."""
    if obstacle := _obstacle(error):
        logger.warning(f"The guard is obstructed: {obstacle}", key=key)
        try:
            if tell:
                _give_notice(guard, obstacle, key)
            return Obstructed(obstacle)
        except (BotoCoreError, ClientError) as unrecorded:  # Then only an alarm can tell.
            error = unrecorded
    if throttled(error):
        logger.warning("The guard is throttled, and will try again.", key=key, cause=cause(error))
        return Throttled(cause(error))
    logger.error(
        f"Could not finish with this {'key' if key else 'step'}, and will try again.", key=key, exc_info=error
    )
    count(FAILURES_METRIC)
    return RuntimeError(type(error).__name__)


def _obstacle(error: Exception) -> str | None:
    """It names no key, since every team gets the notice."""
    if isinstance(error, DamagedRecord):
        return "A key's record in the ledger is damaged."
    # A lock that the guard can't free stops Terraform, and has an alert of its own.
    if isinstance(error, ClientError) and refused_for_good(error) and not isinstance(error, StillLocked):
        return f"{denial(error)}."
    return None


def _give_notice(guard: GuardedBucket, obstacle: str, key: str) -> None:
    ledger, note, now = guard.ledger, _note(obstacle), int(time.time())
    if (last_met := time_noted(guard, note)) < now - _GONE_AFTER_SECONDS:
        if not ledger.bursts.take_turn(note, str(uuid.uuid4()), 1, _CLAIM_SECONDS):
            return  # Another invocation has just met it too.
        ledger.incidents.report(
            Alert(
                id=alert_id(guard.bucket.name, note, str(last_met)),
                time=iso_time(now),
                bucket=guard.bucket.name,
                key=key,
                verdict="unverified",
                rule=OBSTRUCTED,
                reason=NOTICES[OBSTRUCTED].reason,
                severity="warning",
                notes=[obstacle],
                counts=Counts(),
                versions=Versions(),
            )
        )
    ledger.notes.set(note, str(now))


def still_obstructed(guard: GuardedBucket, alert: Alert) -> bool:
    since = time.time() - _GONE_AFTER_SECONDS
    return alert.time >= iso_time(since) or any(time_noted(guard, _note(n)) >= since for n in alert.notes)


def _note(obstacle: str) -> str:
    return f"{OBSTRUCTED}-{alert_id(obstacle)}"


def time_noted(guard: GuardedBucket, name: str) -> int:
    """0 if there is no such note, or it is damaged."""
    return int(text) if (text := guard.ledger.notes.get(name)).isdecimal() else 0
