"""Work that came after a loss, which going back would undo. Alerts, `status` and `show` all ask here."""

from functools import cache
from itertools import chain, islice, takewhile

from msgspec.structs import replace

from tfstate_guard.incident import WHOLE_ONLY, Incident
from tfstate_guard.ledger.keys import KeyReader
from tfstate_guard.state.diff import among
from tfstate_guard.state.merge import mergeable
from tfstate_guard.state.model import Encrypted, Unreadable
from tfstate_guard.state.snapshot import NOTHING, Snapshot, Version

_LOOKBACK_VERSIONS, _MOST_READ = 100, 10


def with_later_work(reader: KeyReader, incident: Incident, head: Version) -> Incident:
    """For today's commands."""
    if not (latest := later_work(reader, incident, head)):
        return incident
    now = replace(incident, versions=replace(incident.versions, latest=latest.version.id))
    whole_only = latest.is_state and not mergeable(latest.content)
    return now.with_note(WHOLE_ONLY) if whole_only and now.can_be_merged else now


def later_work(reader: KeyReader, incident: Incident, head: Version) -> Snapshot | None:
    """The newest version that has some. One that has since been lost in its turn may yet come back."""
    ids = incident.versions
    ends = ids.before, ids.after, ids.restored
    if head.id in ends or head is NOTHING.version:
        return None
    versions = [*islice(chain([head], reader.versions(before=head)), _LOOKBACK_VERSIONS)]
    written = (each for each in takewhile(lambda each: each.id not in ends, versions) if not each.deleted)
    history = _History(reader, incident, versions)
    return next(filter(history.has_work, map(reader.read, islice(written, _MOST_READ))), None)


class _History:
    """`versions` are newest first."""

    def __init__(self, reader: KeyReader, incident: Incident, versions: list[Version]) -> None:
        self._incident, self._versions, self._ids = incident, versions, [each.id for each in versions]
        self._read, self._metadata = cache(reader.read), cache(reader.metadata)

    def has_work(self, later: Snapshot) -> bool:
        """Another configuration's state has none. In doubt it has, since a merge drops nothing."""
        incident = self._incident
        if not later.may_have_objects:
            return isinstance(later.content, Unreadable)
        if incident.lineage in (None, later.lineage) or incident.versions.after not in self._ids:
            return True
        loss = self._by_id(incident.versions.after)
        goes_on = later.lineage == loss.lineage
        opaque = isinstance(loss.content, Encrypted) and loss.may_have_objects
        if goes_on and (incident.has_foreign_state or incident.has_anothers_lineage or opaque):
            return False
        if among(self._by_id(incident.versions.before).objects, later.objects):
            return True
        since = self._versions[self._ids.index(later.version.id) : self._ids.index(loss.version.id) + 1]
        # After a delete or zero bytes, Terraform starts a new lineage.
        afresh = any(each.deleted or not each.size for each in since)
        seen = map(self._metadata, since)
        return (goes_on or afresh) and any(m.is_a_runs and m.header.lineage == later.lineage for m in seen)

    def _by_id(self, id: str | None) -> Snapshot:
        return self._read(self._versions[self._ids.index(id)]) if id in self._ids else NOTHING
