"""One sweep. It judges nothing itself: it queues the keys whose head is unjudged, unindexed or newly held."""

from collections.abc import Callable
from functools import cache

from tfstate_guard.alerts.notices import NOTICES
from tfstate_guard.backend.lock import LOCK_SUFFIX
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.drift import mend_some
from tfstate_guard.guard.events import queue_looks, queue_watch
from tfstate_guard.guard.listing import Listing, list_deleted, list_heads, recent_holds, stuck_locks
from tfstate_guard.guard.review import review
from tfstate_guard.incidents.notices import CHECKS, notice_bucket, notice_stuck_lock
from tfstate_guard.ledger.lease import DELETED, Judged, fingerprint
from tfstate_guard.settings import FUNCTION_TIMEOUT_SECONDS, OPEN_METRIC, SWEEPS_METRIC
from tfstate_guard.telemetry import count, logger, undelivered

_SQS_BATCH = 10
_RESERVE_SECONDS, _CHORES_RESERVE_SECONDS = 20, 60
_AT_ONCE, _PER_SECOND, _LONGEST_DELAY = 500, 25, 900


def sweep(guard: GuardedBucket, seconds_left: Callable[[], float]) -> int:
    """Returns how many keys it queued."""
    bucket, ledger = guard.bucket, guard.ledger
    ledger.outbox.added.clear()
    guard.lock_tables.search(afresh=True)
    faults = set()
    for rule, check in CHECKS.items():
        if (notes := check(bucket, guard.lock_tables)) is not None:
            faults.add(rule)
            logger.warning(NOTICES[rule].reason)
        notice_bucket(ledger, bucket.name, rule, notes)
    # Those, and whatever an event or a command has left unsent. The rest could use up the time.
    delivery = guard.delivery(undelivered)
    delivery.send(None, lambda: seconds_left() > FUNCTION_TIMEOUT_SECONDS * 0.8)

    for key, journal in ledger.journals.watched():
        queue_watch(guard.aws, guard.settings, key, journal)

    listing = list_heads(guard, lambda: seconds_left() > FUNCTION_TIMEOUT_SECONDS * 0.6)
    deleted, versions_until = list_deleted(guard)
    heads = Listing(listing.after, listing.until, deleted | listing.heads)
    judged = ledger.keys.heads()
    in_tables = cache(lambda: guard.lock_tables.locks(list(heads.heads)))
    unseen = _unseen(guard, heads, judged) if "unversioned" not in faults else []
    if "unversioned" not in faults:
        ledger.backlog.note(unseen, heads.spans, whole=not (listing.after or listing.until))
    unseen = list(dict.fromkeys([*recent_holds(guard, listing, in_tables(), judged), *unseen]))
    for key, lock in stuck_locks(guard, listing, in_tables()):
        if notice_stuck_lock(ledger, bucket.name, key, lock):
            delivery.send(key, lambda: seconds_left() > _RESERVE_SECONDS)

    queued = 0
    while queued < len(unseen) and seconds_left() > _RESERVE_SECONDS:
        batch = unseen[queued : queued + _SQS_BATCH]
        queue_looks(guard.aws, guard.settings, batch, _delay(queued))
        queued += len(batch)
    ledger.notes.set("listed-until", listing.until)
    ledger.notes.set("versions-until", versions_until)
    count(SWEEPS_METRIC)

    def has_time() -> bool:
        return seconds_left() > _CHORES_RESERVE_SECONDS

    ledger.incidents.give_statuses(has_time)
    opened = ledger.incidents.open()
    count(OPEN_METRIC, len(opened) - len(review(guard, opened, has_time)))
    if ledger.outbox.added:
        delivery.send(None, lambda: seconds_left() > _RESERVE_SECONDS)
    delivery.summarize()
    mend_some(guard, sorted(listing.heads.keys() - set(unseen)), has_time)
    logger.info("swept", listed=len(listing.heads), unseen=len(unseen), queued=queued)
    return queued


def _delay(queued: int) -> int:
    """A first sweep finds every key new, and a real loss must not queue up behind them all."""
    return min(max(queued - _AT_ONCE, 0) // _PER_SECOND, _LONGEST_DELAY)


def _unseen(guard: GuardedBucket, listing: Listing, judged: dict[str, Judged]) -> list[str]:
    """Those that have vanished first, then the latest writes, and last what only the index lacks."""
    heads = listing.heads
    absent = [key for key in judged if listing.spans(key) and key not in heads]
    vanished = [key for key in absent if judged[key].fingerprint != DELETED]
    newest = sorted(heads, key=lambda key: heads[key].time, reverse=True)
    changed = [
        key for key in newest if key not in judged or judged[key].fingerprint != fingerprint(heads[key])
    ]
    unindexed = [key for key in newest + absent if key in judged and judged[key].due]
    keys = dict.fromkeys(vanished + changed + unindexed)
    return [key for key in keys if not (key.endswith(LOCK_SUFFIX) or guard.settings.excludes(key))]
