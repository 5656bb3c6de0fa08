"""Accounts that the guard can't ask. Their probe role trusts only the guard, so this goes by evidence."""

import json
import re
import time
from collections.abc import Generator, Iterator

from botocore.exceptions import BotoCoreError, ClientError

from tfstate_guard.errors import UserError
from tfstate_guard.parallel import in_order
from tfstate_guard.settings import DAY
from tfstate_guard.text import iso_time, some_of
from tfstate_guard_cli.doctor.facts import MOST_READ, BucketFacts
from tfstate_guard_cli.doctor.finding import Finding, attempt

_RECENT_DAYS = 30
_BLIND = "The guard can't tell a loss there from a destroy."
_MAKE_ROLE = (
    "Create the probe role in that account, from the template that `tfstate-guard probe-role` prints, "
    "or with the Terraform module's modules/probe-role."
)


def accounts(facts: BucketFacts) -> Iterator[Finding]:
    settings = facts.guard.settings
    yield from attempt(_unlisted(facts))
    listed = set(settings.accounts) - {settings.account}
    answered = (yield from _ask_the_guard(facts)) if listed else False
    noted = _noted_missing(facts) if settings.organization or (listed and not answered) else []
    if roles := [role for role in noted if not (answered and role.split(":")[4] in listed)]:
        detail = f"In the last {_RECENT_DAYS} days, the guard could not assume {some_of(roles)}. {_BLIND}"
        yield Finding("warning", detail, _MAKE_ROLE)


def _unlisted(facts: BucketFacts) -> Iterator[Finding]:
    settings = facts.guard.settings
    if settings.organization:
        return
    in_states = {account for state in facts.states for account in state.accounts}
    if unlisted := sorted(in_states - {settings.account, *settings.accounts}):
        keys = [state.key for state in facts.states if state.accounts.intersection(unlisted)]
        yield Finding(
            "warning",
            f"The guard may not ask {some_of(unlisted)}, where {some_of(keys)} has objects. {_BLIND}",
            f"Add {','.join(unlisted)} to the setting `accounts`, and create the probe role there.",
        )
    if unread := [state for state in facts.states if state.unreadable]:
        raise UserError(f"Could not read {some_of([s.key for s in unread])}: {unread[0].unreadable}.")
    if len(facts.objects) > MOST_READ:
        raise UserError(f"Only the newest {MOST_READ} of {len(facts.objects)} keys were read.")


def _ask_the_guard(facts: BucketFacts) -> Generator[Finding, None, bool]:
    try:
        answer = facts.aws("lambda").invoke(
            FunctionName=facts.function["FunctionName"], Payload=json.dumps({"task": "check-accounts"})
        )
        if answer.get("FunctionError"):
            raise UserError("It failed. See its log.")
    except (BotoCoreError, UserError, ClientError) as error:
        yield Finding("could-not-check", f"Could not ask the guard to try its probe roles: {error}")
        return False
    if roles := json.load(answer["Payload"])["missing_roles"]:
        yield Finding("problem", f"The guard can't assume {some_of(roles)}. {_BLIND}", _MAKE_ROLE)
    return True


def _noted_missing(facts: BucketFacts) -> list[str]:
    since, ledger = iso_time(time.time() - _RECENT_DAYS * DAY), facts.guard.ledger
    role = re.compile(rf"arn:[\w-]+:iam::\d{{12}}:role/{re.escape(facts.policy.probe_role)}")

    def noted(key: str) -> list[str]:
        recent = (alert for alert in ledger.incidents.of(key) if alert.time >= since)
        return role.findall(" ".join(note for alert in recent for note in alert.notes))

    return sorted({arn for arns in in_order(noted, facts.state_keys[:MOST_READ]) for arn in arns})
