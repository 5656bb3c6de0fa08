"""Asking AWS about every leftover, with the caller's credentials: the probe role trusts only the guard."""

import math
from collections.abc import Callable, Sequence

import boto3
from msgspec.structs import replace

from tfstate_guard.aws import AWS_ERRORS, Clients
from tfstate_guard.catalogue.known import CATALOGUE
from tfstate_guard.errors import UserError
from tfstate_guard.grouping import grouped
from tfstate_guard.probes.engine import Prober
from tfstate_guard.rules.departure import ProbeTarget, Status, Why
from tfstate_guard_cli.audit.history import Leftover
from tfstate_guard_cli.common.connect import caller


def probers_by_account(aws: Clients, profiles: Sequence[str]) -> dict[str, Prober]:
    """A profile for the caller's own account takes the caller's place."""
    clients = {caller(aws)["Account"]: aws}
    for profile in profiles:
        try:
            session = boto3.Session(profile_name=profile)
            if not session.region_name:
                session = boto3.Session(profile_name=profile, region_name=aws.session.region_name)
            other = Clients(session)
            clients[caller(other)["Account"]] = other
        except AWS_ERRORS as error:
            raise UserError(f"--probe-profile {profile} doesn't work: {error}") from None
    return {account: Prober(each.session, account) for account, each in clients.items()}


def check(leftovers: Sequence[Leftover], probers: dict[str, Prober], progress: Callable[[int], None]) -> None:
    for account, group in grouped(leftovers, lambda each: each.target.place.account).items():
        statuses = [Status.UNKNOWN if each.object.remote else Status.STATE_ONLY for each in group]
        why: dict[int, Why] = {}
        if prober := probers.get(account):
            # What a destroy leaves in place is no evidence for the guard, but is just what an audit is for.
            targets = [replace(each.target, kept=False) for each in group]
            results = prober.survey(targets, seconds=math.inf, max_calls=None, progress=progress)
            statuses, why = results.statuses, results.why
        else:
            progress(len(group))
        for number, (leftover, status) in enumerate(zip(group, statuses, strict=True)):
            leftover.status = Status.KEPT if status is Status.UNKNOWN and leftover.target.kept else status
            if leftover.status is Status.UNKNOWN:
                leftover.why = _why_unknown(leftover.target, why.get(number))


def _why_unknown(target: ProbeTarget, why: Why | None) -> str:
    kind, account = CATALOGUE.get(target.object.type), target.place.account
    if kind is None:
        return "the guard has no probe for the type"
    if not account:
        return "the state doesn't show the account"
    if why is None:
        return f"no credentials for account {account}; give them with --probe-profile"
    if why in (Why.DENIED, Why.THROTTLED):
        return f"AWS {why} the probe"
    if kind.how == "parent":
        return "only the parent can be checked, and it isn't known to be gone"
    return "AWS gave no clear answer, or the state lacks the region or a name to ask by"
