"""What a run did to a state, and what is known about it: all that a verdict may depend on."""

from collections import Counter

from msgspec import Struct

from tfstate_guard.rules.status import Status
from tfstate_guard.settings import KeySettings
from tfstate_guard.state.model import Absent, Content, Encrypted, State, StateObject
from tfstate_guard.state.references import Reference

_EXPLAINED = (Status.DECLARED, Status.GONE, Status.MOVED)


class Departure(Struct, gc=False):
    object: StateObject
    status: Status
    unsampled: bool = False  # Unknown only because the sample left it out.
    foreseen: bool = False  # A plan saw that it might depart, without declaring it.
    home: str | None = None  # The key that tracks it now.


class Evidence(Struct, frozen=True, kw_only=True):
    by_guard: bool = False
    by_terraform: bool = True
    looks_like_state: bool = True  # For versions that can't be read: not every key holds a state.
    allowed: bool = False  # A person has allowed any change.
    planned: bool = False  # A plan was declared for this very run.
    operations: frozenset[str] = frozenset()  # Of every lock that could cover the write.
    earlier_lineage: bool = False  # The key had this lineage before, and the guard didn't replace it.
    renamed: bool = False  # The state was copied to another key, and then deleted.
    dormant_home: bool = False  # Some moved to a state that has long been idle.
    sudden: bool = True  # No remote object departed in the ten minutes before.
    rules: KeySettings = KeySettings()


class Change(Struct, frozen=True):
    old: Content
    new: Content
    departed: list[Departure] = []
    arrived: list[StateObject] = []
    moved: int = 0  # To another address in the same state.
    dangling: list[Reference] = []

    @property
    def tally(self) -> Counter[Status]:
        return Counter(departure.status for departure in self.departed)

    @property
    def unexplained(self) -> list[Departure]:
        return [departure for departure in self.departed if departure.status not in _EXPLAINED]

    @property
    def remote_departed(self) -> int:
        return sum(departure.object.remote for departure in self.departed)

    @property
    def remote_arrived(self) -> int:
        return sum(arrival.remote for arrival in self.arrived)

    @property
    def wipe(self) -> bool:
        """There were remote objects, and all departed."""
        now = self.new.objects if isinstance(self.new, State) else []
        return self.remote_departed > 0 and sum(o.remote for o in now) == self.remote_arrived

    @property
    def duplicated(self) -> list[StateObject]:
        """The living objects whose address a newcomer took."""
        taken = {arrival.address for arrival in self.arrived}
        alive = (departure.object for departure in self.departed if departure.status is Status.ALIVE)
        return [o for o in alive if o.address in taken and not o.deposed]

    @property
    def other_lineage(self) -> bool:
        """Format 1 has none, so gaining one is no change."""
        old, new = self.old, self.new
        if isinstance(old, State | Encrypted) and isinstance(new, State | Encrypted):
            return old.lineage is not None and new.lineage != old.lineage
        return False

    @property
    def stale(self) -> bool:
        """The serial is not higher."""
        old, new = self.old, self.new
        return (
            isinstance(old, State | Encrypted)
            and isinstance(new, State | Encrypted)
            and new.serial <= old.serial
        )

    @property
    def emptied(self) -> bool:
        return isinstance(self.new, State | Encrypted) and self.new.empty

    @property
    def broken_succession(self) -> bool:
        return isinstance(self.new, Absent) or self.other_lineage or self.stale
