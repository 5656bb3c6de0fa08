"""Which leftovers another state of the bucket tracks now."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.lock import LOCK_SUFFIX
from tfstate_guard.evidence.other_states import OtherState, OtherStates
from tfstate_guard.probes.targets import locate
from tfstate_guard.rules.status import Status
from tfstate_guard.state.identity import AccountRegion, has_unique_name, same_object
from tfstate_guard.state.model import Encrypted, State, StateObject, Unreadable
from tfstate_guard_cli.audit.history import History, Leftover, ObjectIndex


@dataclass
class Search:
    states: int = 0
    unread: list[str] = field(default_factory=list)  # Keys that could track anything, unseen.


def look_elsewhere(bucket: Bucket, key: str, history: History, progress: Callable[[int], None]) -> Search:
    search, sought = Search(), {id(each.object): each for each in history.leftovers if each.object.remote}
    if not sought:
        return search
    index, telling, blank = ObjectIndex(each.object for each in sought.values()), {key}, set[str]()
    for neighbour in OtherStates(bucket).of(key, math.inf):
        search.states += 1
        (telling if neighbour.objects else blank).add(neighbour.key)
        pairs = [
            (sought[id(was)], now)
            for now in neighbour.objects
            for was in index.like([now])
            if same_object(was, now)
        ]
        if found := _surely_the_same(bucket, neighbour, pairs):
            is_copy = _is_copy(bucket, neighbour, history)
            for leftover in found:
                if is_copy:
                    leftover.copy = leftover.copy or neighbour.key
                else:
                    leftover.status, leftover.home = Status.MOVED, leftover.home or neighbour.key
        progress(1)
    search.unread = _unread(bucket, telling, blank)
    return search


def _surely_the_same(
    bucket: Bucket, neighbour: OtherState, pairs: list[tuple[Leftover, StateObject]]
) -> list[Leftover]:
    """Staging has a policy "app:read" too. A common name needs the same account, or company."""
    unique, common = [], []
    for leftover, now in pairs:
        if has_unique_name(leftover.object) and has_unique_name(now):
            unique.append(leftover)
        else:
            common.append((leftover, now))
    on_aws = any(leftover.target.place.account for leftover, _ in common)
    places = _places(bucket, neighbour.key, [now for _, now in common]) if on_aws else {}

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


def _is_copy(bucket: Bucket, neighbour: OtherState, history: History) -> bool:
    """A backup lists everything, and must not hide a leftover."""
    tenure = history.lineages.get(neighbour.lineage)
    if tenure is None or tenure.ended_by_delete:  # A stranger, or where the state went when it was renamed.
        return False
    if tenure.current:
        return True
    # If it had the lineage first, this key held the copy: someone once overwrote it with that state.
    earlier = next((v for v in bucket.versions(neighbour.key) if v.time < tenure.since), None)
    content = bucket.read(neighbour.key, earlier).content if earlier else None
    return not (isinstance(content, State) and content.lineage == neighbour.lineage)


def _unread(bucket: Bucket, telling: set[str], blank: set[str]) -> list[str]:
    """Of the keys that showed no objects, those that may have some. A denied one shows only its name."""
    pages = bucket.s3.get_paginator("list_objects_v2").paginate(Bucket=bucket.name)
    keys = (item["Key"] for page in pages for item in page.get("Contents", []))
    return [
        key
        for key in keys
        if key not in telling
        and (key in blank or (".tfstate" in key and not key.endswith(LOCK_SUFFIX)))
        and (head := bucket.head(key))
        and isinstance(bucket.read(key, head).content, Encrypted | Unreadable)
    ]
