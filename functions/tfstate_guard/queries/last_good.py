"""A key's losses, as the guard's own rules judge its history."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, takewhile, tee
from typing import NamedTuple

from tfstate_guard.queries.asking import Progress
from tfstate_guard.queries.past import KeyHistory
from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.rules.rule import LOUD
from tfstate_guard.state.diff import diff, lacking
from tfstate_guard.state.model import Encrypted, State, StateObject
from tfstate_guard.state.retyping import sharing_ids
from tfstate_guard.state.snapshot import Snapshot, Version
from tfstate_guard.state.values import LostValue, still_lost

_LOSSES = ("lost", "corrupt", "orphaned", "forgotten")


class Loss(NamedTuple):
    source: Version  # The last good version.
    at: Version
    reason: str
    lost: dict[StateObject, Version]  # Each with a version that has it.
    values: list[LostValue]
    of_nothing: bool  # What it spoilt was already empty.
    forgotten: bool  # By a command that is there to do so.
    lineage: str | None


class _Run(NamedTuple):
    loss: Loss | None
    departed: list[StateObject]


class LossSearch:
    """Goes back from the head, and reads no further than it is asked."""

    def __init__(self, past: KeyHistory, progress: Progress) -> None:
        self._past, self._progress, self.read = past, progress, past.sources.reader.read
        self._runs = self._newest_first()
        self.unverified = 0  # Changes passed over, in which something left that AWS couldn't be asked about.

    def losses(self) -> Iterator[Loss]:
        return (run.loss for run in self._walk() if run.loss)

    def latest_loss(self) -> Loss | None:
        found = None
        for loss, _ in self._walk():
            if found and not loss:
                break
            found = loss
            # An emptied state that is then spoilt is one loss in two steps.
            if loss and not loss.of_nothing:
                break
        return found

    def unrepaired(self, head: Snapshot) -> Iterator[tuple[Loss, list[StateObject]]]:
        """Each loss, with the objects that have not been tracked again since. It reads the whole history."""
        tracked_later = list(head.objects)
        for loss, departed in self._walk():
            if loss:
                untracked = diff(list(loss.lost), tracked_later).departed
                under_new_types = sharing_ids(untracked, tracked_later) and self.healed_by(loss)
                yield loss, [] if under_new_types else untracked
            tracked_later += loss.lost if loss and not departed else departed

    def beyond(self, loss: Loss) -> Counter[str]:
        """By version, how many objects only that one can give back: lost in the same run, or just before."""
        earlier = (run.loss for run in self._walk())
        next(each for each in earlier if each is loss)
        losses = takewhile(lambda each: each is not None, chain([loss], earlier))
        held_by = {o: version for each in losses if each for o, version in each.lost.items()}
        objects = [o for o, version in held_by.items() if version != loss.source]
        for version in (loss.source, next(self._past.bucket.versions(self._past.key))) if objects else ():
            objects = diff(objects, self.read(version).objects).departed
        return Counter(held_by[o].id for o in objects)

    def healed_by(self, loss: Loss) -> Version | None:
        """The newest version that tracks it all again. Whatever left after that was no loss."""
        undone = False
        for version in takewhile(lambda v: v != loss.at, self._past.bucket.versions(self._past.key)):
            snapshot = self.read(version)
            if not undone and self._makes_good(snapshot, loss):
                return version
            mark = snapshot.metadata.mark
            undone = version.deleted or (mark is not None and mark.kind == "undo")
        return None

    def values_lacking(self, loss: Loss, snapshot: Snapshot) -> list[LostValue]:
        good, now = self.read(loss.source).content if loss.values else None, snapshot.content
        if isinstance(good, State) and isinstance(now, State):
            return still_lost(loss.values, good, self.read(loss.at).content, now)
        return loss.values

    def _makes_good(self, snapshot: Snapshot, loss: Loss) -> bool:
        now = snapshot.content
        if isinstance(now, State):
            # An encrypted state's loss names no objects.
            some = bool(now.objects or loss.values) or loss.of_nothing
            untracked = diff(list(loss.lost), now.objects).departed
            if sharing_ids(untracked, now.objects):
                untracked = lacking(untracked, self.read(loss.source).content, now)
            return some and not (untracked or self.values_lacking(loss, snapshot))
        was = self.read(loss.source).content if isinstance(now, Encrypted) else None
        if isinstance(now, Encrypted) and isinstance(was, Encrypted):
            return now.lineage == was.lineage and now.size >= was.size
        return False

    def _walk(self) -> Iterator[_Run]:
        self._runs, walk = tee(self._runs)
        return walk

    def _newest_first(self) -> Iterator[_Run]:
        for number, stretch in enumerate(self._past.stretches(), 1):
            self._progress.say(f"Judging run {number}")
            assessed = self._past.assess(stretch)
            runs = [_Run(self._loss_in(each), [d.object for d in each.change.departed]) for each in assessed]
            yield from reversed(runs)

    def _loss_in(self, found: Assessment) -> Loss | None:
        verdict, change, source = found.verdict, found.change, found.last_good
        name, severity = str(verdict.name), str(verdict.severity)
        reason, unsure = verdict.reason, verdict.rule.unsure
        # The guard could ask accounts that the caller can't, and saw the locks that a table has forgotten.
        incident = self._past.recorded.get(found.after.version.id)
        if unsure and incident:
            name, severity, reason = incident.verdict, incident.severity, incident.reason
            unsure = incident.sign.unsure
        of_objects, values = unsure or name in _LOSSES, [] if change.wipe else change.values
        if severity not in LOUD or not (of_objects or values):
            self.unverified += unsure and any(d.object.remote for d in change.departed)
            return None
        departures = change.unexplained if of_objects else []
        lost = {d.object: d.last_seen if d.created_during_run else source for d in departures}
        if name == "corrupt":
            lost = dict.fromkeys(found.before.objects, source)
        forgotten = "forgotten" in (name, incident and incident.verdict)
        source, at = source if lost or not values else found.before.version, found.after.version
        of_nothing = change.was_empty and not values
        return Loss(source, at, reason, lost, values, of_nothing, forgotten, found.before.lineage)
