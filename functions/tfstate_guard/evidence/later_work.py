"""Work that came after a loss, which going back would undo. Alerts, `status` and `show` all ask here."""

from collections.abc import Sequence
from functools import cache, cached_property
from itertools import islice

from msgspec.structs import replace

from tfstate_guard.incident import WHOLE_ONLY, Incident
from tfstate_guard.ledger.keys import KeyReader
from tfstate_guard.state.diff import among
from tfstate_guard.state.merge import mergeable
from tfstate_guard.state.model import Unreadable
from tfstate_guard.state.snapshot import NOTHING, Snapshot, Version

_LOOKBACK_VERSIONS, _MOST_READ = 100, 10


def with_later_work(reader: KeyReader, incident: Incident, head: Snapshot) -> Incident:
    """For commands that are run now, so only the current version counts."""
    ids = incident.versions
    if head.version.id in (ids.after, ids.restored):
        return incident
    if not _Later(reader, incident, head).has_work():
        # Whatever work the alert saw, nothing may be merged into another configuration's state.
        return replace(incident, versions=replace(ids, latest=None)) if head.may_have_objects else incident
    now = replace(incident, versions=replace(ids, latest=head.version.id))
    whole_only = head.is_state and not mergeable(head.content)
    return now.with_note(WHOLE_ONLY) if whole_only and now.can_be_merged else now


def newest_work(reader: KeyReader, incident: Incident, later: Sequence[Version]) -> Snapshot | None:
    """For an alert. Work that has been lost in its turn may be back by the time that it is read."""
    written = islice((version for version in reversed(later) if not version.deleted), _MOST_READ)
    states = map(reader.read, written)
    return next((state for state in states if _Later(reader, incident, state).has_work()), None)


class _Later:
    """A version since the loss. Only one of another lineage costs further reads."""

    def __init__(self, reader: KeyReader, incident: Incident, state: Snapshot) -> None:
        self._reader, self._incident, self._state, self._read = reader, incident, state, cache(reader.read)

    def has_work(self) -> bool:
        """Another configuration's state has none."""
        incident, state = self._incident, self._state
        in_doubt = not incident.has_foreign_state  # A merge drops nothing, but would keep foreign objects.
        if not state.may_have_objects:
            return isinstance(state.content, Unreadable) and in_doubt
        if incident.lineage in (None, state.lineage):
            return True
        if (loss := self._earlier(incident.versions.after)) is NOTHING:
            return in_doubt
        before = self._earlier(incident.versions.before)
        unseen = loss.may_have_objects and (loss.opaque or before.opaque)
        is_foreign = incident.has_foreign_state or incident.has_anothers_lineage or unseen
        if is_foreign and state.lineage == loss.lineage:
            return False
        # What lives only in a state is matched by its address, which any configuration can have.
        shared = among([found for found in before.objects if found.remote], state.objects)
        return bool(shared) or self._was_run_here(loss)

    def _was_run_here(self, loss: Snapshot) -> bool:
        """Terraform goes on with the lineage that it finds, and starts one after a delete or zero bytes."""
        lineage, listed = self._state.lineage, [*self._versions.values()]
        since = {each: self._reader.metadata(each) for each in listed[: listed.index(loss.version) + 1]}
        own = [version for version, metadata in since.items() if metadata.header.lineage == lineage]
        if not any(since[version].is_a_runs for version in own):
            return False
        afresh = any(version.deleted or not version.size for version in since)
        return afresh or lineage == loss.lineage or not self._read(own[-1]).may_have_objects

    @cached_property
    def _versions(self) -> dict[str, Version]:
        """From this one back."""
        older = islice(self._reader.versions(before=self._state.version), _LOOKBACK_VERSIONS)
        return {version.id: version for version in (self._state.version, *older)}

    def _earlier(self, id: str | None) -> Snapshot:
        return self._read(self._versions[id]) if id in self._versions else NOTHING
