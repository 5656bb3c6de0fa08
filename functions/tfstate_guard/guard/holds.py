"""A hold checks itself, and takes back what the guard did if the objects prove destroyed, or moved.

AWS can show deleted things for longer than the second look waits, and a split can empty its source first.
"""

import time
from collections import defaultdict
from itertools import pairwise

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
from tfstate_guard.ledger.keys import KeyRecord, KeyWriter
from tfstate_guard.restore.hold import take_locks
from tfstate_guard.restore.write import prepare, write
from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.rules.departure import Status, Why
from tfstate_guard.rules.verdict import LOUD, RULES_BY_NAME
from tfstate_guard.state.diff import diff
from tfstate_guard.state.identity import is_telling
from tfstate_guard.state.model import StateObject
from tfstate_guard.state.snapshot import RELEASED, RETRACTED, Version

FIRST_CHECK_SECONDS = 60
_LAST_CHECK_SECONDS = 3600


def check_later(guard: GuardedBucket, key: str) -> None:
    """Sweeps bring the further checks."""
    queue_looks(guard.aws, guard.settings, [key], delay=FIRST_CHECK_SECONDS)


def is_due(hold: Lock, record: KeyRecord) -> bool:
    """Until a check has been finished after its first hour, however late that is."""
    taken = hold.taken_at or 0
    return time.time() >= taken + FIRST_CHECK_SECONDS and record.hold_checked < taken + _LAST_CHECK_SECONDS


def may_have_moved(guard: GuardedBucket, alert: Alert) -> bool:
    """A cheap first question, about one of its objects."""
    lost = [as_object(d) for d in alert.departed if d.status in (Status.ALIVE, Status.UNKNOWN)]
    best = max(lost, key=lambda o: (is_telling(o), bool(o.id)), default=None)
    return best is not None and guard.other_states.may_track(alert.key, best)


def check_hold(
    guard: GuardedBucket, writer: KeyWriter, seen: CurrentLocks, head: Version, incidents: list[Alert]
) -> bool:
    """Judges the same versions again, and returns whether it took back what it did."""
    # A later loss may have been restored under the same hold.
    settled = {id for a in incidents if a.corrects and a.held for id in (a.id, a.corrects)}
    held = [a for a in incidents if a.action != "none" and a.id not in settled and is_held_for(a, seen)]
    wrote = [alert for alert in held if alert.wrote]
    alert = next((each for each in wrote if each.versions.restored == head.id), held[0] if held else None)
    if not (alert and (hold := seen.hold)) or (wrote and alert.versions.restored != head.id):
        writer.record.hold_checked = int(time.time())
        return False
    # If an earlier loss stands, the last restore alone can still prove wrong.
    answered = True
    for alerts in [held, [alert]] if wrote and held[1:] else [held]:
        may_be_gone = is_due(hold, writer.record) and all(map(_on_a_probe, alerts))
        worth_it = may_be_gone or may_have_moved(guard, alerts[0])
        runs = _judged_again(guard, writer, alerts[0]) if worth_it else []
        gone = may_be_gone and _destroyed(runs) and all(_disproved(each, runs) for each in alerts)
        if not any(run.verdict.write for run in runs) and (gone or _moved(guard, runs)):
            break
        answered &= not any(run.change.unknown_for(Why.THROTTLED) for run in runs)
    else:
        if answered:
            writer.record.hold_checked = int(time.time())
        return False
    stays = alerts is not held
    status = Status.GONE if gone else Status.MOVED
    clearest = max(runs, key=lambda run: run.change.count(status))
    correction = build_correction(writer, clearest, alert, moved=not gone)
    if not (wrote or seen.entry):
        correction.action = "released"
        guard.ledger.incidents.report(correction)  # First, since only the lock brings a retry back here.
        writer.locks.free(hold)
    elif writer.bucket.versioned(writer.key):
        now = writer.read(head)
        kind, source = (RETRACTED if stays else "undo", runs[-1].after) if wrote else (RELEASED, now)
        entry = seen.entry if stays else None
        new = prepare(writer, kind, source, None, now, entry=entry, keep_digest=bool(seen.in_doubt))
        pending = take_locks(writer, correction.id, head, new.metadata, None)
        pending.keep_lock &= stays
        write(writer, pending, new, correction)
    log_verdict(writer.key, clearest.verdict, correction)
    return True


def _judged_again(guard: GuardedBucket, writer: KeyWriter, first: Alert) -> list[Assessment]:
    """All that others have written since its loss, as if the guard had not. Empty if that can't be told."""
    since = list[Version]()
    for version, previous in pairwise(writer.bucket.versions(writer.key)):
        mark = writer.bucket.metadata(writer.key, version).mark
        if not (mark and mark.over == previous.id):
            since.append(version)
        elif not mark.may_hold:
            return []  # A person has decided something meanwhile.
        if previous.id == first.versions.before:
            return list(
                assess_history(guard.sources(writer, previous.time), writer.read(previous), since[::-1])
            )
    return []


def _on_a_probe(alert: Alert) -> bool:
    may_change = alert.counts.alive or any(d.why == Why.THROTTLED for d in alert.departed)
    return alert.rule in RULES_BY_NAME and bool(RULES_BY_NAME[alert.rule].recheck or may_change)


def _destroyed(runs: list[Assessment]) -> bool:
    changes = [run.change for run in runs if run.verdict.name != "forgotten"]
    gone, unknown = (sum(c.count(status) for c in changes) for status in (Status.GONE, Status.UNKNOWN))
    doubt = any(c.count(Status.ALIVE) or c.unknown_for(Why.THROTTLED) for c in changes)
    return gone > unknown and not doubt and not any(c.out_of_sequence and c.values for c in changes)


def _moved(guard: GuardedBucket, runs: list[Assessment]) -> bool:
    """A split that is half done keeps its hold: what has not arrived yet would be untracked."""
    if any(run.change.count(Status.ALIVE, Status.UNKNOWN) or run.verdict.severity in LOUD for run in runs):
        return False
    homes = defaultdict[str, list[StateObject]](list)
    for departure in (d for run in runs for d in run.change.departed if d.tracked_by):
        homes[str(departure.tracked_by)].append(departure.object)
    # Another workspace of the same configuration has all the same names, and this would undo a restore.
    if not any(is_telling(found) for objects in homes.values() for found in objects):
        return False
    # Nor has anything turned up in the leftover of a migration that is merely written again.
    long_before = min(runs[0].before.version.time, runs[0].after.version.time - DAY) - 1
    for key, objects in homes.items():
        had = (
            guard.bucket.read(key, old).objects if (old := guard.bucket.version_at(key, long_before)) else []
        )
        if diff(objects, had).departed != objects:
            return False
    return True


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
