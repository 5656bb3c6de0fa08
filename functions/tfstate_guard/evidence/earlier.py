"""What a key's earlier versions tell about a write that is out of sequence, or that loses values."""

from collections.abc import Iterator
from itertools import chain, groupby, islice
from operator import itemgetter

from msgspec.structs import replace

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.evidence.runs import Run
from tfstate_guard.ledger.keys import KeyReader
from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.rules.change import Change
from tfstate_guard.settings import DAY
from tfstate_guard.state.diff import among, diff, diff_states
from tfstate_guard.state.model import Absent, NotAState, State, StateObject
from tfstate_guard.state.snapshot import NOTHING, Snapshot, Version
from tfstate_guard.state.values import OUTPUT, LostValue, differences, outputs_of, sets_outputs

_LOOKBACK_VERSIONS, _MOST_READ = 100, 10

_FIRST_SERIALS = 5


def with_earlier_versions(found: Assessment, reader: KeyReader) -> Assessment:
    found = found.with_evidence(
        earlier_lineage=found.change.other_lineage and _lineage_returned(reader, found),
        new_work=_is_new_work(reader, found),
        in_both_runs=_in_both_runs(reader, found),
        matches=_matching_version(reader, found),
    )
    if harmless := _own_changes(reader, found) | _left_by_a_destroy(reader, found):
        values = [lost for lost in found.change.values if lost not in harmless]
        found = replace(found, change=replace(found.change, values=values))
    return found


def since_last_state(reader: KeyReader, run: Run) -> Run | None:
    """The first remote objects after a delete, as a change to the state that was deleted."""
    before, lineage = run.before, run.after.lineage
    begins = before is not NOTHING and (_is_lost(before) or just_begun(before, lineage))
    if not (begins and any(o.remote for o in run.after.objects)) or run.after.by_guard(before.version):
        return None
    versions = reader.versions(before=run.first)
    if next(versions, None) != before.version:  # The delete marker was erased, so this is no new state.
        return None
    lost, following = _is_lost(before), before.version
    for earlier in map(reader.read, islice(versions, _MOST_READ)):
        if lost and earlier.is_state:
            rebuilt = Run(earlier)
            rebuilt.add(run.after, lost_at=following)
            return rebuilt
        if not (lost := lost or _is_lost(earlier)) and not just_begun(earlier, lineage):
            break
        following = earlier.version
    return None


def written_back(bucket: Bucket, key: str, undone: Snapshot, after: Snapshot) -> list[StateObject]:
    """What an undo took out, if the next version has it again because its run had read the restore."""
    is_unaware = not undone.is_state or Change(undone.content, after.content).out_of_sequence
    if not (is_unaware and after.metadata.is_a_runs and after.version.time < undone.version.time + DAY):
        return []
    earlier = list(islice(bucket.versions(key, after.version), 2))
    restore = bucket.read(key, earlier[1]) if earlier[1:] and earlier[0] == undone.version else NOTHING
    taken_out = diff(restore.objects, undone.objects).departed if restore.lineage == after.lineage else []
    return [found for found in among(taken_out, after.objects) if found.remote]


def _is_lost(snapshot: Snapshot) -> bool:
    return isinstance(snapshot.content, Absent | NotAState)


def just_begun(snapshot: Snapshot, lineage: str | None) -> bool:
    """A new state's first snapshots can be empty, or hold only a password."""
    state = snapshot.content
    young = isinstance(state, State) and state.lineage == lineage and state.serial < _FIRST_SERIALS
    return young and not any(o.remote for o in snapshot.objects)


def _not_newer(reader: KeyReader, found: Assessment) -> Iterator[tuple[int, Version]]:
    """Earlier versions whose serial is at most the new one's, newest first, each with its serial."""
    versions = reader.versions(before=found.before.version)
    for version in islice(versions, _LOOKBACK_VERSIONS):
        serial = reader.metadata(version).header.serial
        if serial is not None and serial <= (found.after.serial or 0):
            yield serial, version


