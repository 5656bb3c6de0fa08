"""Ending incidents as the caller."""

from collections.abc import Callable

from tfstate_guard.aws import AWS_ERRORS, cause
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.incident import Incident
from tfstate_guard.incidents.record import end
from tfstate_guard_cli.common.connect import caller
from tfstate_guard_cli.common.terminal import warn


def end_incidents(guard: GuardedBucket, incidents: list[Incident], why: str, note: str | None = None) -> None:
    """A follow-up that can't be sent now goes with the next sweep."""
    for incident in incidents:
        end(guard.ledger.incidents, incident, caller(guard.aws)["Arn"], why, note)
    delivery = guard.delivery(lambda _: None)
    for key in dict.fromkeys(incident.key for incident in incidents):
        delivery.send(key)


def end_decided(guard: GuardedBucket, key: str, wanted: Callable[[Incident], bool], why: str) -> None:
    """After `release` or `undo`, which have done their work whatever happens here."""
    try:
        if guard.deployed:
            end_incidents(guard, [i for i in guard.ledger.incidents.of(key) if i.open and wanted(i)], why)
    except AWS_ERRORS as error:
        warn(f"The incident of {key} may stay open, since the guard's table answered {cause(error)}.")
