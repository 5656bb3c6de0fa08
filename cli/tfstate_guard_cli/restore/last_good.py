"""A key's latest loss, as the guard's own rules judge its history."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, takewhile
from typing import NamedTuple

from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.rules.verdict import LOUD, RULES_BY_NAME
from tfstate_guard.state.diff import diff
from tfstate_guard.state.model import Encrypted, State, StateObject
from tfstate_guard.state.snapshot import Snapshot, Version
from tfstate_guard_cli.common.past import KeyHistory
from tfstate_guard_cli.common.progress import Meter

_LOSSES = ("lost", "corrupt", "orphaned", "forgotten")


class Loss(NamedTuple):
    source: Version  # The last good version.
    at: Version
    reason: str
    lost: dict[StateObject, Version]  # Each with a version that has it.
    of_nothing: bool  # What it spoilt was already empty.


class LossSearch:
    """Goes back from the head, and reads no further than the first sound change before the loss."""

    def __init__(self, past: KeyHistory, meter: Meter) -> None:
        self._past, self._meter, self._read = past, meter, past.sources.reader.read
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
        losses = takewhile(lambda each: each is not None, chain([loss], self._losses))
        lacking = {o: version for each in losses if each for o, version in each.lost.items()}
        objects = [o for o, version in lacking.items() if version != loss.source]
        for version in (loss.source, next(self._past.bucket.versions(self._past.key))) if objects else ():
            objects = diff(objects, self._read(version).objects).departed
        return Counter(lacking[o].id for o in objects)

    def healed_by(self, loss: Loss) -> Version | None:
        """The newest version that tracks it all again. Whatever left after that was no loss."""
        undone = False
        for version in takewhile(lambda v: v != loss.at, self._past.bucket.versions(self._past.key)):
            snapshot = self._read(version)
            if not undone and self._makes_good(snapshot, loss):
                return version
            mark = snapshot.metadata.mark
            undone = version.deleted or (mark is not None and mark.kind == "undo")
        return None

    def _makes_good(self, snapshot: Snapshot, loss: Loss) -> bool:
        now = snapshot.content
        if isinstance(now, State):
            # An encrypted state's loss names no objects.
            some = bool(now.objects) or loss.of_nothing
            return some and not diff(list(loss.lost), now.objects).departed
        was = self._read(loss.source).content if isinstance(now, Encrypted) else None
        if isinstance(now, Encrypted) and isinstance(was, Encrypted):
            return now.lineage == was.lineage and now.size >= was.size
        return False

    def _newest_first(self) -> Iterator[Loss | None]:
        """One for each run."""
        for number, stretch in enumerate(self._past.stretches(), 1):
            self._meter.say(f"Judging run {number}")
            yield from reversed([self._loss_in(found) for found in self._past.assess(stretch)])

    def _loss_in(self, found: Assessment) -> Loss | None:
        verdict, change, source = found.verdict, found.change, found.last_good
        name, severity = str(verdict.name), str(verdict.severity)
        reason, unsure = verdict.reason, verdict.rule.unsure
        # The guard could ask accounts that the caller can't, and saw the locks that a table has forgotten.
        if unsure and (alert := self._past.recorded.get(found.after.version.id)):
            name, severity, reason = alert.verdict, alert.severity, alert.reason
            unsure = alert.rule in RULES_BY_NAME and RULES_BY_NAME[alert.rule].unsure
        if severity not in LOUD or not (unsure or name in _LOSSES):
            self.unverified += unsure and any(d.object.remote for d in change.departed)
            return None
        lost = {d.object: d.last_seen if d.created_during_run else source for d in change.unexplained}
        if name == "corrupt":
            lost = dict.fromkeys(found.before.objects, source)
        return Loss(source, found.after.version, reason, lost, change.was_empty)
