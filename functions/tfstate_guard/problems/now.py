"""How things stand for one incident: its key's versions as far as they are still there, and its locks."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import takewhile

from msgspec.structs import replace

from tfstate_guard.backend.lock import Lock
from tfstate_guard.backend.lock_tables import LockTables
from tfstate_guard.backend.locks import CurrentLocks
from tfstate_guard.evidence.sources import Sources
from tfstate_guard.incident import Departed, Incident
from tfstate_guard.ledger import Ledger
from tfstate_guard.state.diff import diff
from tfstate_guard.state.model import State, StateObject
from tfstate_guard.state.snapshot import CLOCK_SLACK_SECONDS, NOTHING, Mark, Snapshot, Version

_HIDDEN_ID = "(hidden)"  # It matches nothing, so a duplicate at the same address doesn't pass for it.


class Now:
    """It reads only what it is asked for."""

    def __init__(
        self,
        incident: Incident,
        sources: Sources,
        ledger: Ledger,
        lock_tables: LockTables,
        locks: Callable[[], CurrentLocks],
    ) -> None:
        self.incident, self.sources, self.bucket = incident, sources, sources.reader.bucket
        self.ledger, self.lock_tables, self._locks = ledger, lock_tables, locks
        self.time = incident.timestamp  # The incident's.
        self._before_id = None if incident.versions.erased else incident.versions.before
        self._snapshots, self._sources = dict[str, Snapshot](), dict[StateObject, Snapshot]()

    @property
    def locks(self) -> CurrentLocks:
        return self._locks()

    def may_be_locked_unseen(self) -> bool:
        """A table, a lock file or a state that can't be read, as under a disabled KMS key, shows no hold."""
        seen, key, held = self.locks, self.incident.key, self.incident.held
        if seen.hold:
            return False
        if seen.in_doubt:
            record = self.ledger.keys.record(key)
            if seen.in_doubt.keys() & set((record.held if held else record.locking).tables):
                return True
        head = self.bucket.head(key) if held else None
        return bool(head and self.bucket.is_refused(key, head)) or (held and seen.file == Lock())

    @cached_property
    def head(self) -> Snapshot:
        return self._read(next(iter(self._versions), None))

    @cached_property
    def before(self) -> Snapshot:
        return self._read(self._before_id)

    @cached_property
    def after(self) -> Snapshot:
        return self._read(self.incident.versions.after)

    def since_the_loss(self) -> list[Version]:
        """Oldest first."""
        ends = self.incident.versions.after, self._before_id
        return [*takewhile(lambda version: version.id not in ends, self._versions.values())][::-1]

    def marks_on(self, versions: list[Version]) -> Iterator[Mark]:
        return filter(None, (self.bucket.metadata(self.incident.key, each).mark for each in versions))

    def removed(self, *statuses: str) -> list[StateObject]:
        """As their last version had them. The alert's own list can be cut, and hides some ids."""
        incident, remote = self.incident, "state-only" not in statuses
        listed = [d for d in incident.departed if d.status in statuses]
        unseen = not (incident.counts.departed or incident.findings) and incident.verdict != "ok"
        if unseen and not isinstance(self.after.content, State):  # The guard could not look inside.
            found = [o for o in self.before.objects if o.remote == remote]
        elif len(listed) < sum(map(incident.counts.of, statuses)):
            named = {d.slot for d in incident.departed}
            left = diff(self.before.objects, self.after.objects).departed
            found = [o for o in left if o.slot not in named and o.remote == remote]
        else:
            found = []
        self._sources |= dict.fromkeys(found, self.before)
        return [*self._as_they_were(listed), *found]

    def source_of(self, found: StateObject) -> Snapshot:
        return self._sources.get(found, NOTHING)

    def _as_they_were(self, listed: list[Departed]) -> list[StateObject]:
        slots, objects = {}, []
        for d in listed:
            snapshot = self._read(d.version or self._before_id)
            if snapshot.version.id not in slots:
                slots[snapshot.version.id] = {o.slot: o for o in snapshot.objects}
            if found := slots[snapshot.version.id].get(d.slot):
                self._sources[found] = snapshot
            objects.append(found or replace(d.as_object(), id=d.id or _HIDDEN_ID))
        return objects

    @cached_property
    def _versions(self) -> dict[str, Version]:
        """From the head back to the version before the loss."""
        versions, long_before = dict[str, Version](), self.time - CLOCK_SLACK_SECONDS
        for version in self.bucket.versions(self.incident.key):
            versions[version.id] = version
            if version.id == self._before_id or (version.time < long_before and not self._before_id):
                break
        return versions

    def _read(self, version_id: str | None) -> Snapshot:
        if not (version := self._versions.get(version_id or "")):
            return NOTHING
        if version.id not in self._snapshots:
            self._snapshots[version.id] = self.bucket.read(self.incident.key, version)
        return self._snapshots[version.id]
