"""The other states, of which it reads only those that the index points to, or hasn't seen yet."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator

from msgspec import Struct

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.cache import Cache
from tfstate_guard.evidence.other_states import Head, OtherState, OtherStates, Search
from tfstate_guard.ledger import Ledger
from tfstate_guard.ledger.entries import LINEAGE, identifier_term, terms_to_seek
from tfstate_guard.ledger.lease import is_indexed
from tfstate_guard.ledger.objects import Tracking
from tfstate_guard.parallel import in_order
from tfstate_guard.state.identity import ObjectIndex, has_unique_name, place_of
from tfstate_guard.state.model import StateObject

_AT_ONCE, _MOST_TERMS, _REMEMBERED_SEARCHES = 8, 2000, 4
_ALWAYS_LOOKED_UP = 100  # Even in a bucket of fewer states, which may be large ones.
_SOONER_READ = 2


class _Progress(Struct):
    """So that a second look, or a retry, goes on where the first ended."""

    objects: frozenset[StateObject] = frozenset()
    cleared: set[int] = set()  # The hashes of heads that have none of them.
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
        return bool(self._hits(Search(key, [found], None, 0, 0), terms) - {key})

    def _progress(self, search: Search) -> _Progress:
        progress = self._searches.put(
            (search.key, search.at, search.lineage, search.common_since), _Progress()
        )
        if not progress.objects.issuperset(search.objects):
            progress.objects, progress.cleared, progress.hits = frozenset(search.objects), set(), set()
        return progress

    def _states(self, search: Search) -> Iterator[OtherState]:
        progress = self._progress(search)
        sought = ObjectIndex(progress.objects)
        for state in super()._states(search):
            kin = search.lineage is not None and state.lineage == search.lineage
            (progress.hits if kin or sought.like(state.objects) else progress.cleared).add(
                hash((state.key, state.head))
            )
            yield state

    def _candidates(self, search: Search) -> tuple[list[Head], bool]:
        listed, whole = super()._candidates(search)
        progress = self._progress(search)
        heads = [head for head in listed if head[0] != search.key and hash(head) not in progress.cleared]
        terms = defaultdict[str, list[StateObject]](list)
        for found in (o for o in progress.objects if o.remote):
            for term in terms_to_seek(found):
                terms[term].append(found)
        new = sum(hash(head) not in progress.hits for head in heads)
        if whole and (new <= _SOONER_READ or len(terms) > max(new, _ALWAYS_LOOKED_UP)) and new <= _MOST_TERMS:
            return heads, True
        # In this order: whatever the index had by the first answer is in the second.
        judged = self._ledger.keys.heads()
        hits = self._hits(search, terms)
        wanted = []
        for key, head in heads:
            if key in hits or not is_indexed(judged.get(key), head):
                wanted.append((key, head))
            else:
                progress.cleared.add(hash((key, head)))
        unlisted = () if whole else sorted(hits - {key for key, _ in listed} - {search.key})
        return wanted + [(key, v) for key in unlisted if (v := self._bucket.head(key))], whole

    def _hits(self, search: Search, terms: dict[str, list[StateObject]]) -> set[str]:
        """Of very many terms, an even sample. One hit is enough to have a whole state read."""
        asked = sorted(terms)[:: math.ceil(len(terms) / _MOST_TERMS) or 1]
        asked += [identifier_term(search.lineage)] if search.lineage else []
        answers = zip(asked, in_order(self._ledger.objects.under, asked, _AT_ONCE), strict=True)
        return {t.key for term, found in answers for t in found if _could_be(t, terms.get(term, []), search)}


def _could_be(tracking: Tracking, sought: list[StateObject], search: Search) -> bool:
    if tracking.left or tracking.entry.type == LINEAGE:
        return not tracking.left and tracking.entry.id == search.lineage
    there, is_new = tracking.entry.as_object(), tracking.time >= search.common_since
    return any(
        o.family == there.family
        and not place_of(o).conflicts_with(place_of(there))
        and (is_new or has_unique_name(o))
        for o in sought
    )
