"""The one answer to "which other state tracks this"."""

import threading
import time
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import closing, nullcontext
from itertools import chain

from botocore.exceptions import ClientError
from msgspec import Struct

from tfstate_guard.aws import AWS_ERRORS, DENIED, by_kms, cause, ignoring
from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.cache import Cache
from tfstate_guard.parallel import in_order
from tfstate_guard.settings import Policy
from tfstate_guard.state.diff import diff
from tfstate_guard.state.identity import ObjectIndex, across_types, has_unique_name
from tfstate_guard.state.model import Content, StateObject, Unreadable
from tfstate_guard.state.read import SIZE_LIMIT
from tfstate_guard.state.retyping import retyped, sharing_ids
from tfstate_guard.state.snapshot import Version

_SNIFF_OVER_BYTES, _LARGE_BYTES = 1024 * 1024, 32 * 1024 * 1024
_NO_STATE = Policy().excludes
_REMEMBERED_OBJECTS = 200_000

Head = tuple[str, Version]


class OtherState(Struct, frozen=True):
    key: str
    head: Version
    is_state: bool = False
    lineage: str | None = None
    objects: list[StateObject] = []  # The remote ones.

    @property
    def written(self) -> int:
        return self.head.time


class Search(Struct, frozen=True):
    key: str  # Where the objects were.
    objects: Sequence[StateObject]
    lineage: str | None  # A state of this lineage is wanted even if it tracks none of them.
    at: int  # When they left.
    seconds: float
    common_since: int = 0  # An object whose name isn't unique is wanted only where it has arrived since.
    copy_of: Version | None = None  # A state that looks like a copy of this is read early.
    all_or_none: bool = False  # It makes no difference if only some of them are found.
    origin: Content | None = None  # A version that had them. With it, they are found under new types too.
    trusting: bool = False  # It may miss a state that has gained them since it was last indexed.
    by_address: bool = False  # It seeks other objects at their addresses.


class Unfinished(TimeoutError):
    def __init__(self, newest_unread: int | None) -> None:
        self.newest_unread = newest_unread  # When it was written. None if only the listing was cut short.


class OtherStates:
    """Reads the bucket as it is now, and remembers by ETag, so a burst of losses reads each state once."""

    def __init__(self, bucket: Bucket, excludes: Callable[[str], bool] = _NO_STATE) -> None:
        self._bucket, self._excludes, self._one_large = bucket, excludes, threading.Lock()
        self._known = Cache[Head, OtherState](_REMEMBERED_OBJECTS, lambda state: 1 + len(state.objects))

    def who_tracks(
        self, search: Search, placed: Container[StateObject] = ()
    ) -> Iterator[tuple[OtherState, list[StateObject]]]:
        """Each state, newest first, with those of the objects that it has and that aren't `placed` by then.

        Raises `Unfinished` after the last one that it had time for.
        """
        families, index = {o.family for o in search.objects}, None
        names = {name for o in search.objects for _, name in across_types(o)}
        for other in (state for state in self._states(search) if state.is_state):
            like = []
            if there := [o for o in other.objects if o.family in families]:
                index = index or ObjectIndex(search.objects)
                like = [o for o in index.like(there) if o not in placed]
            absent = set(diff(like, there).departed) if like else set()
            found = dict.fromkeys(o for o in like if o not in absent)
            if search.origin is not None and any(o.id in names or o.arn in names for o in other.objects):
                rest = [o for o in search.objects if o not in found and o not in placed]
                found |= dict.fromkeys(self.under_new_types((other.key, other.head), rest, search.origin))
            # Only a state's history can tell a rename from a backup, or that a common name has just arrived.
            kin = search.lineage is not None and other.lineage == search.lineage
            if (kin or not all(map(has_unique_name, found))) and not self._head(other.key):
                if not kin:
                    yield other, list(filter(has_unique_name, found))
            else:
                yield other, list(found)

    def _head(self, key: str) -> Version | None:
        """None too if a policy hides that key's versions."""
        with ignoring(*DENIED):
            return self._bucket.head(key)
        return None

    def under_new_types(
        self, head: Head, objects: Sequence[StateObject], origin: Content
    ) -> list[StateObject]:
        """No attributes are remembered, so it reads the state again if the ids give cause."""
        if not sharing_ids(objects, self.read(head).objects):
            return []
        return list(retyped(objects, origin, self._bucket.read(*head).content).surely)

    def with_addresses(self, search: Search) -> Iterator[OtherState]:
        """Those that have other objects at some of the addresses. Without an index, that would read all."""
        return iter(())

    def may_track(self, key: str, found: StateObject) -> bool:
        """A cheap first question. It is wrong only about a state that the index hasn't seen yet."""
        return True

    def _candidates(self, search: Search) -> tuple[list[Head], bool]:
        """The heads that could answer the search, and whether they are all."""
        heads, deadline = list[Head](), time.monotonic() + search.seconds * 2
        with ignoring(*DENIED):
            for page, more in self._bucket.key_pages():
                heads += (h for h in page if not self._excludes(h[0]))
                if more and time.monotonic() > deadline:
                    return heads, False
            return heads, True
        return heads, False

    def _states(self, search: Search) -> Iterator[OtherState]:
        heads, whole = self._candidates(search)
        deadline = time.monotonic() + search.seconds
        heads = [head for head in heads if head[0] != search.key and 0 < head[1].size <= SIZE_LIMIT]
        known = {head: self._known.get(head) for head in _likeliest_first(heads, search.copy_of)}
        unread = dict.fromkeys(head for head, state in known.items() if state is None)
        with closing(in_order(self._read_apart, list(unread), lambda head: head[1].size)) as reads:
            for head, state in known.items():
                if state is None and time.monotonic() > deadline:
                    raise Unfinished(max(version.time for _, version in unread))
                unread.pop(head, None)
                yield state or next(reads)
        if not whole:
            raise Unfinished(None)

    def _read_apart(self, head: Head) -> OtherState:
        """A state with a fault of its own counts as unreadable. The look at its own key reports that."""
        try:
            # Several checks can search at once.
            with self._one_large if head[1].size > _LARGE_BYTES else nullcontext():
                return self.read(head)
        except Exception as error:
            its_kms_key = (
                isinstance(error, ClientError) and by_kms(error) and "Throttling" not in cause(error)
            )
            if isinstance(error, AWS_ERRORS) and not its_kms_key:
                raise
            return OtherState(*head)

    def read(self, head: Head) -> OtherState:
        if known := self._known.get(head):
            return known
        key, version = head
        state = OtherState(key, version)
        if version.size <= _SNIFF_OVER_BYTES or any(self._bucket.metadata(key, version).header):
            snapshot = self._bucket.read(key, version)
            if isinstance(snapshot.content, Unreadable):  # A denial can end, so it isn't remembered.
                return state
            remote = [o for o in snapshot.objects if o.remote]
            state = OtherState(key, version, snapshot.is_state, snapshot.lineage, remote)
        return self._known.put(head, state)


def _likeliest_first(heads: list[Head], original: Version | None) -> Iterator[Head]:
    """The newest. With an original, every other one is the nearest to it in size. Some come twice."""
    newest = sorted(heads, key=lambda head: -head[1].time)
    if original is None:
        return iter(newest)
    alike = sorted(
        newest, key=lambda head: (head[1].etag != original.etag, abs(head[1].size - original.size))
    )
    return chain.from_iterable(zip(alike, newest, strict=True))
