"""One sweep. It judges nothing itself: it queues the keys whose head the ledger hasn't seen."""

from collections.abc import Callable

from tfstate_guard.backend.lock import LOCK_SUFFIX
from tfstate_guard.backend.table_locks import scan_tables
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.events import sweep_event
from tfstate_guard.guard.listing import Listing, list_deleted, list_heads
from tfstate_guard.guard.stuck_locks import stuck_locks
from tfstate_guard.incidents.notices import notice_bucket, notice_stuck_lock
from tfstate_guard.ledger.ledger import DELETED, fingerprint
from tfstate_guard.settings import FUNCTION_TIMEOUT_SECONDS, SWEEPS_METRIC
from tfstate_guard.telemetry import count, logger

_SQS_BATCH = 10
_RESERVE_SECONDS = 20


def sweep(deployment: GuardedBucket, seconds_left: Callable[[], float]) -> int:
    """Returns how many keys it queued."""
    bucket, ledger = deployment.bucket, deployment.ledger
    versioned = bucket.versioned()
    notice_bucket(deployment, "unversioned", wrong=not versioned)
    notice_bucket(deployment, "no-events", wrong=not bucket.sends_events())
    in_tables = scan_tables(deployment.aws("dynamodb"), deployment.settings.lock_tables, bucket.name)
    missing = in_tables.missing_tables
    notice_bucket(deployment, "no-lock-table", wrong=bool(missing), notes=[f"Missing: {t}." for t in missing])

    listing = list_heads(deployment, lambda: seconds_left() > FUNCTION_TIMEOUT_SECONDS * 0.6)
    deleted, versions_until = list_deleted(deployment)
    heads = Listing(listing.after, listing.until, deleted | listing.heads)
    unseen = _unseen(deployment, heads) if versioned else []
    for key, lock in stuck_locks(deployment, listing, in_tables):
        notice_stuck_lock(deployment, key, lock)

    queued = 0
    while queued < len(unseen) and seconds_left() > _RESERVE_SECONDS:
        batch = unseen[queued : queued + _SQS_BATCH]
        # One that SQS refuses is still unseen at the next sweep.
        deployment.aws("sqs").send_message_batch(
            QueueUrl=deployment.settings.events_queue_url,
            Entries=[
                {"Id": str(n), "MessageBody": sweep_event(bucket.name, key)} for n, key in enumerate(batch)
            ],
        )
        queued += len(batch)
    ledger.set_note("listed-until", listing.until)
    ledger.set_note("versions-until", versions_until)
    logger.info("swept", listed=len(listing.heads), unseen=len(unseen), queued=queued)
    count(SWEEPS_METRIC)
    return queued


def _unseen(deployment: GuardedBucket, listing: Listing) -> list[str]:
    """Those that have vanished first, then the latest writes: a first sweep finds every key new."""
    judged, heads = dict(deployment.ledger.heads()), listing.heads
    vanished = [
        key for key, head in judged.items() if listing.spans(key) and key not in heads and head != DELETED
    ]
    changed = [key for key, head in heads.items() if judged.get(key) != fingerprint(head)]
    changed.sort(key=lambda key: heads[key].time, reverse=True)
    return [
        key
        for key in vanished + changed
        if not (key.endswith(LOCK_SUFFIX) or deployment.settings.excludes(key))
    ]
