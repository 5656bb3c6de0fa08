"""The other states, of which it reads only those that the index points to, or hasn't seen yet."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import TypeVar

from msgspec import Struct

from tfstate_guard.aws import DENIED, ignoring
from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.cache import Cache
from tfstate_guard.evidence.other_states import Head, OtherState, OtherStates, Search
from tfstate_guard.ledger import Ledger
from tfstate_guard.ledger.entries import LINEAGE, address_term, identifier_term, terms_to_seek
from tfstate_guard.ledger.lease import is_indexed
from tfstate_guard.ledger.objects import Tracking
from tfstate_guard.parallel import in_order
from tfstate_guard.state.identity import ObjectIndex, across_types, has_unique_name, place_of
from tfstate_guard.state.model import StateObject
from tfstate_guard.state.retyping import may_be_retyped

_MOST_TERMS, _REMEMBERED_SEARCHES = 2000, 10
_ALWAYS_LOOKED_UP, _QUICKLY_READ_BYTES = 100, 32 * 1024 * 1024
_SOONER_READ, _FIRST_ASKED = 2, 3

T = TypeVar("T")


class _Progress(Struct):
    """So that a recheck, or a retry, goes on where the first ended."""

    objects: frozenset[int] = frozenset()  # These three hold only hashes.
    cleared: set[int] = set()  # Heads that have none of the objects.
    hits: set[int] = set()


class IndexedStates(OtherStates):
    def __init__(self, bucket: Bucket, excludes: Callable[[str], bool], ledger: Ledger) -> None:
        super().__init__(bucket, excludes)
        self._ledger = ledger
        self._searches = Cache[object, _Progress](_REMEMBERED_SEARCHES, lambda _: 1)

    def may_track(self, key: str, found: StateObject) -> bool:
        if not (found.id or found.arn):
            return True
        terms = {term: [found] for term in terms_to_seek(found)}
        with ignoring(*DENIED):
            return bool(self._hits(Search(key, [found], None, 0, 0), terms))
        return True

    def with_addresses(self, search: Search) -> Iterator[OtherState]:
        sought = {o.slot: o for o in search.objects}
        for state in super()._states(search):
            if any(o.slot in sought and _could_be_a_twin(sought[o.slot], o) for o in state.objects):
                yield state

    def _progress(self, search: Search) -> _Progress:
        progress = self._searches.put(
            (search.key, search.at, search.lineage, search.common_since), _Progress()
        )
        objects = frozenset(map(hash, search.objects))
        if not objects <= progress.objects:
            progress.cleared, progress.hits = set(), set()
        progress.objects = objects
        return progress

    def _states(self, search: Search) -> Iterator[OtherState]:
        progress = self._progress(search)
        sought = cache(partial(ObjectIndex, search.objects))
        names = {name for o in search.objects for _, name in across_types(o)}
        for state in super()._states(search):
            kin = search.lineage is not None and state.lineage == search.lineage
            an_id = any(o.id in names or o.arn in names for o in state.objects)
            verdicts = progress.hits if kin or an_id or sought().like(state.objects) else progress.cleared
            verdicts.add(hash((state.key, state.head)))
            yield state

    def _candidates(self, search: Search) -> tuple[list[Head], bool]:
        terms = defaultdict[str, list[StateObject]](list)
        for found in _sample([o for o in search.objects if o.remote], _MOST_TERMS):
            for term in [address_term(found.address)] if search.by_address else terms_to_seek(found):
                terms[term].append(found)
        with ignoring(*DENIED):
            if search.trusting and (unseen := self._ledger.backlog.keys()) is not None:
                return self._heads({*unseen, *self._hits(search, terms)} - {search.key}), True
        listed, whole = super()._candidates(search)
        progress = self._progress(search)
        heads = [head for head in listed if head[0] != search.key and hash(head) not in progress.cleared]
        new = [head.size for key, head in heads if hash((key, head)) not in progress.hits]
        few = len(new) <= _SOONER_READ or len(terms) > max(len(new), _ALWAYS_LOOKED_UP)
        if whole and few and len(new) <= _MOST_TERMS and sum(new) <= _QUICKLY_READ_BYTES:
            return heads, True
        # In this order: whatever the index had by the first answer is in the second.
        judged, hits = {}, set[str]()
        with ignoring(*DENIED):  # A person who may not read the index reads the states.
            judged, hits = self._ledger.keys.heads(), self._hits(search, terms)
        wanted = []
        for key, head in heads:
            if key in hits or not is_indexed(judged.get(key), head):
                wanted.append((key, head))
            else:
                progress.cleared.add(hash((key, head)))
        return wanted + ([] if whole else self._heads(hits - {key for key, _ in listed})), whole

    def _heads(self, keys: set[str]) -> list[Head]:
        asked = sorted(key for key in keys if not self._excludes(key))
        heads = zip(asked, in_order(self._head, asked), strict=True)
        return [(key, head) for key, head in heads if head]

    def _hits(self, search: Search, terms: dict[str, list[StateObject]]) -> set[str]:
        """One hit is enough to have a whole state read, so of very many terms a sample does."""

        def keys_under(asked: Iterable[str]) -> set[str]:
            asked = list(dict.fromkeys(asked))
            answers = zip(asked, in_order(self._ledger.objects.under, asked), strict=True)
            found = (t for term, under in answers for t in under if _could_be(t, terms.get(term, []), search))
            return {tracking.key for tracking in found} - {search.key}

        kin = keys_under([identifier_term(search.lineage)] if search.lineage else [])
        named = list(dict.fromkeys(o for sought in terms.values() for o in sought if o.id or o.arn))
        first = (term for found in _sample(named, _FIRST_ASKED) for term in terms_to_seek(found))
        if search.all_or_none and len(named) > _FIRST_ASKED and not keys_under(first):
            return kin
        return kin | keys_under(_sample(list(terms), _MOST_TERMS))


def _sample(items: list[T], most: int) -> list[T]:
    return items[:: math.ceil(len(items) / most) or 1]


def _could_be_a_twin(one: StateObject, other: StateObject) -> bool:
    return one.id != other.id and not place_of(one).conflicts_with(place_of(other))


def _could_be(tracking: Tracking, sought: list[StateObject], search: Search) -> bool:
    if tracking.left or tracking.entry.type == LINEAGE:
        return not tracking.left and tracking.entry.id == search.lineage
    there, is_new = tracking.entry.as_object(), tracking.time >= search.common_since
    if search.by_address:
        return any(o.slot == there.slot and _could_be_a_twin(o, there) for o in sought)
    return any(
        (o.family == there.family or may_be_retyped(o, there))
        and not place_of(o).conflicts_with(place_of(there))
        and (is_new or has_unique_name(o))
        for o in sought
    )
