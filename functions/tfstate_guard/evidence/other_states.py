"""The one answer to "which other state tracks this"."""

import time
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import closing

from msgspec import Struct

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.lock import LOCK_SUFFIX
from tfstate_guard.cache import Cache
from tfstate_guard.parallel import in_order
from tfstate_guard.state.diff import diff
from tfstate_guard.state.identity import ObjectIndex
from tfstate_guard.state.model import StateObject
from tfstate_guard.state.read import SIZE_LIMIT
from tfstate_guard.state.snapshot import Version

_AT_ONCE = 8
_SNIFF_OVER_BYTES = 1024 * 1024
_REMEMBERED_OBJECTS = 200_000

Head = tuple[str, Version]


class OtherState(Struct, frozen=True):
    key: str
    written: int
    is_state: bool = False
    lineage: str | None = None
    objects: list[StateObject] = []  # The remote ones.


class Search(Struct, frozen=True):
    key: str  # Where the objects were.
    objects: Sequence[StateObject]
    lineage: str | None  # A state of this lineage is wanted even if it tracks none of them.
    at: int  # When they left.
    seconds: float


class OtherStates:
    """Reads the bucket as it is now, and remembers by ETag, so a burst of losses reads each state once."""

    def __init__(self, bucket: Bucket, excludes: Callable[[str], bool] = lambda _: False) -> None:
        self._bucket, self._excludes = bucket, excludes
        self._known = Cache[Head, OtherState](_REMEMBERED_OBJECTS, lambda state: 1 + len(state.objects))

    def who_tracks(
        self, search: Search, placed: Container[StateObject] = ()
    ) -> Iterator[tuple[OtherState, list[StateObject]]]:
        """Each state, newest first, with those of the objects that it has and that aren't `placed` by then.

        Raises `TimeoutError` after the last one that it had time for.
        """
        families, index = {o.family for o in search.objects}, None
        for other in self._states(search):
            like = []
            if there := [o for o in other.objects if o.family in families]:
                index = index or ObjectIndex(search.objects)
                like = [o for o in index.like(there) if o not in placed]
            absent = set(diff(like, there).departed) if like else set()
            yield other, [o for o in like if o not in absent]

    def _candidates(self, search: Search) -> tuple[list[Head], bool]:
        """The heads that could answer the search, and whether they are all."""
        heads, deadline = list[Head](), time.monotonic() + search.seconds / 2
        for page, more in self._bucket.key_pages():
            heads += (head for head in page if not (head[0].endswith(LOCK_SUFFIX) or self._excludes(head[0])))
            if more and time.monotonic() > deadline:
                return heads, False
        return heads, True

    def _states(self, search: Search) -> Iterator[OtherState]:
        deadline = time.monotonic() + search.seconds
        heads, whole = self._candidates(search)
        heads = [head for head in heads if head[0] != search.key and 0 < head[1].size <= SIZE_LIMIT]
        known = {head: self._known.get(head) for head in sorted(heads, key=lambda head: -head[1].time)}
        unread = [head for head, state in known.items() if state is None]
        with closing(in_order(self.read, unread, _AT_ONCE, lambda head: head[1].size)) as reads:
            for state in known.values():
                if state is None and time.monotonic() > deadline:
                    raise TimeoutError
                if (state := state or next(reads)).is_state:
                    yield state
        if not whole:
            raise TimeoutError

    def read(self, head: Head) -> OtherState:
        if known := self._known.get(head):
            return known
        key, version = head
        state = OtherState(key, version.time)
        if version.size <= _SNIFF_OVER_BYTES or any(self._bucket.metadata(key, version).header):
            snapshot = self._bucket.read(key, version)
            remote = [o for o in snapshot.objects if o.remote]
            state = OtherState(key, version.time, snapshot.is_state, snapshot.lineage, remote)
        return self._known.put(head, state)
