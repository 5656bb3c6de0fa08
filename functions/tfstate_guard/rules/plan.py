"""What to do about an assessment: the one decision behind the Lambda's writes and `backtest`'s findings."""

from collections.abc import Iterable

from msgspec import Struct

from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.rules.departure import Departure
from tfstate_guard.rules.rule import Write
from tfstate_guard.rules.skip_reasons import (
    NEWER_WORK,
    NOT_ALLOWED,
    NOT_MERGEABLE,
    REPEATED_LOSS,
    Circumstances,
    Situation,
    SkipReason,
)
from tfstate_guard.state.diff import diff
from tfstate_guard.state.merge import fitting
from tfstate_guard.state.snapshot import Snapshot


class Plan(Struct, frozen=True):
    """With neither a write nor a hold, there is only the verdict's alert, if it has one."""

    write: Write | None = None
    hold: bool = False
    skipped: SkipReason | None = None
    put_back: list[Departure] = []  # By a repair,
    into: Snapshot | None = None  # into this version.


def plan(loss: Assessment, later: Iterable[Snapshot], circumstances: Circumstances) -> Plan:
    """`later` holds the versions since, oldest first. They can be large, so it is read one at a time."""
    write, hold, put_back = loss.verdict.write, loss.verdict.hold, list[Departure]()
    now = Situation(loss, circumstances, loss.before, loss.after)

    def unless(*reasons: SkipReason) -> Plan | None:
        return next((Plan(skipped=reason) for reason in reasons if reason.applies(now)), None)

    if write:
        if skipped := unless(*REPEATED_LOSS):
            return skipped
        for snapshot in later:
            now = Situation(loss, circumstances, now.latest if write == "repair" else loss.after, snapshot)
            if skipped := unless(*NEWER_WORK[write]):
                return skipped
    if write == "repair":
        if skipped := unless(NOT_MERGEABLE):
            return skipped
        if not (put_back := _to_put_back(loss, now.latest)):
            return Plan()
    if (write or hold) and (skipped := unless(*NOT_ALLOWED)):
        return skipped
    return Plan(write, hold and circumstances.has_lock, None, put_back, now.latest if put_back else None)


def _to_put_back(loss: Assessment, into: Snapshot) -> list[Departure]:
    departures = loss.change.undeclared if loss.verdict.rule.certain else loss.change.unexplained
    lost = {departure.object: departure for departure in departures}
    # A later version may track some again.
    untracked = diff(list(lost), diff(loss.after.objects, into.objects).arrived).departed
    return [lost[each] for each in fitting(untracked, into.objects)]
