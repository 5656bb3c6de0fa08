"""A hold checks itself, and takes back what the guard did if the objects prove destroyed, or moved.

AWS can show deleted things for longer than the recheck waits, and a split can empty its source first.
"""

import time
from collections import Counter
from itertools import pairwise, takewhile

from msgspec.structs import replace

from tfstate_guard.backend.lock import Lock
from tfstate_guard.backend.locks import CurrentLocks
from tfstate_guard.evidence.assess import assess_history
from tfstate_guard.grouping import collected
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.events import queue_looks
from tfstate_guard.guard.respond import log_verdict
from tfstate_guard.incident import Departed, Incident
from tfstate_guard.incidents.build import build_correction
from tfstate_guard.incidents.record import report
from tfstate_guard.ledger.keys import KeyRecord, KeyWriter
from tfstate_guard.problems.problem import brings_back
from tfstate_guard.restore.hold import take_locks
from tfstate_guard.restore.write import prepare, write
from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.rules.departure import Status, Why
from tfstate_guard.rules.rule import LOUD
from tfstate_guard.settings import DAY
from tfstate_guard.state.diff import diff
from tfstate_guard.state.identity import is_telling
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


def may_have_moved(guard: GuardedBucket, incident: Incident) -> bool:
    """A cheap first question, about one of its objects."""
    lost = [d.as_object() for d in incident.departed if d.status in (Status.ALIVE, Status.UNKNOWN)]
    best = max(lost, key=lambda o: (is_telling(o), bool(o.id)), default=None)
    return best is not None and guard.other_states.may_track(incident.key, best)


def check_hold(
    guard: GuardedBucket, writer: KeyWriter, seen: CurrentLocks, head: Version, incidents: list[Incident]
) -> bool:
    """Judges the same versions again, and returns whether it took back what it did."""
    retractions = [each for each in incidents if each.corrects and each.held]
    retracted = {id for each in retractions for id in (each.id, each.corrects)}
    held = [i for i in incidents if i.action != "none" and i.id not in retracted and i.is_held_by(seen.hold)]
    held = _oldest_first(writer, held)
    wrote = [each for each in held if each.wrote]
    untouched = any(each.versions.restored == head.id for each in (*wrote, *retractions))
    undo, answered = bool(wrote) and untouched, True
    last = wrote[-1:] if undo else held
    # A table's lock leaves no trace, so only the incident still tells that a write was a `state rm`.
    meant = {each.versions.after for each in incidents if each.verdict == "forgotten"}
    if last and seen.hold:
        # A later loss may have been restored under the same hold, and can prove wrong by itself.
        for suspects in [held, last] if undo and held[1:] else [held]:
            may_be_gone = is_due(seen.hold, writer.record) and all(map(_rests_on_a_probe, suspects))
            worth_it = may_be_gone or may_have_moved(guard, suspects[0])
            runs = _judged_again(guard, writer, suspects[0]) if worth_it else []
            doubted = [run for run in runs if run.after.version.id not in meant]
            gone = may_be_gone and _destroyed(doubted) and all(_disproved(each, runs) for each in suspects)
            earlier = [each for each in held if each not in suspects]
            needed = any(run.verdict.write for run in doubted) or any(_drops_again(r, earlier) for r in runs)
            if (
                not needed
                and (gone or _moved(guard, runs))
                and (undo or not _stay(writer, head, wrote, runs))
            ):
                _take_back(
                    guard, writer, seen, head, last[0], runs, gone=gone, undo=undo, stays=bool(earlier)
                )
                return True
            answered &= not any(run.change.unknown_for(Why.THROTTLED) for run in runs)
    if answered:
        writer.record.hold_checked = int(time.time())
    return False


def _stay(writer: KeyWriter, head: Version, wrote: list[Incident], runs: list[Assessment]) -> bool:
    """Whether runs that wrote past the hold have kept a put-back object that may still exist."""
    if not wrote:
        return False
    now, back = writer.read(head), {d.slot for each in wrote for d in each.departed}
    gone = {d.object.slot for run in runs for d in run.change.departed if d.status is Status.GONE}
    cut = any(len(each.departed) < each.counts.departed for each in wrote)
    return now.opaque or any(o.remote and (cut or o.slot in back) and o.slot not in gone for o in now.objects)


def _oldest_first(writer: KeyWriter, incidents: list[Incident]) -> list[Incident]:
    """Those of one second are stored in no order, so their versions must tell."""
    if len({each.time for each in incidents}) == len(incidents):
        return incidents
    began = min(each.timestamp for each in incidents)
    places = {v.id: -n for n, v in enumerate(takewhile(lambda v: v.time >= began, writer.versions()))}
    return sorted(incidents, key=lambda each: (each.time, places.get(str(each.versions.after), 0)))


