"""Whether an open incident is over. Only what the bucket and AWS show now can end one, not a mere write."""

from datetime import datetime

from tfstate_guard.alerts.alert import VALUE_KINDS, Alert, iso_time
from tfstate_guard.backend.locks import CurrentLocks
from tfstate_guard.evidence.moves import find_moves
from tfstate_guard.evidence.sources import Sources
from tfstate_guard.incidents.notices import stuck_lock_id
from tfstate_guard.probes.targets import locate
from tfstate_guard.rules.departure import Status
from tfstate_guard.state.diff import diff, diff_states
from tfstate_guard.state.model import Absent, Encrypted, State, StateObject, Unreadable
from tfstate_guard.state.read import read_details
from tfstate_guard.state.references import references_to
from tfstate_guard.state.snapshot import CLOCK_SLACK_SECONDS, NOTHING, Snapshot, Version
from tfstate_guard.state.values import LostValue, secrets_differ, still_lost
from tfstate_guard.text import some_of

_FIRST_ASKED, _MOST_PROBE_CALLS = 10, 500
_LOST = ("alive", "unknown")


def is_held_for(alert: Alert, seen: CurrentLocks) -> bool:
    """A later loss can be restored under the same lock."""
    hold = seen.hold
    return bool(alert.held and hold and (alert.id in hold.info or alert.time >= iso_time(hold.taken_at or 0)))


def why_over(alert: Alert, sources: Sources, seen: CurrentLocks) -> str | None:
    """None while it isn't."""
    if alert.rule == "stuck-lock":
        taken = (stuck_lock_id(alert.bucket, alert.key, lock) for lock in (seen.foreign, seen.hold) if lock)
        return None if alert.id in taken else "The lock was freed."
    return None if is_held_for(alert, seen) else _Case(alert, sources).why_over()


