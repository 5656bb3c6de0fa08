"""One sweep. It judges nothing itself: it queues the keys whose head is unjudged, or newly held."""

from collections.abc import Callable
from functools import cache

from tfstate_guard.alerts.notices import NOTICES
from tfstate_guard.backend.lock import LOCK_SUFFIX
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.events import queue_looks
from tfstate_guard.guard.listing import Listing, list_deleted, list_heads, recent_holds, stuck_locks
from tfstate_guard.incidents.notices import CHECKS, notice_bucket, notice_stuck_lock
from tfstate_guard.ledger.lease import DELETED, fingerprint
from tfstate_guard.settings import FUNCTION_TIMEOUT_SECONDS, SWEEPS_METRIC
from tfstate_guard.telemetry import count, logger, undelivered

_SQS_BATCH = 10
_RESERVE_SECONDS = 20


def sweep(guard: GuardedBucket, seconds_left: Callable[[], float]) -> int:
    """Returns how many keys it queued."""
    bucket, ledger = guard.bucket, guard.ledger
    in_tables, faults = cache(guard.table_locks), set()
    for rule, check in CHECKS.items():
        if (notes := check(bucket, in_tables)) is not None:
            faults.add(rule)
            logger.warning(NOTICES[rule].reason)
        notice_bucket(ledger, bucket.name, rule, notes)
    # Those, and whatever an event or a command has left unsent. The rest could use up the time.
    delivery = guard.delivery(undelivered)
    delivery.send(None, lambda: seconds_left() > FUNCTION_TIMEOUT_SECONDS * 0.8)

    listing = list_heads(guard, lambda: seconds_left() > FUNCTION_TIMEOUT_SECONDS * 0.6)
    deleted, versions_until = list_deleted(guard)
    heads = Listing(listing.after, listing.until, deleted | listing.heads)
    unseen = _unseen(guard, heads) if "unversioned" not in faults else []
    unseen = list(dict.fromkeys([*recent_holds(guard, listing, in_tables()), *unseen]))
    for key, lock in stuck_locks(guard, listing, in_tables()):
        if notice_stuck_lock(ledger, bucket.name, key, lock):
            delivery.send(key, lambda: seconds_left() > _RESERVE_SECONDS)

    queued = 0
    while queued < len(unseen) and seconds_left() > _RESERVE_SECONDS:
        batch = unseen[queued : queued + _SQS_BATCH]
        queue_looks(guard.aws, guard.settings, batch)
        queued += len(batch)
    ledger.notes.set("listed-until", listing.until)
    ledger.notes.set("versions-until", versions_until)
    logger.info("swept", listed=len(listing.heads), unseen=len(unseen), queued=queued)
    count(SWEEPS_METRIC)
    return queued


def _unseen(guard: GuardedBucket, listing: Listing) -> list[str]:
    """Those that have vanished first, then the latest writes: a first sweep finds every key new."""
    judged, heads = dict(guard.ledger.keys.heads()), listing.heads
    vanished = [k for k, head in judged.items() if listing.spans(k) and k not in heads and head != DELETED]
    changed = [key for key, head in heads.items() if judged.get(key) != fingerprint(head)]
    changed.sort(key=lambda key: heads[key].time, reverse=True)
    return [k for k in vanished + changed if not (k.endswith(LOCK_SUFFIX) or guard.settings.excludes(k))]