def _rests_on_a_probe(incident: Incident) -> bool:
    return bool(
        incident.sign.recheck or incident.counts.alive or _throttled(incident) or brings_back(incident)
    )


def _drops_again(run: Assessment, earlier: list[Incident]) -> bool:
    """Whether its version lacks what was put back for an earlier loss. A list that was cut may hide that."""
    lacking = {d.object.slot for d in run.change.unexplained if d.object.remote}
    named = {d.slot for each in earlier for d in each.departed}
    cut = any(len(each.departed) < each.counts.departed for each in earlier)
    return bool(lacking if cut else lacking & named)


def _take_back(
    guard: GuardedBucket,
    writer: KeyWriter,
    seen: CurrentLocks,
    head: Version,
    incident: Incident,
    runs: list[Assessment],
    *,
    gone: bool,
    undo: bool,
    stays: bool,
) -> None:
    """The hold `stays` if an earlier loss needs it."""
    clearest = max(runs, key=lambda run: run.change.count(Status.GONE if gone else Status.MOVED))
    written_past = (incident.wrote and not undo) or brings_back(incident)
    correction = build_correction(writer, clearest, incident, moved=not gone, written_past=written_past)
    if seen.hold and not (undo or seen.entry):
        correction = replace(correction, action="released")
        report(guard.ledger.incidents, correction)  # First, since only the lock brings a retry back here.
        writer.locks.free(seen.hold)
    elif writer.bucket.versioned(writer.key):
        now, entry = writer.read(head), seen.entry if stays else None
        kind, source = (RETRACTED if stays else "undo", runs[-1].after) if undo else (RELEASED, now)
        new = prepare(writer, kind, source, None, now, entry=entry, keep_digest=bool(seen.in_doubt))
        pending = take_locks(writer, correction.id, head, new.metadata, None)
        pending.keep_lock &= stays
        write(writer, pending, new, correction)
        correction = pending.alert or correction
    log_verdict(writer.key, clearest.verdict, correction)


def _judged_again(guard: GuardedBucket, writer: KeyWriter, first: Incident) -> list[Assessment]:
    """All that others have written since its loss, as if the guard had not. Empty if that can't be told."""
    since = list[Version]()
    for version, previous in pairwise(writer.versions()):
        mark = writer.metadata(version).mark
        if not (mark and (mark.over == previous.id or version.id == writer.record.own_write)):
            since.append(version)
        elif not mark.may_hold:
            return []  # A person has decided something meanwhile.
        if previous.id == first.versions.before:
            return list(
                assess_history(guard.sources(writer, previous.time), writer.read(previous), since[::-1])
            )
    return []


def _throttled(incident: Incident) -> list[Departed]:
    return [d for d in incident.departed if d.why == Why.THROTTLED]


def _destroyed(runs: list[Assessment]) -> bool:
    changes = [run.change for run in runs if run.verdict.name != "forgotten"]
    gone, unknown = (sum(c.count(status) for c in changes) for status in (Status.GONE, Status.UNKNOWN))
    doubt = any(c.count(Status.ALIVE) or c.unknown_for(Why.THROTTLED) for c in changes)
    return gone > unknown and not doubt and not any(c.out_of_sequence and c.values for c in changes)


def _moved(guard: GuardedBucket, runs: list[Assessment]) -> bool:
    """A split that is half done keeps its hold: what has not arrived yet would be untracked."""
    if any(run.change.count(Status.ALIVE, Status.UNKNOWN) or run.verdict.severity in LOUD for run in runs):
        return False
    homes = collected((d.tracked_by, d.object) for run in runs for d in run.change.departed if d.tracked_by)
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


def _disproved(incident: Incident, runs: list[Assessment]) -> bool:
    """A plan made every departure a loss, and may not be found again, so then all of them must be gone."""
    gone = {
        d.object.slot for run in runs for d in run.change.departed if d.status in (Status.GONE, Status.MOVED)
    }
    if incident.sign.certain:
        lost = [d for d in incident.departed if d.status not in (Status.GONE, Status.MOVED, Status.DECLARED)]
        if len(lost) < incident.counts.unexplained:
            return False
    else:
        lost = [d for d in incident.departed if d.status == Status.ALIVE]
        lost = lost or _throttled(incident)  # A refresh's wipe can't wait for an answer.
    back = Counter(each.address for run in runs if run.evidence.needs_a_hold for each in run.concerns)
    all_gone = all(d.slot in gone for d in lost) and back <= Counter(address for address, _ in gone)
    return all_gone and bool(lost or (back and brings_back(incident)))
