"""Versions in order, with the snapshots of one Terraform run folded into one change."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence

from tfstate_guard.backend.lock import Lock
from tfstate_guard.backend.lock_history import LockHistory
from tfstate_guard.probes.targets import locate
from tfstate_guard.rules.assessment import Read
from tfstate_guard.rules.change import Change, follows
from tfstate_guard.rules.departure import Departure
from tfstate_guard.state.diff import diff, diff_states, with_new_types
from tfstate_guard.state.model import Absent, State, StateObject
from tfstate_guard.state.snapshot import Snapshot, Version
from tfstate_guard.state.values import LostValue, lost_values


class Run:
    """Every snapshot is compared with the one before, so an object that came and went still counts."""

    def __init__(self, before: Snapshot) -> None:
        self.before = self.after = before
        self.first = before.version  # The first that it added.
        self.departed: list[Departure] = []
        self.arrived: list[StateObject] = []
        self.renamed = 0
        self.values: list[LostValue] = []
        self.remote_departure_times: list[int] = []
        self._at_first: set[tuple[str | None, ...]] = set()

    @property
    def change(self) -> Change:
        old, new = self.before.content, self.after.content
        held = self.before.only_held
        return Change(old, new, self.departed, self.arrived, self.renamed, self.values, held)

    def add(self, snapshot: Snapshot, lost_at: Version | None = None) -> None:
        """`lost_at` is a version in between that already had none of the objects."""
        last, self.after = self.after, snapshot
        if is_first := last is self.before:
            self.first = snapshot.version
        if not (isinstance(last.content, State) and isinstance(snapshot.content, State | Absent)):
            return
        step, old, new = diff_states(last.content, snapshot.content), self.before.content, snapshot.content
        self.values = lost_values(old, new, step if is_first else diff_states(old, new))
        still = diff([departure.object for departure in self.departed], step.arrived)
        still = with_new_types(still, old, new) if step.arrived else still
        away = set(still.departed)
        self.departed = [departure for departure in self.departed if departure.object in away]
        if step.departed and not (is_first or self._at_first):
            self._at_first = set(map(_slot, self.before.objects))
        written, dropped = last.version.written_at, (lost_at or snapshot.version).written_at
        for target in locate(last.content, step.departed, written=written, dropped=dropped):
            is_new = not is_first and _slot(target.object) not in self._at_first
            self.departed.append(Departure(target, last.version, created_during_run=is_new))
        self.arrived = diff(step.departed, self.arrived).arrived + still.arrived
        self.renamed += len(step.moved)
        if any(o.remote for o in step.departed):
            self.remote_departure_times.append(snapshot.version.time)


def _slot(found: StateObject) -> tuple[str | None, ...]:
    return found.address, found.deposed, found.id


def runs_in(
    start: Snapshot, versions: Sequence[Version], read: Read, locks: LockHistory, hurry: Callable[[], bool]
) -> Iterator[Run]:
    """A run starts at its first loss: the snapshots before that need no verdict of their own."""

    def writer(version: Version) -> Lock | None:
        """The earlier of two: a run unlocks just after its last write, but is slow to make its first."""
        return next(reversed(locks.covering(version)), None)

    queue, run, ahead = deque(versions), Run(start), None
    del start  # It can be 200 MB.
    while queue:
        version = queue.popleft()
        run.add(ahead or read(version))
        goes_on, ahead = queue and (run.departed or run.values) and follows(run.before, run.after), None
        lock = writer(version) if goes_on else None
        while queue and lock and writer(queue[0]) == lock:
            # Better to skip snapshots than to split a run: its tail alone can look like a loss.
            if not (hurry() and len(queue) > 1 and writer(queue[1]) == lock):
                if not follows(run.after, ahead := read(queue[0])):
                    break
                run.add(ahead)
                ahead = None
            queue.popleft()
        yield run
        run = Run(run.after)
