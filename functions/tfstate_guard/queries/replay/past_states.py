"""The other states as they stood at any time, through an index of which keys ever tracked what."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from tfstate_guard.evidence.other_states import Head, OtherState, OtherStates, Search
from tfstate_guard.queries.replay.listing import VersionListing
from tfstate_guard.queries.replay.scratch import Scratch
from tfstate_guard.state.identity import across_types, filed_under, place_in, sought_under
from tfstate_guard.state.model import StateObject
from tfstate_guard.state.snapshot import Snapshot

# An event's way to the guard, and its second look. The other half of a move counts if it came by then.
_REACTION_SECONDS = 5
_SHARING = """SELECT DISTINCT had.key FROM sought JOIN had USING (clue)
    WHERE sought.key = ? AND had.key != sought.key
    AND (had.account IN ('', sought.account) OR sought.account = '')"""


class PastStates(OtherStates):
    """Until `complete` is set it finds nothing, and notes what was sought. The index holds only hashes."""

    def __init__(self, listing: VersionListing, scratch: Scratch) -> None:
        super().__init__(listing)
        self._listing, self._scratch = listing, scratch
        self.complete, self.asked_at, self.asking = False, list[int](), set[str]()
        for table, order in (("had", "clue, account, key"), ("sought", "key, clue, account")):
            scratch.run(f"CREATE TABLE {table} (clue, account, key, PRIMARY KEY ({order})) WITHOUT ROWID")

    def indexer(self, key: str) -> Callable[[Snapshot], None]:
        seen: set[object] = set()

        def add(snapshot: Snapshot) -> None:
            named = {(o.address, o.id, o.arn): o for o in snapshot.objects if o.remote}
            new = (o for name, o in named.items() if name not in seen)
            self._store("had", key, new, snapshot.lineage)
            seen.update(named)

        return add

    def index_unjudged(self, key: str) -> None:
        """Only the versions that were its head when something was sought. `asked_at` is sorted."""
        add, times, until = self.indexer(key), self.asked_at, math.inf
        for version in self._listing.versions(key):
            if bisect_left(times, version.time) < bisect_left(times, until + 1):
                add(self._listing.read(key, version))
            until = version.time

    def sharing(self, key: str) -> list[str]:
        """The other keys that ever had something that this one has sought."""
        return [other for (other,) in self._scratch.run(_SHARING, key)]

    def _states(self, search: Search) -> Iterator[OtherState]:
        return super()._states(replace(search, seconds=math.inf))

    def _candidates(self, search: Search) -> tuple[list[Head], bool]:
        at = search.at + _REACTION_SECONDS
        if self.complete:
            self._scratch.run("DELETE FROM sought WHERE key = ?", search.key)
        # A match by address alone never makes a move.
        named = (o for o in search.objects if o.id or o.arn)
        self._store("sought", search.key, named, search.lineage)
        if not self.complete:
            self.asked_at.append(at)
            self.asking.add(search.key)
            return [], True
        heads = ((key, self._listing.version_at(key, at)) for key in sorted(self.sharing(search.key)))
        return [(key, version) for key, version in heads if version], True

    def _store(self, table: str, key: str, objects: Iterable[StateObject], lineage: str | None) -> None:
        clues = filed_under if table == "had" else sought_under
        filed = ((o, clue) for o in objects for clue in (*clues(o), *across_types(o)) if clue[0] != "at")
        rows = [(hash(clue), place_in(o.arn).account, key) for o, clue in filed]
        rows += [(hash(lineage), "", key)] if lineage else []
        self._scratch.run_each(f"INSERT OR IGNORE INTO {table} VALUES (?, ?, ?)", rows)  # noqa: S608
