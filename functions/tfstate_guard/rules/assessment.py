"""One run, with its evidence and its verdict. It never changes: new evidence makes a new one."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import groupby

from msgspec import Struct, field
from msgspec.structs import replace

from tfstate_guard.rules.change import Change, Evidence
from tfstate_guard.rules.departure import Departure
from tfstate_guard.rules.verdict import Verdict, judge
from tfstate_guard.state.model import State, StateObject
from tfstate_guard.state.snapshot import Snapshot, Version

Read = Callable[[Version], Snapshot]


class Writer(Struct):
    who: str
    operation: str


class Concern(Struct, frozen=True):
    """What a problem names in a state. It becomes a finding, which shows no secret."""

    kind: str
    address: str
    path: str | None = None
    target: StateObject | None = None
    tracked_by: str | None = None  # The key that has the target, if that is another.


class Coverage(Struct, frozen=True):
    """How far the evidence reaches. People are told, and no rule reads it."""

    checked: int = 0
    skipped: int = 0
    missing_roles: list[str] = []
    unlisted_accounts: list[str] = []
    read_all_states: bool = True


class Assessment(Struct, frozen=True, kw_only=True, dict=True):
    before: Snapshot
    first: Version  # The run's first snapshot in which something departed.
    after: Snapshot
    change: Change
    evidence: Evidence
    last_departure: int | None = None  # When a remote object last left the key, in this run or earlier.
    coverage: Coverage = field(default_factory=Coverage)
    declared_by: str | None = None
    lineage_of: list[str] = []  # The other keys that have the new version's lineage, if it is a foreign one.
    writer: Writer | None = None
    concerns: list[Concern] = []

    @cached_property
    def verdict(self) -> Verdict:
        return judge(self.change, self.evidence)

    @property
    def last_good(self) -> Version:
        """What a run destroyed before it lost the rest should stay destroyed."""
        return self.change.alive[0].last_seen if self.change.alive else self.before.version

    def with_evidence(self, **facts: object) -> "Assessment":
        """Like the next, it returns the same assessment if nothing is new, which spares judging it again."""
        evidence = replace(self.evidence, **facts)
        return self if evidence == self.evidence else replace(self, evidence=evidence)

    def with_warning(
        self, sentence: str, concerns: Iterable[Concern] = (), *, hold: bool = False
    ) -> "Assessment":
        """The verdict gains the sentence, and is at least a warning."""
        warnings, hold = (*self.evidence.warnings, sentence), hold or self.evidence.needs_a_hold
        found = self.with_evidence(warnings=warnings, needs_a_hold=hold)
        return replace(found, concerns=[*self.concerns, *concerns])

    def with_departures(self, updated: Iterable[Departure]) -> "Assessment":
        if not (by_object := {departure.object: departure for departure in updated}):
            return self
        departed = [by_object.get(departure.object, departure) for departure in self.change.departed]
        return replace(self, change=replace(self.change, departed=departed))

    def snapshot(self, version: Version, read: Read) -> Snapshot:
        at_hand = (snapshot for snapshot in (self.before, self.after) if snapshot.version == version)
        return next(at_hand, None) or read(version)

    def by_last_state(
        self, departures: Iterable[Departure], read: Read
    ) -> Iterator[tuple[State, list[StateObject]]]:
        """Their objects, in order, with the state that each was last in."""
        for version, group in groupby(departures, lambda departure: departure.last_seen):
            if isinstance(state := self.snapshot(version, read).content, State):
                yield state, [departure.object for departure in group]
