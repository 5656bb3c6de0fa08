"""What has become of an incident's lost objects."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from itertools import groupby

from tfstate_guard.evidence.moves import find_moves
from tfstate_guard.evidence.other_states import Search, Unfinished
from tfstate_guard.incidents.case import Case
from tfstate_guard.ledger.items import DAY
from tfstate_guard.probes.targets import locate
from tfstate_guard.rules.departure import Status
from tfstate_guard.state.diff import lacking
from tfstate_guard.state.identity import is_telling
from tfstate_guard.state.model import Absent, Encrypted, State, StateObject, Unreadable
from tfstate_guard.state.snapshot import Snapshot, Version
from tfstate_guard.text import some_of

TRACKED_AGAIN = "Its objects are tracked again."
_FIRST_ASKED, _MOST_PROBE_CALLS, _SECONDS = 10, 500, 10


def whereabouts(case: Case) -> str | None:
    """None while any is lost, and "" if none ever was."""
    alert, head = case.alert, case.head
    if alert.verdict == "moved" and alert.counts.moved and not alert.findings:
        return _after_a_move_to_an_idle_state(case)
    # Beside living orphans, what could not be checked was most likely destroyed as planned.
    only_alive = alert.counts.alive and alert.rule in ("orphans", "refresh", "deposed")
    explained = alert.verdict in ("ok", "destroyed", "moved")
    if explained or not (lost := case.departed("alive") if only_alive else case.departed("alive", "unknown")):
        return ""
    if not isinstance(head.content, State | Absent):
        return None
    if not (untracked := lacking(lost, case.before.content, head.content)):
        return TRACKED_AGAIN
    # A first few mostly show that it isn't over, which spares the other probes and listing the bucket.
    existing = _not_gone(case, untracked[:_FIRST_ASKED])
    if existing and not case.sources.other_states.may_track(alert.key, existing[0]):
        return None
    if not (existing := existing + _not_gone(case, untracked[_FIRST_ASKED:])):
        return "AWS shows that its objects are gone."
    return tracked_elsewhere(case, existing)


def tracked_elsewhere(case: Case, objects: list[StateObject]) -> str | None:
    homes = _moved_to(case, objects) or _renamed_to(case, objects)
    return f"Its objects are tracked by {some_of(homes)}." if homes else None


def _after_a_move_to_an_idle_state(case: Case) -> str | None:
    keys = {d.tracked_by for d in case.alert.departed if d.tracked_by and d.status == "moved"}
    if all((head := case.bucket.head(key)) and head.time > case.time for key in keys):
        return "The other state is in use."
    return None if lacking(case.departed("moved"), case.before.content, case.head.content) else TRACKED_AGAIN


def _not_gone(case: Case, objects: list[StateObject]) -> list[StateObject]:
    """Without the version that had one, there is too little to ask AWS by."""
    # A version that can't be read may have gone on tracking them.
    hidden = isinstance(case.after.content, Encrypted | Unreadable)
    targets, dropped = [], datetime.fromtimestamp(case.head.version.time if hidden else case.time, UTC)
    for _, run in groupby(objects, lambda found: case.source_of(found).version.id):
        source = case.source_of((group := list(run))[0])
        if isinstance(source.content, State):
            targets += locate(source.content, group, written=source.version.written_at, dropped=dropped)
    statuses = case.sources.prober.survey(targets, seconds=_SECONDS, max_calls=_MOST_PROBE_CALLS).statuses
    gone = {target.object for target, status in zip(targets, statuses, strict=True) if status is Status.GONE}
    return [found for found in objects if found not in gone]


def _lineage(case: Case) -> str | None:
    return case.before.lineage or case.alert.lineage or case.head.lineage


def _moved_to(case: Case, objects: list[StateObject]) -> list[str]:
    late = time.time() > case.time + DAY and not any(map(is_telling, objects))
    # With no lineage, a backup would pass.
    if late or not (case.before.is_state or _lineage(case)):
        return []
    loss = Version("", case.time, None if case.after.version.deleted else "")
    before = case.before
    if not before.is_state:
        before = Snapshot(Version("", case.time), State(4, _lineage(case), 0, [], b""))
    moves = find_moves(case.sources, before, loss, objects, trust_idle=False)
    return sorted(set(moves.tracked_by.values())) if len(moves.tracked_by) == len(objects) else []


def _renamed_to(case: Case, objects: list[StateObject]) -> list[str]:
    """Uploaded to a new key only after the delete. Unlike a backup, it has been worked on."""
    lineage, serial = case.before.lineage, case.before.serial
    if not (case.head.version.deleted and lineage and serial is not None):
        return []
    search = Search(case.alert.key, objects, lineage, case.time, _SECONDS, origin=case.before.content)
    with suppress(Unfinished):
        for other, tracked in case.sources.other_states.who_tracks(search):
            whole = other.lineage == lineage and other.written >= case.time and len(tracked) == len(objects)
            if whole and (case.bucket.read(other.key, other.head).serial or 0) > serial:
                return [other.key]
    return []
