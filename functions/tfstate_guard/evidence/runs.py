"""Versions in order, with the snapshots of one Terraform run folded into one change."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime

from msgspec import Struct

from tfstate_guard.backend.lock import Lock
from tfstate_guard.backend.versions import Version
from tfstate_guard.probes.targets import ProbeTarget, locate
from tfstate_guard.rules.change import Change
from tfstate_guard.state.diff import diff
from tfstate_guard.state.model import Absent, State, StateObject
from tfstate_guard.state.snapshot import Snapshot


class Leaver(Struct, frozen=True, gc=False):
    subject: ProbeTarget
    last_seen: Version


class Run:
    """Every snapshot is compared with the one before, so an object that came and went still counts."""

    def __init__(self, before: Snapshot) -> None:
        self.before = self.after = before
        self.first = before.version  # The first that it added.
        self.leavers: list[Leaver] = []
        self.arrived: list[StateObject] = []
        self.moved = 0
        self.remote_departure_times: list[int] = []

    def add(self, snapshot: Snapshot) -> None:
        last, self.after = self.after, snapshot
        if last is self.before:
            self.first = snapshot.version
        if not (isinstance(last.content, State) and isinstance(snapshot.content, State | Absent)):
            return
        step = diff(last.objects, snapshot.objects)
        still = diff([leaver.subject.object for leaver in self.leavers], step.arrived)
        away = set(map(id, still.departed))
        self.leavers = [leaver for leaver in self.leavers if id(leaver.subject.object) in away]
        if step.departed:
            written = datetime.fromtimestamp(last.version.time, UTC)
            subjects = locate(last.content, step.departed, written=written)
            self.leavers += [Leaver(subject, last.version) for subject in subjects]
        self.arrived = diff(step.departed, self.arrived).arrived + still.arrived
        self.moved += len(step.moved)
        if any(o.remote for o in step.departed):
            self.remote_departure_times.append(snapshot.version.time)

    def passers_by(self) -> dict[int, Version]:
        """By `id()`, the leavers that got their place during the run, and the last version with each."""
        later = [leaver for leaver in self.leavers if leaver.last_seen != self.before.version]
        at_first = {_place(o) for o in self.before.objects} if later else set()
        return {id(o): each.last_seen for each in later if _place(o := each.subject.object) not in at_first}


def _place(found: StateObject) -> tuple[str | None, ...]:
    return found.address, found.deposed, found.id


def runs_in(
    start: Snapshot,
    versions: Sequence[Version],
    read: Callable[[Version], Snapshot],
    covering: Callable[[Version], list[Lock]],
    hurry: Callable[[], bool],
) -> Iterator[Run]:
    """A run starts at its first departure: the snapshots before that need no verdict of their own."""

    def writer(version: Version) -> Lock | None:
        """The earlier of two: a run unlocks just after its last write, but is slow to make its first."""
        return next(reversed(covering(version)), None)

    queue, run = deque(versions), Run(start)
    del start  # It can be 200 MB.
    while queue:
        run.add(read(queue.popleft()))
        lock = writer(run.after.version) if queue and run.leavers and follows(run.before, run.after) else None
        while queue and lock and writer(queue[0]) == lock:
            # Better to skip snapshots than to split a run: its tail alone can look like a loss.
            if hurry() and len(queue) > 1 and writer(queue[1]) == lock:
                queue.popleft()
            elif follows(run.after, snapshot := read(queue[0])):
                queue.popleft()
                run.add(snapshot)
            else:
                break
        yield run
        run = Run(run.after)


def follows(last: Snapshot, snapshot: Snapshot) -> bool:
    """Whether Terraform could have saved this as its next snapshot."""
    return (
        isinstance(snapshot.content, State)
        and snapshot.by_terraform
        and snapshot.label.mark is None
        and not Change(last.content, snapshot.content).broken_succession
    )
