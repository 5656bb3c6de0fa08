"""A hold checks itself. AWS can show deleted things for longer than the second look waits."""

import time

from tfstate_guard.alerts.alert import Alert
from tfstate_guard.backend.lock import Lock
from tfstate_guard.evidence.assess import assess_history
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.events import queue_looks
from tfstate_guard.guard.respond import log_verdict
from tfstate_guard.incidents.build import build_correction
from tfstate_guard.ledger.keys import KeyWriter
from tfstate_guard.restore.hold import take_locks
from tfstate_guard.restore.write import prepare, write
from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.rules.departure import Status, Why
from tfstate_guard.rules.verdict import RULES_BY_NAME
from tfstate_guard.state.snapshot import Version

FIRST_CHECK_SECONDS = 60
LAST_CHECK_SECONDS = 3600 + FIRST_CHECK_SECONDS


def check_later(guard: GuardedBucket, key: str) -> None:
    """Sweeps bring the further checks."""
    queue_looks(guard.aws, guard.settings, [key], delay=FIRST_CHECK_SECONDS)


def is_due(hold: Lock) -> bool:
    return FIRST_CHECK_SECONDS <= time.time() - (hold.taken_at or 0) <= LAST_CHECK_SECONDS


def check_hold(guard: GuardedBucket, writer: KeyWriter, hold: Lock, head: Version) -> None:
    """Judges the same versions again. If what seemed alive is now gone, it takes back what it did."""
    held = [alert for alert in guard.ledger.incidents.of(writer.key) if alert.held]
    if (first := next((alert for alert in held if alert.id in hold.info), None)) is None:
        return
    # A later loss may have been restored under the same lock.
    alert = next((alert for alert in held if alert.versions.restored == head.id), first)
    if first.versions.restored not in (None, head.id) or not (_on_a_probe(first) and _on_a_probe(alert)):
        return
    since, start = list[Version](), None
    for version in writer.bucket.versions(writer.key):
        if version.id == first.versions.before:
            start = version
            break
        since.append(version)
    # Oldest first, and without the guard's own.
    if not (start and (judged := since[:0:-1] if alert.wrote else since[::-1])):
        return  # They have expired.
    runs = list(assess_history(guard.sources(writer, start.time), writer.read(start), judged))
    if not (_lost_nothing(runs) and _disproved(first, runs) and _disproved(alert, runs)):
        return
    destroy = max(runs, key=lambda run: run.change.count(Status.GONE))
    correction = build_correction(writer, destroy, alert)
    if not alert.wrote:
        correction.action = "released"
        guard.ledger.incidents.report(correction)  # First, since only the lock brings a retry back here.
        writer.locks.free(hold)
    elif writer.bucket.versioned():
        new = prepare(writer, "undo", writer.read(judged[-1]), None, writer.read(head))
        pending = take_locks(writer, correction.id, head, new.metadata, None)
        pending.keep_lock = False
        write(writer, pending, new, correction)
    log_verdict(writer.key, destroy.verdict, correction)


def _on_a_probe(alert: Alert) -> bool:
    return alert.rule in RULES_BY_NAME and RULES_BY_NAME[alert.rule].recheck is not None


def _lost_nothing(runs: list[Assessment]) -> bool:
    changes = [run.change for run in runs if run.verdict.name != "forgotten"]
    gone, unknown = (sum(c.count(status) for c in changes) for status in (Status.GONE, Status.UNKNOWN))
    doubt = any(c.count(Status.ALIVE) or c.unknown_for(Why.THROTTLED) for c in changes)
    return gone > unknown and not doubt and not any(r.verdict.write or r.evidence.by_guard for r in runs)


def _disproved(alert: Alert, runs: list[Assessment]) -> bool:
    """A plan made every departure a loss, and may not be found again, so then all of them must be gone."""
    gone = {
        (d.object.address, d.object.deposed)
        for run in runs
        for d in run.change.departed
        if d.status is Status.GONE
    }
    if RULES_BY_NAME[alert.rule].certain:
        lost = [d for d in alert.departed if d.status not in (Status.GONE, Status.MOVED, Status.DECLARED)]
        if len(lost) < alert.counts.unexplained:
            return False
    else:
        lost = [d for d in alert.departed if d.status == Status.ALIVE]
        lost = lost or [d for d in alert.departed if d.why == Why.THROTTLED]  # A refresh's wipe can't wait.
    return bool(lost) and all((d.address, d.deposed) in gone for d in lost)
