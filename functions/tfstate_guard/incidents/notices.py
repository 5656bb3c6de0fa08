"""Alerts about a condition that lasts, not about one write. Each is sent once, until it is put right."""

import time
from collections.abc import Iterable

from tfstate_guard.alerts.alert import Alert, Counts, Versions, Writer, alert_id, iso_time
from tfstate_guard.backend.lock import Lock
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.telemetry import logger

_REASONS = {
    "unversioned": "Versioning is off, so the guard can neither compare nor restore any state.",
    "no-events": "The bucket sends no events to EventBridge, so a loss goes unseen for up to 15 minutes. "
    "If Terraform manages its aws_s3_bucket_notification, add `eventbridge = true` there.",
    "no-lock-table": "A table in the setting `lock_tables` doesn't exist. The guard goes on without it. "
    "Correct its name, or take it out of the settings.",
}


def notice_bucket(
    deployment: GuardedBucket, rule: str, *, wrong: bool, key: str = "", notes: Iterable[str] = ()
) -> None:
    """The count of changes is odd while it is wrong, and gives each episode an id of its own."""
    changes = int(deployment.ledger.note(rule) or 0)
    if wrong:
        logger.warning(_REASONS[rule], key=key)
    if wrong != bool(changes % 2):
        if wrong:
            alert = _notice(deployment, rule, key, _REASONS[rule], str(changes))
            alert.notes = list(notes)
            deployment.announce(alert)
        deployment.ledger.set_note(rule, str(changes + 1))


def notice_stuck_lock(deployment: GuardedBucket, key: str, lock: Lock) -> None:
    lock = lock.brief()
    reason = (
        f"The lock {lock.id} has been taken for over an hour, with no new snapshot. If that run was killed, "
        "it may have created objects that no state tracks, or left an errored.tfstate where it ran. Look "
        "there before you free the lock with `terraform force-unlock`."
    )
    alert = _notice(deployment, "stuck-lock", key, reason, f"{key} {lock.id}")
    if deployment.ledger.note(alert.id) is None:
        alert.writer = Writer(lock.who, lock.operation)
        deployment.announce(alert)
        deployment.ledger.set_note(alert.id, "sent", days=400)


def _notice(deployment: GuardedBucket, rule: str, key: str, reason: str, episode: str) -> Alert:
    return Alert(
        id=alert_id(deployment.bucket.name, rule, episode),
        time=iso_time(time.time()),
        bucket=deployment.bucket.name,
        key=key,
        verdict="unverified",
        rule=rule,
        reason=reason,
        severity="warning",
        counts=Counts(),
        versions=Versions(),
    )
