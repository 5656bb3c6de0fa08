"""Which incidents still need a person, also where the guard hasn't caught up, or is an older one."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence

from botocore.exceptions import BotoCoreError, ClientError

from tfstate_guard.alerts.alert import Alert, Ending, iso_time
from tfstate_guard.aws import DENIED, cause, ignoring
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.review import reasons_to_end
from tfstate_guard.parallel import in_order
from tfstate_guard_cli.common.connect import caller
from tfstate_guard_cli.common.terminal import warn

_AT_ONCE, _MOST_ASKED = 8, 100


def open_incidents(
    guard: GuardedBucket,
    prefix: str,
    up_to_date: Callable[[Alert], bool] = lambda _: False,
    unindexed: Sequence[str] = (),
) -> list[Alert]:
    """With those about the whole bucket. The most urgent first.

    It takes the guard's word on those that are `up_to_date`, and looks at the rest itself. An earlier
    release may have judged the `unindexed` keys, and listed none of their incidents.
    """
    if not guard.deployed:
        return []
    incidents = guard.ledger.incidents
    alerts, checked = None, set[str]()
    with ignoring(*DENIED):  # A role that was set up for an earlier release may only scan.
        if len(unindexed) <= _MOST_ASKED and incidents.have_statuses():
            listed = incidents.open()
            alerts, checked = incidents.alerts_of(listed), {each.id for each in listed if not each.quiet}
            alerts += (alert for key in unindexed for alert in incidents.of(key))
    if alerts is None:
        alerts = sorted(incidents.scan(), key=lambda alert: (alert.time, alert.finality))
    wanted = {a.id: a for a in alerts if a.open and (a.about_bucket or a.key.startswith(prefix))}
    doubtful = defaultdict[str, list[Alert]](list)
    for alert in wanted.values():
        if not (alert.id in checked and up_to_date(alert)):
            doubtful[alert.key].append(alert)

    def over(key: str) -> list[str]:
        reasons = zip(doubtful[key], reasons_to_end(guard, key, doubtful[key]), strict=True)
        return [alert.id for alert, why in reasons if why]

    ended = {incident for ids in in_order(over, doubtful, _AT_ONCE) for incident in ids}
    opened = [alert for alert in wanted.values() if alert.id not in ended]
    return sorted(opened, key=lambda alert: (not alert.held, alert.severity != "critical"))


def is_open(guard: GuardedBucket, alert: Alert) -> bool:
    return alert.open and not any(reasons_to_end(guard, alert.key, [alert]))


def end_incidents(guard: GuardedBucket, alerts: list[Alert], why: str, note: str | None = None) -> None:
    """As the caller. A follow-up that can't be sent now goes with the next sweep."""
    for alert in alerts:
        ending = Ending(iso_time(time.time()), caller(guard.aws)["Arn"], why, note)
        guard.ledger.incidents.end(alert, ending)
        alert.open, alert.ended = False, ending
    delivery = guard.delivery(lambda _: None)
    for key in dict.fromkeys(alert.key for alert in alerts):
        delivery.send(key)


def end_decided(guard: GuardedBucket, key: str, wanted: Callable[[Alert], bool], why: str) -> None:
    """After `release` or `undo`, which have done their work whatever happens here."""
    try:
        if guard.deployed:
            end_incidents(guard, [a for a in guard.ledger.incidents.of(key) if a.open and wanted(a)], why)
    except (BotoCoreError, ClientError) as error:
        warn(f"The incident of {key} may stay open, since the ledger answered {cause(error)}.")
