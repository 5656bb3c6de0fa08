"""What has become of an incident's lost objects."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from itertools import groupby

from tfstate_guard.evidence.moves import find_moves
from tfstate_guard.evidence.other_states import Search, Unfinished
from tfstate_guard.probes.targets import locate
from tfstate_guard.problems.now import Now
from tfstate_guard.rules.departure import Status
from tfstate_guard.settings import DAY
from tfstate_guard.state.diff import lacking
from tfstate_guard.state.identity import is_telling
from tfstate_guard.state.model import Absent, State, StateObject
from tfstate_guard.state.snapshot import Snapshot, Version
from tfstate_guard.text import some_of

TRACKED_AGAIN = "Its objects are tracked again."
_FIRST_ASKED, _MOST_PROBE_CALLS, _SECONDS = 10, 500, 10


def whereabouts(now: Now) -> str | None:
    """None while any is lost, and "" if none ever was."""
    incident, head = now.incident, now.head
    statuses = ("alive",) if incident.lost_only_the_living else ("alive", "unknown")
    if incident.is_explained or not (lost := now.removed(*statuses)):
        return ""
    if not isinstance(head.content, State | Absent):
        return None
    if not (untracked := lacking(lost, now.before.content, head.content)):
        return TRACKED_AGAIN
    # A first few mostly show that it isn't over, which spares the other probes and listing the bucket.
    existing = _not_gone(now, untracked[:_FIRST_ASKED])
    if existing and not now.sources.other_states.may_track(incident.key, existing[0]):
        return None
    if not (existing := existing + _not_gone(now, untracked[_FIRST_ASKED:])):
        return "AWS shows that its objects are gone."
    return tracked_elsewhere(now, existing)


def tracked_elsewhere(now: Now, objects: list[StateObject]) -> str | None:
    homes = _moved_to(now, objects) or _renamed_to(now, objects)
    return f"Its objects are tracked by {some_of(homes)}." if homes else None


def _not_gone(now: Now, objects: list[StateObject]) -> list[StateObject]:
    """Without the version that had one, there is too little to ask AWS by."""
    # A version that can't be read may have gone on tracking them.
    hidden = now.after.opaque
    targets, dropped = [], datetime.fromtimestamp(now.head.version.time if hidden else now.time, UTC)
    for _, run in groupby(objects, lambda found: now.source_of(found).version.id):
        source = now.source_of((group := list(run))[0])
        if isinstance(source.content, State):
            targets += locate(source.content, group, written=source.version.written_at, dropped=dropped)
    statuses = now.sources.prober.survey(targets, seconds=_SECONDS, max_calls=_MOST_PROBE_CALLS).statuses
    gone = {target.object for target, status in zip(targets, statuses, strict=True) if status is Status.GONE}
    return [found for found in objects if found not in gone]


def _lineage(now: Now) -> str | None:
    return now.before.lineage or now.incident.lineage or now.head.lineage


def _moved_to(now: Now, objects: list[StateObject]) -> list[str]:
    late = time.time() > now.time + DAY and not any(map(is_telling, objects))
    # With no lineage, a backup would pass.
    if late or not (now.before.is_state or _lineage(now)):
        return []
    loss = Version("", now.time, None if now.after.version.deleted else "")
    before = now.before
    if not before.is_state:
        before = Snapshot(Version("", now.time), State(4, _lineage(now), 0, [], b""))
    moves = find_moves(now.sources, before, loss, objects, trust_idle=False)
    return sorted(set(moves.tracked_by.values())) if len(moves.tracked_by) == len(objects) else []


def _renamed_to(now: Now, objects: list[StateObject]) -> list[str]:
    """Uploaded to a new key only after the delete. Unlike a backup, it has been worked on."""
    lineage, serial = now.before.lineage, now.before.serial
    if not (now.head.version.deleted and lineage and serial is not None):
        return []
    search = Search(now.incident.key, objects, lineage, now.time, _SECONDS, origin=now.before.content)
    with suppress(Unfinished):
        for other, tracked in now.sources.other_states.who_tracks(search):
            whole = other.lineage == lineage and other.written >= now.time and len(tracked) == len(objects)
            if whole and (now.bucket.read(other.key, other.head).serial or 0) > serial:
                return [other.key]
    return []
