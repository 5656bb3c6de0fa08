"""What the providers and the configuration say of each object of a state, by one plan on a private copy."""

from typing import NamedTuple

from tfstate_guard.errors import UserError
from tfstate_guard.grouping import collected
from tfstate_guard.rules.departure import Status
from tfstate_guard.state.address import as_stored, provider_name
from tfstate_guard.state.identity import provider_of
from tfstate_guard.state.merge import Draft
from tfstate_guard.state.model import NULL, State, StateObject
from tfstate_guard.state.secrets import Secrets
from tfstate_guard_cli.common.plans.plan_file import Plan
from tfstate_guard_cli.common.plans.planned import Planned, view_of
from tfstate_guard_cli.common.providers.places import where_it_asks
from tfstate_guard_cli.common.providers.private_copy import Error, PrivateCopy

NEARLY_ALL = 4 / 5  # In the wrong account, a bucket or a type with nothing to read still seems to be there.
_NOT_CONFIGURED = "Provider configuration not present"


class Answer(NamedTuple):
    status: Status
    wanted: bool | None  # Whether the configuration has it. None if Terraform failed before it could say.
    why: str = ""  # It is unknown.
    address: str = ""  # After any `moved` block.
    replaced: bool = False  # The next apply would destroy it, and make it anew.
    by_block: bool = False  # A `removed` block forgets it.
    not_found: bool = False  # Its provider says that it is deleted.


class Answers(NamedTuple):
    by_slot: dict[tuple[str, str | None], Answer]
    outputs: set[str]  # Those that the configuration has.


def ask(copy: PrivateCopy, state: State) -> Answers:
    dropped = {o.provider for o in state.objects if not copy.has_provider(o.provider)}
    while True:
        (draft := Draft(state)).remove(o for o in state.objects if o.provider in dropped)
        plan, errors = copy.plan(asked := draft.encode())
        details = " ".join(error.detail for error in errors if error.summary == _NOT_CONFIGURED)
        if not (more := {o.provider for o in state.objects if f" {o.provider} " in details} - dropped):
            break
        dropped |= more
    # Without a refresh, the configuration can still be read.
    intent = copy.plan(asked, "-refresh=false")[0] if errors else plan
    if intent is None:
        raise UserError(
            f"Terraform can't plan this configuration. {error_in_words(errors[0], state.secrets)}"
        )
    read, meant = _by_slot(plan) if plan else {}, _by_slot(intent)
    answers = {
        o.slot: Answer(
            Status.UNKNOWN if o.remote else Status.STATE_ONLY, False, "Its provider is not configured."
        )
        if o.provider in dropped
        else _answer(o, read.get(o.slot), meant.get(o.slot), intent, _error_for(o, errors, state))
        for o in state.objects
    }
    outputs = {name for name, change in intent.output_changes.items() if change.actions != ["delete"]}
    return Answers(answers | _where_few_were_found(state, answers, intent, copy), outputs)


def _by_slot(plan: Plan) -> dict[tuple[str, str | None], Planned]:
    return {(each.moved_from or each.address, each.deposed): each for each in view_of(plan).objects}


def _answer(
    found: StateObject, read: Planned | None, meant: Planned | None, intent: Plan, error: str
) -> Answer:
    actions = meant.actions if meant else ()
    wanted = None if intent.errored and not actions else actions not in ((), ("delete",), ("forget",))
    wanted = actions != ("forget",) if found.deposed else wanted
    answer = Answer(
        Status.ALIVE if found.remote else Status.STATE_ONLY,
        wanted,
        address=meant.address if meant else found.address,
        replaced={"create", "delete"} <= set(actions) and not found.deposed,
        by_block=actions == ("forget",),
    )
    # No plan reports the drift of a deposed object: it is just not there.
    if read.refreshed == NULL if read else not error:
        return answer._replace(status=Status.GONE, not_found=True)
    if error and found.remote and not (read and read.actions):
        return answer._replace(status=Status.UNKNOWN, why=f"The provider failed. {error}")
    return answer


def _error_for(found: StateObject, errors: list[Error], state: State) -> str:
    own = (error for error in errors if error.address and as_stored(error.address) == found.address)
    return error_in_words(next(own, errors[0]), state.secrets) if errors else ""


def error_in_words(error: Error, secrets: Secrets) -> str:
    text = " ".join(f"{error.summary}: {error.detail}".split()).removesuffix(":")
    return "Its error shows a secret. `terraform plan` prints it." if secrets.shown_by(text) else text


def _where_few_were_found(
    state: State, answers: dict[tuple[str, str | None], Answer], plan: Plan, copy: PrivateCopy
) -> dict[tuple[str, str | None], Answer]:
    """The wrong account or cluster looks the same, so that proves nothing."""
    groups = collected((o.provider or provider_of(o), o) for o in state.objects if o.remote)
    doubted: dict[tuple[str, str | None], Answer] = {}
    for provider, objects in groups.items():
        alive = sum(answers[o.slot].status is Status.ALIVE for o in objects)
        configured = [answers[o.slot].not_found for o in objects if answers[o.slot].wanted and not o.deposed]
        if not alive or (sum(configured) > 1 and sum(configured) >= len(configured) * NEARLY_ALL):
            name, finds = provider_name(provider), f"only {alive}" if alive else "none"
            why = (
                f"The provider {name} finds {finds} of its objects, which is also how the wrong account or "
                f"cluster looks. It asked {where_it_asks(name, plan, copy.environment, state.secrets)}."
            )
            gone = (o.slot for o in objects if answers[o.slot].not_found)
            doubted |= {slot: answers[slot]._replace(status=Status.UNKNOWN, why=why) for slot in gone}
    return doubted
