"""A hold checks itself, and takes back what the guard did if the objects prove destroyed, or moved.

AWS can show deleted things for longer than the second look waits, and a split can empty its source first.
"""

import time

from tfstate_guard.alerts.alert import Alert
from tfstate_guard.backend.lock import Lock
from tfstate_guard.backend.locks import CurrentLocks
from tfstate_guard.evidence.assess import assess_history
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.events import queue_looks
from tfstate_guard.guard.respond import log_verdict
from tfstate_guard.incidents.build import build_correction
from tfstate_guard.incidents.ending import is_held_for
from tfstate_guard.incidents.saved import as_object
from tfstate_guard.ledger.items import DAY
from tfstate_guard.ledger.keys import KeyWriter
from tfstate_guard.restore.hold import take_locks
from tfstate_guard.restore.write import prepare, write
from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.rules.departure import Status, Why
from tfstate_guard.rules.verdict import LOUD, RULES_BY_NAME
from tfstate_guard.state.identity import is_telling
from tfstate_guard.state.snapshot import RELEASED, Version

FIRST_CHECK_SECONDS = 60
LAST_CHECK_SECONDS = 3600 + FIRST_CHECK_SECONDS


def check_later(guard: GuardedBucket, key: str) -> None:
    """Sweeps bring the further checks."""
    queue_looks(guard.aws, guard.settings, [key], delay=FIRST_CHECK_SECONDS)


def is_due(hold: Lock) -> bool:
    return FIRST_CHECK_SECONDS <= time.time() - (hold.taken_at or 0) <= LAST_CHECK_SECONDS


def may_have_moved(guard: GuardedBucket, alert: Alert) -> bool:
    """A cheap first question, about one of its objects."""
    lost = [as_object(d) for d in alert.departed if d.status in (Status.ALIVE, Status.UNKNOWN)]
    if not (best := max(lost, key=lambda o: (is_telling(o), bool(o.id)), default=None)):
        return False
    return guard.other_states.may_track(alert.key, best)


def check_hold(guard: GuardedBucket, writer: KeyWriter, seen: CurrentLocks, head: Version) -> bool:
    """Judges the same versions again, and returns whether it took back what it did."""
    held = [alert for alert in guard.ledger.incidents.of(writer.key) if is_held_for(alert, seen)]
    if not (held and (hold := seen.hold)):
        return False
    # A later loss may have been restored under the same hold.
    first, alert = held[0], next((alert for alert in held if alert.versions.restored == head.id), held[0])
    may_be_gone = is_due(hold) and _on_a_probe(first) and _on_a_probe(alert)
    if first.versions.restored not in (None, head.id) or not (may_be_gone or may_have_moved(guard, first)):
        return False
    since, start = list[Version](), None
    for version in writer.bucket.versions(writer.key):
        if version.id == first.versions.before:
            start = version
            break
        since.append(version)
    # Oldest first, and without the guard's own.
    if not (start and (judged := since[:0:-1] if alert.wrote or seen.entry else since[::-1])):
        return False  # They have expired.
    runs = list(assess_history(guard.sources(writer, start.time), writer.read(start), judged))
    gone = may_be_gone and _destroyed(runs) and _disproved(first, runs) and _disproved(alert, runs)
    if any(run.verdict.write or run.evidence.by_guard for run in runs) or not (gone or _moved(runs)):
        return False
    status = Status.GONE if gone else Status.MOVED
    clearest = max(runs, key=lambda run: run.change.count(status))
    correction = build_correction(writer, clearest, alert, moved=not gone)
    if not (alert.wrote or seen.entry):
        correction.action = "released"
        guard.ledger.incidents.report(correction)  # First, since only the lock brings a retry back here.
        writer.locks.free(hold)
    elif writer.bucket.versioned():
        kind, source = ("undo", judged[-1]) if alert.wrote else (RELEASED, head)
        new = prepare(writer, kind, writer.read(source), None, writer.read(head))
        pending = take_locks(writer, correction.id, head, new.metadata, None)
        pending.keep_lock = False
        write(writer, pending, new, correction)
    log_verdict(writer.key, clearest.verdict, correction)
    return True


def _on_a_probe(alert: Alert) -> bool:
    return alert.rule in RULES_BY_NAME and RULES_BY_NAME[alert.rule].recheck is not None


def _destroyed(runs: list[Assessment]) -> bool:
    changes = [run.change for run in runs if run.verdict.name != "forgotten"]
    gone, unknown = (sum(c.count(status) for c in changes) for status in (Status.GONE, Status.UNKNOWN))
    return gone > unknown and not any(c.count(Status.ALIVE) or c.unknown_for(Why.THROTTLED) for c in changes)


def _moved(runs: list[Assessment]) -> bool:
    """A split that is half done keeps its hold: what has not arrived yet would be untracked."""
    lost = any(run.change.count(Status.ALIVE, Status.UNKNOWN) or run.verdict.severity in LOUD for run in runs)
    moved = [d.object for run in runs for d in run.change.departed if d.status is Status.MOVED]
    late = time.time() > runs[-1].after.version.time + DAY and not any(map(is_telling, moved))
    return bool(moved) and not (lost or late)


def _disproved(alert: Alert, runs: list[Assessment]) -> bool:
    """A plan made every departure a loss, and may not be found again, so then all of them must be gone."""
    gone = {
        (d.object.address, d.object.deposed)
        for run in runs
        for d in run.change.departed
        if d.status in (Status.GONE, Status.MOVED)
    }
    if RULES_BY_NAME[alert.rule].certain:
        lost = [d for d in alert.departed if d.status not in (Status.GONE, Status.MOVED, Status.DECLARED)]
        if len(lost) < alert.counts.unexplained:
            return False
    else:
        lost = [d for d in alert.departed if d.status == Status.ALIVE]
        lost = lost or [d for d in alert.departed if d.why == Why.THROTTLED]  # A refresh's wipe can't wait.
    return bool(lost) and all((d.address, d.deposed) in gone for d in lost)
