"""Ending the incidents that are over, and reminding of those that aren't. It needs no lease."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial

from msgspec.structs import replace

from tfstate_guard.alerts.alert import Fields, reminder
from tfstate_guard.evidence.later_work import with_later_work
from tfstate_guard.grouping import grouped
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.events import queue_looks
from tfstate_guard.guard.holds import may_have_moved
from tfstate_guard.guard.trouble import attempt
from tfstate_guard.incident import Incident, alert_id
from tfstate_guard.incidents.ending import why_over
from tfstate_guard.incidents.record import end
from tfstate_guard.ledger.incidents import Open
from tfstate_guard.ledger.keys import KeyWriter
from tfstate_guard.problems.now import Now
from tfstate_guard.telemetry import logger
from tfstate_guard.text import iso_time

BY_THE_GUARD = "tfstate-guard"


def reasons_to_end(guard: GuardedBucket, key: str, incidents: list[Incident]) -> Iterable[str | None]:
    """For each of one key's open incidents. It changes nothing."""
    held = any(incident.held for incident in incidents)
    locks = cache(lambda: guard.locks_and_entry(key) if held else guard.locks(key).look())
    for incident in incidents:
        yield why_over(
            Now(incident, guard.sources(guard.reader(key)), guard.ledger, guard.lock_tables, locks)
        )


def up_to_date(guard: GuardedBucket, incident: Incident) -> Incident:
    if incident.about_bucket:
        return incident
    head, seen = guard.as_it_is(incident.key)
    now = replace(incident, held=incident.is_held_by(seen.hold))
    return with_later_work(guard.reader(incident.key), now, head)


def review(
    guard: GuardedBucket, listed: Iterable[Open], has_time: Callable[[], bool], at_work_on: str | None = None
) -> set[str]:
    """Returns the ids of those that it ended. If time is short, each key has the same chance."""
    by_key, ended = grouped(listed, lambda each: each.key), set[str]()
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
    stored = guard.ledger.incidents
    incidents = [incident for incident in stored.behind(list(listed.values())) if not incident.ended]
    for stale in sorted(listed.keys() - {incident.id for incident in incidents}):
        stored.unlist(listed[stale])
        yield stale
    for incident, why in zip(incidents, reasons_to_end(guard, key, incidents), strict=True):
        if why:
            end(stored, incident, BY_THE_GUARD, why, tell=not listed[incident.id].quiet)
            logger.info("ended", key=key, incident=incident.id, reason=why)
            yield incident.id
        else:
            stored.keep_open(listed[incident.id], partial(_reminder, guard, incident))
            if incident.held and not checked_its_hold and may_have_moved(guard, incident):
                queue_looks(guard.aws, guard.settings, [key])  # Taking it back needs the key's lease.


def _reminder(guard: GuardedBucket, incident: Incident) -> Fields:
    return reminder(up_to_date(guard, incident))


@contextmanager
def noting_incidents(guard: GuardedBucket, writer: KeyWriter) -> Iterator[None]:
    guard.ledger.incidents.just_opened.clear()
    try:
        yield
    finally:
        writer.record.open_incidents |= bool(guard.ledger.incidents.just_opened)


def review_after_check(
    guard: GuardedBucket, writer: KeyWriter, arrived: set[str], has_time: Callable[[], bool]
) -> None:
    """This key's open incidents, and those of other keys that miss what has arrived here."""
    record, just_now = writer.record, guard.ledger.incidents.just_opened
    if not (record.open_incidents or just_now or arrived):
        return
    listed = guard.ledger.incidents.open(None if arrived else writer.key)
    own = [each for each in listed if each.key == writer.key]
    others = [each for each in listed if each.key != writer.key and not arrived.isdisjoint(each.watch)]
    due = [each for each in own if just_now.get(each.id, "") != (record.cursor and record.cursor.id)]
    just_now.clear()
    ended = review(guard, due + others, has_time, at_work_on=writer.key)
    record.open_incidents = any(each.id not in ended for each in own)
