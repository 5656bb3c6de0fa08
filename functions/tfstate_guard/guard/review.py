"""Ending the incidents that are over, and reminding of those that aren't. It needs no lease."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial

from tfstate_guard.alerts.advice import as_it_stands
from tfstate_guard.alerts.alert import Alert, Ending, alert_id, iso_time
from tfstate_guard.alerts.notices import OBSTRUCTED_DELETE, UNREADABLE_TABLE
from tfstate_guard.aws import DENIED, ignoring
from tfstate_guard.backend.lock import Lock
from tfstate_guard.backend.locks import CurrentLocks
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.events import queue_looks
from tfstate_guard.guard.holds import may_have_moved
from tfstate_guard.guard.trouble import OBSTRUCTED, attempt, still_obstructed
from tfstate_guard.incidents.ending import is_held_for, why_over
from tfstate_guard.incidents.notices import CHECKS, lasting_notes
from tfstate_guard.ledger.incidents import Open
from tfstate_guard.state.snapshot import NOTHING
from tfstate_guard.telemetry import logger

BY_THE_GUARD = "tfstate-guard"


def reasons_to_end(guard: GuardedBucket, key: str, alerts: list[Alert]) -> Iterable[str | None]:
    """For each of one key's open incidents. It changes nothing."""
    seen = None
    for alert in alerts:
        if alert.about_bucket:
            yield None if _lasts(guard, alert) else "It was put right."
        elif alert.rule == OBSTRUCTED_DELETE:
            cursor = guard.ledger.keys.record(key).cursor
            yield "The guard has judged it since." if cursor and cursor.id != alert.versions.before else None
        elif why := _overtaken(guard, alert):
            yield why
        else:
            seen = seen or _locks_for(guard, key, alerts)
            why = why_over(alert, guard.sources(guard.reader(key)), seen)
            yield None if why and _may_be_locked_unseen(guard, alert, seen) else why


def _lasts(guard: GuardedBucket, alert: Alert) -> bool:
    """A fault stays in view if the guard may not check it, or only a newer release can."""
    if alert.rule == OBSTRUCTED:
        return still_obstructed(guard, alert)
    with ignoring(*DENIED):
        if alert.rule == UNREADABLE_TABLE:  # What a person's credentials can read says nothing of that.
            return lasting_notes(guard.ledger, alert.rule) is not None
        return alert.rule not in CHECKS or CHECKS[alert.rule](guard.bucket, guard.lock_tables) is not None
    return True


def _may_be_locked_unseen(guard: GuardedBucket, alert: Alert, seen: CurrentLocks) -> bool:
    """A table, a lock file or a state that can't be read, as under a disabled KMS key, shows no hold."""
    if seen.hold or not (alert.held or alert.rule == "stuck-lock"):
        return False
    if seen.in_doubt:
        record = guard.ledger.keys.record(alert.key)
        if seen.in_doubt.keys() & set((record.held if alert.held else record.locking).tables):
            return True
    head = guard.bucket.head(alert.key) if alert.held else None
    return bool(head and guard.bucket.is_refused(alert.key, head)) or (alert.held and seen.file == Lock())


def _locks_for(guard: GuardedBucket, key: str, alerts: list[Alert]) -> CurrentLocks:
    return guard.locks_and_entry(key) if any(alert.held for alert in alerts) else guard.locks(key).look()


def _overtaken(guard: GuardedBucket, alert: Alert) -> str | None:
    """By a later word of the guard's on the same loss."""
    for other in guard.ledger.incidents.of(alert.key) if alert.held or alert.action == "blocked" else ():
        if other.corrects == alert.id:
            return f"It was {other.verdict} after all."
        if alert.action == "blocked" != other.action and other.versions.before == alert.versions.before:
            return "The lock was freed, and the guard has sent its verdict."
    return None


def up_to_date(guard: GuardedBucket, alert: Alert) -> Alert:
    if alert.about_bucket:
        return as_it_stands(alert, held=False, head=None)
    head, seen = guard.bucket.head(alert.key), guard.locks(alert.key).look()
    now = guard.bucket.read(alert.key, head) if head else NOTHING
    seen.entry, in_use = now.hold, now.version.id if now.objects else None
    return as_it_stands(alert, held=is_held_for(alert, seen), head=in_use)


def review(
    guard: GuardedBucket, listed: Iterable[Open], has_time: Callable[[], bool], at_work_on: str | None = None
) -> set[str]:
    """Returns the ids of those that it ended. If time is short, each key has the same chance."""
    by_key, ended = defaultdict[str, list[Open]](list), set[str]()
    for each in listed:
        by_key[each.key].append(each)
    for key in sorted(by_key, key=partial(alert_id, iso_time(time.time()))):
        if not has_time():
            break
        opened = {each.id: each for each in by_key[key]}
        ending = _review_key(guard, key, opened, checked_its_hold=key == at_work_on)
        attempt(guard, partial(ended.update, ending), key)
    return ended


def _review_key(
    guard: GuardedBucket, key: str, listed: dict[str, Open], *, checked_its_hold: bool
) -> Iterable[str]:
    incidents = guard.ledger.incidents
    alerts = incidents.alerts_of(list(listed.values()))
    alerts = [alert for alert in alerts if not alert.ended]
    for stale in sorted(listed.keys() - {alert.id for alert in alerts}):
        incidents.unlist(listed[stale])
        yield stale
    for alert, why in zip(alerts, reasons_to_end(guard, key, alerts), strict=True):
        if why:
            incidents.end(
                alert, Ending(iso_time(time.time()), BY_THE_GUARD, why), tell=not listed[alert.id].quiet
            )
            logger.info("ended", key=key, incident=alert.id, reason=why)
            yield alert.id
        else:
            incidents.keep_open(listed[alert.id], partial(up_to_date, guard, alert))
            if alert.held and not checked_its_hold and may_have_moved(guard, alert):
                queue_looks(guard.aws, guard.settings, [key])  # Taking it back needs the key's lease.
