"""A key's latest loss, as the guard's own rules judge its history."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from typing import NamedTuple

from tfstate_guard.alerts.alert import Alert
from tfstate_guard.backend.lock_history import LockHistory
from tfstate_guard.backend.versions import Version
from tfstate_guard.evidence.assess import Inquiry
from tfstate_guard.evidence.runs import runs_in
from tfstate_guard.state.diff import diff
from tfstate_guard.state.model import Encrypted, State, StateObject
from tfstate_guard.state.snapshot import Snapshot
from tfstate_guard_cli.common.progress import Say
from tfstate_guard_cli.common.workplace import Workplace

# These can raise a warning, though nothing was lost.
_NO_LOSS = ("accounted-for", "declared", "no-departure", "unguarded", "unreadable", "manual")
_UNSURE = ("doubt", "unverified-wipe")


class Loss(NamedTuple):
    source: Version  # The last good version.
    at: Version
    reason: str
    lost: list[StateObject]
    of_nothing: bool  # What it spoilt was already empty.
    passers_by: dict[int, Version]


class Search:
    """Goes back from the head, and reads no further than the first sound change before the loss."""

    def __init__(self, place: Workplace, key: str, say: Say) -> None:
        self._place, self._view, self._say = place, place.view(key), say
        self._versions = list(place.bucket.versions(key))  # Newest first.
        self._locks = LockHistory(place.bucket, key, self._versions[-1].time, [])
        self._read: Callable[[Version], Snapshot] = lru_cache(2)(self._view.read)
        incidents = place.guard.ledger.incidents(key) if place.guard else ()
        self._recorded: dict[str | None, Alert] = {alert.versions.after: alert for alert in incidents}
        self._losses = self._newest_first()
        self.unverified = 0  # Changes passed over, in which something left that AWS couldn't be asked about.

    def latest_loss(self) -> Loss | None:
        found = None
        for loss in self._losses:
            if found and not loss:
                self._losses = iter(())
                break
            found = loss
            # An emptied state that is then spoilt is one loss in two steps.
            if loss and not loss.of_nothing:
                break
        return found

    def beyond(self, loss: Loss) -> Counter[str]:
        """By version, how many objects only that one can give back: lost in the same run, or just before."""
        lacking: list[tuple[StateObject, Version]] = []
        for each in chain([loss], self._losses):
            if each is None:
                break
            lacking += [(o, each.passers_by.get(id(o), each.source)) for o in each.lost]
        objects = [o for o, version in lacking if version != loss.source]
        for version in (loss.source, self._versions[0]) if objects else ():
            objects = diff(objects, self._read(version).objects).departed
        untracked = set(map(id, objects))
        return Counter(version.id for o, version in lacking if id(o) in untracked)

    def healed_by(self, loss: Loss) -> Version | None:
        """The newest version that tracks it all again. Whatever left after that was no loss."""
        undone = False
        for version in self._versions[: self._versions.index(loss.at)]:
            snapshot = self._read(version)
            if not undone and self._makes_good(snapshot, loss):
                return version
            undone = version.deleted or (
                snapshot.label.mark is not None and snapshot.label.mark.kind == "undo"
            )
        return None

    def _makes_good(self, snapshot: Snapshot, loss: Loss) -> bool:
        now = snapshot.content
        if isinstance(now, State):
            # An encrypted state's loss names no objects.
            some = bool(now.objects) or loss.of_nothing
            return some and not diff(loss.lost, now.objects).departed
        was = self._read(loss.source).content if isinstance(now, Encrypted) else None
        if isinstance(now, Encrypted) and isinstance(was, Encrypted):
            return now.lineage == was.lineage and now.size >= was.size
        return False

    def _newest_first(self) -> Iterator[Loss | None]:
        """One for each run."""
        group: list[Version] = []
        for number, (version, earlier) in enumerate(pairwise(self._versions), 1):
            self._say(f"Judging version {number} of {len(self._versions)}")
            group.append(version)
            shared = set(self._locks.covering(version)) & set(self._locks.covering(earlier))
            if not shared or earlier == self._versions[-1]:
                yield from reversed(self._judge(earlier, group[::-1]))
                group = []

    def _judge(self, start: Version, versions: Sequence[Version]) -> list[Loss | None]:
        runs = runs_in(self._read(start), versions, self._read, self._locks.covering, lambda: False)
        return [self._loss_in(Inquiry(self._view, self._place.witnesses, self._locks, run)) for run in runs]

    def _loss_in(self, inquiry: Inquiry) -> Loss | None:
        verdict, run = inquiry.verdict, inquiry.run
        rule, severity, reason = str(verdict.rule), str(verdict.severity), verdict.reason
        # The guard could ask accounts that the caller can't, and saw the locks that a table has forgotten.
        if rule in _UNSURE and (alert := self._recorded.get(run.after.version.id)):
            rule, severity, reason = alert.rule, alert.severity, alert.reason
        if rule in _NO_LOSS or severity not in ("warning", "critical"):
            self.unverified += rule == "doubt" and any(d.object.remote for d in inquiry.departed)
            return None
        before = run.before.content
        lost = run.before.objects if rule == "corrupt" else [d.object for d in inquiry.change.unexplained]
        empty = isinstance(before, State | Encrypted) and before.empty
        return Loss(inquiry.source, run.after.version, reason, lost, empty, run.passers_by())
