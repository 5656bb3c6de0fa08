"""What to do about an assessment, or why only to alert. The Lambda and `backtest` share this one decision."""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.rules.change import follows, may_track_remote
from tfstate_guard.rules.departure import Departure, Status
from tfstate_guard.rules.rule import Severity, Write
from tfstate_guard.state.diff import diff, lacking
from tfstate_guard.state.merge import fitting, mergeable, tracked_as
from tfstate_guard.state.model import Encrypted, State, Unreadable, is_corrupt
from tfstate_guard.state.retyping import retyped
from tfstate_guard.state.snapshot import Snapshot

REPEAT_WINDOW_SECONDS = 3600
_MOST_RESTORES = 3


class PastRestore(Struct):
    time: int
    rule: str
    deleted: bool  # The loss was a delete.


def recent(restores: Sequence[PastRestore], time: int) -> list[PastRestore]:
    return [past for past in restores if time - past.time < REPEAT_WINDOW_SECONDS]


class Circumstances(Struct, frozen=True):
    restores: Sequence[PastRestore] = ()
    versioned: bool = True
    has_lock: bool = True


class Situation(Struct, frozen=True):
    """A loss, and how far the key's history has been followed since."""

    loss: Assessment
    circumstances: Circumstances
    previous: Snapshot  # Kept only for a repair.
    latest: Snapshot
    covers_a_forget: bool = False  # A restore would also replace a later version that may be one.

    @property
    def restores(self) -> list[PastRestore]:
        return recent(self.circumstances.restores, self.loss.after.version.time)

    @property
    def tracks_them_again(self) -> bool:
        missing = [departure.object for departure in self.loss.change.departed] or self.loss.before.objects
        return bool(self.latest.objects) and not lacking(
            missing, self.loss.before.content, self.latest.content
        )

    @property
    def lost_others(self) -> bool:
        before, after = self.loss.before.objects, self.loss.after.objects
        kept = diff(diff(before, after).departed, before).arrived
        return isinstance(self.latest.content, State) and bool(diff(kept, self.latest.objects).departed)


class SkipReason(Struct, frozen=True):
    text: str
    applies: Callable[[Situation], object]
    severity: Severity | None = "critical"  # None: the verdict's own.


# The guard never fights.
REPEATED_LOSS = (
    SkipReason(
        "The guard let the delete stand, because the state was deleted again within an hour of a restore.",
        lambda s: s.loss.after.version.deleted and any(past.deleted for past in s.restores),
        "warning",
    ),
    SkipReason(
        "The guard let this stand, because the state was emptied again within an hour of a restore.",
        lambda s: (rule := s.loss.verdict.rule).unsure and any(past.rule == rule.name for past in s.restores),
        "warning",
    ),
    SkipReason(
        "The guard has restored this key three times within an hour, and now only alerts.",
        lambda s: len(s.restores) >= _MOST_RESTORES,
    ),
)
NEWER_WORK = {
    # A restore replaces every version since the loss, so none of them may hold anything of value.
    "restore": (
        SkipReason(
            "The guard saw that the emptied state has since been deleted, which looks deliberate.",
            lambda s: s.latest.version.deleted and s.loss.change.emptied,
            "warning",
        ),
        SkipReason(
            "The guard can't see what a later version holds, and won't overwrite it.",
            lambda s: (
                isinstance(c := s.latest.content, Unreadable) or (isinstance(c, Encrypted) and not c.empty)
            ),
        ),
        # Judged late, a destroy and a new apply look like this: the names are in use again.
        SkipReason(
            "The guard saw that a later version tracks these objects again, after an ordinary run.",
            lambda s: (
                s.tracks_them_again
                and follows(s.loss.before, s.loss.after)
                and follows(s.loss.after, s.latest)
            ),
            "info",
        ),
        SkipReason(
            "The guard saw that a later version tracks these objects again.",
            lambda s: s.tracks_them_again,
            "warning",
        ),
        SkipReason(
            "The guard saw that a later version has gained objects, which a restore would leave untracked.",
            lambda s: any(o.remote for o in diff(s.loss.after.objects, s.latest.objects).arrived),
        ),
        SkipReason(
            "The guard saw that more objects have been removed since, and a restore would bring "
            "those back too.",
            lambda s: s.lost_others,
        ),
    ),
    # A repair keeps them, so they may add whatever they like, and only add.
    "repair": (
        SkipReason(
            "The guard saw that more has changed since, so putting objects back was not safe.",
            lambda s: (
                not follows(s.previous, s.latest) or diff(s.previous.objects, s.latest.objects).departed
            ),
        ),
    ),
}
NOT_MERGEABLE = SkipReason(
    "The guard can put single objects back only in states of Terraform 0.12 and later.",
    lambda s: not (mergeable(s.loss.before.content) and mergeable(s.latest.content)),
)
CANNOT_HOLD = SkipReason(
    "The guard restores what someone may have meant to forget only if it can also stop the next apply. Here "
    "it can't, because the backend uses no lock, and the state is encrypted or older than Terraform 0.12.",
    lambda s: s.loss.change.loses_remote or s.covers_a_forget,
)
NOT_ALLOWED = (
    SkipReason(
        "The guard runs in alert mode. Otherwise it would have put back what was lost.",
        lambda s: s.loss.verdict.write and s.loss.evidence.settings.mode != "restore",
        None,
    ),
    SkipReason(
        "The guard runs in alert mode. Otherwise it would have held the state.",
        lambda s: s.loss.evidence.settings.mode != "restore",
        None,
    ),
    SkipReason(
        "The guard could not read all the states that these objects may have moved to.",
        lambda s: s.loss.verdict.write and s.loss.evidence.unread_states and not s.loss.after.version.deleted,
    ),
    SkipReason(
        "The guard writes nothing while versioning is off, since that could erase a version.",
        lambda s: (s.loss.verdict.write or not s.circumstances.has_lock) and not s.circumstances.versioned,
    ),
)


