"""Which departed objects another state now tracks. It asks the bucket, so events may come in any order."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.versions import Version
from tfstate_guard.evidence.other_states import OtherState, OtherStates
from tfstate_guard.state.diff import diff
from tfstate_guard.state.identity import has_unique_name
from tfstate_guard.state.model import Encrypted, State, StateObject
from tfstate_guard.state.snapshot import Snapshot

_JUST_MADE_SECONDS = 15 * 60
_RECENTLY_GAINED_SECONDS = 24 * 60 * 60


@dataclass
class Moves:
    homes: dict[int, str] = field(default_factory=dict)  # The other key, by index among the objects sought.
    renamed_to: str | None = None  # The whole state went there.
    dormant: bool = False  # A home has been idle for over a day, and for longer than this key.
    complete: bool = True  # Every state of the bucket was read.


def find_moves(
    bucket: Bucket,
    neighbours: OtherStates,
    key: str,
    before: Snapshot,
    loss: Version,
    sought: Sequence[StateObject],
    seconds: float = 10,
    *,
    trust_dormant: bool = True,
) -> Moves:
    moves, left = Moves(), {id(o): index for index, o in enumerate(sought)}
    lineage = before.content.lineage if isinstance(before.content, State | Encrypted) else None
    try:
        for neighbour in neighbours.of(key, seconds):
            found = _tracked([sought[index] for index in left.values()], neighbour.objects)
            if neighbour.lineage != lineage:
                # `init -migrate-state` leaves the old key behind, with all its objects.
                dormant = neighbour.written < min(before.version.time, loss.time - _RECENTLY_GAINED_SECONDS)
                if not found or (dormant and not trust_dormant):
                    continue
                found = _really_moved(bucket, neighbour, found, loss)
                moves.dormant |= dormant and bool(found)
            elif loss.deleted and (copy := _fresh_copy(bucket, neighbour, before.version, loss)):
                if copy.content == before.content:
                    return Moves(dict.fromkeys(range(len(sought)), neighbour.key), neighbour.key)
            else:
                continue  # A backup tracks everything, and must not hide a loss.
            moves.homes |= {left.pop(id(o)): neighbour.key for o in found}
            if sought and not left:
                break
    except TimeoutError:
        moves.complete = False
    return moves


def _tracked(objects: list[StateObject], there: Sequence[StateObject]) -> list[StateObject]:
    types = {o.type for o in there}
    objects = [o for o in objects if o.type in types]
    absent = set(map(id, diff(objects, there).departed))
    return [o for o in objects if id(o) not in absent]


def _really_moved(
    bucket: Bucket, neighbour: OtherState, found: list[StateObject], loss: Version
) -> list[StateObject]:
    """Staging has a namespace "app" too. A name that isn't unique counts only if it has just arrived."""
    unique = [o for o in found if has_unique_name(o)]
    if common := [o for o in found if not has_unique_name(o)]:
        since = loss.time - _RECENTLY_GAINED_SECONDS
        if earlier := next((v for v in bucket.versions(neighbour.key) if v.time < since), None):
            common = diff(common, bucket.read(neighbour.key, earlier).objects).departed
    # A match by address alone needs company.
    return unique + common if any(o.id or o.arn for o in unique + common) else []


def _fresh_copy(bucket: Bucket, neighbour: OtherState, original: Version, loss: Version) -> Snapshot | None:
    """The version that was there when the old key was deleted, if the lineage had only just come there."""
    recent, earlier = [], None
    for version in bucket.versions(neighbour.key):
        if version.time < loss.time - _JUST_MADE_SECONDS:
            earlier = version
            break
        if version.time <= loss.time:
            recent.append(version)
    if not recent or recent[0].time < original.time or (earlier and _had_lineage(bucket, neighbour, earlier)):
        return None
    copy, predecessor = bucket.read(neighbour.key, recent[0]), [*recent, earlier][1]
    return copy if copy.is_state and not (predecessor and copy.by_guard(predecessor)) else None


def _had_lineage(bucket: Bucket, neighbour: OtherState, version: Version) -> bool:
    content = bucket.read(neighbour.key, version).content
    return isinstance(content, State | Encrypted) and content.lineage == neighbour.lineage
