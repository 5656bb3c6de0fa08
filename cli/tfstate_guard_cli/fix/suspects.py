"""What may have gone wrong with a state, by its latest versions and its open incidents."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

from msgspec import Raw

from tfstate_guard.errors import UserError
from tfstate_guard.incident import Incident
from tfstate_guard.restore.at_risk import among
from tfstate_guard.rules.change import Change
from tfstate_guard.rules.departure import Status
from tfstate_guard.settings import DAY
from tfstate_guard.state.diff import diff, diff_states, lacking
from tfstate_guard.state.merge import blank, mergeable, tracked_as
from tfstate_guard.state.model import State, StateObject
from tfstate_guard.state.snapshot import Snapshot
from tfstate_guard.state.values import LostValue, lost_values, outputs_of, still_lost
from tfstate_guard_cli.common.providers.asking import Answer
from tfstate_guard_cli.common.providers.decrypting import DecryptingBucket
from tfstate_guard_cli.restore.selection import as_mergeable

# So many versions are always read. Decrypting one takes about a second.
_RECENT, _RECENT_ENCRYPTED, _MOST_VERSIONS = 50, 10, 1000
_FRESH_SECONDS = 7 * DAY
_NOT_ASKED = Answer(Status.UNKNOWN, None)


@dataclass(eq=False)
class Suspect:
    """An object that left the state, or one that is there only by a restore or an overwrite."""

    object: StateObject
    source: Snapshot  # It has the object.
    since: Snapshot  # In which it left, or came.
    tracked: bool = False
    fresh: bool = True  # An older one counts only if it surely belongs in the state.
    unsaved: bool = False  # No version ever had it.
    rival: StateObject | None = None  # It has the address now.
    answer: Answer = _NOT_ASKED
    tracked_by: str | None = None  # Another key.

    @property
    def state(self) -> State:
        return as_mergeable(self.source, f"version {self.source.version.id}")


@dataclass
class LostValues:
    values: list[LostValue]
    source: State
    raced: bool  # Two runs may have written them, so the current ones may be right.


@dataclass
class Case:
    head: Snapshot
    base: State  # What the result starts from.
    latest: Snapshot  # The newest version that is a state.
    suspects: list[Suspect] = field(default_factory=list)
    values: list[LostValues] = field(default_factory=list)
    outputs: dict[str, Raw] = field(default_factory=dict)  # Those that left with objects.
    not_uploaded: bool = False  # The base is a state that Terraform couldn't upload.

    def add_missing(
        self,
        source: Snapshot,
        since: Snapshot,
        objects: list[StateObject],
        *,
        fresh: bool = True,
        unsaved: bool = False,
    ) -> None:
        """Newest first, since the last that was known of an object counts."""
        known = [each.object for each in self.suspects]
        missing = diff(lacking(objects, source.content, self.base), known).departed
        slots, twins = {o.slot: o for o in self.base.objects}, tracked_as(missing, self.base.objects)
        claimed = {each.object.slot for each in self.suspects if not each.tracked} - slots.keys()
        self.suspects += (
            Suspect(
                o.knowing(self.base.secrets),
                source,
                since,
                fresh=fresh,
                unsaved=unsaved,
                rival=slots.get(o.slot),
            )
            for o in missing
            if o not in twins and o.slot not in claimed
        )


def investigate(bucket: DecryptingBucket, key: str, head: Snapshot, incidents: list[Incident]) -> Case | None:
    """None if the key has never had a state."""
    if head.opaque:
        raise bucket.failure or UserError(
            f"The current version can't be read: {getattr(head.content, 'cause', '')}."
        )
    needed = {
        id for each in incidents for id in (each.versions.before, *(d.version for d in each.departed)) if id
    }
    case, later, found_one = None, head, False
    since = min(
        [time.time() - _FRESH_SECONDS, *(datetime.fromisoformat(i.time).timestamp() - 1 for i in incidents)]
    )
    for snapshot, following in _own_versions(bucket, key, head, needed):
        if not mergeable(state := snapshot.content):
            continue
        case = case or Case(head, state if snapshot is head else blank(state, outputs={}), snapshot)
        if snapshot is not head:
            fresh = not found_one or following.version.time >= since
            found_one |= _compare(case, snapshot, later, following, fresh=fresh)
        later = snapshot
    if case is None and head.is_state:
        as_mergeable(head, "the current version")
    return case


def _own_versions(
    bucket: DecryptingBucket, key: str, head: Snapshot, needed: set[str]
) -> Iterator[tuple[Snapshot, Snapshot]]:
    """Newest first, each with the one after it. Another lineage that a restore replaced is left out."""
    following, restored = head, None
    for number, version in enumerate(islice(bucket.versions(key), _MOST_VERSIONS)):
        if not needed and number >= (_RECENT_ENCRYPTED if bucket.was_encrypted else _RECENT):
            return
        needed.discard(version.id)
        snapshot = head if version == head.version else bucket.read(key, version)
        if restored in (None, snapshot.lineage):
            yield snapshot, following
            mark = snapshot.metadata.mark
            restored = snapshot.lineage if mark and mark.puts_back else None
        following = snapshot


def _compare(case: Case, old: Snapshot, new: Snapshot, following: Snapshot, *, fresh: bool) -> bool:
    """`new` is the next state, and `following` the next version. Returns whether anything is suspect."""
    before, step = len(case.suspects) + len(case.values), diff_states(old.content, new.content)
    case.add_missing(old, following, step.departed, fresh=fresh)
    if not (fresh and isinstance(state := old.content, State)):
        return False
    mark = new.metadata.mark
    if step.departed or not following.is_state:
        case.outputs = outputs_of(state) | case.outputs
    if mark.may_hold if mark else Change(old.content, new.content).out_of_sequence or not following.is_state:
        # A restore over a deleted or a corrupt version brought back all that it has.
        add_tracked(case, new, step.arrived if following.is_state or not mark else new.objects)
    values = [] if mark else still_lost(lost_values(state, new.content, step), state, new.content, case.base)
    if values:
        case.values.append(LostValues(values, state, new.by_terraform and new.serial == old.serial))
    return len(case.suspects) + len(case.values) > before


def add_tracked(case: Case, since: Snapshot, objects: list[StateObject]) -> None:
    base, known = (
        Snapshot(case.head.version, case.base),
        {each.object for each in case.suspects if each.tracked},
    )
    case.suspects += (Suspect(o, base, since, tracked=True) for o in among(objects, base) if o not in known)
