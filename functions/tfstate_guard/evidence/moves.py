"""Which departed objects have moved to another state. It asks the bucket, so events may come in any order."""

from msgspec import Struct
from msgspec.structs import replace

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.evidence.other_states import OtherState, Search, Unfinished
from tfstate_guard.evidence.sources import Sources
from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.rules.departure import Status
from tfstate_guard.rules.rule import LOUD
from tfstate_guard.settings import DAY
from tfstate_guard.state.diff import diff
from tfstate_guard.state.identity import has_unique_name
from tfstate_guard.state.model import StateObject
from tfstate_guard.state.snapshot import Snapshot, Version

_JUST_MADE_SECONDS = 15 * 60


class Moves(Struct):
    tracked_by: dict[StateObject, str] = {}
    renamed_to: str | None = None  # The whole state went there.
    idle: bool = False  # One of those keys has been idle for over a day, and for longer than this one.
    complete: bool = True  # Every state that could have them was read.
    in_doubt: bool = False  # Some that were not could well be the other half of a move.


def with_moves(found: Assessment, sources: Sources) -> Assessment:
    """It lists the bucket, so only on suspicion."""
    sought, loss = found.change.unexplained, found.after.version
    if found.verdict.severity not in LOUD or not (sought or loss.deleted):
        return found
    # Nobody ends a move by overwriting the source, so there an idle state is only a leftover.
    trust_idle = not found.change.out_of_sequence
    moves = find_moves(sources, found.before, loss, [d.object for d in sought], trust_idle=trust_idle)
    found = found.with_departures(
        replace(departure, status=Status.MOVED, tracked_by=key, why=None)
        for departure in sought
        if (key := moves.tracked_by.get(departure.object))
    ).with_evidence(
        renamed_to=moves.renamed_to,
        moved_to_idle=moves.idle or found.evidence.moved_to_idle,
        unread_states=moves.in_doubt,
    )
    coverage = replace(found.coverage, read_all_states=moves.complete)
    return found if coverage == found.coverage else replace(found, coverage=coverage)


def find_moves(
    sources: Sources,
    before: Snapshot,
    loss: Version,
    sought: list[StateObject],
    seconds: float = 10,
    *,
    trust_idle: bool = True,
) -> Moves:
    moves, bucket = Moves(), sources.reader.bucket
    lineage, copy_of = (before.lineage, before.version) if loss.deleted else (None, None)
    a_day_before = loss.time - DAY
    search = Search(
        sources.reader.key,
        sought,
        lineage,
        loss.time,
        seconds,
        a_day_before,
        copy_of,
        loss.deleted,
        before.content,
    )
    try:
        for other, found in sources.other_states.who_tracks(search, moves.tracked_by):
            if other.lineage != before.lineage:
                idle = is_idle(other, before.version, loss)
                if not found or (idle and not trust_idle):
                    continue
                found = _really_moved(sources, other, found, before, loss)
                moves.idle |= idle and bool(found)
            elif loss.deleted and (copy := _fresh_copy(bucket, other, before.version, loss)):
                if copy.content == before.content:
                    return Moves(dict.fromkeys(sought, other.key), other.key)
            else:
                continue  # A backup tracks everything, and must not hide a loss.
            moves.tracked_by |= dict.fromkeys(found, other.key)
            if sought and len(moves.tracked_by) == len(sought):
                break
    except Unfinished as rest:
        since = loss.time - _JUST_MADE_SECONDS if loss.deleted else 0 if trust_idle else a_day_before
        moves.complete, moves.in_doubt = False, (rest.newest_unread or -1) >= since
    return moves


def is_idle(other: OtherState, before: Version, loss: Version) -> bool:
    """`init -migrate-state` leaves the old key behind, with all its objects."""
    return other.written < min(before.time, loss.time - DAY)


def _really_moved(
    sources: Sources, other: OtherState, found: list[StateObject], before: Snapshot, loss: Version
) -> list[StateObject]:
    """Staging has a namespace "app" too. A name that isn't unique counts only if it has just arrived."""
    unique = [o for o in found if has_unique_name(o)]
    common = [o for o in found if not has_unique_name(o)]
    a_day_before = loss.time - DAY - 1
    if common and (earlier := sources.reader.bucket.version_at(other.key, a_day_before)):
        common = diff(common, sources.other_states.read((other.key, earlier)).objects).departed
        had = set(sources.other_states.under_new_types((other.key, earlier), common, before.content))
        common = [o for o in common if o not in had]
    # A match by address alone needs company.
    return unique + common if any(o.id or o.arn for o in unique + common) else []


def _fresh_copy(bucket: Bucket, other: OtherState, original: Version, loss: Version) -> Snapshot | None:
    """A version from before the old key was deleted, if the lineage had only just come there."""
    recent, earlier = [], None
    for version in bucket.versions(other.key):
        if version.time < loss.time - _JUST_MADE_SECONDS:
            earlier = version
            break
        if version.time <= loss.time:
            recent.append(version)
    if not recent or recent[0].time < original.time:
        return None
    if earlier and (was := bucket.read(other.key, earlier)).is_state and was.lineage == other.lineage:
        return None
    # Work may have gone on there before the old key was deleted.
    exact = (n for n, v in enumerate(recent) if v.size == original.size and v.time >= original.time)
    number = next(exact, 0)
    copy, predecessor = bucket.read(other.key, recent[number]), [*recent, earlier][number + 1]
    return copy if copy.is_state and not (predecessor and copy.by_guard(predecessor)) else None
