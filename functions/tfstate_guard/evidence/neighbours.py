"""What the other states add to an alert: who still tracks what was destroyed, and whose a lineage is."""

from contextlib import suppress

from msgspec.structs import replace

from tfstate_guard.evidence.moves import is_idle
from tfstate_guard.evidence.other_states import OtherState, Search, Unfinished
from tfstate_guard.evidence.sources import Sources
from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.rules.departure import Status
from tfstate_guard.rules.rule import LOUD
from tfstate_guard.state.diff import diff
from tfstate_guard.state.identity import has_unique_name
from tfstate_guard.state.model import StateObject

_SECONDS, _MOST_OWNERS = 5, 5


def with_shared_destroys(found: Assessment, sources: Sources) -> Assessment:
    """The other state's next apply would create them anew."""
    destroyed = {
        d.object: d
        for d in found.change.departed
        if (d.status is Status.GONE or (d.status is Status.DECLARED and d.planned == "delete"))
        and has_unique_name(d.object)
        and d.object.remote
    }
    # Out of sequence, no run destroyed them just now.
    if not destroyed or found.change.out_of_sequence or found.evidence.by_guard:
        return found
    # An ordinary destroy must not pay for a listing of the bucket.
    at, ordinary = found.after.version.time, found.verdict.severity not in LOUD
    search = Search(sources.reader.key, list(destroyed), None, at, _SECONDS, trusting=ordinary)
    tracked_by = dict[StateObject, str]()
    with suppress(Unfinished):
        for other, tracked in sources.other_states.who_tracks(search, tracked_by):
            if tracked and not _is_a_copy(other, found):
                tracked_by |= dict.fromkeys(tracked, other.key)
    return found.with_departures(replace(destroyed[o], still_tracked_by=k) for o, k in tracked_by.items())


def _is_a_copy(other: OtherState, found: Assessment) -> bool:
    """A backup, or the leftover of a migration. A quiet state with objects of its own is neither."""
    before = found.before
    if other.lineage == before.lineage:
        return True
    own = diff(other.objects, before.objects).departed
    return is_idle(other, before.version, found.after.version) and 2 * len(own) < len(other.objects)


def with_lineage_owners(found: Assessment, sources: Sources) -> Assessment:
    lineage, owners = found.after.lineage, list[str]()
    if not (found.change.other_lineage and lineage and found.verdict.severity) or found.evidence.rebuilt:
        return found
    search = Search(sources.reader.key, [], lineage, found.after.version.time, _SECONDS)
    with suppress(Unfinished):
        for other, _ in sources.other_states.who_tracks(search):
            owners += [other.key] if other.lineage == lineage else []
            if len(owners) == _MOST_OWNERS:
                break
    return replace(found, lineage_of=owners)