class _Case:
    def __init__(self, alert: Alert, sources: Sources) -> None:
        self._alert, self._sources, self._reader = alert, sources, sources.reader
        self._time = int(datetime.fromisoformat(alert.time).timestamp())
        self._versions = self._listed()
        self._head = self._read(next(iter(self._versions), None))
        self._before = self._read(alert.versions.before if alert.rule != "erased" else None)

    def _listed(self) -> dict[str, Version]:
        """From the head back to the version before the loss, if that is still there."""
        versions, before = dict[str, Version](), self._alert.versions.before
        for version in self._reader.bucket.versions(self._reader.key):
            versions[version.id] = version
            if version.id == before or (version.time < self._time - CLOCK_SLACK_SECONDS and not before):
                break
        return versions

    def _read(self, version: str | None) -> Snapshot:
        found = self._versions.get(version or "")
        return self._reader.bucket.read(self._reader.key, found) if found else NOTHING

    def why_over(self) -> str | None:
        alert, head = self._alert, self._head
        if (mark := head.metadata.mark) and mark.kind == "undo" and mark.incident == alert.id:
            return "The restore was undone."
        if isinstance(head.content, Unreadable):
            return None
        reasons = []
        # The cheapest first. Each gives "" if the incident has nothing of its kind.
        for check in (self._values, self._dangling, self._shared, self._encrypted, self._objects):
            if (reason := check()) is None:
                return None
            reasons += [reason] if reason else []
        if reasons:
            return " ".join(reasons)
        later = head.is_state and head.version.id != alert.versions.after
        return "A later version can be read, and nothing is known to be lost." if later else None

    def _values(self) -> str | None:
        found = self._alert.found(*VALUE_KINDS)
        secrets = [o for o in self._departed("state-only") if o.generated_secret]
        if self._alert.verdict not in ("lost", "corrupt"):
            secrets = []
        if not (found or secrets):
            return ""
        good, now = self._before.content, self._head.content
        if not (isinstance(good, State) and isinstance(now, State)):
            # A destroy takes its secrets along, and the objects tell whether it was one.
            return None if found or self._alert.rule == "secret-lost" else ""
        lost = [LostValue(f.kind, f.address, f.path) for f in found]  # type: ignore[arg-type]
        if still_lost(lost, good, self._read(self._alert.versions.after).content, now):
            return None
        if self._alert.rule == "secret-lost" or not any(o.remote for o in self._departed(*_LOST)):
            if not _same_secrets(secrets, good, now):
                return None
        elif not found:
            return ""
        return "Its values are back."

    def _dangling(self) -> str | None:
        if not (targets := {finding.target for finding in self._alert.found("dangling")}):
            return ""
        before, now = self._before.content, self._head.content
        if not isinstance(before, State):
            return None
        if isinstance(now, State):
            destroyed = [o for o in diff_states(before, now).departed if o.address in targets]
            if references_to(destroyed, before, now):
                return None
        return "Nothing names what was destroyed any more."

    def _shared(self) -> str | None:
        """Any run there finds the objects gone."""
        keys = {d.tracked_by for d in self._alert.departed if d.tracked_by and d.status != "moved"}
        heads = (self._reader.bucket.head(key) for key in sorted(keys))
        if any(head and head.time <= self._time for head in heads):
            return None
        return "The other state has been written since." if keys else ""

    def _encrypted(self) -> str | None:
        before, head = self._before, self._head
        if not isinstance(before.content, Encrypted):
            return ""
        mark = head.metadata.mark
        restored = mark and mark.kind != "undo" and head.version.id != self._alert.versions.after
        same = head.content == before.content
        return "An earlier version is back." if restored or same else None

    def _departed(self, *statuses: str) -> list[StateObject]:
        """As their last version had them. The alert's own list can be cut, and hides some ids."""
        alert = self._alert
        listed = [d for d in alert.departed if d.status in statuses]
        if not isinstance(self._before.content, State):
            return [StateObject(d.address, d.deposed, d.type, d.id, None, "", False, -1) for d in listed]
        if alert.verdict == "corrupt":
            return [o for o in self._before.objects if o.remote != (statuses == ("state-only",))]
        slots = {(d.address, d.deposed) for d in listed if not d.version}
        found = [o for o in self._before.objects if (o.address, o.deposed) in slots]
        if len(listed) < sum(map(alert.counts.of, statuses)):
            others = {(d.address, d.deposed) for d in alert.departed}
            left = diff(self._before.objects, self._read(alert.versions.after).objects).departed
            found += [
                o for o in left if (o.address, o.deposed) not in others and o.remote == ("alive" in statuses)
            ]
        return found + [
            StateObject(d.address, d.deposed, d.type, d.id, None, "", False, -1) for d in listed if d.version
        ]

    def _objects(self) -> str | None:
        alert, head = self._alert, self._head
        if alert.verdict == "moved" and alert.counts.moved and not (alert.findings):
            # To an idle state, which may be a leftover.
            keys = {d.tracked_by for d in alert.departed if d.tracked_by and d.status == "moved"}
            if all((v := self._reader.bucket.head(key)) and v.time > self._time for key in keys):
                return "The other state is in use."
            lost = self._departed("moved")
            return None if diff(lost, head.objects).departed else "Its objects are tracked again."
        if alert.verdict in ("ok", "destroyed", "moved"):
            return ""
        # Beside living orphans, what could not be checked was most likely destroyed as planned.
        only_alive = alert.counts.alive and alert.rule in ("orphans", "refresh", "deposed")
        if not (lost := self._departed(*(("alive",) if only_alive else _LOST))):
            return ""
        if not isinstance(head.content, State | Absent):
            return None
        if not (untracked := diff(lost, head.objects).departed):
            return "Its objects are tracked again."
        if (existing := self._not_gone(untracked)) is None:
            return None
        if not existing:
            return "AWS shows that its objects are gone."
        before = (
            self._before if self._before is not NOTHING else Snapshot(Version("", self._time), Absent.DELETED)
        )
        loss = self._versions.get(alert.versions.after or "") or Version("", self._time, "")
        moves = find_moves(self._sources, before, loss, existing, trust_idle=False)
        homes = sorted(set(moves.tracked_by.values()))
        return (
            f"Its objects are tracked by {some_of(homes)}."
            if len(moves.tracked_by) == len(existing)
            else None
        )

    def _not_gone(self, untracked: list[StateObject]) -> list[StateObject] | None:
        """None if a first few already show that it isn't over, which spares listing the bucket."""
        first, rest = untracked[:_FIRST_ASKED], untracked[_FIRST_ASKED:]
        existing = self._probed(first)
        if existing and not self._sources.other_states.may_track(self._reader.key, existing[0]):
            return None
        return existing + self._probed(rest)

    def _probed(self, objects: list[StateObject]) -> list[StateObject]:
        state, read = self._before.content, [o for o in objects if o.position >= 0]
        if not (read and isinstance(state, State)):
            return objects
        targets = locate(state, read, written=self._before.version.written_at)
        statuses = self._sources.prober.survey(targets, seconds=10, max_calls=_MOST_PROBE_CALLS).statuses
        gone = {o for o, status in zip(read, statuses, strict=True) if status is Status.GONE}
        return [o for o in objects if o not in gone]


def _same_secrets(secrets: list[StateObject], good: State, now: State) -> bool:
    """An apply makes a lost password anew, at the same address."""
    there = {o.address: o for o in now.objects}
    if any(o.address not in there for o in secrets):
        return False
    was, has = (read_details(good), read_details(now)) if secrets else ([], [])
    read = (o for o in secrets if o.position >= 0)
    return not any(secrets_differ(o, was[o.position], has[there[o.address].position]) for o in read)
