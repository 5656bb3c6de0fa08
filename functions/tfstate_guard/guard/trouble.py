"""What an error means. Each step and each key meets its own, and the others go on.

A throttle is a wait. A denial lasts until a person acts, so it gets one notice. Only the rest is a failure.
"""

from collections.abc import Callable
from typing import TypeVar

from botocore.exceptions import ClientError

from tfstate_guard.aws import AWS_ERRORS, cause, denial, refused_for_good
from tfstate_guard.backend.locks import StillLocked
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.incidents.notices import notice_obstacle
from tfstate_guard.ledger.lease import DamagedRecord, RetryLater
from tfstate_guard.settings import FAILURES_METRIC
from tfstate_guard.table import throttled
from tfstate_guard.telemetry import count, logger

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
                notice_obstacle(guard.ledger, guard.bucket.name, obstacle, key)
            return Obstructed(obstacle)
        except AWS_ERRORS as unrecorded:  # Then only an alarm can tell.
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
        return "A key's record in the guard's table is damaged."
    # A lock that the guard can't free stops Terraform, and has an alert of its own.
    if isinstance(error, ClientError) and refused_for_good(error) and not isinstance(error, StillLocked):
        return f"{denial(error)}."
    return None
