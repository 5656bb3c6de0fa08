"""What becomes of each suspect, and the state that results. Pure."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import groupby

from msgspec import Raw

from tfstate_guard.grouping import collected
from tfstate_guard.rules.departure import Status
from tfstate_guard.state.diff import diff_states
from tfstate_guard.state.merge import Draft, imported_twice, state_apart
from tfstate_guard.state.model import StateObject
from tfstate_guard.state.read import read_details
from tfstate_guard.state.sensitive import leaves
from tfstate_guard.state.values import OUTPUT, attributes_of, differing, output_value, outputs_of, staying
from tfstate_guard_cli.common.providers.asking import Answer, Answers
from tfstate_guard_cli.fix.suspects import Case, Suspect


class Fate(StrEnum):
    BACK = "put-back"
    STAYS = "kept"
    FORGOTTEN = "forgotten"
    GONE = "gone"
    ELSEWHERE = "in-another-state"
    UNDECIDED = "undecided"


@dataclass
class Result:
    fates: dict[Suspect, Fate]
    displaced: list[StateObject] = field(default_factory=list)  # They leave to make room.
    overwritten: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    state: bytes | None = field(default=None, repr=False)  # None if it stays as it is.
    duplicates: bytes | None = field(default=None, repr=False)  # A state of those that are set aside.
    set_aside: list[StateObject] = field(default_factory=list)

    def of(self, *fates: Fate) -> list[Suspect]:
        return [each for each, fate in self.fates.items() if fate in fates]


def fates_of(case: Case, *, held: bool, duplicated: set[str]) -> dict[Suspect, Fate]:
    """Those that are no news are left out. `duplicated` has the addresses that an open incident names so."""
    fates, claimed = dict[Suspect, Fate](), set[object]()
    for each in case.suspects:
        fate = _fate(each, held=held)
        if each.rival:  # Mostly it was just replaced.
            named = fate is Fate.UNDECIDED and each.object.address in duplicated
            counts = (
                each.fresh and each.object.remote and not each.tracked_by and (fate is Fate.BACK or named)
            )
        else:
            counts = each.fresh or (fate is Fate.BACK and each.object.remote)
        if counts and (each.tracked or each.object.slot not in claimed):
            fates[each] = fate
            claimed |= set() if each.tracked or fate is Fate.GONE else {each.object.slot}
    fates |= dict.fromkeys(_destroyed_along(fates), Fate.GONE)
    return fates


def _fate(suspect: Suspect, *, held: bool) -> Fate:
    answer = suspect.answer
    if answer.status is Status.GONE:
        return Fate.GONE
    if suspect.tracked_by:  # If this configuration has it too, an apply would build it again.
        return Fate.ELSEWHERE if answer.wanted is False else Fate.UNDECIDED
    if answer.wanted is False:
        return Fate.FORGOTTEN
    if answer.wanted is None or (answer.status is Status.UNKNOWN and (held or not suspect.tracked)):
        return Fate.UNDECIDED
    return Fate.STAYS if suspect.tracked else Fate.BACK


def _destroyed_along(fates: dict[Suspect, Fate]) -> Iterator[Suspect]:
    """A destroy takes its passwords along. No provider can say so."""
    beside = collected((each.since.version, fate) for each, fate in fates.items() if each.object.remote)
    state_only = (
        s for s, fate in fates.items() if fate is Fate.BACK and not s.object.remote and s.since.is_state
    )
    return (each for each in state_only if set(beside[each.since.version]) == {Fate.GONE})


def result_of(
    case: Case, fates: dict[Suspect, Fate], answers: Answers, homes: dict[StateObject, str], serial: int
) -> Result:
    """`homes` has the other keys that track a rival."""
    result, outputs = Result(fates), answers.outputs
    undecided = {each.since.version for each in result.of(Fate.UNDECIDED)}
    back = [s for s in result.of(Fate.BACK) if s.object.remote or s.since.version not in undecided]
    result.fates |= dict.fromkeys(set(result.of(Fate.BACK)) - set(back), Fate.UNDECIDED)
    back += (regenerated := list(_regenerated(case, back)))
    result.fates |= dict.fromkeys(regenerated, Fate.BACK)
    result.displaced = [each.rival for each in back if each.rival]
    displaced = set(result.displaced)
    result.fates = {s: fate for s, fate in result.fates.items() if not (s.tracked and s.object in displaced)}
    leaving = {s.object for s in result.of(Fate.FORGOTTEN, Fate.GONE, Fate.ELSEWHERE) if s.tracked}
    # After an overwrite or a fresh start, the state gets its own lineage back with its objects.
    lineage = next((each.source.lineage for each in back), None) or case.base.lineage
    draft = Draft(case.base, lineage=lineage, serial=serial)
    _put_values_back(case, draft, result, leaving, outputs)
    draft.remove({*leaving, *result.displaced})
    for _, run in groupby(back, lambda each: id(each.source)):
        group = list(run)
        draft.add(group[0].state, (each.object for each in group))
    earlier = _outputs_to_take(case, back, result.displaced)
    result.outputs += [name for name in earlier if name in outputs and name not in result.outputs]
    draft.outputs |= {name: output for name, output in earlier.items() if name in outputs}
    if back or leaving or result.overwritten or result.outputs or case.not_uploaded or case.corrupt:
        result.state = draft.encode()
    replaced = {s.rival for s in back if s.unsaved and s.rival and answers.by_slot[s.rival.slot].not_found}
    spared = {*homes, *replaced, *imported_twice(result.displaced, case.base)}
    if aside := [o for o in result.displaced if o not in spared]:
        file = state_apart(case.base)
        file.add(case.base, aside)
        result.set_aside, result.duplicates = aside, file.encode()
    return result


def _regenerated(case: Case, back: list[Suspect]) -> Iterator[Suspect]:
    """A password that was lost with the originals belongs with them. It may have no id to tell it by."""
    slots, returning = {o.slot: o for o in case.base.objects}, {each.object.slot for each in back}
    for each in {id(each.source): each for each in back if each.rival and not each.unsaved}.values():
        before, after = read_details(each.state), read_details(case.base)
        for was in diff_states(each.state, each.since.content).departed:
            now = None if was.remote or was.slot in returning else slots.get(was.slot)
            if now and differing(before[was.position], after[now.position]):
                yield Suspect(was, each.source, each.since, rival=now, answer=Answer(Status.STATE_ONLY, True))


def _put_values_back(
    case: Case, draft: Draft, result: Result, leaving: set[StateObject], outputs: set[str]
) -> None:
    for lost in reversed(case.values):
        addresses, source = {value.address for value in lost.values}, lost.source
        stayed = staying(source.objects, case.base.objects, diff_states(source, case.base))
        pairs = [(was, now) for was, now in stayed if was.address in addresses and now not in leaving]
        draft.overwrite(source, pairs)
        taken = {n: o for n, o in outputs_of(source).items() if OUTPUT + n in addresses and n in outputs}
        draft.outputs |= taken
        result.overwritten += (now.address for _, now in pairs)
        result.outputs += taken


def _outputs_to_take(case: Case, back: list[Suspect], displaced: list[StateObject]) -> dict[str, Raw]:
    """Those that left with the objects, and those that show a duplicate."""
    current, names = outputs_of(case.base), {name for o in displaced for name in (o.id, o.arn) if name}
    details = read_details(case.base) if displaced else []
    names |= {
        str(v)
        for o in displaced
        if not o.remote
        for v in leaves(attributes_of(details[o.position]).get("result"))
    }

    def is_stale(name: str) -> bool:
        shown = (str(value) for value in leaves(output_value(current[name])))
        return any(each in value for value in shown for each in names)

    return {name: o for name, o in case.outputs.items() if back and (name not in current or is_stale(name))}
