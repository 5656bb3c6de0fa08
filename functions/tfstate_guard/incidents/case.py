"""An incident beside its key's versions, as far as they are still there."""

from datetime import datetime
from functools import cached_property
from itertools import takewhile

from tfstate_guard.alerts.alert import Alert, Departed
from tfstate_guard.evidence.sources import Sources
from tfstate_guard.state.diff import diff
from tfstate_guard.state.model import State, StateObject
from tfstate_guard.state.snapshot import CLOCK_SLACK_SECONDS, NOTHING, Snapshot, Version

_HIDDEN_ID = "(hidden)"  # It matches nothing, so a duplicate at the same address doesn't pass for it.


class Case:
    def __init__(self, alert: Alert, sources: Sources) -> None:
        self.alert, self.sources, self.bucket = alert, sources, sources.reader.bucket
        self.time = int(datetime.fromisoformat(alert.time).timestamp())
        self._before_id = alert.versions.before if alert.rule != "erased" else None
        self._versions, self._snapshots = self._listed(), dict[str, Snapshot]()
        self._sources = dict[StateObject, Snapshot]()
        self.head = self._read(next(iter(self._versions), None))

    @cached_property
    def before(self) -> Snapshot:
        return self._read(self._before_id)

    @cached_property
    def after(self) -> Snapshot:
        return self._read(self.alert.versions.after)

    def since_the_loss(self) -> list[Version]:
        """Oldest first."""
        ends = self.alert.versions.after, self._before_id
        return [*takewhile(lambda version: version.id not in ends, self._versions.values())][::-1]

    def departed(self, *statuses: str) -> list[StateObject]:
        """As their last version had them. The alert's own list can be cut, and hides some ids."""
        alert, remote = self.alert, "state-only" not in statuses
        listed = [d for d in alert.departed if d.status in statuses]
        unseen = not (alert.counts.departed or alert.findings) and alert.verdict != "ok"
        if unseen and not isinstance(self.after.content, State):  # The guard could not look inside.
            found = [o for o in self.before.objects if o.remote == remote]
        elif len(listed) < sum(map(alert.counts.of, statuses)):
            named = {(d.address, d.deposed) for d in alert.departed}
            left = diff(self.before.objects, self.after.objects).departed
            found = [o for o in left if (o.address, o.deposed) not in named and o.remote == remote]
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
                slots[snapshot.version.id] = {(o.address, o.deposed): o for o in snapshot.objects}
            if found := slots[snapshot.version.id].get((d.address, d.deposed)):
                self._sources[found] = snapshot
            objects.append(
                found or StateObject(d.address, d.deposed, d.type, d.id or _HIDDEN_ID, None, "", False, 0)
            )
        return objects

    def _listed(self) -> dict[str, Version]:
        """From the head back to the version before the loss."""
        versions, long_before = dict[str, Version](), self.time - CLOCK_SLACK_SECONDS
        for version in self.bucket.versions(self.alert.key):
            versions[version.id] = version
            if version.id == self._before_id or (version.time < long_before and not self._before_id):
                break
        return versions

    def _read(self, version_id: str | None) -> Snapshot:
        if not (version := self._versions.get(version_id or "")):
            return NOTHING
        if version.id not in self._snapshots:
            self._snapshots[version.id] = self.bucket.read(self.alert.key, version)
        return self._snapshots[version.id]
