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
    alerts = (a for a in guard.ledger.incidents.of(writer.key) if a.held and a.id in hold.info)
    alert = next((a for a in alerts if a.versions.restored in (None, head.id)), None)
    if not (alert and alert.rule in RULES_BY_NAME and RULES_BY_NAME[alert.rule].recheck):
        return
    since, start = list[Version](), None
    for version in writer.bucket.versions(writer.key):
        if version.id == alert.versions.before:
            start = version
            break
        since.append(version)
    # Oldest first, and without the guard's own.
    if not (start and (judged := since[:0:-1] if alert.wrote else since[::-1])):
        return  # They have expired.
    sources = guard.sources(writer, start.time)
    if not (destroy := _destroy_in(list(assess_history(sources, writer.read(start), judged)), alert)):
        return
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


def _destroy_in(runs: list[Assessment], alert: Alert) -> Assessment | None:
    """The run that lost the most, if AWS now shows that none of them lost anything."""
    if any(run.verdict.write or run.change.count(Status.ALIVE) for run in runs):
        return None
    departed = [departure for run in runs for departure in run.change.departed]
    gone = {(d.object.address, d.object.deposed) for d in departed if d.status is Status.GONE}
    was_alive = {(d.address, d.deposed) for d in alert.departed if d.status == Status.ALIVE}
    if not gone or not was_alive <= gone or any(d.why is Why.THROTTLED for d in departed):
        return None
    return max(runs, key=lambda run: run.change.count(Status.GONE))
