"""Which of a guard's incidents still need a person."""

from tfstate_guard.alerts.alert import Alert
from tfstate_guard.backend.locks import CurrentLocks
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.incidents.notices import CHECKS, stuck_lock_id
from tfstate_guard.state.snapshot import Version


def still_open(alerts: list[Alert], head: Version | None, seen: CurrentLocks) -> list[Alert]:
    """Of one key's incidents: the one that it is held for, and a warning that its latest version drew."""
    alerts = sorted(alerts, key=lambda alert: (alert.time, alert.finality))
    held = [alert for alert in alerts if alert.held and seen.hold]
    on_head = [alert for alert in alerts if head and alert.versions.after == head.id]
    stuck = [a for a in alerts if seen.foreign and a.id == stuck_lock_id(a.bucket, a.key, seen.foreign)]
    wanted = [
        *([alert for alert in held if seen.hold and alert.id in seen.hold.info] or held[-1:]),
        *(a for a in on_head[-1:] if a.severity != "info" and not (a.wrote or a.corrects)),
        *stuck[-1:],
    ]
    return [alert for alert in alerts if alert in wanted]


def still_wrong(guard: GuardedBucket, alerts: list[Alert]) -> list[Alert]:
    """Of the incidents about the bucket as a whole: the latest on each fault that lasts."""
    latest = {alert.rule: alert for alert in sorted(alerts, key=lambda alert: alert.time)}
    # A fault that only a newer release can check stays in view.
    return [
        alert
        for rule, alert in latest.items()
        if rule not in CHECKS or CHECKS[rule](guard.bucket, guard.table_locks) is not None
    ]