class Plan(Struct, frozen=True):
    """With neither a write nor a hold, there is only the verdict's alert, if it has one."""

    write: Write | None = None
    hold: bool = False
    skipped: SkipReason | None = None
    put_back: list[Departure] = []  # By a repair,
    into: Snapshot | None = None  # into this version,
    with_outputs: bool = False  # with the outputs that it lacks.
    entry_since: int | None = None  # What is written has the hold entry, which dates from then.


def plan(loss: Assessment, later: Iterable[Snapshot], circumstances: Circumstances) -> Plan:
    """`later` holds the versions since, oldest first. They can be large, so it is read one at a time."""
    write, hold, put_back = loss.verdict.write, loss.verdict.hold, list[Departure]()
    now = Situation(loss, circumstances, loss.before, loss.after)
    # Even a mere hold is a write where there is no lock. Like a repair, it keeps all that is there.
    kind = write or ("repair" if hold and not circumstances.has_lock else None)

    def unless(*reasons: SkipReason) -> Plan | None:
        return next((Plan(skipped=reason) for reason in reasons if reason.applies(now)), None)

    if write and (skipped := unless(*REPEATED_LOSS)):
        return skipped
    for snapshot in later if kind else ():
        covers = now.covers_a_forget or (kind == "restore" and _may_forget(loss.before, snapshot))
        now = Situation(loss, circumstances, now.latest if kind == "repair" else loss.after, snapshot, covers)
        if skipped := unless(*NEWER_WORK[str(kind)]):
            return skipped
    if write == "repair":
        if skipped := unless(NOT_MERGEABLE):
            return skipped
        if not (put_back := _to_put_back(loss, now.latest)):
            return Plan()
    if (write or hold) and (skipped := unless(*NOT_ALLOWED)):
        return skipped

    hold |= now.covers_a_forget and loss.evidence.settings.hold
    written, earlier = loss.before if write == "restore" else now.latest, now.latest.hold or loss.before.hold
    if hold and not (circumstances.has_lock or mergeable(written.content)):
        if skipped := unless(CANNOT_HOLD):
            return skipped
        hold = False
    # No write of the guard's ends an earlier hold.
    has_entry = (hold and not circumstances.has_lock) or (write and earlier and mergeable(written.content))
    since = (earlier.since if earlier else loss.after.version.time) if has_entry else None
    # Outputs vanish with the objects that they show. A change that was partly meant may have removed some.
    meant = loss.evidence.planned or loss.change.count(Status.DECLARED, Status.MOVED)
    with_outputs = not meant and any(not departure.object.deposed for departure in put_back)
    return Plan(write, hold, None, put_back, now.latest if kind == "repair" else None, with_outputs, since)


def _may_forget(good: Snapshot, later: Snapshot) -> bool:
    """Whoever finds the state corrupt may delete it, to start over."""
    return may_track_remote(good.content) and not is_corrupt(later.content)


def _to_put_back(loss: Assessment, into: Snapshot) -> list[Departure]:
    lost = {departure.object: departure for departure in loss.verdict.put_back}
    # A later version may track some again.
    untracked = diff(list(lost), diff(loss.after.objects, into.objects).arrived).departed
    twins = {
        *tracked_as(untracked, into.objects),
        *retyped(untracked, loss.before.content, into.content).perhaps,
    }
    return [lost[each] for each in fitting((o for o in untracked if o not in twins), into.objects)]
