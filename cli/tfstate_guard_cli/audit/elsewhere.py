"""Which leftovers another state of the bucket tracks now."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.evidence.other_states import Head, OtherState, OtherStates, Search
from tfstate_guard.parallel import in_order
from tfstate_guard.probes.targets import locate
from tfstate_guard.rules.departure import Status
from tfstate_guard.state.identity import (
    AccountRegion,
    Clue,
    ObjectIndex,
    across_types,
    filed_under,
    has_unique_name,
    same_object,
    sought_under,
)
from tfstate_guard.state.model import Absent, State, StateObject
from tfstate_guard.state.retyping import retyped, sharing_ids
from tfstate_guard.state.snapshot import Version
from tfstate_guard_cli.audit.history import History, Leftover


class Neighbours(OtherStates):
    """Reads each state once for all the keys of an audit, and keeps only those that have something sought."""

    def __init__(self, bucket: Bucket, histories: Iterable[History], progress: Callable[[int], None]) -> None:
        super().__init__(bucket)
        self._by_clue = defaultdict[Clue, set[Head]](set)
        self.unread: list[str] = []  # Keys that could track anything, unseen.
        leftovers = (each.object for history in histories for each in history.leftovers)
        if not (sought := {clue for o in leftovers if o.remote for clue in _sought(o)}):
            return
        heads = [head for head in bucket.state_heads() if head[1].size]
        for head, state in zip(heads, in_order(self.read, heads, lambda h: h[1].size), strict=True):
            for clue in sought.intersection(
                clue for o in state.objects for clue in (*filed_under(o), *across_types(o))
            ):
                self._by_clue[clue].add(head)
            # A denied one shows only its name.
            if not state.objects and (state.is_state or ".tfstate" in state.key):
                self.unread += [state.key] if bucket.read(*head).opaque else []
            progress(1)

    def _candidates(self, search: Search) -> tuple[list[Head], bool]:
        heads = {h for o in search.objects for clue in _sought(o) for h in self._by_clue.get(clue, ())}
        return sorted(heads, key=lambda head: head[0]), True


def _sought(found: StateObject) -> list[Clue]:
    return [*sought_under(found), *across_types(found)]


def look_elsewhere(bucket: Bucket, neighbours: Neighbours, key: str, history: History) -> list[str]:
    """Returns the keys that could track its leftovers, unseen."""
    if not (sought := {each.object: each for each in history.leftovers if each.object.remote}):
        return []
    for other, tracked in neighbours.who_tracks(Search(key, list(sought), None, 0, math.inf)):
        there = ObjectIndex(other.objects if tracked else ())
        pairs = [(sought[was], now) for was in tracked for now in there.like([was]) if same_object(was, now)]
        if found := _surely_the_same(bucket, other, pairs) + _retyped(bucket, key, other, history):
            is_copy = _is_copy(bucket, other, history)
            for leftover in found:
                if is_copy:
                    leftover.copy = leftover.copy or other.key
                else:
                    leftover.status, leftover.tracked_by = Status.MOVED, leftover.tracked_by or other.key
    return [other for other in neighbours.unread if other != key]


def leave_to_last_holder(histories: dict[str, History]) -> None:
    """What moved on and was lost there must be imported once, not into every state that it passed through."""
    holders = dict[tuple[str, str | None], str]()
    leftovers = [(each, key) for key, history in histories.items() for each in history.leftovers]
    repeats = set[Leftover]()
    for each, key in sorted(leftovers, key=lambda pair: -pair[0].last_seen.time):
        if has_unique_name(each.object) and each.status is not Status.MOVED:
            holder = holders.setdefault((each.object.family, each.object.arn or each.object.id), key)
            repeats |= {each} if holder != key else set()
    for history in histories.values():
        history.leftovers = [each for each in history.leftovers if each not in repeats]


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
    places = _places(bucket, other, {now for _, now in common}) if on_aws else {}

    def agrees(here: AccountRegion, there: AccountRegion) -> bool:
        return not here.conflicts_with(there) and bool(unique or (here.account and there.account))

    return unique + [
        each for each, now in common if agrees(each.target.place, places.get(now, AccountRegion()))
    ]


def _retyped(bucket: Bucket, key: str, other: OtherState, history: History) -> list[Leftover]:
    """Those that it tracks under a new type, by an id that nothing else can have."""
    shared = set(sharing_ids(other.objects, (each.object for each in history.leftovers)))
    by_version = defaultdict[Version, dict[StateObject, Leftover]](dict)
    for each in history.leftovers:
        if each.object in shared:
            by_version[each.last_seen][each.object] = each
    new = bucket.read(other.key, other.head).content if by_version else Absent.DELETED
    return [
        group[found]
        for version, group in by_version.items()
        for found in retyped(list(group), bucket.read(key, version).content, new, by_name=False).surely
    ]


def _places(bucket: Bucket, other: OtherState, wanted: set[StateObject]) -> dict[StateObject, AccountRegion]:
    if not isinstance(state := bucket.read(other.key, other.head).content, State):
        return {}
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
