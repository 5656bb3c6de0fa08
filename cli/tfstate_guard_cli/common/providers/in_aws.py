"""A second opinion on AWS objects, which knows their account, as the provider doesn't."""

from collections.abc import Iterable
from contextlib import suppress

from botocore.exceptions import BotoCoreError

from tfstate_guard.aws import AWS_ERRORS, Clients
from tfstate_guard.probes.engine import Prober
from tfstate_guard.rules.departure import ProbeTarget, Status
from tfstate_guard_cli.common.connect import caller
from tfstate_guard_cli.common.credentials import access_for


def askers_for(backend: Clients) -> list[Clients]:
    """The provider mostly has the environment's credentials, and the backend may have others."""
    askers = [backend]
    with suppress(BotoCoreError):
        askers.append(access_for({"region": backend.session.region_name}, None).state)
    return askers


def statuses_in_aws(targets: list[ProbeTarget], askers: Iterable[Clients]) -> list[Status]:
    statuses = [Status.UNKNOWN] * len(targets)
    for aws in askers if any(target.place.account for target in targets) else ():
        with suppress(*AWS_ERRORS):  # A prober asks only about its own account's objects.
            answers = Prober(aws.session, caller(aws)["Account"]).survey(targets, max_calls=None).statuses
            statuses = [
                new if old is Status.UNKNOWN else old for old, new in zip(statuses, answers, strict=True)
            ]
        if Status.UNKNOWN not in statuses:
            break
    return statuses
