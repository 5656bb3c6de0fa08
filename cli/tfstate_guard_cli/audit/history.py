"""Every object that a key ever tracked and its head doesn't."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial

from tfstate_guard.backend.bucket import Bucket
from tfstate_guard.errors import UserError
from tfstate_guard.parallel import in_order
from tfstate_guard.probes.imports import import_id
from tfstate_guard.probes.targets import locate
from tfstate_guard.rules.departure import ProbeTarget, Status
from tfstate_guard.state.diff import diff, diff_states, lacking
from tfstate_guard.state.identity import ObjectIndex
from tfstate_guard.state.model import Absent, Encrypted, NotAState, State, StateObject, Unreadable, secrets_of
from tfstate_guard.state.read import read_details
from tfstate_guard.state.snapshot import Snapshot, Version
from tfstate_guard.text import counted
from tfstate_guard_cli.common.address import Address
from tfstate_guard_cli.common.near_keys import hint_for_key
from tfstate_guard_cli.common.progress import Meter


class NoState(UserError):
    """Under a prefix it is passed over: buckets hold plan files too."""


@dataclass(eq=False)
class Leftover:
    """Holds identifiers only, so that no version stays in memory for its sake."""

    target: ProbeTarget
    last_seen: Version
    import_id: str | None
    status: Status = Status.UNKNOWN
    why: str | None = None  # Why it is unknown.
    tracked_by: str | None = None  # The key that tracks it now.
    copy: str | None = None  # A key that lists it, but is only a copy of this state.

    @property
    def object(self) -> StateObject:
        return self.target.object


@dataclass
class Tenure:
    """When a lineage was at the key."""

    since: int
    current: bool
    ended_by_delete: bool


@dataclass
class History:
    versions: int
    tracked: list[StateObject]
    leftovers: list[Leftover] = field(default_factory=list)  # The latest to leave come first.
    lineages: dict[str | None, Tenure] = field(default_factory=dict)
    unread: Counter[str] = field(default_factory=Counter)  # Versions, by cause.


def read_history(bucket: Bucket, key: str, meter: Meter | None = None) -> History:
    address = Address(bucket.name, key)
    if not (versions := list(bucket.versions(key))):
        raise UserError(f"{address} doesn't exist, and has no history.{hint_for_key(bucket, key)}")
    head = bucket.read(key, versions[0])
    # All that it tracks would be reported as left behind.
    if isinstance(head.content, Encrypted | NotAState | Unreadable):
        never_one = isinstance(head.content, NotAState) and not head.metadata.header.lineage
        error = NoState if never_one else UserError
        raise error(f"Can't tell what {address} tracks now: {head.content.cause}.")
    if meter:
        meter.say("Reading versions", len(versions) - 1)
    history = _going_back(bucket, key, head, versions[1:], meter)
    if not history.lineages:
        causes = "".join(f" {counted(n, 'version')}: {cause}." for cause, n in history.unread.most_common(3))
        raise NoState(f"No version of {address} can be read as a state.{causes}")
    return history


def _going_back(
    bucket: Bucket, key: str, head: Snapshot, older: list[Version], meter: Meter | None
) -> History:
    """Newest first, so that each object is described as it was last known."""
    history, known = History(len(older) + 1, head.objects), ObjectIndex(head.objects)
    later, deleted = head.content, head.content is Absent.DELETED
    dropped = head.version  # The version after this one, passing over those that may track it unseen.
    secrets = secrets_of(head.content)
    if isinstance(head.content, State):
        history.lineages[head.content.lineage] = Tenure(head.version.time, True, False)
    for snapshot in in_order(partial(bucket.read, key), older, lambda version: version.size):
        content, version = snapshot.content, snapshot.version
        if isinstance(content, State):
            tenure = history.lineages.setdefault(content.lineage, Tenure(version.time, False, deleted))
            tenure.since = version.time
            if diff_states(content, later).departed:
                unseen = diff(content.objects, known.like(content.objects)).departed
                known.add(unseen)
                # Under a new type, the later entry speaks for it.
                for state in (later, head.content):
                    unseen = lacking(unseen, content, state)
                history.leftovers += _described(
                    content, version, dropped, [o.knowing(secrets) for o in unseen]
                )
            later, secrets = content, secrets_of(head.content, content)
        elif isinstance(content, Encrypted | NotAState | Unreadable):
            history.unread[content.cause] += 1
        deleted = version.deleted
        dropped = dropped if snapshot.opaque else version
        if meter:
            meter.advance()
    return history


def _described(
    state: State, version: Version, dropped: Version, objects: list[StateObject]
) -> list[Leftover]:
    if not objects:
        return []
    targets = locate(state, objects, written=version.written_at, dropped=dropped.written_at)
    details = read_details(state)
    return [Leftover(s, version, import_id(s.object, details[s.object.position])) for s in targets]