def _is_new_work(reader: KeyReader, found: Assessment) -> bool:
    """An errored.tfstate adds what the key never had. An older copy adds what its own version had."""
    change = found.change
    only_adds = change.arrived and not (change.departed or change.replaced)
    if not (only_adds and change.stale and found.after.by_terraform):
        return False
    for serial, version in _not_newer(reader, found):
        if diff(change.arrived, reader.read(version).objects).departed != change.arrived:
            return False
        if serial != found.after.serial:  # `state push` can add one to the serial.
            return True
    older = reader.versions(before=found.before.version)
    return next(islice(older, _LOOKBACK_VERSIONS, None), None) is None


def _in_both_runs(reader: KeyReader, found: Assessment) -> frozenset[StateObject]:
    """The departures that the later of two racing runs began with. It dropped those itself."""
    change = found.change
    could_be_race = change.stale and change.arrived and change.departed and not change.replaced
    if not (could_be_race and found.after.by_terraform):
        return frozenset()
    departed = [departure.object for departure in change.departed]
    return frozenset(departed).difference(diff(departed, _common_start(reader, found).objects).departed)


def _common_start(reader: KeyReader, found: Assessment) -> Snapshot:
    """What two racing runs began with. A serial that was written twice is already theirs."""
    for serial, versions in groupby(_not_newer(reader, found), itemgetter(0)):
        (_, version), *again = islice(versions, 2)
        if serial != found.after.serial and not again:
            return reader.read(version)
    return NOTHING


def _own_changes(reader: KeyReader, found: Assessment) -> set[LostValue]:
    """Values that only the later of two runs changed. Theirs are the newest, and so no loss."""
    old, reverted = found.before.content, {lost for lost in found.change.values if lost.kind == "reverted"}
    if not (reverted and found.after.by_terraform) or found.evidence.matches or found.change.other_lineage:
        return set()
    start = _common_start(reader, found).content
    if not (isinstance(old, State) and isinstance(start, State)):
        return set()
    change = diff_states(old, start)
    fresh = {o.address for o in change.departed}
    fresh |= {OUTPUT + name for name in outputs_of(old).keys() - outputs_of(start).keys()}
    own = {lost for lost in reverted - set(differences(old, start, change)) if lost.address not in fresh}
    # With no other sign of a second run, it may be an edited or an older copy.
    return own if own != reverted or found.evidence.new_work or found.change.departed else set()


def _left_by_a_destroy(reader: KeyReader, found: Assessment) -> set[LostValue]:
    """Terraform 0.12 kept outputs after it had destroyed all that they show. They are no loss."""
    later, vanished = found.before.content, {lost for lost in found.change.values if lost.kind == "vanished"}
    if not (vanished and isinstance(later, State) and later.empty):
        return set()
    for version in islice(reader.versions(before=found.before.version), _LOOKBACK_VERSIONS):
        state = reader.read(version).content
        if not isinstance(state, State) or state.lineage != later.lineage or sets_outputs(state, later):
            break
        if not state.empty:
            return vanished
        later = state
    return set()


def _matching_version(reader: KeyReader, found: Assessment) -> str | None:
    new = found.after.content
    if not (isinstance(new, State) and any(lost.kind == "reverted" for lost in found.change.values)):
        return None
    for _, version in islice(_not_newer(reader, found), _MOST_READ):
        if isinstance(old := reader.read(version).content, State):
            change = diff_states(old, new)
            if not (change.departed or change.arrived or differences(old, new, change)):
                return version.id
    return None


def _lineage_returned(reader: KeyReader, found: Assessment) -> bool:
    """Versions that a restore replaced don't count: a foreign state gains nothing by coming twice."""
    lineage, before, replaced_back_to = found.after.lineage, found.before.version, None
    versions = chain([before], reader.versions(before=before))
    for version in islice(versions, _LOOKBACK_VERSIONS if lineage else 0):
        if replaced_back_to not in (None, version.id):
            continue
        metadata = reader.metadata(version)
        if metadata.header.lineage == lineage:
            return True
        mark = metadata.mark
        replaced_back_to = mark.source if mark and mark.kind in ("restore", "manual") else None
    return False
