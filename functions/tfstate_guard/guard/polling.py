"""Looking for writes by listing the bucket, while it sends no events. The guard never turns them on.

A sweep queues the listings for all the minutes up to the next sweep, so no message leads to another like it.
"""

import math
import time
from collections.abc import Callable

from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.events import queue_listings
from tfstate_guard.guard.listing import list_heads, queue_all, unjudged
from tfstate_guard.guard.trouble import attempt
from tfstate_guard.settings import SWEEP_MINUTES

_LAST_OFF = "events-last-off"
# S3 takes about five minutes to start, from up to a minute after they were last seen off. One is spare.
_STARTING_SECONDS = 420
_DEPLOYING_SECONDS = 300  # From making the ledger to turning them on.
_KEYS_PER_MINUTE = 25_000  # A larger bucket is listed less often, so that it costs no more.


def plan_listings(guard: GuardedBucket, keys: int, *, events_on: bool) -> None:
    """`keys` is how many the bucket has."""
    step = 60 * max(math.ceil(keys / _KEYS_PER_MINUTE), 1)
    needed = _seconds_until_events(guard) if events_on else math.inf
    delays = [delay for delay in range(step, SWEEP_MINUTES * 60, step) if delay <= needed]
    queue_listings(guard.aws, guard.settings, delays)
    if not events_on:
        _note_off(guard)


def poll(guard: GuardedBucket, has_time: Callable[[], bool]) -> None:
    """Queues the keys that have changed, come or gone. The rest is the sweep's."""
    if not attempt(guard, guard.bucket.sends_events):
        attempt(guard, lambda: _note_off(guard))
    elif _seconds_until_events(guard) < 0:
        return
    listing, judged = list_heads(guard, "", has_time), guard.ledger.keys.heads()
    # What is older than the guard is no news, and the first sweep is still working through it.
    since = guard.ledger.deployed_at
    keys = [k for k in unjudged(guard, listing, judged) if k in judged or listing.heads[k].time >= since]
    queue_all(guard, keys, lambda: True)


def _note_off(guard: GuardedBucket) -> None:
    guard.ledger.notes.set(_LAST_OFF, str(int(time.time())))


def _seconds_until_events(guard: GuardedBucket) -> float:
    """For a bucket whose setting is on."""
    turned_on = max(guard.ledger.notes.number(_LAST_OFF), guard.ledger.deployed_at + _DEPLOYING_SECONDS)
    return turned_on + _STARTING_SECONDS - time.time()
