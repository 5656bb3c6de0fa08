"""What the providers, the configuration, AWS and the other states say of each suspect."""

from itertools import groupby

from tfstate_guard.aws import Clients
from tfstate_guard.errors import UserError
from tfstate_guard.evidence.moves import find_moves
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.probes.targets import locate
from tfstate_guard.rules.departure import Status
from tfstate_guard.state.merge import Draft
from tfstate_guard.state.model import StateObject
from tfstate_guard.state.read import read_state
from tfstate_guard.state.snapshot import NOTHING, Snapshot
from tfstate_guard.text import counted
from tfstate_guard_cli.common.address import Address
from tfstate_guard_cli.common.providers.asking import Answer, Answers, ask
from tfstate_guard_cli.common.providers.in_aws import statuses_in_aws
from tfstate_guard_cli.common.providers.private_copy import PrivateCopy
from tfstate_guard_cli.fix.suspects import Case, Suspect
from tfstate_guard_cli.restore.selection import PATIENCE_SECONDS, as_mergeable

_IN_THE_WRONG_PLACE = (
    "AWS still has it, but the provider doesn't find it. Check the provider's account and region."
)
_FEWEST_FOR_A_MISFIT = 3


def ask_about(case: Case, copy: PrivateCopy) -> Answers:
    """Of two objects with one address, the earlier is asked about as a deposed one."""
    draft, slots = Draft(case.base), {each: each.object.slot for each in case.suspects}
    draft.outputs = case.outputs | draft.outputs
    missing, first = [each for each in case.suspects if not each.tracked], dict[object, Suspect]()
    behind = {s for s in missing if s.rival or first.setdefault(s.object.slot, s) is not s}
    for number, (_, run) in enumerate(groupby(missing, lambda each: id(each.source))):
        group, key = list(run), f"{0xFFFFFFFF - number:08x}"
        draft.add(group[0].state, (each.object for each in group if each not in behind))
        draft.add(group[0].state, (each.object for each in group if each in behind), deposed=key)
        slots |= {each: (each.object.address, key) for each in group if each in behind}
    answers = ask(copy, as_mergeable(Snapshot(NOTHING.version, read_state(draft.encode())), "their union"))
    for each, slot in slots.items():
        each.answer = answers.by_slot[slot]._replace(wanted=answers.by_slot[each.object.slot].wanted)
    return answers


def ask_aws(case: Case, askers: list[Clients]) -> None:
    """About those that the provider doesn't find."""
    doubted = (each for each in case.suspects if each.fresh and each.answer.not_found)
    for _, run in groupby(doubted, lambda each: (id(each.source), id(each.since))):
        first, *_ = group = list(run)
        times = {"written": first.source.version.written_at, "dropped": first.since.version.written_at}
        targets = locate(first.state, [each.object for each in group], **times)
        for each, status in zip(group, statuses_in_aws(targets, askers), strict=True):
            if status is Status.GONE:
                each.answer = each.answer._replace(status=Status.GONE)
            elif status is Status.ALIVE:
                each.answer = each.answer._replace(status=Status.UNKNOWN, why=_IN_THE_WRONG_PLACE)


def look_elsewhere(case: Case, guard: GuardedBucket, key: str) -> dict[StateObject, str]:
    """Notes which suspects another state tracks. Returns the same of their rivals."""
    sought = [s for s in case.suspects if s.object.remote and s.answer.status is not Status.GONE]
    if not sought:
        return {}
    # By an earlier lineage, or the state that overwrote this one would pass for its backup.
    own = next((each for each in sought if not each.tracked), sought[0])
    objects = list(dict.fromkeys([*(each.object for each in sought), *(s.rival for s in sought if s.rival)]))
    sources = guard.sources(guard.reader(key))
    homes = find_moves(sources, own.source, own.since.version, objects, PATIENCE_SECONDS, trust_idle=False)
    if homes.in_doubt:
        raise UserError("There was no time to read all the states that these objects may have moved to.")
    for each in sought:
        each.tracked_by = homes.tracked_by.get(each.object)
    return homes.tracked_by


def require_a_fit(case: Case, answers: Answers, address: Address) -> None:
    """A checkout can be stale, or on another branch. Then all that it lacks would pass for forgotten."""

    def lacks(answer: Answer) -> bool:
        return answer.wanted is False and not (answer.by_block or answer.not_found)

    suspects = [each for each in case.suspects if each.fresh and not (each.rival or each.tracked_by)]
    concerned = {each.object.slot for each in case.suspects}
    bystanders = {o.address: answers.by_slot[o.slot] for o in case.base.objects if o.slot not in concerned}
    everything = bystanders | {each.object.address: each.answer for each in suspects}
    for group, share in ((bystanders, 1 / 5), (everything, 1 / 2)):
        lacking = [name for name, answer in group.items() if lacks(answer)]
        if len(lacking) >= _FEWEST_FOR_A_MISFIT and len(lacking) > share * len(group):
            raise UserError(
                f"This configuration fits {address} badly: it lacks {counted(len(lacking), 'object')} of "
                f"that state, such as {lacking[0]}. Nothing was changed. Check the branch and the variables. "
                "If that is meant, `tfstate-guard status` gives the commands with which you decide yourself."
            )
