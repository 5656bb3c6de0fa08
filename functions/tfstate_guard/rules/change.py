"""What a run did to a state, and what is known about it: all that a verdict may depend on."""

from collections import Counter
from functools import cached_property
from itertools import dropwhile

from msgspec import Struct

from tfstate_guard.rules.departure import Departure, Status, Why
from tfstate_guard.settings import KeySettings
from tfstate_guard.state.model import Absent, Content, Encrypted, State, StateObject
from tfstate_guard.state.snapshot import Snapshot
from tfstate_guard.state.values import LostValue

_SMALLEST_SAMPLE = 20


class Evidence(Struct, frozen=True, kw_only=True):
    by_guard: bool = False
    by_terraform: bool = True
    looks_like_state: bool = True  # For versions that can't be read: not every key holds a state.
    allowed: bool = False  # A person has allowed any change.
    planned: bool = False  # A plan was declared for this very run.
    apply_running: bool = False  # Its apply has yet to say which of its deletes it finished.
    operations: frozenset[str] = frozenset()  # Of every lock that could cover the write.
    lock_file: bool = False  # They are a lock file's. A table's may have ended before the write.
    depended_on: frozenset[str] = frozenset()  # Vacant addresses that a survivor's `dependencies` name.
    in_both_runs: frozenset[StateObject] = frozenset()  # Departures that both runs of a race began with.
    matches: str | None = None  # The earlier version whose values are back.
    rebuilt: bool = False  # It is a first state after a delete, and the old one is the last before that.
    earlier_lineage: bool = False  # The key had this lineage before, and the guard didn't replace it.
    new_work: bool = False  # Terraform pushed it out of sequence, but it only adds what the key never had.
    renamed_to: str | None = None  # The state was copied to that key, and then deleted.
    moved_to_idle: bool = False  # Some moved to a state that has long been idle.
    unread_states: bool = False  # They may have moved to a state that there was no time to read.
    sudden: bool = True  # No remote object departed in the ten minutes before.
    warnings: tuple[str, ...] = ()  # A sentence for each problem that was found beside any loss.
    needs_a_hold: bool = False  # For one of those problems.
    settings: KeySettings = KeySettings()

    def only_under(self, operation: str) -> bool:
        """Of two locks that could cover the write, neither may be able to forget. A plan writes nothing."""
        return self.operations - {"OperationTypePlan"} == {f"OperationType{operation}"}


class Change(Struct, frozen=True, dict=True):
    old: Content
    new: Content
    departed: list[Departure] = []
    arrived: list[StateObject] = []
    renamed: int = 0  # How many have another address in the same state.
    values: list[LostValue] = []
    old_only_held: bool = False

    @cached_property
    def tally(self) -> Counter[Status]:
        return Counter(departure.status for departure in self.departed)

    def count(self, *statuses: Status) -> int:
        return sum(self.tally[status] for status in statuses)

    def unknown_for(self, why: Why) -> int:
        return sum(departure.why is why for departure in self.departed)

    @cached_property
    def unexplained(self) -> list[Departure]:
        return [departure for departure in self.departed if not departure.explained]

    @cached_property
    def alive(self) -> list[Departure]:
        return [departure for departure in self.departed if departure.status is Status.ALIVE]

    @property
    def accounted_for(self) -> bool:
        # A sample in which none is alive speaks for those that it left out.
        presumed_gone = self.unknown_for(Why.UNSAMPLED) if self.count(Status.GONE) >= _SMALLEST_SAMPLE else 0
        unknown = self.count(Status.UNKNOWN)
        outweighed = self.count(Status.GONE, Status.MOVED) + presumed_gone > unknown - presumed_gone
        return outweighed and not self.alive and not (self.out_of_sequence and unknown)

    @property
    def since_last_good(self) -> list[Departure]:
        """What a run destroyed before it lost the rest should stay destroyed."""
        return list(dropwhile(lambda d: self.alive and d.last_seen != self.alive[0].last_seen, self.departed))

    @cached_property
    def remote_arrived(self) -> int:
        return sum(arrival.remote for arrival in self.arrived)

    @property
    def objects_now(self) -> list[StateObject]:
        return self.new.objects if isinstance(self.new, State) else []

    @cached_property
    def remote_before(self) -> int:
        """With those that came and went within the run."""
        stayed = sum(o.remote for o in self.objects_now) - self.remote_arrived
        return stayed + sum(departure.object.remote for departure in self.departed)

    @cached_property
    def wipe(self) -> bool:
        """There were remote objects, and all departed."""
        left = sum(departure.object.remote for departure in self.departed)
        return left > 0 and left == self.remote_before

    @cached_property
    def displaced(self) -> Counter[Status]:
        """Of the objects that have lost their address to a newcomer."""
        taken = {arrival.address for arrival in self.arrived}
        return Counter(d.status for d in self.departed if d.object.address in taken and not d.object.deposed)

    @property
    def duplicated(self) -> int:
        return self.displaced[Status.ALIVE]

    @property
    def states(self) -> tuple[State | Encrypted, State | Encrypted] | None:
        if isinstance(self.old, State | Encrypted) and isinstance(self.new, State | Encrypted):
            return self.old, self.new
        return None

    @property
    def encrypted(self) -> bool:
        return isinstance(self.old, Encrypted) or isinstance(self.new, Encrypted)

    @property
    def other_lineage(self) -> bool:
        """Format 1 has none, so gaining one is no change."""
        return self.states is not None and self.states[0].lineage not in (None, self.states[1].lineage)

    @property
    def stale(self) -> bool:
        """The serial is not higher. A run that was under way can't know that a mere hold has raised it."""
        return self.states is not None and self.states[1].serial <= self.states[0].serial - self.old_only_held

    @property
    def was_empty(self) -> bool:
        return isinstance(self.old, State | Encrypted) and self.old.empty

    @property
    def emptied(self) -> bool:
        return isinstance(self.new, State | Encrypted) and self.new.empty

    @property
    def loses_remote(self) -> bool:
        """Whether going back may bring back a remote object, which an apply could then destroy."""
        if isinstance(self.old, State) and isinstance(self.new, State | Absent):
            return any(departure.object.remote for departure in self.departed)
        return may_track_remote(self.old)

    @property
    def replaced(self) -> bool:
        return isinstance(self.new, Absent) or self.other_lineage or (self.emptied and self.stale)

    @property
    def out_of_sequence(self) -> bool:
        """No Terraform run that began from the old version would write the new one."""
        return self.replaced or self.stale


def has_new_work(c: Change, e: Evidence) -> bool:
    """A copy that differs in a mere `random_id` has none."""
    left = {departure.object.address for departure in c.departed}
    return bool(c.remote_arrived or (e.by_terraform and any(o.address not in left for o in c.arrived)))


def may_track_remote(content: Content) -> bool:
    if isinstance(content, State):
        return any(found.remote for found in content.objects)
    return isinstance(content, Encrypted) and not content.empty


def follows(last: Snapshot, snapshot: Snapshot) -> bool:
    """Whether Terraform could have saved this as its next snapshot."""
    return (
        isinstance(snapshot.content, State)
        and snapshot.metadata.is_a_runs
        and not Change(last.content, snapshot.content, old_only_held=last.only_held).out_of_sequence
    )
