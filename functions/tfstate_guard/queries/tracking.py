"""Where an object is or was. The index only points: every answer that says "tracked" is read in the state."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import NamedTuple

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.backend.lock import Lock
from tfstate_guard.backend.lock_history import LockHistory, writing_lock
from tfstate_guard.grouping import collected
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.ledger.entries import Entry
from tfstate_guard.ledger.lease import is_indexed
from tfstate_guard.ledger.objects import Tracking
from tfstate_guard.parallel import in_order
from tfstate_guard.queries.asking import Progress
from tfstate_guard.queries.sought import Query
from tfstate_guard.state.model import Absent, State, secrets_of
from tfstate_guard.state.secrets import NO_SECRETS
from tfstate_guard.state.snapshot import NOTHING, Snapshot, Version


class Sighting(NamedTuple):
    key: str
    entry: Entry
    tracked: bool
    version: Version  # In which it arrived at this address or, if it isn't tracked, left it.
    or_earlier: bool  # The versions before that one are gone, or can't be read.
    lock: Lock | None


def who_tracks(
    guard: GuardedBucket, prefix: str, query: Query, progress: Progress
) -> tuple[list[Sighting], list[str]]:
    """With the keys that could track it, but can't be read."""
    indexed = (hint for term in query.terms if guard.deployed for hint in guard.ledger.objects.under(term))
    hints = collected((h.key, h) for h in indexed if h.key.startswith(prefix) and query.matches(h.entry))

    def ask(
        keys: set[str], question: Callable[[_InKey], list[Sighting] | None], doing: str
    ) -> Iterator[tuple[str, list[Sighting] | None]]:
        progress.say(doing, len(keys), restart=True)
        searches = (_InKey(guard.bucket, key, query, hints.get(key, [])) for key in sorted(keys))
        for answer in in_order(lambda search: (search.key, question(search)), searches):
            progress.advance()
            yield answer

    unindexed, has_index = _unindexed(guard, prefix)
    answers = dict(ask({*hints, *unindexed}, _InKey.now, "Reading states"))
    unread = [key for key, answer in answers.items() if answer is None]
    # With no index, only the history shows what has left. That is slow, so it is the last resort.
    if not (any(answers.values()) or has_index):
        keys = {key for key, _ in guard.bucket.all_versions(prefix)}
        answers = dict(ask(keys, _InKey.once, "Reading earlier versions"))
    found = (each for answer in answers.values() for each in answer or ())
    return sorted(found, key=lambda each: (not each.tracked, each.key, each.entry.address)), unread


def _unindexed(guard: GuardedBucket, prefix: str) -> tuple[list[str], bool]:
    """The keys that the index lacks, and whether there is an index at all."""
    backlog = guard.ledger.backlog.keys() if guard.deployed else None
    if backlog is not None:
        return [key for key in backlog if key.startswith(prefix)], True
    judged = guard.ledger.keys.heads() if guard.deployed else {}
    unindexed = [
        key for key, head in guard.bucket.state_heads(prefix) if not is_indexed(judged.get(key), head)
    ]
    return unindexed, any(each.summary for each in judged.values())


def _identity(entry: Entry) -> object:
    return (entry.id, entry.arn) if entry.id or entry.arn else entry.address


class _InKey:
    def __init__(self, bucket: Bucket, key: str, query: Query, hints: list[Tracking]) -> None:
        self.key, self._bucket, self._query = key, bucket, query
        self._hints, self._locks = sorted(hints, key=lambda hint: hint.time), LockHistory(bucket, key)

    def now(self) -> list[Sighting] | None:
        """None if the current version can't be read."""
        snapshot = self._bucket.current(self.key)
        if snapshot.opaque:
            return None
        tracked = self._entries(snapshot)
        # The index may not have been cleaned of that version's secrets yet.
        secrets = secrets_of(snapshot.content)
        hints = {e: hint for hint in self._hints if self._query.matches(e := hint.entry.without(secrets))}
        # What is still here under another address has moved, and not left.
        here = set(map(_identity, tracked))
        left = [entry for entry in hints if _identity(entry) not in here]
        found, undated = [], []
        for entry in [*tracked, *left]:
            hint = hints.get(entry)
            if hint and not hint.or_earlier and hint.left == (entry in left):
                found.append(self._sighting(entry, not hint.left, Version(hint.version, hint.time, "")))
            else:
                undated.append(entry)
        if undated and snapshot.version != NOTHING.version:
            found += self._dated(snapshot, {entry: entry in tracked for entry in undated})
        return found + [
            self._sighting(e, False, Version(hints[e].version, hints[e].time), or_earlier=True)
            for e in undated
            if not any((each.entry.address, each.entry.id) == (e.address, e.id) for each in found)
        ]

    def once(self) -> list[Sighting]:
        """What the key has had, by its last version with a match."""
        later, secrets = None, NO_SECRETS
        for version in self._bucket.versions(self.key):
            snapshot = self._bucket.read(self.key, version)
            entries = [entry.without(secrets) for entry in self._query.in_state(snapshot)]
            if (entries := list(filter(self._query.matches, entries))) and later:
                return [self._sighting(entry, False, later) for entry in entries]
            later = None if snapshot.opaque else version
            secrets = secrets_of(snapshot.content)
        return []

    def _entries(self, snapshot: Snapshot) -> list[Entry]:
        """The index remembers that an id is secret after the state has dropped the secret itself."""
        hidden = {h.entry.slot: h.entry for h in self._hints if h.entry.hidden and not h.left}
        found = self._query.in_state(snapshot)
        return [entry.as_hidden_as(hidden[entry.slot]) if entry.slot in hidden else entry for entry in found]

    def _dated(self, head: Snapshot, tracked: dict[Entry, bool]) -> Iterator[Sighting]:
        """Goes back to the write that made each one what it is now. One that never changed is left out."""
        later, waiting = head.version, dict(tracked)
        older = self._bucket.versions(self.key, before=head.version)
        with closing(self._bucket.read_all(self.key, older)) as snapshots:
            for snapshot in snapshots:
                if not isinstance(snapshot.content, State | Absent):
                    break
                had = set(self._entries(snapshot))
                for entry in [entry for entry, has in waiting.items() if has != (entry in had)]:
                    yield self._sighting(entry, waiting.pop(entry), later)
                if not waiting:
                    return
                later = snapshot.version
        yield from (self._sighting(e, True, later, or_earlier=True) for e, has in waiting.items() if has)

    def _sighting(self, entry: Entry, tracked: bool, at: Version, *, or_earlier: bool = False) -> Sighting:
        return Sighting(self.key, entry, tracked, at, or_earlier, writing_lock(self._locks, at))
