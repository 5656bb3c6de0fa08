"""Gathering the evidence on each run, and no more than its verdict and its plan need."""

import time
from collections.abc import Callable, Container, Iterator, Sequence

from msgspec.structs import replace

from tfstate_guard.evidence.declared import with_declarations
from tfstate_guard.evidence.earlier import since_last_state
from tfstate_guard.evidence.existence import probed, probed_again
from tfstate_guard.evidence.locking import uses_a_lock
from tfstate_guard.evidence.moves import with_moves
from tfstate_guard.evidence.neighbours import with_lineage_owners, with_shared_destroys
from tfstate_guard.evidence.runs import Run, runs_in
from tfstate_guard.evidence.sources import Sources
from tfstate_guard.evidence.writers import with_locks, with_writer
from tfstate_guard.ledger.keys import KeyReader
from tfstate_guard.rules.assessment import Assessment, Read
from tfstate_guard.rules.change import Evidence
from tfstate_guard.rules.comparable import REBUILT
from tfstate_guard.rules.departure import Status
from tfstate_guard.rules.plan import Circumstances, Plan, plan
from tfstate_guard.rules.rule import Needs
from tfstate_guard.state.model import still_a_state, surely_a_state
from tfstate_guard.state.snapshot import CLOCK_SLACK_SECONDS, Snapshot, Version

SECOND_LOOK_SECONDS = 3
_EVENT_SECONDS = 2  # S3 rounds a write's time down, and its event takes about a second.
_SUDDEN_SECONDS = 600
# The cheapest first. Each is asked only if the verdict so far needs it.
_EVIDENCE = {
    Needs.DECLARATIONS: with_declarations,
    Needs.PROBES: probed,
    Needs.LOCKS: with_locks,
    Needs.OTHER_STATES: with_moves,
}


def assess_history(
    sources: Sources,
    start: Snapshot,
    versions: Sequence[Version],
    *,
    read: Read | None = None,
    hurry: Callable[[], bool] = lambda: False,
    skip: Container[str] = (),
    midway: bool = False,
) -> Iterator[Assessment]:
    """The one walk through a key's history: an assessment for each run, oldest first.

    It reads each version once, in order. `skip` has the ids of versions whose run needs no assessment, and
    `midway` says that the key's record knows nothing of what came before `start`.
    """
    reader = sources.reader
    runs = runs_in(start, versions, read or reader.read, sources.locks, hurry)
    was_state, last_departure = reader.record.was_state, reader.record.last_departure
    del start
    for run in runs:
        if run.after.version.id not in skip:
            if midway and last_departure is None and run.change.wipe:
                last_departure = _departure_shortly_before(reader, run)
            yield _rebuilt(run, sources) or _assess(_at_hand(reader, run, was_state, last_departure), sources)
        was_state = still_a_state(run.after.content, was_one=was_state)
        last_departure = max(run.remote_departure_times, default=last_departure)


def recheck(found: Assessment, sources: Sources) -> Assessment:
    """AWS shows deleted things for a while, and the second half of a move takes a moment."""
    # The wait counts from the write, so the waits of many keys that were hit at once overlap.
    wait = found.after.version.time + _EVENT_SECONDS + SECOND_LOOK_SECONDS - time.time()
    time.sleep(min(max(wait, 0), SECOND_LOOK_SECONDS))
    if found.evidence.warnings:
        found = replace(found.with_evidence(warnings=(), needs_a_hold=False), concerns=[])
    again = probed_again(found, sources)
    if again.change.count(Status.GONE) > found.change.count(Status.GONE):
        again = with_shared_destroys(again, sources)
    return _with_problems(with_moves(again, sources), sources)


def _assess(found: Assessment, sources: Sources) -> Assessment:
    if not (found.change.departed or found.verdict.severity):
        return _with_problems(found, sources)
    for kind, gather in _EVIDENCE.items():
        if kind in found.verdict.rule.needs:
            found = gather(found, sources)
    for gather in (with_shared_destroys, _with_problems, with_lineage_owners, with_writer):
        found = gather(found, sources)
    return found


def _with_problems(found: Assessment, sources: Sources) -> Assessment:
    for notice in sources.noticing:
        found = notice(found, sources)
    return found


def _rebuilt(run: Run, sources: Sources) -> Assessment | None:
    if not ((since := since_last_state(sources.reader, run)) and since.change.displaced):
        return None
    found = _assess(_at_hand(sources.reader, since, True, None).with_evidence(rebuilt=True), sources)
    return found if found.verdict.rule is REBUILT else None


def _at_hand(reader: KeyReader, run: Run, was_state: bool, last_departure: int | None) -> Assessment:
    before, after, times = run.before, run.after, run.remote_departure_times
    earlier = times[-2] if len(times) > 1 else last_departure
    evidence = Evidence(
        by_guard=after.by_guard(before.version) or after.version.id == reader.record.own_write,
        by_terraform=after.by_terraform,
        looks_like_state=was_state
        or ".tfstate" in reader.key
        or any(surely_a_state(each.content) or each.metadata.header.lineage for each in (before, after)),
        sudden=earlier is None or (len(times) == 1 and times[0] - earlier > _SUDDEN_SECONDS),
        settings=reader.settings,
    )
    return Assessment(
        before=before,
        first=run.first,
        after=after,
        change=run.change,
        evidence=evidence,
        last_departure=max(times, default=last_departure),
    )


def _departure_shortly_before(reader: KeyReader, run: Run) -> int | None:
    """It tells a sudden wipe from the end of a destroy."""
    later = run.before
    for version in reader.versions(before=later.version):
        if later.version.time < run.first.time - CLOCK_SLACK_SECONDS:
            break
        step = Run(reader.read(version))
        step.add(later)
        if step.remote_departure_times:
            return later.version.time
        later = step.before
    return None


def plan_for(reader: KeyReader, found: Assessment, later: Sequence[Version] | None) -> Plan:
    """`later` is None for a run of the past. The guard acts within seconds, so nothing came after it then."""
    verdict, live = found.verdict, later is not None
    # A later version can call for a hold where the verdict doesn't.
    has_lock = not (verdict.hold or (verdict.write and later)) or uses_a_lock(reader, found, later)
    versioned = not ((verdict.write or not has_lock) and live) or reader.bucket.versioned(reader.key)
    circumstances = Circumstances(reader.record.restores, versioned, has_lock)
    return plan(found, map(reader.read, later or ()), circumstances)
