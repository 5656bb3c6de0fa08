"""What may have gone wrong with a state, by its latest versions and its open incidents."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from msgspec import Raw

from tfstate_guard.errors import UserError
from tfstate_guard.incident import Incident
from tfstate_guard.problems.problem import main_problem
from tfstate_guard.rules.change import Change
from tfstate_guard.rules.departure import Status
from tfstate_guard.settings import DAY
from tfstate_guard.state.diff import Diff, among, diff, diff_states, lacking
from tfstate_guard.state.merge import blank, mergeable, tracked_as
from tfstate_guard.state.model import Absent, State, StateObject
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
    def recent(self) -> bool:
        return self.since.version.time >= time.time() - _FRESH_SECONDS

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

    @property
    def corrupt(self) -> bool:
        return not isinstance(self.head.content, State | Absent)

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
            if o not in twins
        )


def investigate(
    bucket: DecryptingBucket, key: str, head: Snapshot, incidents: list[Incident], case: Case | None = None
) -> Case | None:
    """None if the key has never had a state. A `case` that is given brings its own base."""
    opened = min((each.timestamp - 1 for each in incidents), default=math.inf)
    since = min(time.time() - _FRESH_SECONDS, opened)
    later, found_one, worked_on = head, False, False
    for snapshot, following in _own_states(bucket, key, head, incidents):
        state = as_mergeable(snapshot, f"version {snapshot.version.id}")
        case = case or Case(head, state if snapshot is head else blank(state, outputs={}), snapshot)
        if snapshot is not head:
            before, when = len(case.suspects) + len(case.values), following.version.time
            step = diff_states(state, later.content)
            _add_losses(case, snapshot, later, following, step, fresh=not found_one or when >= since)
            brought = _brought(snapshot, later, following, step)
            # Once an ordinary run has accepted them, they are as tracked as any other.
            if brought and (when >= opened or (when >= since and not worked_on)):
                add_tracked(case, later, brought)
            worked_on |= brought is None and not later.metadata.mark
            found_one |= len(case.suspects) + len(case.values) > before
        later = snapshot
    return case


def _own_states(
    bucket: DecryptingBucket, key: str, head: Snapshot, incidents: list[Incident]
) -> Iterator[tuple[Snapshot, Snapshot]]:
    """Newest first, each with the version after it. Another lineage that a restore replaced is left out."""
    stored = (each for each in incidents if main_problem(each).in_a_version)
    needed = {
        id for each in stored for id in (each.versions.before, *(d.version for d in each.departed)) if id
    }
    following, restored, seen_objects = head, None, False
    for number, version in enumerate(islice(bucket.versions(key), _MOST_VERSIONS)):
        if not needed and number >= (_RECENT_ENCRYPTED if bucket.was_encrypted else _RECENT):
            return
        snapshot = head if version == head.version else bucket.read(key, version)
        # Passing over such a version would take a loss for none.
        counts = version.id in needed or not seen_objects
        if snapshot.opaque and counts:
            cause = bucket.failure or f"{getattr(snapshot.content, 'cause', '')}."
            raise UserError(f"Version {version.id} can't be read, so nothing was changed: {cause}")
        if snapshot.is_state and counts and not mergeable(snapshot.content):
            raise UserError(
                f"Version {version.id} is from before Terraform 0.12, so nothing was changed. If no work has "
                "followed the loss, use `tfstate-guard restore`. Otherwise import what the state lacks."
            )
        needed.discard(version.id)
        if restored in (None, snapshot.lineage):
            if mergeable(snapshot.content):
                yield snapshot, following
            mark, seen_objects = snapshot.metadata.mark, seen_objects or bool(snapshot.objects)
            restored = snapshot.lineage if mark and mark.puts_back else None
        following = snapshot
    if needed:
        raise UserError(
            f"Version {min(needed)}, which had what an open incident lost, is no longer in the bucket, or "
            "is too far back. Nothing was changed. `tfstate-guard status` gives the other ways to end it."
        )


def _add_losses(
    case: Case, old: Snapshot, new: Snapshot, following: Snapshot, step: Diff, *, fresh: bool
) -> None:
    """`new` is the next state, and `following` the next version."""
    case.add_missing(old, following, step.departed, fresh=fresh)
    if not (fresh and isinstance(state := old.content, State)):
        return
    if step.departed or not following.is_state:
        case.outputs = outputs_of(state) | case.outputs
    lost = [] if new.metadata.mark or new.lineage != old.lineage else lost_values(state, new.content, step)
    if values := lost and still_lost(lost, state, new.content, case.base):
        case.values.append(LostValues(values, state, new.by_terraform and new.serial == old.serial))


def _brought(old: Snapshot, new: Snapshot, following: Snapshot, step: Diff) -> list[StateObject] | None:
    """What a restore or an overwrite added. None if the write was neither."""
    mark = new.metadata.mark
    if not (
        mark.may_hold if mark else Change(old.content, new.content).out_of_sequence or not following.is_state
    ):
        return None
    # A restore over a deleted or a corrupt version brought back all that it has.
    return step.arrived if following.is_state or not mark else new.objects


def add_tracked(case: Case, since: Snapshot, objects: list[StateObject]) -> None:
    base = Snapshot(case.head.version, case.base)
    known = {each.object for each in case.suspects if each.tracked}
    new = (o for o in among(objects, case.base.objects) if o not in known)
    case.suspects += (Suspect(o, base, since, tracked=True) for o in new)
