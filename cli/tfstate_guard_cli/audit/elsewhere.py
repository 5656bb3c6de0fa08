"""Which leftovers another state of the bucket tracks now."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.lock import LOCK_SUFFIX
from tfstate_guard.evidence.other_states import OtherState, OtherStates, Search
from tfstate_guard.probes.targets import locate
from tfstate_guard.rules.departure import Status
from tfstate_guard.state.identity import AccountRegion, ObjectIndex, has_unique_name, same_object
from tfstate_guard.state.model import Encrypted, State, StateObject, Unreadable
from tfstate_guard_cli.audit.history import History, Leftover


@dataclass
class Searched:
    states: int = 0
    unread: list[str] = field(default_factory=list)  # Keys that could track anything, unseen.


def look_elsewhere(bucket: Bucket, key: str, history: History, progress: Callable[[int], None]) -> Searched:
    search, sought = Searched(), {each.object: each for each in history.leftovers if each.object.remote}
    if not sought:
        return search
    telling, blank = {key}, set[str]()
    for other, tracked in OtherStates(bucket).who_tracks(Search(key, list(sought), None, 0, math.inf)):
        search.states += 1
        (telling if other.objects else blank).add(other.key)
        there = ObjectIndex(other.objects if tracked else ())
        pairs = [(sought[was], now) for was in tracked for now in there.like([was]) if same_object(was, now)]
        if found := _surely_the_same(bucket, other, pairs):
            is_copy = _is_copy(bucket, other, history)
            for leftover in found:
                if is_copy:
                    leftover.copy = leftover.copy or other.key
                else:
                    leftover.status, leftover.tracked_by = Status.MOVED, leftover.tracked_by or other.key
        progress(1)
    search.unread = _unread(bucket, telling, blank)
    return search


def _surely_the_same(
    bucket: Bucket, other: OtherState, pairs: list[tuple[Leftover, StateObject]]
) -> list[Leftover]:
    """Staging has a policy "app:read" too. A common name needs the same account, or company."""
    unique, common = [], []
    for leftover, now in pairs:
        if has_unique_name(leftover.object) and has_unique_name(now):
            unique.append(leftover)
        else:
            common.append((leftover, now))
    on_aws = any(leftover.target.place.account for leftover, _ in common)
    places = _places(bucket, other.key, [now for _, now in common]) if on_aws else {}

    def agrees(here: AccountRegion, there: AccountRegion) -> bool:
        return not here.conflicts_with(there) and bool(unique or (here.account and there.account))

    return unique + [
        each for each, now in common if agrees(each.target.place, places.get(now, AccountRegion()))
    ]


def _places(bucket: Bucket, key: str, objects: list[StateObject]) -> dict[StateObject, AccountRegion]:
    head = bucket.head(key)
    if head is None or not isinstance(state := bucket.read(key, head).content, State):
        return {}
    wanted = set(objects)
    return {s.object: s.place for s in locate(state, [o for o in state.objects if o in wanted])}


def _is_copy(bucket: Bucket, other: OtherState, history: History) -> bool:
    """A backup lists everything, and must not hide a leftover."""
    tenure = history.lineages.get(other.lineage)
    if tenure is None or tenure.ended_by_delete:  # A stranger, or where the state went when it was renamed.
        return False
    if tenure.current:
        return True
    # If it had the lineage first, this key held the copy: someone once overwrote it with that state.
    earlier = bucket.version_at(other.key, tenure.since - 1)
    content = bucket.read(other.key, earlier).content if earlier else None
    return not (isinstance(content, State) and content.lineage == other.lineage)


def _unread(bucket: Bucket, telling: set[str], blank: set[str]) -> list[str]:
    """Of the keys that showed no objects, those that may have some. A denied one shows only its name."""
    return [
        key
        for key, head in bucket.keys()
        if key not in telling
        and (key in blank or (".tfstate" in key and not key.endswith(LOCK_SUFFIX)))
        and isinstance(bucket.read(key, head).content, Encrypted | Unreadable)
    ]
