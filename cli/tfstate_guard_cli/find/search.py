"""Where an object is or was. The index only points: every answer that says "tracked" is read in the state."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial

from msgspec import Struct

from tfstate_guard.backend.lock import LOCK_SUFFIX, command
from tfstate_guard.backend.lock_history import LockHistory
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.ledger.entries import Entry
from tfstate_guard.ledger.lease import is_indexed
from tfstate_guard.ledger.objects import Tracking
from tfstate_guard.parallel import in_order
from tfstate_guard.queries.past import writing_lock
from tfstate_guard.state.model import Absent, Encrypted, State, Unreadable, secrets_of
from tfstate_guard.state.secrets import NO_SECRETS
from tfstate_guard.state.snapshot import Snapshot, Version
from tfstate_guard.text import iso_time
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.find.query import Query

_AT_ONCE, _AHEAD = 8, 4


class Match(Struct, kw_only=True):
    key: str
    address: str
    deposed: str | None
    type: str
    id: str | None
    arn: str | None
    tracked: bool
    time: str  # When it arrived at this address or, if it isn't tracked, left it.
    or_earlier: bool  # The versions before that one are gone, or can't be read.
    version: str
    who: str | None
    command: str | None


class Search:
    def __init__(self, guard: GuardedBucket, prefix: str, query: Query) -> None:
        self._guard, self._bucket, self._prefix, self._query = guard, guard.bucket, prefix, query
        self._hints = defaultdict[str, list[Tracking]](list)
        self.unread: list[str] = []  # Keys that could track it, unseen.

    def run(self, meter: Meter) -> list[Match]:
        if self._guard.deployed:
            for term in self._query.terms:
                for hint in self._guard.ledger.objects.under(term):
                    if hint.key.startswith(self._prefix) and self._query.matches(hint.entry):
                        self._hints[hint.key].append(hint)
        unseen, has_index = self._unseen()
        matches = self._in_keys(sorted({*self._hints, *unseen}), self._now, meter, "Reading states")
        # With no index, only the history shows what has left. That is slow, so it is the last resort.
        if not (matches or has_index):
            keys = sorted({key for key, _ in self._bucket.all_versions(self._prefix)})
            matches = self._in_keys(keys, self._once, meter, "Reading earlier versions")
        return sorted(matches, key=lambda match: (not match.tracked, match.key, match.address))

    def _unseen(self) -> tuple[list[str], bool]:
        """The keys that the index lacks, and whether there is an index at all."""
        guard = self._guard
        backlog = guard.ledger.backlog.keys() if guard.deployed else None
        if backlog is not None:
            return [key for key in backlog if key.startswith(self._prefix)], True
        judged = guard.ledger.keys.heads() if guard.deployed else {}
        unseen = [
            key
            for key, head in self._bucket.keys(self._prefix)
            if not (key.endswith(LOCK_SUFFIX) or is_indexed(judged.get(key), head))
        ]
        return unseen, any(each.summary for each in judged.values())

    def _in_keys(
        self, keys: list[str], look: Callable[[str], list[Match]], meter: Meter, doing: str
    ) -> list[Match]:
        meter.say(doing, len(keys), restart=True)
        matches = []
        for found in in_order(look, keys, _AT_ONCE):
            meter.advance()
            matches += found
        return matches

    def _now(self, key: str) -> list[Match]:
        head = self._bucket.head(key)
        snapshot = self._bucket.read(key, head) if head else None
        if snapshot and isinstance(snapshot.content, Encrypted | Unreadable):
            self.unread.append(key)
            return []
        tracked, locks = self._entries(key, snapshot) if snapshot else [], LockHistory(self._bucket, key)
        # The index may not have been cleaned of the head's secrets yet.
        secrets = secrets_of(snapshot.content) if snapshot else NO_SECRETS
        in_time = sorted(self._hints.get(key, ()), key=lambda hint: hint.time)
        hints = {e: hint for hint in in_time if self._query.matches(e := hint.entry.without(secrets))}
        # What is still here under another address has moved, and not left.
        here = {(entry.id, entry.arn) if entry.id or entry.arn else entry.address for entry in tracked}
        left = [
            e
            for e in hints
            if e not in tracked and ((e.id, e.arn) if e.id or e.arn else e.address) not in here
        ]
        matches, undated = [], []
        for entry in [*tracked, *left]:
            hint = hints.get(entry)
            if hint and not hint.or_earlier and hint.left == (entry in left):
                matches.append(_match(key, entry, not hint.left, Version(hint.version, hint.time, ""), locks))
            else:
                undated.append(entry)
        if snapshot and undated:
            matches += self._dated(key, snapshot, {entry: entry in tracked for entry in undated}, locks)
        return matches + [
            _match(key, e, False, Version(hints[e].version, hints[e].time), locks, or_earlier=True)
            for e in undated
            if not any((m.address, m.id) == (e.address, e.id) for m in matches)
        ]

    def _entries(self, key: str, snapshot: Snapshot) -> list[Entry]:
        """The index remembers that an id is secret after the state has dropped the secret itself."""
        hidden = {h.entry.slot: h.entry for h in self._hints.get(key, ()) if h.entry.hidden and not h.left}
        found = self._query.in_state(snapshot)
        return [entry.as_hidden_as(hidden[entry.slot]) if entry.slot in hidden else entry for entry in found]

    def _dated(
        self, key: str, head: Snapshot, tracked: dict[Entry, bool], locks: LockHistory
    ) -> Iterable[Match]:
        """Goes back to the write that made each one what it is now. One that never changed is left out."""
        later, waiting = head.version, dict(tracked)
        older = self._bucket.versions(key, before=head.version)
        with closing(in_order(partial(self._bucket.read, key), older, _AHEAD, lambda v: v.size)) as snapshots:
            for snapshot in snapshots:
                if not isinstance(snapshot.content, State | Absent):
                    break
                had = set(self._entries(key, snapshot))
                for entry in [entry for entry, has in waiting.items() if has != (entry in had)]:
                    yield _match(key, entry, waiting.pop(entry), later, locks)
                if not waiting:
                    return
                later = snapshot.version
        yield from (_match(key, e, True, later, locks, or_earlier=True) for e, has in waiting.items() if has)

    def _once(self, key: str) -> list[Match]:
        """What the key has had, by its last version with a match."""
        later, secrets = None, NO_SECRETS
        for version in self._bucket.versions(key):
            snapshot = self._bucket.read(key, version)
            entries = [entry.without(secrets) for entry in self._query.in_state(snapshot)]
            if (entries := list(filter(self._query.matches, entries))) and later:
                return [_match(key, entry, False, later, LockHistory(self._bucket, key)) for entry in entries]
            later = None if isinstance(snapshot.content, Encrypted | Unreadable) else version
            secrets = secrets_of(snapshot.content)
        return []


def _match(
    key: str, entry: Entry, tracked: bool, version: Version, locks: LockHistory, *, or_earlier: bool = False
) -> Match:
    lock = writing_lock(locks, version)
    return Match(
        key=key,
        address=entry.address,
        deposed=entry.deposed,
        type=entry.type,
        id=entry.id,
        arn=entry.arn,
        tracked=tracked,
        time=iso_time(version.time),
        or_earlier=or_earlier,
        version=version.id,
        who=lock.who if lock else None,
        command=command(lock.operation) if lock else None,
    )
